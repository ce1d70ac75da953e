#include "base/os/file.h"
#include "tests/unit/base/support.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(file, .init = enter_scratch, .fini = leave_scratch);

Test(file, only_regular_files_open_and_a_pipe_does_not_block)
{
    cr_assert(os_file_write_all("plain", STR("12345")) && os_file_make_folder("folder") && mkfifo("pipe", 0600) == 0);
    static const struct {
        const char *path;
        os_file_kind kind;
    } cases[] = {{"plain", OS_FILE_REGULAR},
                 {"folder", OS_FILE_DIRECTORY},
                 {"pipe", OS_FILE_SPECIAL},
                 {"absent", OS_FILE_MISSING},
                 {"plain/below", OS_FILE_MISSING}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        os_file_info info;
        os_file file = os_file_open(cases[i].path, &info);
        cr_expect(info.kind == cases[i].kind && os_file_look(cases[i].path).kind == info.kind, "%s", cases[i].path);
        cr_expect_eq(file != OS_NO_FILE, info.kind == OS_FILE_REGULAR);
        os_file_close(file);
    }
    cr_assert_eq(os_file_look("plain").size_bytes, 5);
    cr_assert_eq(os_file_open_append("pipe"), OS_NO_FILE);
}

Test(file, a_temporary_file_has_no_name_and_reads_are_whole)
{
    cr_assert(os_file_make_folder("spool"));
    os_file file = os_file_open_temporary("spool");
    char space[4];
    cr_assert(os_file_write_at(file, 0, STR("abcdef")) && os_file_read_at(file, 2, space, 4));
    ASSERT_TEXT(((str){space, 4}), "cdef");
    cr_assert_not(os_file_read_at(file, 3, space, 4));
    cr_assert(os_file_remove("spool"), "the folder is not empty");
    os_file_close(file);
}

Test(file, reading_a_whole_file_is_bounded_and_failures_name_it)
{
    buf content = {0};
    failure why;
    cr_assert(os_file_write_all("five", STR("12345")) && os_file_read_all("five", 5, &content, &why));
    ASSERT_TEXT(buf_view(&content), "12345");
    cr_assert(!os_file_read_all("five", 4, &content, &why) && strstr(why.text, "five is larger"));
    cr_assert(!os_file_read_all("/dev/zero", 100000, &content, &why) && strstr(why.text, "larger"));
    cr_assert(!os_file_read_all("absent", 4, &content, &why) && strstr(why.text, "absent: No such file"));
    buf_free(&content);
}

Test(file, an_absolute_path_is_tidied_without_changing_where_it_leads)
{
    arena memory = {0};
    cr_assert(os_file_make_folder("a") && os_file_make_folder("a/b") && symlink("a/b", "link") == 0);
    const char *here = os_file_real_path(&memory, ".").data;
    ASSERT_TEXT(os_file_absolute_path(&memory, "/base/", "./x//y/"), "/base/x/y");
    ASSERT_TEXT(os_file_absolute_path(&memory, "/base", "/"), "/");
    ASSERT_TEXT(os_file_absolute_path(&memory, NULL, "a/b/../.."), here);
    str through_link = os_file_absolute_path(&memory, NULL, "link/../../a");
    ASSERT_TEXT(os_file_real_path(&memory, through_link.data), arena_format(&memory, "%s/a", here).data);
    ASSERT_TEXT(os_file_real_path(&memory, "absent"), "");
    arena_free(&memory);
}

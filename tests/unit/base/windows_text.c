#include "base/os/windows_text.h"

#include <criterion/criterion.h>

static arena memory;

static void free_memory(void)
{
    arena_free(&memory);
}

TestSuite(windows_text, .fini = free_memory);

#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

Test(windows_text, arguments_are_quoted_as_the_c_runtime_reads_them)
{
    static const char *const cases[][2] = {
        {"plain", "plain"},
        {"", "\"\""},
        {"two words", "\"two words\""},
        {"tab\there", "\"tab\there\""},
        {"C:\\new\\temp\\", "C:\\new\\temp\\"},
        {"C:\\my site\\", "\"C:\\my site\\\\\""},
        {"\\\\server\\my share", "\"\\\\server\\my share\""},
        {"a=\"b\"", "\"a=\\\"b\\\"\""},
        {"a\\\"b", "\"a\\\\\\\"b\""},
        {"a\\\\\" -d x", "\"a\\\\\\\\\\\" -d x\""},
        {"网站", "网站"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        str line = windows_command_line(&memory, STRINGS("php", cases[i][0], "-i"));
        cr_expect_str_eq(line.data, arena_format(&memory, "\"php\" %s -i", cases[i][1]).data);
    }
}

Test(windows_text, the_environment_is_sorted_by_upper_case_name)
{
    str block = windows_environment_block(&memory, STRINGS("b=1", "A_B=2", "AB=3", "A=4", "A1=x=y", "C="));
    cr_assert(str_equal(block, STR("A=4\0A1=x=y\0AB=3\0A_B=2\0b=1\0C=\0\0")));
}

Test(windows_text, the_last_spelling_of_a_variable_wins)
{
    str block = windows_environment_block(&memory, STRINGS("Path=z", "TEMP=t", "PATH=a"));
    cr_assert(str_equal(block, STR("PATH=a\0TEMP=t\0\0")));
}

Test(windows_text, an_empty_environment_still_has_two_terminators)
{
    cr_assert(str_equal(windows_environment_block(&memory, (const char *const[]){NULL}), STR("\0\0")));
}

Test(windows_text, paths_join_by_drive_and_share)
{
    static const char *const cases[][3] = {
        {"C:/gate", "www", "C:/gate/www"},
        {"C:/gate", "..\\www", "C:/gate/..\\www"},
        {"C:/gate", "d:\\www", "d:\\www"},
        {"C:/gate", "\\\\files\\www", "\\\\files\\www"},
        {"C:/gate", "//files/www", "//files/www"},
        {"D:/gate", "\\www", "D:\\www"},
        {"//files/share/gate", "/www", "//files/share/www"},
        {"//files/share", "/www", "//files/share/www"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(windows_path_join(&memory, str_from(cases[i][0]), str_from(cases[i][1])).data, cases[i][2]);
}

Test(windows_text, paths_go_to_the_extended_form_and_back)
{
    static const char *const cases[][3] = {
        {"C:\\my site\\页.php", "\\\\?\\C:\\my site\\页.php", "C:/my site/页.php"},
        {"\\\\files\\www\\a", "\\\\?\\UNC\\files\\www\\a", "//files/www/a"},
        {"\\\\?\\C:\\a", "\\\\?\\C:\\a", "C:/a"},
        {"\\\\?\\Volume{1}\\a", "\\\\?\\Volume{1}\\a", "//?/Volume{1}/a"},
        {"\\\\.\\NUL", "\\\\.\\NUL", "//./NUL"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        str extended = windows_path_extended(&memory, str_from(cases[i][0]));
        cr_expect_str_eq(extended.data, cases[i][1]);
        cr_expect_str_eq(windows_path_plain(&memory, extended).data, cases[i][2]);
    }
}

Test(windows_text, exit_codes_tell_crashes_from_exits)
{
    cr_expect_str_eq(windows_exit_text(&memory, 1).data, "exited with code 1");
    cr_expect_str_eq(windows_exit_text(&memory, 0xFFFFFFFE).data, "exited with code -2");
    cr_expect_str_eq(windows_exit_text(&memory, 0xC0000094).data, "crashed with code 0xC0000094");
    cr_expect_str_eq(windows_exit_text(&memory, 0xC0000005).data, "crashed with code 0xC0000005 (an access violation)");
}

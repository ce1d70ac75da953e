#include "tests/unit/conf/scratch.h"

#include "base/os/file.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static arena memory;
static const char *folder;
static config *loaded;
static failure why;

void scratch_enter(void)
{
    char pattern[] = "/tmp/phpgate-conf-XXXXXX";
    cr_assert(mkdtemp(pattern) && chdir(pattern) == 0 && mkdir("www", 0700) == 0 && mkdir("etc", 0700) == 0);
    folder = os_file_real_path(&memory, pattern).data;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

void scratch_leave(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    config_release(loaded);
    arena_free(&memory);
}

const char *scratch_path(const char *relative)
{
    return arena_format(&memory, "%s/%s", folder, relative).data;
}

void scratch_write(const char *relative, str content)
{
    FILE *file = fopen(relative, "wb");
    cr_assert(file && fwrite(content.data, 1, content.len, file) == content.len && fclose(file) == 0);
}

static void try_to_load(const char *text, text_list flags)
{
    if (text)
        scratch_write("etc/gate.ini", str_from(text));
    config_release(loaded);
    loaded = config_load(&(config_source){text ? "etc/gate.ini" : NULL, flags}, &why);
}

const config *load(const char *text, text_list flags)
{
    try_to_load(text, flags);
    cr_assert_not_null(loaded, "%s", why.text);
    return loaded;
}

const char *load_error(const char *text, text_list flags)
{
    try_to_load(text, flags);
    cr_assert_null(loaded, "this was accepted: %.300s", text ? text : flags.items[flags.count - 1]);
    return why.text;
}

const char *instance_name(const char *path, text_list flags)
{
    const char *name = NULL;
    cr_assert(config_instance_name(&(config_source){path, flags}, &memory, &name, &why), "%s", why.text);
    return name;
}

const config *load_rooted(const char *text)
{
    return load(text, FLAGS("site.root=www"));
}

void expect_error(const char *text, const char *part_of_message)
{
    const char *message = load_error(text, FLAGS("site.root=www"));
    cr_expect(strstr(message, part_of_message), "for %.300s\nwanted: %s\ngot: %s", text, part_of_message, message);
}

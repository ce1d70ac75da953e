#include "tests/fuzz/support.h"

#include "base/mem.h"
#include "base/number.h"

#include <ftw.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static arena paths;
static char *folder;

// Stands in for the C library's, so that no name that a fuzzer makes up is sent to a resolver.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **answers)
{
    return EAI_NONAME;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        char *made = mkdtemp((char *)arena_format(&paths, "%s/fuzz-XXXXXX", parent ? parent : "/tmp").data);
        folder = made ? realpath(made, NULL) : NULL;
        INVARIANT(folder && atexit(remove_folder) == 0);
    }
    return arena_format(&paths, "%s/%s", folder, name).data;
}

void scratch_write(const char *name, str content)
{
    char *path = (char *)scratch_path(name);
    for (char *slash = strchr(path + strlen(folder) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    INVARIANT(file && fwrite(content.data, 1, content.len, file) == content.len && fclose(file) == 0);
}

config *scratch_config(const char *text)
{
    failure why;
    scratch_write("phpgate.ini", str_from(text));
    config *settings = config_load(&(config_source){scratch_path("phpgate.ini")}, &why);
    if (!settings)
        fprintf(stderr, "%s\n", why.text);
    INVARIANT(settings);
    return settings;
}

splitter split_at_random(str input)
{
    return (splitter){input, str_hash(STR_HASH_START, input) | 1};
}

bool split_next(splitter *pieces, str *piece)
{
    free(pieces->copy);
    pieces->copy = NULL;
    if (!pieces->rest.len)
        return false;
    size_t length = pieces->rest.len;
    if (pieces->dice) {
        uint64_t longest = UINT64_C(1) << dice_roll(&pieces->dice, 9);
        length = least(length, 1 + dice_roll(&pieces->dice, longest));
    }
    pieces->copy = memcpy(mem_alloc(length), pieces->rest.data, length);
    pieces->rest = str_skip(pieces->rest, length);
    *piece = (str){pieces->copy, length};
    return true;
}

static str copy_exactly(str text)
{
    return text.len ? (str){memcpy(mem_alloc(text.len), text.data, text.len), text.len} : (str){mem_alloc(1), 0};
}

header_list fields_from_lines(arena *memory, str text)
{
    header_list fields = {0};
    while (text.len) {
        str value = str_cut(&text, '\n');
        str name = str_cut(&value, ':');
        headers_add(&fields, memory, copy_exactly(name), copy_exactly(str_trim(value)));
    }
    return fields;
}

void fields_free(header_list *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        free((char *)fields->items[i].name.data);
        free((char *)fields->items[i].value.data);
    }
}

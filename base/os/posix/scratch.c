#include "base/os/scratch.h"

#include "base/mem.h"
#include "base/os/file.h"
#include "base/os/system.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>

#define WALK_DESCRIPTORS 8

struct os_scratch {
    char path[PATH_MAX];
};

os_scratch *os_scratch_new(failure *why)
{
    os_scratch *folder = mem_alloc(sizeof *folder);
    snprintf(folder->path, sizeof folder->path, "%s/phpgate-scratch-XXXXXX", os_file_temporary_folder());
    if (mkdtemp(folder->path))
        return folder;
    fail(why, "cannot make a folder in %s: %s", os_file_temporary_folder(), os_error_text());
    free(folder);
    return NULL;
}

const char *os_scratch_path(const os_scratch *folder)
{
    return folder->path;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    remove(path);
    return 0;
}

void os_scratch_free(os_scratch *folder)
{
    if (folder)
        nftw(folder->path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

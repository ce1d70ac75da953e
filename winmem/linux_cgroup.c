#include "winmem/linux_cgroup.h"

#include "base/os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define MAX_DEPTH 32
#define STAT_BYTES 8192

typedef struct {
    const char *limit, *soft_limit, *usage;
    // Shared memory is on the anonymous lists, so these leave it out, unlike "cache" and "file".
    str reclaimable[3];
} cgroup_names;

static const cgroup_names names_by_version[] = {
    [1] = {"memory.limit_in_bytes",
           NULL,
           "memory.usage_in_bytes",
           {STR_INIT("total_inactive_file"), STR_INIT("total_active_file")}},
    // Above memory.high the kernel stalls the whole cgroup, which for a server is as bad as a kill.
    [2] = {"memory.max",
           "memory.high",
           "memory.current",
           {STR_INIT("inactive_file"), STR_INIT("active_file"), STR_INIT("slab_reclaimable")}},
};

typedef struct {
    int limit, soft_limit, usage, stat;
    bool has_hidden_limit; // of a cgroup above the mount, which only v1 tells
} cgroup;

static struct {
    const cgroup_names *names;
    cgroup levels[MAX_DEPTH];
    size_t count;
} cgroups;

str linux_reread(int file, char *space, size_t capacity)
{
    ssize_t count = file < 0 ? 0 : pread(file, space, capacity, 0);
    return (str){space, count > 0 ? (size_t)count : 0};
}

static uint64_t read_number(int file)
{
    char space[32];
    return linux_text_number(linux_reread(file, space, sizeof space));
}

static uint64_t read_hidden_limit(const cgroup *level)
{
    char space[STAT_BYTES];
    return linux_text_field(linux_reread(level->stat, space, sizeof space), STR("hierarchical_memory_limit"));
}

static int open_in(str folder, const char *name)
{
    char path[PATH_MAX];
    if (!name)
        return -1;
    snprintf(path, sizeof path, "%.*s/%s", STR_ARG(folder), name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void open_level(str folder, bool is_top)
{
    cgroup level = {open_in(folder, cgroups.names->limit)};
    if (level.limit < 0)
        return;
    level.soft_limit = open_in(folder, cgroups.names->soft_limit);
    level.usage = open_in(folder, cgroups.names->usage);
    level.stat = open_in(folder, "memory.stat");
    level.has_hidden_limit = is_top && read_hidden_limit(&level) < read_number(level.limit);
    cgroups.levels[cgroups.count++] = level;
}

void cgroups_open(const cgroup_place *place)
{
    cgroups.names = &names_by_version[place->version];
    str folder = place->folder;
    while (folder.len > place->mount_bytes && cgroups.count < MAX_DEPTH - 1) {
        open_level(folder, false);
        folder.len = (size_t)((const char *)memrchr(folder.data, '/', folder.len) - folder.data);
    }
    open_level(str_first(folder, place->mount_bytes), true);
}

void cgroups_close(void)
{
    while (cgroups.count) {
        const cgroup *level = &cgroups.levels[--cgroups.count];
        os_file_close(level->limit);
        os_file_close(level->soft_limit);
        os_file_close(level->usage);
        os_file_close(level->stat);
    }
}

static uint64_t read_reclaimable(const cgroup *level)
{
    char space[STAT_BYTES];
    str stat = linux_reread(level->stat, space, sizeof space);
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(cgroups.names->reclaimable); i++) {
        uint64_t bytes = linux_text_field(stat, cgroups.names->reclaimable[i]);
        total += bytes == UNKNOWN ? 0 : bytes;
    }
    return total;
}

void cgroups_narrow(winmem_machine *reading)
{
    uint64_t machine_bytes = reading->total_bytes;
    for (size_t i = 0; i < cgroups.count; i++) {
        const cgroup *level = &cgroups.levels[i];
        uint64_t limit = level->has_hidden_limit ? read_hidden_limit(level) : read_number(level->limit);
        limit = least(limit, read_number(level->soft_limit));
        uint64_t usage = limit < machine_bytes ? read_number(level->usage) : UNKNOWN;
        // memory.stat is the costly one, and can only add to what is left.
        if (usage == UNKNOWN || excess(limit, usage) >= reading->available_bytes)
            continue;
        uint64_t available = excess(limit, excess(usage, read_reclaimable(level)));
        if (available < reading->available_bytes)
            *reading = (winmem_machine){"cgroup", limit, available};
    }
}

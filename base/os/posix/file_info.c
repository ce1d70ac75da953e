#include "base/os/posix/file_info.h"

#include <errno.h>

os_file_info file_info_from_error(void)
{
    switch (errno) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ELOOP:
        return (os_file_info){OS_FILE_MISSING};
    case EACCES:
    case EPERM:
        return (os_file_info){OS_FILE_DENIED};
    case ENXIO:
        return (os_file_info){OS_FILE_SPECIAL};
    default:
        return (os_file_info){OS_FILE_ERROR};
    }
}

os_file_info file_info_from_status(const struct stat *status)
{
    os_file_info info = {OS_FILE_SPECIAL, (uint64_t)status->st_size, .id = {status->st_dev, status->st_ino},
                         .has_hard_links = status->st_nlink > 1,
                         .is_executable = status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)};
    if (status->st_mtim.tv_sec >= 0)
        info.modified_ns = (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    if (S_ISREG(status->st_mode))
        info.kind = OS_FILE_REGULAR;
    else if (S_ISDIR(status->st_mode))
        info.kind = OS_FILE_DIRECTORY;
    return info;
}

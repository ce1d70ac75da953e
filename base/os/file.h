// Files. Paths are UTF-8 and may use forward slashes on every system. Nothing opened is inherited by children, and
// an open file can still be renamed or deleted by others. After a failure, os_error_text says why.
#pragma once

#include "base/arena.h"
#include "base/buf.h"

typedef intptr_t os_file;
#define OS_NO_FILE ((os_file)-1)

typedef enum {
    OS_FILE_MISSING, // also a name that is too long, or that goes through a file
    OS_FILE_DENIED,
    OS_FILE_ERROR, // the system could not tell: out of descriptors, a failing disk
    OS_FILE_REGULAR,
    OS_FILE_DIRECTORY,
    OS_FILE_SPECIAL, // a device, pipe or socket
} os_file_kind;

// The same under all of a file's names.
typedef struct {
    uint64_t volume, number;
} os_file_id;

typedef struct {
    os_file_kind kind;
    uint64_t size_bytes;
    uint64_t modified_ns; // since 1970
    os_file_id id;
    bool has_hard_links;
    bool is_executable; // by anybody; never on Windows
} os_file_info;

typedef struct {
    const char *owner_name; // for background tasks that use the file
    os_file file;
    uint64_t offset, length;
} file_part;

// Whether names follow Windows' rules: any letter case, backslashes, streams, short names, devices.
extern const bool os_has_windows_paths;

// A path up to and with its last separator; empty if it has none.
static inline str os_file_folder(str path)
{
    while (path.len && !str_ends(path, STR("/")) && !(os_has_windows_paths && str_ends(path, STR("\\"))))
        path.len--;
    return path;
}

// What follows that.
static inline str os_file_name(str path)
{
    return str_skip(path, os_file_folder(path).len);
}

// Follows links.
os_file_info os_file_look(const char *path);
// The absolute path with links followed and, on Windows, long names in their stored case, with forward slashes and
// no \\?\ prefix. NUL-terminated; empty if the file cannot be reached.
str os_file_real_path(arena *memory, const char *path);
// Joins a relative path to `base`, or with NULL to the current directory. The file need not exist.
str os_file_absolute_path(arena *memory, const char *base, const char *path);

// Opens a regular file for reading and never blocks on a pipe. Otherwise OS_NO_FILE, and info->kind says why.
os_file os_file_open(const char *path, os_file_info *info);
// For logs: made if missing.
os_file os_file_open_append(const char *path);
// For reading and writing by this process alone. It is gone once closed, however the process ends.
os_file os_file_open_temporary(const char *folder);
os_file os_file_stdout(void);
os_file os_file_stderr(void);
// A second handle to an open file.
os_file os_file_duplicate(os_file file);
void os_file_close(os_file file);

// These move all the bytes or fail.
bool os_file_read_at(os_file file, uint64_t offset, char *space, size_t count);
bool os_file_write_at(os_file file, uint64_t offset, str bytes);
// These two never wait for a disk or a share. Where the system cannot promise that, they give 0 and false.
// Reads as many of the bytes as are in the system's cache, and returns their count.
size_t os_file_read_cached(os_file file, uint64_t offset, char *space, size_t count);
// For a count above 0.
bool os_file_is_cached(os_file file, uint64_t offset, size_t count);
// May block. Works on pipes and consoles too.
bool os_file_write(os_file file, str bytes);
// Appends a whole file, which may be a pipe. The failure names the path.
bool os_file_read_all(const char *path, size_t max_bytes, buf *content, failure *why);

// These make what every account can read. The folder must be new; the file is replaced.
bool os_file_make_folder(const char *path);
bool os_file_write_all(const char *path, str content);
// A file or an empty folder.
bool os_file_remove(const char *path);

// Visits a folder's files and folders. A link is never called a folder.
typedef void os_entry_visitor(void *context, const char *path, bool is_folder);
void os_file_each(const char *folder, os_entry_visitor *visit, void *context);
// Whether some process has the file open for writing. Of another account's file, or one on a share, Linux tells only
// of this machine's writes since the first call for it.
bool os_file_is_being_written(const char *path);

// /var/tmp, or the user's temporary folder.
const char *os_file_temporary_folder(void);
// Whether files in this folder take RAM, as on a tmpfs.
bool os_file_is_in_memory(const char *folder);
// Whether opening a file in this folder can block for long: on a network share, and on Windows anywhere, because of
// virus scanners.
bool os_file_open_may_block(const char *folder);

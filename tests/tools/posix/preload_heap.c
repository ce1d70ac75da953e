// Counts the gate's allocations, and refuses those beyond a limit. The test maps the same file, $TEST_HEAP.
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// These are glibc's own names, and its headers give the parameters reserved ones too.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);
void __libc_free(void *block);

typedef struct {
    _Atomic int64_t allocations, refusals, live_bytes;
    _Atomic int64_t limit_bytes; // 0: none
} heap_account;

static heap_account early;
static heap_account *account = &early;

__attribute__((constructor)) static void map_account(void)
{
    const char *path = getenv("TEST_HEAP");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *account, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED)
        abort();
    close(file);
    account = shared;
    unsetenv("LD_PRELOAD");
}

static bool may_take(int64_t bytes)
{
    account->allocations++;
    if (!account->limit_bytes || bytes <= 0 || account->live_bytes + bytes <= account->limit_bytes)
        return true;
    account->refusals++;
    errno = ENOMEM;
    return false;
}

static void *note(void *block)
{
    account->live_bytes += (int64_t)malloc_usable_size(block);
    return block;
}

void *malloc(size_t bytes)
{
    return may_take((int64_t)bytes) ? note(__libc_malloc(bytes)) : NULL;
}

void *calloc(size_t count, size_t bytes)
{
    return may_take((int64_t)(count * bytes)) ? note(__libc_calloc(count, bytes)) : NULL;
}

void *realloc(void *block, size_t bytes)
{
    int64_t old_bytes = (int64_t)malloc_usable_size(block);
    if (!may_take((int64_t)bytes - old_bytes))
        return NULL;
    account->live_bytes -= old_bytes;
    return note(__libc_realloc(block, bytes));
}

void free(void *block)
{
    account->live_bytes -= (int64_t)malloc_usable_size(block);
    __libc_free(block);
}

// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-parameter-name)

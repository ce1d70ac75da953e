#include "base/mem.h"

#include "base/failure.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Never touched, so it costs address space and commit charge but no RAM.
#define RESERVE_BYTES ((size_t)8 << 20)

static _Atomic(void *) reserve;

void *mem_resize(void *block, size_t bytes)
{
    bytes = bytes ? bytes : 1;
    void *resized = realloc(block, bytes);
    if (resized)
        return resized;
    free(atomic_exchange(&reserve, NULL));
    void *memory_within_the_reserve = realloc(block, bytes);
    INVARIANT(memory_within_the_reserve);
    return memory_within_the_reserve;
}

void *mem_alloc(size_t bytes)
{
    return mem_resize(NULL, bytes);
}

void *mem_zeroed(size_t bytes)
{
    return memset(mem_alloc(bytes), 0, bytes);
}

char *mem_copy_text(const char *text)
{
    size_t bytes = strlen(text) + 1;
    return memcpy(mem_alloc(bytes), text, bytes);
}

bool mem_has_reserve(void)
{
    if (!atomic_load(&reserve))
        atomic_store(&reserve, malloc(RESERVE_BYTES));
    return atomic_load(&reserve) != NULL;
}

// A growing queue of bytes. A zeroed buf is empty. Its user sets the bound.
#pragma once

#include "base/failure.h"
#include "base/str.h"

typedef struct {
    char *space;
    size_t start, len, capacity;
} buf;

// Valid until the buf next grows.
static inline str buf_view(const buf *bytes)
{
    return (str){bytes->space ? bytes->space + bytes->start : "", bytes->len};
}

// Room for `count` more bytes; add what was written there to len.
char *buf_reserve(buf *bytes, size_t count);
void buf_add(buf *bytes, str more);
void buf_add_byte(buf *bytes, char byte);
void buf_add_number(buf *bytes, uint64_t number);
void buf_add_format(buf *bytes, const char *format, ...) PRINTF_LIKE(2, 3);
// For logs: control bytes, bytes beyond ASCII, quotes and backslashes become \xNN.
void buf_add_escaped(buf *bytes, str text);
// The content with a NUL after it.
const char *buf_text(buf *bytes);

void buf_consume(buf *bytes, size_t count);
// Empties it and keeps the space.
void buf_clear(buf *bytes);
void buf_free(buf *bytes);

// What the fuzzers share. A property that does not hold is a broken INVARIANT, which libFuzzer reports.
#pragma once

#include "base/buf.h"
#include "conf/config.h"

// A path in this process's own folder, which is made at the first call and removed at exit. Valid until exit.
const char *scratch_path(const char *name);
// Makes the folders above it too.
void scratch_write(const char *name, str content);
// Loads this text from the scratch folder, and aborts if it is not valid.
config *scratch_config(const char *text);

// Cuts an input into the pieces that a network might deliver. With `dice` 0, it is one piece.
typedef struct {
    str rest;
    uint64_t dice;
    char *copy;
} splitter;

// Seeded by the input, so that a failure repeats.
splitter split_at_random(str input);
// Each piece is a heap block of its own and lasts until the next call, so ASan sees a parser that reads beyond it
// or keeps it. False at the end.
bool split_next(splitter *pieces, str *piece);

// One field for each line, cut at its first colon and trimmed. The strings are copies in heap blocks of their exact
// size, for ASan's sake; free them with fields_free.
header_list fields_from_lines(arena *memory, str text);
void fields_free(header_list *fields);

// What the tests of base/ share.
#pragma once

#include "base/buf.h"

#include <criterion/criterion.h>

#define ASSERT_TEXT(actual, expected)                                                                                  \
    do {                                                                                                               \
        str found = (actual);                                                                                          \
        cr_assert(str_equal(found, str_from(expected)), "\"%.*s\" is not \"%s\"", STR_ARG(found), expected);           \
    } while (0)

// Waits for what another thread or process does.
#define AWAIT(condition)                                                                                               \
    for (unsigned tries = 0; !(condition); pause_briefly())                                                            \
    cr_assert_lt(tries++, 30000, "gave up waiting for " #condition)

// Runs the loop for a moment if it is open, and otherwise sleeps.
void pause_briefly(void);
void open_loop(void);
void close_loop(void);

// Makes a new folder the current one. Leaving it removes it.
void enter_scratch(void);
void leave_scratch(void);
// Valid until the next call; empty for a missing file.
const char *file_text(const char *path);

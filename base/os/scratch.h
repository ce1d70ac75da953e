// Temporary folders that only this account and administrators can enter.
#pragma once

#include "base/failure.h"

typedef struct os_scratch os_scratch;

// Makes an empty one in the temporary folder.
os_scratch *os_scratch_new(failure *why);
// Absolute, with forward slashes, and spelt in ASCII where the system has such a spelling.
const char *os_scratch_path(const os_scratch *folder);
// Removes it with all that it holds. NULL does nothing.
void os_scratch_free(os_scratch *folder);

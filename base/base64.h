// Base64 with padding, as in RFC 4648.
#pragma once

#include "base/arena.h"

// The result ends in a NUL.
str base64_encode(arena *memory, str bytes);
// Empty if the text is not valid.
str base64_decode(arena *memory, str text);

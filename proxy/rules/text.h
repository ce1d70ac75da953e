// Small operations on text that the readers and the engine share.
#pragma once

#include "base/percent.h"

#define KEPT_IN_URLS STR("/-._~!$&'()*+,;=:@%?#[]{}|^")

// Percent-encodes all but letters, digits and the bytes in `kept`, in lower case as Apache does.
str text_encode(arena *memory, str text, str kept);
// A % that starts no escape stays as it is.
str text_decode(arena *memory, str text);
str text_replace_byte(arena *memory, str text, char from, char to);
str text_change_case(arena *memory, str text, bool upper);
str text_to_base64(arena *memory, str text);
// As in Apache, padding is not needed, and the result ends at a stray byte or a NUL.
str text_from_base64(arena *memory, str text);
// In hexadecimal. `algorithm` is one of OpenSSL's names.
str text_digest(arena *memory, str text, const char *algorithm);
// ACCEPT-LANGUAGE becomes Accept-Language.
str text_as_header_name(arena *memory, str name);
// Removes a ! from the start, and tells whether there was one.
bool text_take_negation(str *word);
// Takes {...} off the front, with the braces nested in it.
bool text_take_braces(str *rest, str *inside);
// On either system.
bool text_is_absolute_path(str path);
// The length of the "scheme://host" that it starts with, or 0.
size_t text_origin_length(str url);

// A table of these ends with a zeroed row.
typedef struct {
    const char *words; // a comma list, in any letter case
    unsigned meaning;
} word_meaning;

unsigned text_meaning(const word_meaning *table, str word, unsigned otherwise);

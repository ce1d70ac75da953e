#include "proxy/rules/text.h"

#include "base/buf.h"

#include <apr_base64.h>
#include <openssl/evp.h>

str text_encode(arena *memory, str text, str kept)
{
    return percent_encode(memory, text, kept, HEX_LOWER);
}

str text_decode(arena *memory, str text)
{
    if (!str_has(text, '%'))
        return text;
    char *out = arena_alloc(memory, text.len + 1);
    size_t length = 0;
    for (size_t i = 0; i < text.len; i++) {
        int escaped = percent_read(str_skip(text, i));
        out[length++] = (char)(escaped < 0 ? text.data[i] : escaped);
        i += escaped < 0 ? 0 : 2;
    }
    return (str){out, length};
}

str text_replace_byte(arena *memory, str text, char from, char to)
{
    char *out = arena_alloc(memory, text.len + 1);
    for (size_t i = 0; i < text.len; i++)
        out[i] = (char)(text.data[i] == from ? to : text.data[i]);
    return (str){out, text.len};
}

str text_to_base64(arena *memory, str text)
{
    char *out = arena_alloc(memory, (size_t)apr_base64_encode_len((int)text.len));
    apr_base64_encode(out, text.data, (int)text.len);
    return str_from(out);
}

str text_from_base64(arena *memory, str text)
{
    const char *source = arena_copy(memory, text).data;
    char *out = arena_alloc(memory, (size_t)apr_base64_decode_len(source));
    apr_base64_decode(out, source);
    return str_from(out);
}

str text_digest(arena *memory, str text, const char *algorithm)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t count = 0;
    EVP_Q_digest(NULL, algorithm, NULL, text.data, text.len, digest, &count);
    buf digits = {0};
    for (size_t i = 0; i < count; i++)
        buf_add_format(&digits, "%02x", digest[i]);
    return arena_take(memory, &digits);
}

str text_change_case(arena *memory, str text, bool upper)
{
    char *out = arena_alloc(memory, text.len + 1);
    for (size_t i = 0; i < text.len; i++)
        out[i] = (char)(upper && ascii_is_letter(text.data[i]) ? text.data[i] & ~0x20
                        : upper                                ? text.data[i]
                                                               : ascii_lower(text.data[i]));
    return (str){out, text.len};
}

str text_as_header_name(arena *memory, str name)
{
    char *out = arena_alloc(memory, name.len + 1);
    for (size_t i = 0; i < name.len; i++) {
        bool is_initial = ascii_is_letter(name.data[i]) && (!i || name.data[i - 1] == '-');
        out[i] = (char)(is_initial ? name.data[i] & ~0x20 : ascii_lower(name.data[i]));
    }
    return (str){out, name.len};
}

bool text_take_negation(str *word)
{
    bool negated = str_starts(*word, STR("!"));
    *word = str_skip(*word, negated);
    return negated;
}

bool text_take_braces(str *rest, str *inside)
{
    size_t depth = 0;
    for (size_t i = 0; i < rest->len && rest->data[0] == '{'; i++) {
        depth += rest->data[i] == '{';
        if (rest->data[i] == '}' && !--depth) {
            *inside = str_skip(str_first(*rest, i), 1);
            *rest = str_skip(*rest, i + 1);
            return true;
        }
    }
    return false;
}

unsigned text_meaning(const word_meaning *table, str word, unsigned otherwise)
{
    for (; table->words; table++)
        if (str_lists(str_from(table->words), word))
            return table->meaning;
    return otherwise;
}

bool text_is_absolute_path(str path)
{
    return str_starts(path, STR("/")) || str_starts(path, STR("\\")) || str_has(str_first(path, 2), ':');
}

size_t text_origin_length(str url)
{
    size_t end = 0;
    while (end < url.len && ascii_is_letter(url.data[end]))
        end++;
    if (!end || !str_starts(str_skip(url, end), STR("://")))
        return 0;
    for (end += 3; end < url.len && !str_has(STR("/?#"), url.data[end]);)
        end++;
    return end;
}

#include "base/base64.h"

#include <openssl/evp.h>

str base64_encode(arena *memory, str bytes)
{
    unsigned char *text = arena_alloc(memory, bytes.len / 3 * 4 + 5);
    return (str){(const char *)text, (size_t)EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.len)};
}

str base64_decode(arena *memory, str text)
{
    unsigned char *bytes = arena_alloc(memory, text.len + 1);
    int length = text.len ? EVP_DecodeBlock(bytes, (const unsigned char *)text.data, (int)text.len) : 0;
    // OpenSSL counts the padding.
    length -= str_ends(text, STR("=")) + str_ends(text, STR("=="));
    return (str){(const char *)bytes, length > 0 ? (size_t)length : 0};
}

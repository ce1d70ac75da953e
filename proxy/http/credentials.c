#include "proxy/http/credentials.h"

#include "base/buf.h"

#include <openssl/evp.h>

#define MAX_CREDENTIALS_BYTES 768

str credentials_basic(const header_list *headers, arena *memory)
{
    str encoded = headers_value(headers, STR("Authorization"));
    bool is_basic = str_equal_nocase(str_cut(&encoded, ' '), STR("Basic"));
    encoded = str_trim(encoded);
    if (!is_basic || !encoded.len)
        return STR("");
    unsigned char *decoded = arena_alloc(memory, encoded.len + 1);
    int length = EVP_DecodeBlock(decoded, (const unsigned char *)encoded.data, (int)encoded.len);
    // OpenSSL counts the padding.
    length -= str_ends(encoded, STR("=")) + str_ends(encoded, STR("=="));
    str credentials = {(const char *)decoded, length > 0 ? (size_t)length : 0};
    return str_has(credentials, ':') ? credentials : STR("");
}

str credentials_of_user(const header_list *headers, arena *memory)
{
    str credentials = credentials_basic(headers, memory);
    return credentials.len <= MAX_CREDENTIALS_BYTES && !str_starts(credentials, STR(":")) ? credentials : STR("");
}

str credentials_user(const header_list *headers, arena *memory)
{
    str credentials = credentials_of_user(headers, memory);
    return str_cut(&credentials, ':');
}

str credentials_challenge(arena *memory, str realm)
{
    buf value = buf_copy(STR("Basic realm=\""));
    for (size_t i = 0; i < realm.len; i++) {
        if (str_has(STR("\"\\"), realm.data[i]))
            buf_add_byte(&value, '\\');
        if (header_value_is_valid((str){realm.data + i, 1}))
            buf_add_byte(&value, realm.data[i]);
    }
    buf_add_byte(&value, '"');
    return arena_take(memory, &value);
}

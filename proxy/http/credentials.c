#include "proxy/http/credentials.h"

#include "base/base64.h"
#include "base/buf.h"

#define MAX_CREDENTIALS_BYTES 768

str credentials_basic(const header_list *headers, arena *memory)
{
    str encoded = headers_value(headers, STR("Authorization"));
    bool is_basic = str_equal_nocase(str_cut(&encoded, ' '), STR("Basic"));
    str credentials = is_basic ? base64_decode(memory, str_trim(encoded)) : STR("");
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

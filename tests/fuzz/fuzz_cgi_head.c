// The end of a script's head is found at any split, and what is taken from the head is safe to send to a client.
#include "base/number.h"
#include "fcgi/cgi_head.h"
#include "tests/fuzz/support.h"

static size_t find_end_piece_by_piece(str output)
{
    splitter pieces = split_at_random(output);
    size_t searched = 0;
    size_t length = 0;
    for (str piece; split_next(&pieces, &piece); searched += piece.len)
        if (!length)
            length = cgi_head_length(str_first(output, searched + piece.len), searched);
    return length;
}

static bool is_one_line(str text)
{
    return !str_has(text, '\r') && !str_has(text, '\n') && !str_has(text, '\0');
}

static void check_head(const cgi_head *head)
{
    INVARIANT(head->status >= 200 && head->status <= 999 && is_one_line(head->reason));
    INVARIANT(head->length == UNKNOWN || head->length <= INT64_MAX);
    INVARIANT(head->headers.count <= CGI_HEAD_MAX_FIELDS);
    for (size_t i = 0; i < head->headers.count; i++) {
        header field = head->headers.items[i];
        INVARIANT(header_name_is_valid(field.name) && is_one_line(field.name) && is_one_line(field.value));
        INVARIANT(!str_lists(STR("status,content-length,transfer-encoding,connection,date"), field.name));
    }
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t count)
{
    str output = {bytes, count};
    size_t length = cgi_head_length(output, 0);
    INVARIANT(length <= count && length == find_end_piece_by_piece(output));
    arena memory = {0};
    cgi_head head;
    if (length && !cgi_head_parse(str_first(output, length), &memory, &head))
        check_head(&head);
    arena_free(&memory);
    return 0;
}

#include "proxy/upstream/http_reply.h"

#include "base/mem.h"
#include "proxy/http/reply.h"

#include <llhttp.h>
#include <stdlib.h>

#define KEPT_FIELD_BYTES 512
// For each line, so that many short ones are limited too.
#define LINE_BYTES 32
#define SKIP_BODY 1 // for on_headers_complete

struct http_reply_parser {
    llhttp_t llhttp;
    arena *memory;
    str method;
    bool allows_websocket, has_head;
    buf field;
    size_t name_bytes, head_bytes;
    sink_head head;
    // During a read.
    http_reply_progress progress;
    char *body;
};

bool http_field_is_for_one_hop(str name, str connection)
{
    const str names[] = {STR("Connection"), STR("Keep-Alive"), STR("Proxy-Connection"), STR("TE"),
                         STR("Trailer"),    STR("Upgrade"),    STR("Transfer-Encoding")};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_equal_nocase(name, names[i]))
            return true;
    return connection.len >= name.len && str_lists(connection, name);
}

static int refuse(http_reply_parser *parser, const char *fault)
{
    parser->progress.fault = fault;
    return -1;
}

static int count_head_bytes(http_reply_parser *parser, size_t count)
{
    parser->head_bytes += count;
    return parser->head_bytes > HTTP_REPLY_MAX_HEAD_BYTES ? refuse(parser, "its headers are too large") : 0;
}

static int on_begin(llhttp_t *llhttp)
{
    http_reply_parser *parser = llhttp->data;
    parser->head.headers.count = 0;
    return count_head_bytes(parser, LINE_BYTES);
}

static int on_text(llhttp_t *llhttp, const char *at, size_t length)
{
    http_reply_parser *parser = llhttp->data;
    // Trailers are dropped.
    if (parser->has_head)
        return 0;
    buf_add(&parser->field, (str){at, length});
    return count_head_bytes(parser, length);
}

static str take_field(http_reply_parser *parser)
{
    str field = arena_copy(parser->memory, buf_view(&parser->field));
    buf_clear(&parser->field);
    return field;
}

static int on_status_complete(llhttp_t *llhttp)
{
    http_reply_parser *parser = llhttp->data;
    parser->head.reason = take_field(parser);
    return header_value_is_valid(parser->head.reason) ? 0 : refuse(parser, "its status line holds a control character");
}

static int on_name_complete(llhttp_t *llhttp)
{
    http_reply_parser *parser = llhttp->data;
    parser->name_bytes = parser->field.len;
    return 0;
}

static int on_value_complete(llhttp_t *llhttp)
{
    http_reply_parser *parser = llhttp->data;
    if (parser->has_head)
        return 0;
    if (parser->head.headers.count == HTTP_REPLY_MAX_FIELDS)
        return refuse(parser, "it has too many headers");
    str field = take_field(parser);
    str name = str_first(field, parser->name_bytes);
    if (!header_name_is_valid(name))
        return refuse(parser, "a header's name is not valid");
    headers_add(&parser->head.headers, parser->memory, name, str_trim(str_skip(field, name.len)));
    return count_head_bytes(parser, LINE_BYTES);
}

static bool offers_websocket(const header_list *headers)
{
    return str_equal_nocase(headers_value(headers, STR("Upgrade")), STR("websocket"));
}

// What llhttp lets through. NULL if nothing is wrong.
static const char *find_fault(const http_reply_parser *parser)
{
    const llhttp_t *llhttp = &parser->llhttp;
    const header_list *headers = &parser->head.headers;
    const header *coding = headers_find(headers, STR("Transfer-Encoding"));
    if (llhttp->http_major != 1 || llhttp->http_minor > 1)
        return "it is not HTTP/1.0 or HTTP/1.1";
    if (llhttp->status_code < 100)
        return "its status is below 100";
    if (coding && (!llhttp->http_minor || !str_equal_nocase(coding->value, STR("chunked")) ||
                   !(llhttp->flags & F_CHUNKED) || headers_count(headers, coding->name) > 1))
        return "its Transfer-Encoding is not just chunked";
    if (llhttp->content_length > INT64_MAX)
        return "its Content-Length is too large";
    if (llhttp->status_code == 101 && !(parser->allows_websocket && offers_websocket(headers)))
        return "it switches to a protocol that was not asked for";
    return NULL;
}

static void drop_own_fields(header_list *headers, arena *memory)
{
    str connection = headers_joined_value(headers, memory, STR("Connection"));
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++) {
        str name = headers->items[i].name;
        if (!http_field_is_for_one_hop(name, connection) && !str_equal_nocase(name, STR("Content-Length")) &&
            !str_equal_nocase(name, STR("Date")))
            headers->items[kept++] = headers->items[i];
    }
    headers->count = kept;
}

static int on_head_complete(llhttp_t *llhttp)
{
    http_reply_parser *parser = llhttp->data;
    sink_head *head = &parser->head;
    const char *fault = find_fault(parser);
    if (fault)
        return refuse(parser, fault);
    head->status = llhttp->status_code;
    if (head->status < 200 && head->status != 101)
        return SKIP_BODY;
    head->length = llhttp->flags & F_CONTENT_LENGTH ? llhttp->content_length : UNKNOWN;
    // These two replies must name the protocol, and this is the only one that the gate passes on.
    bool names_upgrade = (head->status == 101 || head->status == 426) && offers_websocket(&head->headers);
    drop_own_fields(&head->headers, parser->memory);
    if (names_upgrade)
        headers_add(&head->headers, parser->memory, STR("Upgrade"), STR("websocket"));
    parser->has_head = true;
    parser->progress.head = head;
    if (parser->field.capacity > KEPT_FIELD_BYTES)
        buf_free(&parser->field);
    return reply_has_body(parser->method, head->status) ? 0 : SKIP_BODY;
}

static int on_body(llhttp_t *llhttp, const char *at, size_t length)
{
    http_reply_parser *parser = llhttp->data;
    str *body = &parser->progress.body;
    if (body->len)
        memmove(parser->body + body->len, at, length);
    else
        body->data = parser->body = (char *)at;
    body->len += length;
    return 0;
}

static int on_complete(llhttp_t *llhttp)
{
    http_reply_parser *parser = llhttp->data;
    parser->progress.end = parser->has_head;
    parser->progress.keep_alive = llhttp_should_keep_alive(llhttp);
    return parser->has_head ? HPE_PAUSED : 0;
}

http_reply_parser *http_reply_parser_new(void)
{
    static const llhttp_settings_t settings = {.on_message_begin = on_begin,
                                               .on_status = on_text,
                                               .on_status_complete = on_status_complete,
                                               .on_header_field = on_text,
                                               .on_header_field_complete = on_name_complete,
                                               .on_header_value = on_text,
                                               .on_header_value_complete = on_value_complete,
                                               .on_headers_complete = on_head_complete,
                                               .on_body = on_body,
                                               .on_message_complete = on_complete};
    http_reply_parser *parser = mem_zeroed(sizeof *parser);
    llhttp_init(&parser->llhttp, HTTP_RESPONSE, &settings);
    parser->llhttp.data = parser;
    // "100 Continue" in HTTP/1.0 does not end the connection. Nothing is read after the final reply in any case.
    llhttp_set_lenient_keep_alive(&parser->llhttp, 1);
    return parser;
}

void http_reply_parser_free(http_reply_parser *parser)
{
    buf_free(&parser->field);
    free(parser);
}

void http_reply_begin(http_reply_parser *parser, arena *memory, str method, bool allows_websocket)
{
    llhttp_reset(&parser->llhttp);
    buf_clear(&parser->field);
    parser->memory = memory;
    parser->method = method;
    parser->allows_websocket = allows_websocket;
    parser->has_head = false;
    parser->head = (sink_head){0};
    parser->head_bytes = 0;
}

http_reply_progress http_reply_read(http_reply_parser *parser, char *bytes, size_t count)
{
    http_reply_progress *progress = &parser->progress;
    *progress = (http_reply_progress){.body = STR("")};
    llhttp_errno_t error = llhttp_execute(&parser->llhttp, bytes, count);
    if (progress->end)
        progress->rest = str_skip((str){bytes, count}, (size_t)(llhttp_get_error_pos(&parser->llhttp) - bytes));
    else if (error != HPE_OK)
        return (http_reply_progress){progress->fault ? progress->fault : llhttp_get_error_reason(&parser->llhttp)};
    return *progress;
}

bool http_reply_may_end_here(const http_reply_parser *parser)
{
    return parser->has_head && llhttp_message_needs_eof(&parser->llhttp);
}

// An HTTP/1 connection: one request at a time.
//
// With no request it is idle. A request is `reading` until its last byte, and bytes that come after that wait in
// `pipelined` until its reply has left. A reply that begins before the request is whole ends the connection.
#include "proxy/transport/client.h"

#include "base/mem.h"
#include "proxy/http/body.h"
#include "proxy/http/reply.h"
#include "proxy/transport/http1_parser.h"
#include "proxy/transport/tunnel.h"

#include <stdlib.h>

#define MAX_PIPELINED_BYTES (16 * KIB)
// Below this, copying is cheaper than finding out whether the file is cached.
#define MIN_UNCOPIED_BYTES (256 * KIB)

typedef struct {
    client *client;
    http1_parser *parser;
    request *req;
    buf pipelined;
    loop_task resume;
    bool reading, has_head, keep_alive, head_sent, chunked, last_sent;
    bool at_eof, finished;
} session;

static void report_held_bytes(session *http)
{
    size_t own_bytes = http1_parser_held_bytes(http->parser) + http->pipelined.capacity;
    client_set_held_bytes(http->client, own_bytes + (http->req ? request_held_bytes(http->req) : 0));
}

static void finish(session *http)
{
    http->finished = true;
    http->reading = false;
    client_finish(http->client);
}

static void on_abort(request *req)
{
    session *http = req->transport_data;
    http->req = NULL;
    client_abort(http->client);
    finish(http);
}

static void lose_request(session *http)
{
    request *req = http->req;
    on_abort(req);
    request_on_lost(req);
}

static void add_field(buf *head, str name, str value)
{
    buf_add(head, name);
    buf_add(head, STR(": "));
    buf_add(head, value);
    buf_add(head, STR("\r\n"));
}

static void write_head(session *http, buf *head)
{
    const reply *out = &http->req->reply;
    bool modern = str_equal(http->req->protocol, STR("HTTP/1.1"));
    bool unframed = out->has_body && out->length == UNKNOWN;
    http->chunked = unframed && modern;
    http->keep_alive &= (modern || !unframed) && !client_is_draining(http->client);
    http->head_sent = true;
    client_expect(http->client, CLIENT_WORKING);

    char digits[STR_NUMBER_BYTES];
    buf_add(head, STR("HTTP/1.1 "));
    buf_add_number(head, out->status);
    buf_add_byte(head, ' ');
    buf_add(head, out->reason.len ? out->reason : reply_usual_reason(out->status));
    add_field(head, STR("\r\nDate"), reply_date(out));
    for (size_t i = 0; i < out->headers.count; i++)
        add_field(head, out->headers.items[i].name, out->headers.items[i].value);
    if (out->length != UNKNOWN)
        add_field(head, STR("Content-Length"), str_from_number(out->length, digits));
    if (http->chunked)
        add_field(head, STR("Transfer-Encoding"), STR("chunked"));
    if (out->status == 101 || (out->status == 426 && headers_find(&out->headers, STR("Upgrade"))))
        add_field(head, STR("Connection"), STR("Upgrade"));
    if (out->status != 101 && http->keep_alive != modern)
        add_field(head, STR("Connection"), http->keep_alive ? STR("keep-alive") : STR("close"));
    buf_add(head, STR("\r\n"));
}

// The head, a piece of the body and their framing leave in one write.
static void send_piece(session *http, str piece)
{
    static buf lead;
    request *req = http->req;
    buf_clear(&lead);
    if (!http->head_sent)
        write_head(http, &lead);
    http->last_sent = req->reply.ended && piece.len == reply_pending(req);
    str parts[] = {{0}, piece, {0}, {0}};
    if (http->chunked && piece.len) {
        buf_add_format(&lead, "%x\r\n", (unsigned)piece.len);
        parts[2] = STR("\r\n");
    }
    if (http->chunked && http->last_sent)
        parts[3] = STR("0\r\n\r\n");
    parts[0] = buf_view(&lead);
    if (parts[0].len || piece.len || parts[3].len)
        client_write(http->client, parts, http->chunked ? 4 : 2);
    reply_consume(req, piece.len);
}

static void on_file_sent(void *context, size_t sent_bytes)
{
    reply_consume(((session *)context)->req, sent_bytes);
}

// False if the next bytes must be copied.
static bool send_uncopied(session *http)
{
    const reply *out = &http->req->reply;
    if (out->length == UNKNOWN || out->length < MIN_UNCOPIED_BYTES)
        return false;
    file_part part = spool_part_in_file(&out->body);
    if (!part.length || http->head_sent)
        return part.length && client_send_file(http->client, part, on_file_sent, http);
    send_piece(http, STR(""));
    return true;
}

static void on_resume(void *context);

static void end_request(session *http)
{
    request_on_sent(http->req);
    http->req = NULL;
    if (!http->keep_alive) {
        finish(http);
        return;
    }
    client_expect(http->client, CLIENT_IDLE);
    report_held_bytes(http);
    if (http->pipelined.len || http->at_eof)
        loop_defer(&http->resume, on_resume, http);
}

static void send_reply(session *http)
{
    request *req = http->req;
    while (!http->last_sent && !client_is_blocked(http->client) &&
           (!http->head_sent || reply_pending(req) || req->reply.ended)) {
        if (send_uncopied(http))
            continue;
        str piece;
        spool_result result = reply_peek(req, stream_piece_bytes(), &piece);
        if (result == SPOOL_FAILED)
            lose_request(http);
        if (result != SPOOL_READY)
            return;
        send_piece(http, piece);
    }
    if (http->last_sent && !client_is_blocked(http->client))
        end_request(http);
}

static void on_reply(request *req)
{
    session *http = req->transport_data;
    // After a malformed request, what follows on the connection cannot be trusted either.
    http->keep_alive &= !http->reading && req->outcome != OUTCOME_BAD_REQUEST;
    http->reading = false;
    send_reply(http);
}

static void send_continue(request *req)
{
    session *http = req->transport_data;
    client_write(http->client, &STR("HTTP/1.1 100 Continue\r\n\r\n"), 1);
}

static void on_close(void *context);

static void open_tunnel(request *req, const switched_upstream *upstream)
{
    session *http = req->transport_data;
    send_piece(http, STR(""));
    tunnel_open(req, http->client, upstream, buf_view(&http->pipelined));
    if (http->at_eof)
        client_finish(http->client);
    request_on_sent(req);
    http->req = NULL;
    on_close(http);
}

static void begin_request(session *http)
{
    static const request_transport transport = {send_continue, on_reply, on_abort, open_tunnel};
    http->req = client_new_request(http->client, &transport, http);
    http->reading = true;
    http->has_head = http->keep_alive = http->head_sent = http->last_sent = false;
    http1_parser_begin(http->parser, http->req);
}

// Any of these calls may answer the request, which lasts until the loop is back.
static void act_on(session *http, const http1_progress *progress)
{
    request *req = http->req;
    if (progress->detail) {
        reply_refuse(req, progress->fault, progress->detail);
        return;
    }
    http->reading = !progress->end;
    if (progress->head || progress->end)
        client_expect(http->client, progress->end ? CLIENT_WORKING : CLIENT_BODY);
    if (progress->head) {
        http->has_head = true;
        http->keep_alive = progress->keep_alive;
        request_advance(req);
    }
    if (progress->body.len)
        request_on_body(req, progress->body);
    if (progress->end)
        request_on_complete(req);
}

// Reads at most one request, and returns what is left.
static str read_request(session *http, str input)
{
    while (!http->req && (str_starts(input, STR("\r")) || str_starts(input, STR("\n"))))
        input = str_skip(input, 1);
    if (!http->req && input.len)
        begin_request(http);
    while (http->reading && input.len) {
        http1_progress progress = http1_parser_read(http->parser, &input);
        act_on(http, &progress);
    }
    if (http->reading && !http->has_head)
        client_expect(http->client, CLIENT_HEAD);
    return input;
}

static void take_eof(session *http)
{
    if (!http->req)
        finish(http);
    else if (http->reading || (http->req->reply.streaming && !http->req->reply.ended))
        lose_request(http);
    else
        request_on_half_close(http->req);
}

static void on_body_written(void *context);

// Reads no more while the spool or the earlier request must catch up.
static void pause_if_behind(session *http)
{
    bool awaits_disk = http->reading && spool_is_writing(&http->req->body);
    if (awaits_disk)
        spool_watch(&http->req->body, on_body_written, http->req);
    client_pause(http->client, awaits_disk || http->pipelined.len >= MAX_PIPELINED_BYTES);
}

static void on_body_written(void *context)
{
    const request *req = context;
    if (req->transport)
        pause_if_behind(req->transport_data);
}

static void on_resume(void *context)
{
    session *http = context;
    if (http->finished || http->req)
        return;
    // The request before this one may have changed files.
    loop_new_turn();
    str left = read_request(http, buf_view(&http->pipelined));
    buf_consume(&http->pipelined, http->pipelined.len - left.len);
    if (!http->pipelined.len)
        buf_free(&http->pipelined);
    pause_if_behind(http);
    report_held_bytes(http);
    if (http->at_eof && !http->pipelined.len)
        take_eof(http);
}

static void on_data(void *context, str bytes)
{
    session *http = context;
    if (!http->pipelined.len)
        bytes = read_request(http, bytes);
    if (bytes.len && !http->finished && http->keep_alive) {
        buf_add(&http->pipelined, bytes);
        loop_defer(&http->resume, on_resume, http);
    }
    pause_if_behind(http);
    report_held_bytes(http);
}

static void on_writable(void *context)
{
    session *http = context;
    if (http->req && http->req->reply.offered)
        send_reply(http);
}

static void on_eof(void *context)
{
    session *http = context;
    http->at_eof = true;
    if (!http->pipelined.len)
        take_eof(http);
}

static void on_timeout(void *context)
{
    session *http = context;
    if (http->reading)
        reply_refuse(http->req, OUTCOME_SLOW_CLIENT, NULL);
    http->finished = true;
}

// A request may already be on its way, so an idle connection stays open for a moment. Replies now say "close".
static void on_drain(void *context)
{
}

static void *on_open(client *owner)
{
    session *http = mem_alloc(sizeof *http);
    *http = (session){.client = owner, .parser = http1_parser_new()};
    return http;
}

static void on_close(void *context)
{
    session *http = context;
    if (http->req)
        request_on_lost(http->req);
    loop_cancel(&http->resume);
    http1_parser_free(http->parser);
    buf_free(&http->pipelined);
    free(http);
}

const client_protocol http1_protocol = {on_open, on_data, on_writable, on_eof, on_timeout, on_drain, on_close};

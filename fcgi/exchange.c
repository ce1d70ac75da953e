#include "fcgi/state.h"

#include "base/loop.h"

#include <string.h>

#define BODY_PIECE_BYTES (60 * KIB)
#define PROTOCOL_STATUS_OFFSET 4
// After this many requests that changed neither reading, quick requests are measured only now and then.
#define STEADY_REQUESTS 8
#define STEADY_MEASURE_EVERY_MS 100

bool exchange_keeps_connection(const worker *php)
{
    return program_keeps_connections(&php->origin->program);
}

// Sends `lead` and as much of the body as the socket takes. A request with a small body costs one write.
static bool send_body(worker *php, str lead)
{
    do {
        str piece;
        if (!php->terms.events->next_body(php->terms.owner, BODY_PIECE_BYTES, &piece))
            return false;
        php->has_body |= piece.len > 0;
        php->body_sent = piece.len < BODY_PIECE_BYTES;
        char opening[RECORD_HEADER_BYTES];
        char end[RECORD_HEADER_BYTES];
        str parts[] = {lead, record_header(RECORD_STDIN, piece.len, opening), piece,
                       record_header(RECORD_STDIN, 0, end)};
        stream_write(&php->link, parts, piece.len && php->body_sent ? 4 : 3);
        lead.len = 0;
    } while (!php->body_sent && !stream_is_blocked(&php->link));
    return true;
}

// A server whose children serve one request each never gets past our own first one, so it is no longer sent that.
static void close_unstarted(worker *php)
{
    pool *workers = php->workers;
    if (!php->requests && ++workers->spent_primings > pool_look(workers).max_workers)
        php->origin->from->introduced = false;
    worker_close(php);
}

static void report_fault(worker *php, exchange_fault fault)
{
    exchange_terms terms = php->terms;
    if (fault == EXCHANGE_RETIRED || (fault == EXCHANGE_UNSTARTED && !worker_is_own(php)))
        close_unstarted(php);
    else
        supervisor_retire(php, fault == EXCHANGE_GARBLED ? RETIRE_GARBLED : RETIRE_DIED);
    terms.events->on_fault(terms.owner, fault);
}

static void report_unreadable_body(void *context)
{
    report_fault(context, EXCHANGE_DIED);
}

void exchange_start(worker *php, str params, const exchange_terms *terms)
{
    INVARIANT(php->node.list == &php->workers->idle);
    list_append(&php->workers->busy, &php->node);
    php->terms = *terms;
    php->sent_before_bytes = php->link.sent_bytes;
    php->has_body = php->body_sent = php->answered = php->rejected = false;
    if (!send_body(php, params))
        loop_defer(&php->body_fault, report_unreadable_body, php);
}

void exchange_on_writable(worker *php)
{
    if (!php->body_sent && !send_body(php, STR("")))
        report_unreadable_body(php);
}

void exchange_pause(worker *php, bool paused)
{
    stream_pause(&php->link, paused);
}

void exchange_break_off(worker *php, retirement reason)
{
    supervisor_retire(php, reason);
}

static bool measure_at_end(worker *php)
{
    if (!php->process)
        return false;
    uint64_t now_ms = loop_now_ms();
    if (php->steady_requests >= STEADY_REQUESTS && now_ms - php->measured_ms < STEADY_MEASURE_EVERY_MS &&
        php->held_bytes == php->memory_leak.last && !php->terms.events->wants_size(php->terms.owner))
        return false;
    if (!worker_measure(php))
        return false;
    uint64_t handles = winmem_process_handles(php->process);
    bool steady = php->held_bytes == php->memory_leak.last && handles == php->handles;
    php->steady_requests = steady ? php->steady_requests + 1 : 0;
    php->handles = handles;
    php->measured_ms = now_ms;
    php->terms.events->on_size(php->terms.owner, php->held_bytes);
    return true;
}

static void finish(worker *php, str output)
{
    exchange_terms terms = php->terms;
    bool measured = measure_at_end(php);
    php->workers->spent_primings = 0;
    // Whatever is left of the body would be read as the next request.
    if (!php->body_sent || stream_is_blocked(&php->link))
        worker_close(php);
    else
        supervisor_take_back(php, measured);
    terms.events->on_output(terms.owner, output, true);
}

void exchange_on_data(worker *php, char *bytes, size_t count)
{
    str input = {bytes, count};
    // The pieces of output are moved together where they lie, so that they leave in one write.
    char *output = NULL;
    size_t output_bytes = 0;
    record_piece piece;
    record_status status;
    php->answered = true;
    while ((status = record_read(&php->reader, &input, &piece)) == RECORD_PIECE) {
        if (piece.type == RECORD_STDOUT && piece.content.len) {
            if (output)
                memmove(output + output_bytes, piece.content.data, piece.content.len);
            else
                output = bytes + (piece.content.data - bytes);
            output_bytes += piece.content.len;
        } else if (piece.type == RECORD_STDERR) {
            php->terms.events->on_error_output(php->terms.owner, piece.content);
        } else if (piece.type == RECORD_END_REQUEST) {
            size_t at = PROTOCOL_STATUS_OFFSET - piece.offset;
            php->rejected |= at < piece.content.len && piece.content.data[at] != 0;
            if (piece.last)
                break;
        }
    }
    if (status == RECORD_INVALID || php->rejected || input.len > php->reader.padding_left)
        report_fault(php, EXCHANGE_GARBLED);
    else if (status == RECORD_PIECE) {
        php->reader.padding_left -= input.len;
        finish(php, (str){output, output_bytes});
    } else if (output_bytes)
        php->terms.events->on_output(php->terms.owner, (str){output, output_bytes}, false);
}

// A PHP that has reached its own limit of requests ends a kept connection in good order, and reads on until we
// close. One that has crashed is gone, and over TCP resets a connection on which it left a record unread.
static bool was_closed_between_requests(worker *php, stream_end end)
{
    if (worker_is_own(php) || end != STREAM_EOF || php->answered || !php->sent_before_bytes)
        return false;
    if (php->seat.where.family != ADDRESS_UNIX)
        return php->terms.safe && !php->has_body;
    size_t sent;
    return os_socket_send(php->link.socket, &STR(""), 1, &sent) != OS_IO_FAILED;
}

void exchange_on_end(worker *php, stream_end end)
{
    bool unstarted = php->link.sent_bytes == php->sent_before_bytes || was_closed_between_requests(php, end);
    if (!unstarted)
        report_fault(php, EXCHANGE_DIED);
    else if (!worker_is_own(php) && php->requests && php->seat.where.family == ADDRESS_UNIX)
        report_fault(php, EXCHANGE_RETIRED);
    else
        report_fault(php, EXCHANGE_UNSTARTED);
}

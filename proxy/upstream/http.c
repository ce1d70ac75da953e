// The upstream that path.proxy names: one request and its reply on an HTTP/1.1 connection, which is the job's runner.
#include "proxy/upstream/upstream.h"

#include "proxy/http/reply.h"
#include "proxy/http/switched.h"
#include "proxy/upstream/relay.h"

#define LAST_READ_BYTES (16 * KIB)

// It lives in the request's arena, as the job's `place`.
typedef struct {
    destination target;
    http_server *server;
    server_request usage;
    loop_task ending;
    uint64_t sent_before_bytes; // on the connection, for earlier requests
    uint64_t body_sent_bytes;
    bool is_on_kept_connection, is_sending, has_received, is_held;
} exchange;

static stream *link_of(const job *work)
{
    return ((const connection *)work->runner)->link;
}

static void close_connection(job *work)
{
    if (work->runner)
        connection_close(work->runner);
    work->runner = NULL;
}

// Not as a crash: the limiter would then hold the route back, though it costs the gate no worker.
static void fail_job(job *work, outcome why, const char *what, const char *cause)
{
    const exchange *self = work->place;
    str text = arena_format(&work->req->memory, "%s %s: %s", address_format(&self->target.where).text, what, cause);
    job_fail(work, why == OUTCOME_UPSTREAM_DOWN ? TICKET_WITHDRAWN : TICKET_STOPPED, why, text.data);
}

// Sending.

// The headers leave in one write with the start of the body.
static void send_more(job *work, str head)
{
    exchange *self = work->place;
    spool *body = &work->req->body;
    while (self->is_sending && (head.len || !stream_is_blocked(link_of(work)))) {
        str parts[] = {head, STR("")};
        if (self->body_sent_bytes < spool_length(body) &&
            spool_view(body, self->body_sent_bytes, stream_piece_bytes(), &parts[1]) == SPOOL_FAILED) {
            job_fail(work, TICKET_STOPPED, OUTCOME_FILE_ERROR, "its body could not be read from the spool");
            return;
        }
        if (!head.len && !parts[1].len)
            return;
        stream_write(link_of(work), parts, parts[1].len ? 2 : 1);
        self->body_sent_bytes += parts[1].len;
        self->is_sending = self->body_sent_bytes < spool_length(body);
        head.len = 0;
    }
}

static void send_body(job *work)
{
    send_more(work, STR(""));
}

static void on_writable(void *work)
{
    send_body(work);
}

// Receiving.

static void hold_output(job *work, bool held)
{
    ((exchange *)work->place)->is_held = held;
    stream_pause(link_of(work), held);
}

// The job ends with the handshake, so an open WebSocket holds no place in admission.
static void open_tunnel(job *work, const sink_head *head, str first_bytes)
{
    request *req = work->req;
    if (req->transport && !work->failed) {
        switched_upstream handed = {connection_give_stream(work->runner),
                                    servers_hold(work->set->workers, req->plan->upstream), first_bytes};
        work->runner = NULL;
        req->outcome = OUTCOME_PHP;
        req->reply.headers = head->headers;
        reply_begin(req, head->status, UNKNOWN);
        req->transport->open_tunnel(req, &handed);
    }
    relay_finish(work);
}

static void finish(job *work, bool may_keep)
{
    const exchange *self = work->place;
    // An upstream that has refused a WebSocket may have stopped reading HTTP all the same.
    if (may_keep && work->runner && !self->is_sending && !stream_is_blocked(link_of(work)) && !work->req->tunnel) {
        if (self->is_held)
            hold_output(work, false);
        connection_keep(work->runner);
        work->runner = NULL;
    }
    relay_finish(work);
}

static void on_data(void *owner, char *bytes, size_t count)
{
    job *work = owner;
    exchange *self = work->place;
    self->has_received = true;
    http_reply_progress progress = http_reply_read(((connection *)work->runner)->parser, bytes, count);
    if (progress.fault) {
        fail_job(work, OUTCOME_UPSTREAM_FAILED, "sent a reply that is not valid", progress.fault);
        return;
    }
    if (progress.head)
        servers_note_answer(self->server);
    if (progress.head && progress.head->status == 101) {
        open_tunnel(work, progress.head, progress.rest);
        return;
    }
    if (progress.head && !work->failed)
        relay_head(work, progress.head, UNKNOWN);
    if (progress.head || progress.body.len || progress.end)
        relay_body(work, progress.body, progress.end);
    if (progress.end)
        finish(work, progress.keep_alive && !progress.rest.len);
}

// An upstream may close a kept connection just as a request is on its way.
static bool cannot_have_begun(const job *work, stream_end end)
{
    const exchange *self = work->place;
    const stream *link = link_of(work);
    uint64_t sent_bytes = link->sent_bytes - self->sent_before_bytes;
    if (!self->is_on_kept_connection || self->has_received)
        return false;
    if (!sent_bytes)
        return true;
    // Over TCP, an orderly close acknowledges all that has been read.
    if (end == STREAM_EOF)
        return self->target.where.family != ADDRESS_UNIX && os_socket_queued_bytes(link->socket) >= sent_bytes;
    // A reset says that bytes were left unread, which without a body are the headers. A server can also choose to
    // reset, so this is trusted only where the method changes nothing.
    return request_is_safe(work->req) && !spool_length(&work->req->body);
}

// An upstream that refuses an upload answers and closes, which breaks our writing before we have read why.
static void read_last_words(job *work)
{
    char bytes[LAST_READ_BYTES];
    size_t count;
    while (work->runner && os_socket_receive(link_of(work)->socket, bytes, sizeof bytes, &count, NULL) == OS_IO_DONE)
        on_data(work, bytes, count);
}

static void connect_anew(job *work);

static void on_end(void *owner, stream_end end)
{
    job *work = owner;
    if (end == STREAM_BROKEN)
        read_last_words(work);
    if (!work->runner)
        return;
    if (cannot_have_begun(work, end)) {
        close_connection(work);
        connect_anew(work);
    } else if (end == STREAM_EOF && http_reply_may_end_here(((connection *)work->runner)->parser)) {
        relay_body(work, STR(""), true);
        finish(work, false);
    } else {
        fail_job(work, OUTCOME_UPSTREAM_FAILED, "closed the connection",
                 work->has_begun ? "its reply is cut short" : "it had not answered");
    }
}

// Starting and ending.

static void send_request(job *work)
{
    static const stream_events events = {on_data, on_writable, on_end};
    exchange *self = work->place;
    connection *carrier = work->runner;
    request *req = work->req;
    carrier->link->events = &events;
    carrier->link->owner = work;
    self->sent_before_bytes = carrier->link->sent_bytes;
    self->body_sent_bytes = 0;
    self->is_sending = true;
    http_reply_begin(carrier->parser, &req->memory, request_for_php(req).method, req->tunnel != NULL);
    send_more(work, http_request_write(&work->set->requests, &work->set->dropped_headers, req));
}

static void on_connected(void *work, const char *fault)
{
    if (fault)
        fail_job(work, OUTCOME_UPSTREAM_DOWN, "cannot be reached", fault);
    else
        send_request(work);
}

static void connect_anew(job *work)
{
    exchange *self = work->place;
    self->is_on_kept_connection = self->is_sending = false;
    work->runner = connection_open(&work->set->connections, &self->target, on_connected, work);
}

static void start(job *work, void *offered)
{
    exchange *self = work->place;
    servers_begin_request(self->server, &self->usage, &work->entry);
    work->runner = connection_take_kept(&work->set->connections, &self->target);
    self->is_on_kept_connection = work->runner != NULL;
    if (work->runner)
        send_request(work);
    else
        connect_anew(work);
}

static void on_hung_up(void *work)
{
    relay_finish(work);
}

// Closing is HTTP/1's only way to say so. It is put off, since the caller still uses the job.
static void hang_up(job *work, bool at_once)
{
    loop_defer(&((exchange *)work->place)->ending, on_hung_up, work);
}

static timeout_result time_out(job *work)
{
    close_connection(work);
    return TIMEOUT_STOPPED;
}

static const char *join(job *work)
{
    const request_plan *plan = work->req->plan;
    exchange *self = work->place = arena_alloc(&work->req->memory, sizeof *self);
    self->target = (destination){*plan->upstream, plan->upstream->family == ADDRESS_UNIX ? plan->site->account : NULL};
    self->server = servers_hold(work->set->workers, plan->upstream);
    if (!self->server)
        return "too many upstreams are in use";
    work->entry.pool = servers_slot(self->server);
    return NULL;
}

static void end_run(job *work)
{
    exchange *self = work->place;
    loop_cancel(&self->ending);
    close_connection(work);
    servers_end_request(self->server, &self->usage);
}

static void leave(job *work)
{
    servers_release(((exchange *)work->place)->server);
}

static size_t list_pids(const job *work, uint32_t *pids, size_t capacity)
{
    return servers_list_pids(((const exchange *)work->place)->server, pids, capacity);
}

const upstream http_upstream = {.join = join,
                                .end_run = end_run,
                                .leave = leave,
                                .start = start,
                                .send_body = send_body,
                                .hold_output = hold_output,
                                .hang_up = hang_up,
                                .time_out = time_out,
                                .list_pids = list_pids};

// Each side is read only while the other has taken all, so a tunnel holds one read's bytes each way at most.
//
//   reserved  its request's handshake is under way, and frees it if that fails
//   open      bytes pass as they are
//   ending    the gate is stopping: each side gets the rest of its frame, then a Close frame, and nothing more
#include "proxy/transport/tunnel.h"

#include "base/log.h"
#include "base/mem.h"
#include "proxy/http/reply.h"
#include "proxy/http/switched.h"
#include "proxy/transport/frames.h"

#include <stdlib.h>

#define NETWORK_BYTES 8
// What a tunnel takes, with its two sockets in the kernel. Together they may have a part of the machine.
#define PLAIN_BYTES (8 * KIB)
#define TLS_BYTES (28 * KIB)
#define MACHINE_DIVISOR 4
// Code 1001, "going away". A client's frame must be masked.
#define CLOSE_TO_CLIENT "\x88\x02\x03\xe9"
#define CLOSE_TO_UPSTREAM "\x88\x82\x00\x00\x00\x00\x03\xe9"

typedef struct {
    table_node node;
    size_t count;
} tunnel_owner;

typedef struct {
    frame_reader frames;
    bool is_closed; // it has had our Close frame
} direction;

typedef struct tunnel {
    tunnel_set *set;
    tunnel_owner *owner;
    uint64_t charged_bytes;
    client *downstream;
    stream *upstream;
    http_server *server;
    direction to_client, to_upstream;
    bool is_ending, client_has_ended;
} tunnel;

static void free_tunnel(tunnel *self)
{
    self->set->count--;
    self->set->charged_bytes -= self->charged_bytes;
    if (!--self->owner->count) {
        table_remove(&self->owner->node);
        free(self->owner);
    }
    free(self);
}

// Reserving.

// No other protocol passes: after a switch to HTTP/2, the path rules would see no more requests.
static bool asks_for_websocket(request *req)
{
    return req->plan->kind == PLAN_PROXY && str_lists(headers_value(&req->headers, STR("Upgrade")), STR("websocket")) &&
           str_lists(headers_joined_value(&req->headers, &req->memory, STR("Connection")), STR("upgrade")) &&
           str_equal(req->method, STR("GET")) && str_equal(req->protocol, STR("HTTP/1.1")) && !req->declared_length;
}

static bool refuse(request *req, outcome why, const char *cause)
{
    LOG_AT_MOST(1, log_site(req->plan->site->log, LOG_LEVEL_WARNING, "refused a WebSocket from %s: %s",
                            address_format_ip(&req->client.remote).text, cause));
    reply_refuse(req, why, NULL);
    return false;
}

static void on_request_freed(void *context)
{
    const request *req = context;
    if (req->tunnel)
        free_tunnel(req->tunnel);
}

bool tunnel_reserve(tunnel_set *set, request *req)
{
    if (!asks_for_websocket(req))
        return true;
    const address *remote = &req->client.remote;
    uint64_t hash = table_hash(remote->family, (str){(const char *)remote->ip, NETWORK_BYTES});
    tunnel_owner *owner = TABLE_FIND(&set->owners, hash, tunnel_owner, node);
    uint64_t max_count = req->settings->server.max_client_websockets;
    uint64_t bytes = req->connection.tls_version ? TLS_BYTES : PLAIN_BYTES;
    if (owner && max_count && owner->count >= max_count)
        return refuse(req, OUTCOME_CLIENT_WEBSOCKETS,
                      "it has server.max_client_websockets open; if it is a proxy, list it in server.trusted_proxies");
    if (set->count >= clients_max_tunnels())
        return refuse(req, OUTCOME_WEBSOCKETS_FULL, "raise server.max_connections, or the limit on open files");
    if (set->charged_bytes + bytes > set->machine_bytes / MACHINE_DIVISOR)
        return refuse(req, OUTCOME_WEBSOCKETS_FULL, "together they take a quarter of the machine's memory");
    if (!owner) {
        owner = mem_zeroed(sizeof *owner);
        table_add(&set->owners, &owner->node, hash);
    }
    owner->count++;
    set->count++;
    set->charged_bytes += bytes;
    req->tunnel = mem_alloc(sizeof *req->tunnel);
    *req->tunnel = (tunnel){.set = set, .owner = owner, .charged_bytes = bytes};
    request_add_cleanup(req, on_request_freed, req);
    return true;
}

// Passing bytes.

// Gives what the other side is to get of these bytes, and then perhaps the Close frame. False if that is nothing.
static bool choose_parts(tunnel *self, direction *way, str bytes, str close_frame, str parts[2])
{
    if (way->is_closed)
        return false;
    size_t count = 0;
    while (count < bytes.len && !(self->is_ending && frames_are_whole(&way->frames)))
        count += frames_read(&way->frames, str_skip(bytes, count));
    way->is_closed = self->is_ending && frames_are_whole(&way->frames);
    parts[0] = str_first(bytes, count);
    parts[1] = way->is_closed ? close_frame : STR("");
    client_note_traffic(self->downstream);
    return count || way->is_closed;
}

static void pass_to_client(tunnel *self, str bytes)
{
    str parts[2];
    if (choose_parts(self, &self->to_client, bytes, STR(CLOSE_TO_CLIENT), parts))
        client_write(self->downstream, parts, parts[1].len ? 2 : 1);
    stream_pause(self->upstream, client_is_blocked(self->downstream));
}

static void pass_to_upstream(void *session, str bytes)
{
    tunnel *self = session;
    str parts[2];
    if (choose_parts(self, &self->to_upstream, bytes, STR(CLOSE_TO_UPSTREAM), parts))
        stream_write(self->upstream, parts, parts[1].len ? 2 : 1);
    client_pause(self->downstream, stream_is_blocked(self->upstream));
}

// A WebSocket has no half-close, so either side's end is the end of both, once its bytes have left.
static void finish(void *session)
{
    tunnel *self = session;
    stream_close(self->upstream);
    client_finish(self->downstream);
}

static void on_upstream_data(void *owner, char *bytes, size_t count)
{
    pass_to_client(owner, (str){bytes, count});
}

static void on_upstream_writable(void *owner)
{
    tunnel *self = owner;
    if (self->client_has_ended)
        finish(self);
    else
        client_pause(self->downstream, false);
}

static void on_upstream_end(void *owner, stream_end end)
{
    finish(owner);
}

static void on_client_writable(void *session)
{
    stream_pause(((tunnel *)session)->upstream, false);
}

static void on_client_eof(void *session)
{
    tunnel *self = session;
    self->client_has_ended = true;
    if (!stream_is_blocked(self->upstream))
        finish(self);
}

// The upstream answers the Close frame by closing, which ends the tunnel.
static void begin_ending(void *session)
{
    tunnel *self = session;
    self->is_ending = true;
    pass_to_client(self, STR(""));
    pass_to_upstream(self, STR(""));
}

static void on_client_closed(void *session)
{
    tunnel *self = session;
    stream_close(self->upstream);
    free(self->upstream);
    servers_release(self->server);
    free_tunnel(self);
}

void tunnel_open(request *req, client *downstream, const switched_upstream *upstream, str from_client)
{
    static const stream_events events = {on_upstream_data, on_upstream_writable, on_upstream_end, stream_piece_bytes};
    static const client_protocol protocol = {.on_data = pass_to_upstream,
                                             .on_writable = on_client_writable,
                                             .on_eof = on_client_eof,
                                             .on_timeout = finish,
                                             .drain = begin_ending,
                                             .close = on_client_closed};
    tunnel *self = req->tunnel;
    req->tunnel = NULL;
    self->downstream = downstream;
    self->server = upstream->server;
    self->upstream = upstream->link;
    self->upstream->events = &events;
    self->upstream->owner = self;
    client_become_tunnel(downstream, &protocol, self);
    pass_to_client(self, upstream->first_bytes);
    pass_to_upstream(self, from_client);
    if (client_is_draining(downstream))
        begin_ending(self);
}

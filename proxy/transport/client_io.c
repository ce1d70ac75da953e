// Moves the bytes of one connection: through the PROXY header and TLS, to and from its protocol.
#include "proxy/transport/client_state.h"

#include "base/log.h"
#include "base/mem.h"
#include "proxy/transport/proxy_header.h"

// For TLS. Neither is in use across a return to the loop.
static buf plain, wire;

static bool is_in_use(const client *self)
{
    return self->link.open && self->phase != CLIENT_CLOSING;
}

static void send_wire(client *self)
{
    if (wire.len)
        stream_write(&self->link, (str[]){buf_view(&wire)}, 1);
    buf_clear(&wire);
}

// Closing with bytes unread would reset the connection and could destroy the reply, so we read on for a moment.
static void close_our_side(client *self)
{
    if (self->link.at_eof) {
        client_close(self);
        return;
    }
    os_socket_end_writing(self->link.socket);
    client_enter_phase(self, CLIENT_CLOSING);
}

void client_finish(client *self)
{
    if (!is_in_use(self))
        return;
    if (self->tls) {
        tls_say_goodbye(self->tls, &wire);
        send_wire(self);
    }
    client_enter_phase(self, CLIENT_CLOSING);
    stream_pause(&self->link, false);
    if (!stream_is_blocked(&self->link))
        close_our_side(self);
}

static void on_timeout(client *self)
{
    if (self->protocol)
        self->protocol->on_timeout(self->session);
    client_finish(self);
}

static void deliver(client *self, str bytes)
{
    if (!self->protocol) {
        self->protocol = self->tls && tls_chose_http2(self->tls) ? &http2_protocol : &http1_protocol;
        self->session = self->protocol->open(self);
    }
    self->protocol->on_data(self->session, bytes);
}

static void take_eof(client *self)
{
    if (self->protocol)
        self->protocol->on_eof(self->session);
    else
        client_close(self);
}

static void decrypt(client *self, str received)
{
    buf_clear(&plain);
    tls_state state = tls_decrypt(self->tls, received, &plain, &wire);
    send_wire(self);
    if (state == TLS_FAILED) {
        client_finish(self);
        return;
    }
    if (plain.len)
        deliver(self, buf_view(&plain));
    else if (!self->protocol)
        client_set_held_bytes(self, 0);
    if (state == TLS_ENDED && is_in_use(self))
        take_eof(self);
}

static void receive(client *self, str bytes)
{
    if (self->tls)
        decrypt(self, bytes);
    else
        deliver(self, bytes);
}

static void refuse_proxy_header(client *self, proxy_header_state state)
{
    static const char *const faults[] = {
        [PROXY_HEADER_MISSING] = "is missing; make that proxy send one, or turn server.proxy_protocol off",
        [PROXY_HEADER_MALFORMED] = "is malformed",
        [PROXY_HEADER_TOO_LONG] = "is too long",
    };
    LOG_AT_MOST(1, log_line(LOG_LEVEL_WARNING,
                            "closed a connection from the trusted proxy %s: its PROXY protocol header %s",
                            address_format_ip(&self->peer).text, faults[state]));
    client_close(self);
}

// A client that the proxy does not name becomes 0.0.0.0, since the proxy's own address may pass as local.
static void accept_proxy_header(client *self, const proxy_header *parsed)
{
    bool is_named = parsed->source.family != ADDRESS_NONE;
    self->awaits_proxy_header = false;
    self->tls_at_proxy = parsed->client_used_tls;
    self->peer = is_named ? parsed->source : (address){ADDRESS_IPV4};
    if (is_named)
        self->local = parsed->destination;
}

static void receive_proxy_header(client *self, str bytes)
{
    buf *partial = &self->partial_proxy_header;
    size_t earlier_bytes = partial->len;
    if (earlier_bytes)
        buf_add(partial, str_first(bytes, PROXY_HEADER_MAX_BYTES - earlier_bytes));
    proxy_header parsed;
    proxy_header_state state = proxy_header_parse(earlier_bytes ? buf_view(partial) : bytes, &parsed);
    if (state == PROXY_HEADER_PARTIAL) {
        if (!earlier_bytes)
            buf_add(partial, bytes);
        client_set_held_bytes(self, partial->capacity);
    } else if (state == PROXY_HEADER_WHOLE) {
        accept_proxy_header(self, &parsed);
        buf_free(partial);
        str rest = str_skip(bytes, parsed.length_bytes - earlier_bytes);
        if (rest.len)
            receive(self, rest);
    } else {
        refuse_proxy_header(self, state);
    }
}

static void on_data(void *owner, char *bytes, size_t count)
{
    client *self = owner;
    if (!is_in_use(self))
        return;
    self->received_bytes += count;
    if (self->awaits_proxy_header)
        receive_proxy_header(self, (str){bytes, count});
    else
        receive(self, (str){bytes, count});
}

static void on_writable(void *owner)
{
    client *self = owner;
    if (self->phase == CLIENT_CLOSING)
        close_our_side(self);
    else if (self->protocol)
        self->protocol->on_writable(self->session);
}

static void on_end(void *owner, stream_end end)
{
    client *self = owner;
    if (end == STREAM_EOF && is_in_use(self))
        take_eof(self);
    else if (end == STREAM_BROKEN || !stream_is_blocked(&self->link))
        client_close(self);
}

static void answer_agent_check(client *self)
{
    buf line = {0};
    clients_host()->write_agent_line(&line);
    client_write(self, (str[]){buf_view(&line)}, 1);
    client_finish(self);
    buf_free(&line);
}

// A balancer's checks of the status and agent listeners come without the header.
static bool must_send_proxy_header(const client *self)
{
    const server_config *server = client_limits(self);
    return server->proxy_protocol && (self->kind == LISTENER_PLAIN || self->kind == LISTENER_TLS) &&
           address_in_ranges(&self->peer, server->trusted_proxies);
}

void client_accept(os_socket socket, const address *from, listener_kind kind)
{
    static const stream_events events = {on_data, on_writable, on_end, spool_intake_bytes};
    client *self = mem_alloc(sizeof *self);
    *self = (client){.peer = *from, .kind = kind, .on_timeout = on_timeout};
    self->tls = kind == LISTENER_TLS ? tls_accept() : NULL;
    self->uses_proxy_protocol = self->awaits_proxy_header = must_send_proxy_header(self);
    os_socket_local_address(socket, &self->local);
    stream_open(&self->link, socket, false, &events, self);
    client_enter_phase(self, CLIENT_HEAD);
    if (kind == LISTENER_TLS && !self->tls)
        client_close(self);
    else if (kind == LISTENER_AGENT)
        answer_agent_check(self);
}

request *client_new_request(client *self, const request_transport *transport, void *transport_data)
{
    request *req = request_new(&clients_host()->service, clients_settings(), transport, transport_data);
    req->connection = (connection_facts){.peer = self->peer,
                                         .local = self->local,
                                         .tls_version = self->tls ? tls_version(self->tls) : NULL,
                                         .on_status_listener = self->kind == LISTENER_STATUS,
                                         .uses_proxy_protocol = self->uses_proxy_protocol,
                                         .tls_at_proxy = self->tls_at_proxy};
    return req;
}

void client_write(client *self, const str *parts, size_t count)
{
    if (!is_in_use(self))
        return;
    if (!self->tls) {
        stream_write(&self->link, parts, count);
        return;
    }
    if (!tls_encrypt(self->tls, parts, count, &wire))
        client_abort(self);
    send_wire(self);
}

bool client_send_file(client *self, file_part part, stream_progress *on_sent, void *context)
{
    return os_sends_files && !self->tls && is_in_use(self) && stream_send_file(&self->link, part, on_sent, context);
}

bool client_is_blocked(const client *self)
{
    return stream_is_blocked(&self->link);
}

void client_pause(client *self, bool paused)
{
    if (is_in_use(self))
        stream_pause(&self->link, paused);
}

void client_become_tunnel(client *self, const client_protocol *protocol, void *session)
{
    // What the upstream does not take stays in the gate, so reads shrink as backlogs grow.
    static const stream_events events = {on_data, on_writable, on_end, stream_piece_bytes};
    self->link.events = &events;
    self->protocol = protocol;
    self->session = session;
    client_set_held_bytes(self, 0);
    client_expect(self, CLIENT_TUNNEL);
}

void client_note_traffic(client *self)
{
    if (self->phase == CLIENT_TUNNEL)
        self->phase_since_ms = loop_now_ms();
}

void client_expect(client *self, client_phase phase)
{
    if (is_in_use(self) && phase != self->phase)
        client_enter_phase(self, phase);
}

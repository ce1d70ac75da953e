// A request and its reply, whatever protocol carried it.
//
// A request has two holders: its transport, from request_new, and a handler, if a stage has given it to one that
// takes time. Either may let go first, since PHP runs on after a client leaves. When both have, the request is
// logged, counted and freed from a deferred task.
#pragma once

#include "base/background.h"
#include "base/number.h"
#include "base/table.h"
#include "proxy/http/cache_result.h"
#include "proxy/http/plan.h"
#include "proxy/http/spool.h"

typedef struct request request;
typedef struct reply_filter reply_filter;
typedef struct filter_link filter_link;
typedef struct cache_lookup cache_lookup;
typedef struct switched_upstream switched_upstream;

#define REQUEST_MAX_HEADERS 256

typedef struct {
    // Send "100 Continue".
    void (*send_continue)(request *req);
    // There is something new to send: the head, bytes (reply_peek), or the end. It may be called before the body
    // has been read, and from inside any request_on_ call.
    void (*on_reply)(request *req);
    // The reply cannot be finished, and must not look whole. The transport is no longer the request's holder.
    void (*abort)(request *req);
    // For a request with a `tunnel`, whose reply has begun with 101: sends that, joins the client to the upstream, and
    // lets go of the request. Only HTTP/1 has it.
    void (*open_tunnel)(request *req, const switched_upstream *upstream);
} request_transport;

// What serves requests: the pipeline.
typedef struct {
    void (*advance)(request *req);
    void (*on_finish)(request *req);
    const reply_filter *const *filters; // in the order that a reply passes them; the last is NULL
    void *context;
    hash_table *errands; // those that have no answer yet; see errand.h
} request_service;

// A request's place among those that wait for one thing.
typedef struct {
    list_node node;
    loop_task wake_up;
    loop_callback *then;
    void *context;
    struct off_loop_work *off_loop; // NULL unless a thread is using the request
} request_waiter;

typedef struct {
    // The client has left or has closed its side, the reply takes bytes again, or another client wants it too.
    void (*on_change)(void *handler_data);
    // The request has been refused or lost while its body was arriving: let go of it.
    void (*on_cancel)(void *handler_data);
} request_handler;

typedef struct {
    unsigned status;     // 0 until the reply has begun
    str reason;          // may be empty
    header_list headers; // without Content-Length, Transfer-Encoding, Connection and Date
    str date;            // of a kept page; if it is empty, the present time is sent
    uint64_t length;     // for Content-Length, or UNKNOWN
    bool has_body;       // false for HEAD, 101, 204 and 304
    bool streaming;      // each piece must reach the client at once
    bool is_coded;       // its writer has chosen the Content-Encoding, so no filter compresses it
    bool is_refusal;     // one of the gate's own errors; a filter writes its page
    const char *detail;  // for that page, or NULL

    // Before the filters.
    filter_link *first_filter;
    bool closed; // its writer has finished
    // After them.
    bool ended;         // nothing more will come
    bool offered;       // the transport has been told of it
    bool spool_is_full; // the writer must wait until the transport has taken all
    uint64_t sent_bytes;
    str lent; // the writer's own bytes, offered to the transport before they are copied
    spool body;
} reply;

// The parts of a request that the page cache may change before PHP sees them.
typedef struct {
    str method, target, query;
    header_list headers, variables; // the second from rule files
} php_view;

// Of the connection that carried a request.
typedef struct {
    address peer, local;     // with the PROXY protocol, as its header gives them
    const char *tls_version; // NULL without TLS
    bool on_status_listener;
    bool uses_proxy_protocol, tls_at_proxy;
} connection_facts;

// Who is asking, as trusted proxies tell.
typedef struct {
    address remote;
    bool https;
    bool is_proxied; // it came through a trusted proxy
    str user;        // who has signed in at that proxy; empty for nobody
    str windows_sid; // of that user, if IIS has signed them in
} client_identity;

// How PHP's work on a request went.
typedef struct {
    uint64_t route_id;                             // 0 unless it has reached the limiter's queue
    uint64_t queue_ms, php_ms, cpu_ms, peak_bytes; // UNKNOWN where they do not apply
    bool had_fatal_error;                          // PHP said so on its error output
} job_record;

// The comments name the part that writes each field. The others only read it.
struct request {
    // request.c and body.c
    arena memory;
    config *settings;
    const request_service *service;
    const request_transport *transport;
    const request_handler *handler;
    void *transport_data, *handler_data;
    request_waiter waiter;
    loop_task disposal;
    struct request_cleanup *cleanups;
    char id[17];
    uint64_t began_ms;
    spool body;
    bool body_is_whole, awaits_body, client_left, settled, logged;

    // The transport, before request_advance. The strings must live in the arena.
    connection_facts connection;
    str method, target;
    str protocol;             // "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0"
    header_list headers;      // HTTP/2's :authority is given as a Host header. Stages take out what PHP must not see
    uint64_t declared_length; // 0 without a body; UNKNOWN for a body of no stated length

    // The stages, in their order.
    unsigned next_stage;
    client_identity client;     // access/
    str authority, host;        // head.c; with and without the port
    bool host_is_certified;     // pipeline.c; plain HTTP, for a host that has its automatic certificate
    struct visit_state *visit;  // access/visits.c
    const request_plan *plan;   // resolve/; until then an empty one, with no site
    str held_coded_tags;        // pipeline.c; If-None-Match as sent, if it names a reply that the gate compressed
    struct tunnel *tunnel;      // transport/tunnel.c; NULL unless it asks an upstream for a WebSocket
    cache_lookup *cache_lookup; // cache/, as are the next two
    cache_result cache;
    const php_view *for_php; // NULL if PHP sees the request as it came
    job_record job;          // upstream/

    // Whichever part answers it.
    outcome outcome;
    reply reply;
};

// For transports. After request_on_sent or request_on_lost, the transport must not touch the request again.

request *request_new(const request_service *service, config *settings, const request_transport *transport,
                     void *transport_data);
// Copies both strings. False once there are too many.
bool request_add_header(request *req, str name, str value);
// Goes on to the next stage: when the headers have arrived, and after a stage that has waited.
void request_advance(request *req);
// The client has closed its side. It may have left, or may still be waiting for the reply.
void request_on_half_close(request *req);
void request_on_sent(request *req);
void request_on_lost(request *req);

// For stages and handlers.

// The one way to wait. The request joins the list, which may be NULL, and goes on with `then` once it has been woken.
// If it is lost or answered meanwhile, `then` is never called and it leaves the list by itself.
void request_wait(request *req, list *among, loop_callback *then, void *context);
// It goes on from a deferred task, so this may be called from anywhere.
void request_wake(request_waiter *waiter);
void request_wake_all(list *waiting);
// Waits while a thread of the request's site does `work`, which may read the request but not use its arena. False if
// too many of the site's requests wait for that thread already.
bool request_run_off_loop(request *req, loop_callback *work, loop_callback *then, void *context);
// Calls back just before the request is freed.
void request_add_cleanup(request *req, loop_callback *callback, void *context);

// Whether the method is one that changes nothing.
bool request_is_safe(const request *req);
php_view request_for_php(const request *req);
uint64_t request_body_bytes_for_php(const request *req);
// Behind a proxy, the port that the client used is the one that it named.
uint64_t request_server_port(const request *req);
// Whether it is GET or HEAD.
bool request_is_fetch(const request *req);
void request_hold(request *req, const request_handler *handler, void *handler_data);
// The outcome is final, though the handler holds on: the request is logged with its reply, and no stop waits for it.
void request_settle(request *req);
void request_let_go(request *req);

// Also before it has a plan.
const site_config *request_site(const request *req);
// For commands: a GET from this machine, with no header but Host, that no transport holds. End it with the second.
request request_imagine(const config *settings, str host, str target);
void request_clean_up(request *req);

// The heap that the request holds, apart from its spools.
size_t request_held_bytes(const request *req);
// How many requests have not been logged yet.
size_t request_live_count(void);
// How many there have been.
uint64_t request_total_count(void);

#include "proxy/http/request.h"

#include "base/mem.h"
#include "base/number.h"
#include "base/os/system.h"

#include <stdlib.h>

// With the request itself, enough for an ordinary one to cost a single allocation.
#define OWN_SPACE_BYTES 4608

typedef struct request_cleanup {
    struct request_cleanup *next;
    loop_callback *callback;
    void *context;
} request_cleanup;

typedef struct off_loop_work {
    background_task task;
    loop_callback *work;
} off_loop_work;

static const request_plan no_plan;

static size_t live_count;
static uint64_t total_count;

uint64_t request_total_count(void)
{
    return total_count;
}

size_t request_live_count(void)
{
    return live_count;
}

size_t request_held_bytes(const request *req)
{
    return sizeof *req + OWN_SPACE_BYTES + req->memory.block_bytes;
}

static void make_id(char id[17])
{
    static uint64_t dice;
    if (!dice)
        dice = os_random_seed();
    uint64_t number = dice_roll(&dice, UINT64_MAX);
    for (int i = 0; i < 16; i++)
        id[i] = "0123456789abcdef"[number >> 4 * i & 15];
}

request *request_new(const request_service *service, config *settings, const request_transport *transport,
                     void *transport_data)
{
    request *req = mem_alloc(sizeof *req + OWN_SPACE_BYTES);
    *req = (request){.settings = config_hold(settings),
                     .service = service,
                     .transport = transport,
                     .transport_data = transport_data,
                     .plan = &no_plan,
                     .outcome = OUTCOME_CLIENT_LEFT,
                     .began_ms = loop_now_ms(),
                     .job = {0, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN}};
    arena_start(&req->memory, req + 1, OWN_SPACE_BYTES);
    make_id(req->id);
    live_count++;
    total_count++;
    return req;
}

void request_add_cleanup(request *req, loop_callback *callback, void *context)
{
    request_cleanup *added = arena_alloc(&req->memory, sizeof *added);
    *added = (request_cleanup){req->cleanups, callback, context};
    req->cleanups = added;
}

const site_config *request_site(const request *req)
{
    return req->plan->site ? req->plan->site : config_find_site(req->settings, req->host);
}

request request_imagine(const config *settings, str host, str target)
{
    request req = {.settings = (config *)settings,
                   .plan = &no_plan,
                   .method = STR("GET"),
                   .target = target,
                   .protocol = STR("HTTP/1.1"),
                   .authority = host,
                   .host = host};
    address_parse(STR("127.0.0.1"), &req.client.remote);
    headers_add(&req.headers, &req.memory, STR("Host"), host);
    return req;
}

void request_clean_up(request *req)
{
    for (const request_cleanup *each = req->cleanups; each; each = each->next)
        each->callback(each->context);
    spool_free(&req->body);
    spool_free(&req->reply.body);
    arena_free(&req->memory);
}

static void finish(void *context)
{
    request *req = context;
    if (req->client.remote.family == ADDRESS_NONE)
        req->client.remote = req->connection.peer;
    if (!req->logged) {
        req->logged = true;
        req->service->on_finish(req);
        live_count--;
    }
    if (req->handler || req->waiter.off_loop)
        return;
    config *settings = req->settings;
    request_clean_up(req);
    config_release(settings);
    free(req);
}

static void finish_if_unheld(request *req)
{
    if (!req->transport && (!req->handler || req->settled))
        loop_defer(&req->disposal, finish, req);
}

bool request_add_header(request *req, str name, str value)
{
    if (req->headers.count == REQUEST_MAX_HEADERS)
        return false;
    str both = arena_join(&req->memory, name, str_trim(value));
    headers_add(&req->headers, &req->memory, str_first(both, name.len), str_skip(both, name.len));
    return true;
}

void request_advance(request *req)
{
    req->service->advance(req);
}

void request_wait(request *req, list *among, loop_callback *then, void *context)
{
    req->waiter.then = then;
    req->waiter.context = context;
    if (among && req->transport)
        list_append(among, &req->waiter.node);
}

static void go_on(void *context)
{
    const request *req = LIST_OWNER(context, request, waiter);
    if (req->transport && !req->reply.status)
        req->waiter.then(req->waiter.context);
}

void request_wake(request_waiter *waiter)
{
    list_remove(&waiter->node);
    loop_defer(&waiter->wake_up, go_on, waiter);
}

void request_wake_all(list *waiting)
{
    LIST_EACH (each, waiting, request_waiter, node)
        request_wake(each);
}

static void stop_waiting(request_waiter *waiter)
{
    list_remove(&waiter->node);
    loop_cancel(&waiter->wake_up);
    if (waiter->off_loop && background_cancel(&waiter->off_loop->task))
        waiter->off_loop = NULL;
}

static void run_off_loop(void *context)
{
    const request *req = context;
    req->waiter.off_loop->work(req->waiter.context);
}

static void on_back_on_loop(void *context)
{
    request *req = context;
    req->waiter.off_loop = NULL;
    finish_if_unheld(req);
    go_on(&req->waiter);
}

bool request_run_off_loop(request *req, loop_callback *work, loop_callback *then, void *context)
{
    off_loop_work *made = req->waiter.off_loop = arena_alloc(&req->memory, sizeof *made);
    made->work = work;
    request_wait(req, NULL, then, context);
    if (!background_compute_for(req->plan->site->name, &made->task, run_off_loop, on_back_on_loop, req))
        req->waiter.off_loop = NULL;
    return req->waiter.off_loop != NULL;
}

void request_on_half_close(request *req)
{
    if (req->reply.status || req->client_left)
        return;
    req->client_left = true;
    if (req->handler)
        req->handler->on_change(req->handler_data);
}

void request_on_sent(request *req)
{
    req->transport = NULL;
    stop_waiting(&req->waiter);
    spool_free(&req->reply.body);
    finish_if_unheld(req);
}

void request_on_lost(request *req)
{
    // A request that we refused or cut off keeps that as its outcome.
    req->client_left |= req->outcome == OUTCOME_CLIENT_LEFT || !outcomes[req->outcome].status;
    request_on_sent(req);
    if (req->handler && req->body_is_whole)
        req->handler->on_change(req->handler_data);
    else if (req->handler)
        req->handler->on_cancel(req->handler_data);
}

bool request_is_safe(const request *req)
{
    return str_equal(req->method, STR("GET")) || str_equal(req->method, STR("HEAD")) ||
           str_equal(req->method, STR("OPTIONS")) || str_equal(req->method, STR("PROPFIND"));
}

// An error's page must not carry out the request that was refused, so its script gets a GET with no body.
php_view request_for_php(const request *req)
{
    if (req->for_php)
        return *req->for_php;
    const request_plan *plan = req->plan;
    return (php_view){plan->error_status ? STR("GET") : req->method, req->target, plan->query, req->headers,
                      plan->variables};
}

uint64_t request_body_bytes_for_php(const request *req)
{
    return req->plan->error_status ? 0 : spool_length(&req->body);
}

uint64_t request_server_port(const request *req)
{
    uint64_t port = req->client.https ? 443 : 80;
    if (req->client.https == (req->connection.tls_version != NULL) &&
        address_equal(&req->client.remote, &req->connection.peer))
        return req->connection.local.port;
    uint64_t named;
    return str_to_number(str_skip(req->authority, req->host.len + 1), &named) ? named : port;
}

bool request_is_fetch(const request *req)
{
    return str_equal(req->method, STR("GET")) || str_equal(req->method, STR("HEAD"));
}

void request_hold(request *req, const request_handler *handler, void *handler_data)
{
    req->handler = handler;
    req->handler_data = handler_data;
}

void request_settle(request *req)
{
    req->settled = true;
    finish_if_unheld(req);
}

void request_let_go(request *req)
{
    req->handler = NULL;
    spool_free(&req->body);
    finish_if_unheld(req);
}

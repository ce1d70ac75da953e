// The cache's life and size, and what it does with each request.
#include "proxy/cache/state.h"

#include "base/mem.h"
#include "base/os/system.h"
#include "proxy/cache/tracking.h"
#include "proxy/http/body.h"
#include "proxy/http/reply.h"

#include <inttypes.h>
#include <stdlib.h>

#define MACHINE_DIVISOR 32
#define SMALLEST_AUTOMATIC_BYTES (4 * MIB)
#define LARGEST_AUTOMATIC_BYTES (256 * MIB)
// A few popular pages spare the machine far more memory than they take.
#define SMALLEST_SHRUNK_BYTES MIB
#define STAYS_SHRUNK_MS 5000
// The first fill that a request waits for may bring another variant of its page, so it may wait once more.
#define MAX_WAITS 2

page_cache *cache_new(void)
{
    return mem_zeroed(sizeof(page_cache));
}

static bool is_of_a_changed_site(const copy *each, const void *context)
{
    const config *settings = context;
    str url = each->url;
    return config_find_site(settings, str_cut(&url, '/'))->fingerprint != each->site_fingerprint;
}

void cache_configure(page_cache *self, const config *settings, uint64_t machine_bytes)
{
    bool is_used = false;
    for (size_t i = 0; i < settings->site_count; i++)
        is_used |= settings->sites[i].uses_page_cache;
    if (settings->memory_limits.budget_bytes)
        machine_bytes = least(machine_bytes, settings->memory_limits.budget_bytes);
    uint64_t automatic_bytes =
        clamp(machine_bytes / MACHINE_DIVISOR, SMALLEST_AUTOMATIC_BYTES, LARGEST_AUTOMATIC_BYTES);
    self->size_bytes = settings->page_cache.size_bytes ? settings->page_cache.size_bytes : automatic_bytes;
    self->size_bytes = is_used ? self->size_bytes : 0;
    store_drop_if(&self->copies, is_of_a_changed_site, settings);
    store_set_limit(&self->copies, self->size_bytes);
}

void cache_free(page_cache *self)
{
    store_free(&self->copies);
    free(self);
}

uint64_t cache_give_way(page_cache *self, memory_level level, uint64_t wanted_bytes)
{
    store *copies = &self->copies;
    uint64_t before_bytes = copies->held_bytes;
    // Half under pressure, and a quarter at the critical level.
    uint64_t limit_bytes = self->size_bytes >> level;
    if (wanted_bytes) {
        limit_bytes = least(limit_bytes, excess(before_bytes, wanted_bytes));
        self->shrunk_until_ms = loop_now_ms() + STAYS_SHRUNK_MS;
    }
    if (loop_now_ms() < self->shrunk_until_ms)
        limit_bytes = least(limit_bytes, copies->limit_bytes);
    store_set_limit(copies, most(limit_bytes, least(self->size_bytes, SMALLEST_SHRUNK_BYTES)));
    uint64_t freed_bytes = before_bytes - copies->held_bytes;
    if (freed_bytes >= MIB)
        os_trim_heap();
    return freed_bytes;
}

cache_report cache_look(const page_cache *self)
{
    const store *copies = &self->copies;
    return (cache_report){copies->held_bytes, copies->limit_bytes, copies->page_count, copies->evicted};
}

// From here on, true means that PHP must run.

static bool pass(cache_lookup *lookup, pass_reason reason)
{
    lookup->reason = reason;
    lookup->req->cache = CACHE_PASS;
    return true;
}

static bool answer(cache_lookup *lookup, copy *source, cache_result result)
{
    lookup->req->cache = result;
    store_note_use(source);
    answer_from_copy(lookup, source);
    return false;
}

// Why this cannot answer the request: it is a note, or a copy that would lose the visitor's tracking parameters.
static pass_reason objection_to(const copy *found, cache_lookup *lookup)
{
    if (found->reason)
        return found->reason;
    if (key_hides_an_address_in(lookup->req, found->terms.vary))
        return REASON_VARY;
    return tracking_is_lost(lookup->req, &lookup->key, &found->head) ? REASON_TRACKING : REASON_NONE;
}

static void look_up_again(void *context);

// `found` is an expired copy, a note, or NULL.
static bool renew(page_cache *self, cache_lookup *lookup, copy *found, str vary)
{
    request *req = lookup->req;
    pass_reason objection = found ? objection_to(found, lookup) : REASON_NONE;
    copy *expired = objection ? NULL : found;
    // Others will wait for a fill, so it must not itself wait for its client.
    if (body_await(req, look_up_again, lookup))
        return false;
    if (lookup->saw_failure && expired && answer_may_stand_in(expired, expired->terms.on_error_ms))
        return answer(lookup, expired, CACHE_STALE);
    if (lookup->saw_timeout) {
        lookup->reason = REASON_FAILED;
        reply_refuse(req, OUTCOME_TIMEOUT, NULL);
        return false;
    }
    fill *running = fill_find(self, &lookup->key, vary);
    if (running && expired && answer_may_stand_in(expired, expired->terms.while_renewing_ms))
        return answer(lookup, expired, CACHE_STALE);
    // A page that was not kept last time may use the parameters, say for a cookie. So PHP gets them this time.
    lookup->is_trial = objection && lookup->key.tracking.len;
    if (objection &&
        (running || (lookup->is_trial && (lookup_has_conditions(lookup) || !str_equal(req->method, STR("GET"))))))
        return pass(lookup, objection);
    if (running && !lookup->waits_left)
        return pass(lookup, REASON_NO_COPY_CAME);
    // PHP may serve ranges of something large, which it could not if the header were kept from it.
    if (!expired && headers_find(&req->headers, STR("Range")))
        return pass(lookup, REASON_RANGE);
    req->cache = CACHE_MISS;
    if (running) {
        fill_wait(running, lookup, look_up_again);
        return false;
    }
    lookup->will_fill = true;
    lookup->reason = lookup->is_trial ? REASON_TRACKING : REASON_NONE;
    lookup->expired = expired;
    if (expired) {
        store_note_use(expired);
        store_hold_for(expired, req);
    }
    return true;
}

static bool look_up(page_cache *self, cache_lookup *lookup)
{
    if (lookup->reason)
        return pass(lookup, lookup->reason);
    str vary;
    copy *found = store_find(&self->copies, &lookup->key, &vary);
    if (!found || loop_now_ms() >= copy_ends_ms(found))
        return renew(self, lookup, found, vary);
    pass_reason objection = objection_to(found, lookup);
    if (!objection)
        return answer(lookup, found, CACHE_HIT);
    store_note_use(found);
    return pass(lookup, objection);
}

static void look_up_again(void *context)
{
    cache_lookup *lookup = context;
    if (look_up(lookup->cache, lookup))
        request_advance(lookup->req);
}

bool cache_look_up(page_cache *self, request *req)
{
    if (!req->plan->site->uses_page_cache)
        return true;
    cache_lookup *lookup = req->cache_lookup = arena_alloc(&req->memory, sizeof *lookup);
    *lookup = (cache_lookup){.cache = self, .req = req, .waits_left = MAX_WAITS};
    lookup->reason = req->plan->page_cache_ms ? key_make(req, &lookup->key) : REASON_OFF;
    return look_up(self, lookup);
}

reply_sink *cache_wrap_sink(page_cache *self, request *req, reply_sink *client)
{
    return req->cache_lookup && req->cache_lookup->will_fill ? fill_begin(self, req->cache_lookup, client) : client;
}

static void explain_copy(const copy *found, buf *out)
{
    uint64_t now_ms = loop_now_ms();
    uint64_t ends_ms = copy_ends_ms(found);
    if (found->reason)
        buf_add_format(out, "not kept, because %s", reasons[found->reason].words);
    else if (now_ms < ends_ms)
        buf_add_format(out, "kept, and fresh for %" PRIu64 " s more", (ends_ms - now_ms + 999) / 1000);
    else
        buf_add_format(out, "kept, but expired %" PRIu64 " s ago", (now_ms - ends_ms) / 1000);
}

void cache_explain(const page_cache *self, const config *settings, str host, str target, const request_plan *plan,
                   buf *out)
{
    if ((plan->kind != PLAN_PHP && plan->kind != PLAN_PROXY) || !plan->page_cache_ms) {
        buf_add_format(out, "not kept, because %s", reasons[plan->page_cache_ms ? REASON_NOT_PHP : REASON_OFF].words);
        return;
    }
    arena memory = {0};
    str url = key_url(&memory, &settings->page_cache, host, target);
    const copy *newest = self ? store_find_url(&self->copies, url) : NULL;
    if (newest)
        explain_copy(newest, out);
    else
        buf_add_format(out, "no copy now; an anonymous visitor's page is kept for %.10g s, unless PHP says otherwise",
                       (double)plan->page_cache_ms / 1000);
    arena_free(&memory);
}

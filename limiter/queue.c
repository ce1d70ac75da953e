// Waiting requests, and the order in which they start.
//
// Each route has its own queue, and only its first request is judged, so a flood on one route neither hides another
// nor costs time. The three lanes take turns. Cheap routes take turns within theirs; costly requests keep their order.
#include "limiter/state.h"

#include "base/failure.h"

// Once a route of mixed costs is this far behind, its newest request goes first: most are cheap and still wanted.
#define NEWEST_FIRST_AFTER_MS 250
#define LEAKY_GRACE_MS 500
#define MOMENT_US 4000
#define BRISK_STARTS_PER_CORE 8 // in a moment
#define JUST_STARTED_MS 25
#define JUST_STARTED_PER_CORE 5
#define CHILDREN_STIRRED_AT_ONCE 4
// However short max_wait is, a new worker gets this long to start.
#define WORKER_START_MS 1000

typedef struct {
    ticket *claim;
    verdict finding;
} candidate;

// What one look at every waiting route has found.
typedef struct {
    candidate best[LANE_COUNT];
    ticket *oldest_blocked;                              // of the costly lane, for lack of memory
    uint64_t traits_known, lacking_pools, stirred_pools; // bit sets of pools
    pool_traits traits[LIMITER_MAX_POOLS];
    size_t lacking_workers[LIMITER_MAX_POOLS];
} survey;

static ticket *first_of(const route *path)
{
    return LIST_OWNER(path->waiting.first, ticket, node);
}

static ticket *last_of(const route *path)
{
    return LIST_OWNER(path->waiting.last, ticket, node);
}

void queue_remove(limiter *gate, ticket *claim)
{
    route *path = claim->route;
    if (claim->node.list != &path->waiting)
        return;
    list_remove(&claim->node);
    gate->queued--;
    gate->paced -= path->paced;
    if (!path->waiting.count) {
        list_remove(&path->among_waiting);
        path->paced = false;
    }
}

static void set_paced(limiter *gate, route *path, bool paced)
{
    if (paced != path->paced)
        gate->paced = paced ? gate->paced + path->waiting.count : gate->paced - path->waiting.count;
    path->paced = paced;
}

static uint64_t longest_wait_ms(const limiter *gate, const route *path)
{
    uint64_t least_ms = path->lacks_only_a_worker ? WORKER_START_MS : 0;
    if (path->paced && path->obstacle != REFUSAL_MEMORY)
        least_ms = most(least_ms, leaky_bucket_drain_ms(&gate->leak, gate->settings.leaky_capacity) + LEAKY_GRACE_MS);
    return most(gate->settings.max_wait_ms, least_ms);
}

// Whether the requests ahead will evidently outlast the wait.
static bool is_hopeless(const limiter *gate, const route *path, uint64_t now_ms)
{
    uint64_t max_wait_ms = longest_wait_ms(gate, path);
    if (!path->waiting.count || path->paced || path->cost.usual_bytes || !path->running ||
        now_ms - first_of(path)->arrived_ms < max_wait_ms / 4)
        return false;
    return path->waiting.count / path->running * path->duration_ms > max_wait_ms;
}

bool limiter_enter(limiter *gate, ticket *claim, const route_key *key, uint64_t now_ms, refusal *reason)
{
    INVARIANT(claim->state == TICKET_NEW && claim->pool < LIMITER_MAX_POOLS);
    route *path = routes_acquire(gate->routes, claim->pool, key, now_ms);
    claim->route = path;
    claim->state = TICKET_WAITING;
    claim->arrived_ms = now_ms;
    claim->came_when_calm = gate->levels.level == LEVEL_NORMAL;
    if (!claim->priority && is_hopeless(gate, path, now_ms)) {
        *reason = path->obstacle;
        return false;
    }
    if (!path->waiting.count) {
        path->obstacle = REFUSAL_WORKERS;
        path->lacks_only_a_worker = true;
        list_prepend(&gate->waiting_routes, &path->among_waiting);
    }
    list_append(&path->waiting, &claim->node);
    gate->queued++;
    gate->paced += path->paced;
    return true;
}

static ticket *next_of(const route *path, uint64_t now_ms)
{
    ticket *first = first_of(path);
    bool behind = now_ms - first->arrived_ms >= NEWEST_FIRST_AFTER_MS;
    return behind && !first->priority && estimate_is_mostly_light(&path->cost) ? last_of(path) : first;
}

static const pool_traits *traits_of(const limiter *gate, survey *seen, unsigned pool)
{
    if (!(seen->traits_known >> pool & 1)) {
        seen->traits_known |= UINT64_C(1) << pool;
        seen->traits[pool] = gate->host.traits(gate->host.context, pool);
    }
    return &seen->traits[pool];
}

static bool is_older(const ticket *claim, const ticket *other)
{
    return !other || claim->arrived_ms < other->arrived_ms;
}

static void note_wanted_workers(survey *seen, unsigned pool, size_t count)
{
    if (!(seen->lacking_pools >> pool & 1))
        seen->lacking_workers[pool] = 0;
    seen->lacking_pools |= UINT64_C(1) << pool;
    seen->lacking_workers[pool] += count;
}

// A worker is only asked for where memory could bear the request.
static void note_lack_of_workers(const limiter *gate, survey *seen, const ticket *claim, const verdict *finding)
{
    size_t count = claim->route->waiting.count;
    uint64_t room_bytes = excess(gate->levels.line_bytes[LEVEL_CRITICAL], gate->used_bytes + gate->reserved_bytes);
    if (finding->paced || claim->route->crashes)
        count = 1;
    else if (finding->estimate_bytes && !gate->settings.dry_run)
        count = (size_t)clamp(room_bytes / finding->estimate_bytes, 1, count);
    note_wanted_workers(seen, claim->pool, count);
}

// An existing server's idle children may be what holds the memory. They cannot be stopped, but each gives back half
// with the request that opens a connection, and what it keeps is then on offer.
static void stir_children(survey *seen, unsigned pool)
{
    if (!(seen->stirred_pools >> pool & 1))
        note_wanted_workers(seen, pool, CHILDREN_STIRRED_AT_ONCE);
    seen->stirred_pools |= UINT64_C(1) << pool;
}

static void consider(limiter *gate, survey *seen, route *path, uint64_t now_ms)
{
    ticket *claim = next_of(path, now_ms);
    const pool_traits *traits = traits_of(gate, seen, claim->pool);
    verdict finding = admission_judge(gate, claim, traits, now_ms);
    path->obstacle = finding.action == VERDICT_NEEDS_WORKER ? REFUSAL_WORKERS : finding.obstacle;
    path->may_overflow = finding.may_overflow;
    path->lacks_only_a_worker = finding.action != VERDICT_WAIT;
    set_paced(gate, path, finding.paced);
    if (finding.action == VERDICT_NEEDS_WORKER) {
        note_lack_of_workers(gate, seen, claim, &finding);
    } else if (finding.action == VERDICT_START) {
        lane which = claim->priority ? LANE_PRIORITY : finding.in_costly_lane ? LANE_COSTLY : LANE_CHEAP;
        candidate *best = &seen->best[which];
        if (!best->claim || (which == LANE_COSTLY && is_older(claim, best->claim)))
            *best = (candidate){claim, finding};
    } else if (finding.lacking_bytes) {
        gate->wanted_bytes = most(gate->wanted_bytes, finding.lacking_bytes);
        if (finding.in_costly_lane && is_older(first_of(path), seen->oldest_blocked))
            seen->oldest_blocked = first_of(path);
        if (traits->metered && !traits->stoppable && !finding.worker)
            stir_children(seen, claim->pool);
    }
}

// Smaller requests may pass a blocked one for a while. Then they stop, so that memory gathers for it.
static bool must_give_way(const limiter *gate, const ticket *claim, const ticket *blocked, uint64_t now_ms)
{
    return blocked && gate->growing_costly && is_older(blocked, claim) &&
           now_ms - blocked->arrived_ms >= gate->settings.max_wait_ms / 3;
}

static const candidate *choose(limiter *gate, survey *seen, uint64_t now_ms)
{
    seen->oldest_blocked = NULL;
    seen->lacking_pools = seen->stirred_pools = 0;
    for (lane which = 0; which < LANE_COUNT; which++)
        seen->best[which].claim = NULL;
    gate->wanted_bytes = 0;
    LIST_EACH (path, &gate->waiting_routes, route, among_waiting)
        consider(gate, seen, path, now_ms);

    ticket *costly = seen->best[LANE_COSTLY].claim;
    if (costly && must_give_way(gate, costly, seen->oldest_blocked, now_ms)) {
        costly->route->obstacle = REFUSAL_MEMORY;
        costly->route->lacks_only_a_worker = false;
        seen->best[LANE_COSTLY].claim = NULL;
    }
    for (unsigned turn = 0; turn < LANE_COUNT; turn++) {
        const candidate *best = &seen->best[gate->next_lane];
        gate->next_lane = (gate->next_lane + 1) % LANE_COUNT;
        if (best->claim)
            return best;
    }
    return NULL;
}

static void start(limiter *gate, const candidate *chosen, const pool_traits *traits, uint64_t now_ms)
{
    ticket *claim = chosen->claim;
    list_append(&gate->waiting_routes, &claim->route->among_waiting);
    queue_remove(gate, claim);
    if (chosen->finding.paced)
        leaky_bucket_release(&gate->leak, now_ms);
    if (chosen->finding.excused)
        excuse(gate, claim, chosen->finding.obstacle);
    budget_reserve(gate, claim, &chosen->finding, traits, now_ms);
    gate->admitted++;
    gate->host.start(gate->host.context, claim, chosen->finding.worker);
}

static void refuse(limiter *gate, ticket *claim, refusal reason, uint64_t now_ms)
{
    queue_remove(gate, claim);
    gate->host.refuse(gate->host.context, claim, reason);
    limiter_leave(gate, claim, TICKET_ABANDONED, now_ms);
}

static void refuse_overdue(limiter *gate, uint64_t now_ms)
{
    LIST_EACH (path, &gate->waiting_routes, route, among_waiting) {
        uint64_t wait_ms = longest_wait_ms(gate, path);
        LIST_EACH (claim, &path->waiting, ticket, node) {
            if (now_ms - claim->arrived_ms < wait_ms)
                break;
            refuse(gate, claim, path->obstacle, now_ms);
        }
    }
}

static ticket *newest_paced(const limiter *gate)
{
    ticket *newest = NULL;
    LIST_EACH (path, &gate->waiting_routes, route, among_waiting) {
        ticket *last = last_of(path);
        if (!path->paced || !path->may_overflow || last->came_when_calm)
            continue;
        if (!newest || last->priority < newest->priority ||
            (last->priority == newest->priority && is_older(newest, last)))
            newest = last;
    }
    return newest;
}

static ticket *last_of_longest(const limiter *gate)
{
    route *longest = LIST_OWNER(gate->waiting_routes.first, route, among_waiting);
    LIST_EACH (path, &gate->waiting_routes, route, among_waiting)
        if (path->waiting.count > longest->waiting.count)
            longest = path;
    return last_of(longest);
}

static void refuse_overflow(limiter *gate, size_t coming_workers, uint64_t now_ms)
{
    while (gate->paced > gate->settings.leaky_capacity) {
        ticket *newest = newest_paced(gate);
        if (!newest)
            break;
        refuse(gate, newest, REFUSAL_LEAKY_BUCKET, now_ms);
    }
    while (gate->queued > most(gate->settings.max_queue, coming_workers))
        refuse(gate, last_of_longest(gate), REFUSAL_QUEUE_FULL, now_ms);
}

// Each start books its share of a moment, so bookings run a moment ahead only while starts are brisk.
static void book_start(limiter *gate, uint64_t now_ms)
{
    uint64_t share_us = MOMENT_US / most(BRISK_STARTS_PER_CORE * gate->settings.cores, 1);
    uint64_t now_us = now_ms * 1000;
    gate->booked_until_us = least(most(gate->booked_until_us, now_us) + most(share_us, 1), now_us + 2 * MOMENT_US);
}

// Quick requests only queue for the processor if more are started, each on a colder worker. Their age cannot tell them
// from slow ones, since that queue ages them; the pace of starts can.
static bool is_processor_full(const limiter *gate, uint64_t now_ms)
{
    size_t enough = JUST_STARTED_PER_CORE * gate->settings.cores;
    if (!enough || gate->running.count < enough || gate->booked_until_us < now_ms * 1000 + MOMENT_US)
        return false;
    const list_node *node = gate->running.last;
    for (size_t i = 1; i < enough; i++)
        node = node->previous;
    return now_ms - LIST_OWNER(node, ticket, node)->started_ms < JUST_STARTED_MS;
}

// Returns how many of them the pools have room for.
static size_t ask_for_workers(limiter *gate, const survey *seen)
{
    size_t coming = 0;
    for (unsigned pool = 0; pool < LIMITER_MAX_POOLS && seen->lacking_pools >> pool; pool++) {
        if (!(seen->lacking_pools >> pool & 1))
            continue;
        gate->host.want_workers(gate->host.context, pool, seen->lacking_workers[pool]);
        coming += least(seen->lacking_workers[pool], excess(seen->traits[pool].max_workers, gate->running_in[pool]));
    }
    return coming;
}

uint64_t limiter_dispatch(limiter *gate, uint64_t now_ms)
{
    survey seen;
    seen.traits_known = 0;
    while (gate->queued) {
        if (is_processor_full(gate, now_ms) && gate->queued <= gate->settings.max_queue) {
            refuse_overdue(gate, now_ms);
            return MOMENT_US / 1000;
        }
        const candidate *chosen = choose(gate, &seen, now_ms);
        if (!chosen)
            break;
        book_start(gate, now_ms);
        start(gate, chosen, &seen.traits[chosen->claim->pool], now_ms);
    }
    if (!gate->queued)
        return 0;
    size_t coming_workers = ask_for_workers(gate, &seen);
    refuse_overdue(gate, now_ms);
    refuse_overflow(gate, coming_workers, now_ms);
    return 0;
}

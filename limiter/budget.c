// Running requests: what each has reserved, how its worker grows, and what its route learns from it.
#include "limiter/state.h"

#include "base/failure.h"

#define FLAT_AFTER_MS 1000
#define PLATEAU_BYTES MIB
// A request that ends sooner cannot have touched enough memory to matter.
#define TELLING_DURATION_MS 2
#define WELL_KNOWN_REQUESTS 8
#define FIRST_CRASH_PAUSE_MS 10
#define LONGEST_CRASH_PAUSE_MS 400

uint64_t budget_outstanding_bytes(const ticket *claim)
{
    return claim->course.flat ? 0 : excess(claim->reserved_bytes, claim->course.held_bytes);
}

// Every change to a running ticket is made between these two, which keeps the totals exact.
static void take_from_totals(limiter *gate, const ticket *claim)
{
    gate->reserved_bytes -= budget_outstanding_bytes(claim);
    gate->growing_costly -= claim->costly && !claim->course.flat;
    gate->scouts -= claim->scout && !claim->course.flat;
    claim->route->on_trial -= claim->basis == CLAIM_TRIAL;
}

static void add_to_totals(limiter *gate, const ticket *claim)
{
    gate->reserved_bytes += budget_outstanding_bytes(claim);
    gate->growing_costly += claim->costly && !claim->course.flat;
    gate->scouts += claim->scout && !claim->course.flat;
    claim->route->on_trial += claim->basis == CLAIM_TRIAL;
}

void budget_reserve(limiter *gate, ticket *claim, const verdict *finding, const pool_traits *traits, uint64_t now_ms)
{
    uint64_t held = finding->held_bytes;
    claim->state = TICKET_RUNNING;
    claim->started_ms = claim->route->started_ms = now_ms;
    claim->traits = *traits;
    claim->reserved_bytes = finding->estimate_bytes;
    claim->costly = traits->metered && (finding->costly || (finding->in_costly_lane && !finding->on_trial));
    claim->scout = finding->scout;
    claim->basis = finding->on_trial ? CLAIM_TRIAL : CLAIM_ESTIMATE;
    claim->course = (worker_course){.first_bytes = held,
                                    .held_bytes = held,
                                    .low_bytes = held,
                                    .peak_bytes = held,
                                    .plateau_bytes = held,
                                    .plateau_since_ms = now_ms};
    list_append(&gate->running, &claim->node);
    gate->running_in[claim->pool]++;
    routes_count_running(claim->route, true);
    add_to_totals(gate, claim);
}

static void follow_course(worker_course *course, uint64_t held_bytes)
{
    course->step_bytes = excess(held_bytes, course->held_bytes);
    course->held_bytes = held_bytes;
    course->low_bytes = least(course->low_bytes, held_bytes);
    course->plateau_bytes = least(course->plateau_bytes, held_bytes);
    // The first samples may still show the last request's memory, so the peak is the top of the largest rise.
    if (held_bytes - course->low_bytes > course->growth_bytes) {
        course->growth_bytes = held_bytes - course->low_bytes;
        course->peak_bytes = held_bytes;
    }
}

static void watch_plateau(ticket *claim, uint64_t now_ms)
{
    worker_course *course = &claim->course;
    route *path = claim->route;
    if (course->held_bytes >= course->plateau_bytes + PLATEAU_BYTES) {
        // Such a route, say a slow query and then its rows, keeps its reservations through the pause next time.
        if (course->flat)
            path->patience_ms = most(path->patience_ms, now_ms - claim->started_ms);
        course->plateau_bytes = course->held_bytes;
        course->plateau_since_ms = now_ms;
        course->flat = false;
    } else if (now_ms - course->plateau_since_ms >= FLAT_AFTER_MS &&
               now_ms - claim->started_ms >= path->patience_ms + path->patience_ms / 4) {
        course->flat = true;
    }
}

// On a swollen worker, a request may map the little that it always needs beside the cache, not in it.
static bool has_grown_tellingly(const ticket *claim)
{
    const worker_course *course = &claim->course;
    bool swollen = course->low_bytes > claim->reserved_bytes;
    uint64_t expected_bytes = swollen ? excess(claim->reserved_bytes, claim->traits.fresh_bytes) : 0;
    return course->growth_bytes >= TELLING_GROWTH_BYTES + expected_bytes;
}

static bool has_passed(const limiter *gate, const ticket *claim, uint64_t expected_bytes)
{
    return has_grown_tellingly(claim) &&
           claim->course.held_bytes > expected_bytes + expected_bytes / 4 + cheap_bytes(gate) / 2;
}

static void raise_reservation(limiter *gate, ticket *claim, uint64_t now_ms)
{
    estimate *cost = &claim->route->cost;
    uint64_t held_bytes = claim->course.held_bytes;
    if (cost->quality != ESTIMATE_NONE && !has_passed(gate, claim, cost->peak_bytes)) {
        if (claim->basis == CLAIM_TRIAL)
            estimate_count_heavy(cost);
        bool judged_later = claim->basis == CLAIM_TRIAL && claim->safe && cost->quality == ESTIMATE_MEASURED;
        claim->basis = judged_later ? CLAIM_EXPOSED : CLAIM_OUTGROWN;
    } else {
        uint64_t worst_bytes = most(worst_case_bytes(gate, &claim->traits), held_bytes + held_bytes / 2);
        estimate_alarm(cost, worst_bytes, cheap_bytes(gate));
        claim->basis = CLAIM_OUTGROWN;
    }
    claim->reserved_bytes = cost->peak_bytes;
    claim->costly = true;
    for (route *above = claim->route; above; above = above->parent)
        above->costly_seen_ms = now_ms;
}

void limiter_observe(limiter *gate, ticket *claim, uint64_t held_bytes, uint64_t now_ms)
{
    if (claim->state != TICKET_RUNNING || !claim->traits.metered)
        return;
    take_from_totals(gate, claim);
    // What leaves the reservation must show up as used, or it would be promised twice before the next reading.
    gate->used_bytes = excess(gate->used_bytes + held_bytes, claim->course.held_bytes);
    follow_course(&claim->course, held_bytes);
    watch_plateau(claim, now_ms);
    if (has_passed(gate, claim, claim->reserved_bytes))
        raise_reservation(gate, claim, now_ms);
    add_to_totals(gate, claim);
}

bool limiter_wants_measure(const ticket *claim, uint64_t now_ms)
{
    return claim->costly || claim->route->requests < WELL_KNOWN_REQUESTS ||
           now_ms - claim->started_ms >= TELLING_DURATION_MS;
}

static void learn_cost(const limiter *gate, const ticket *claim, uint64_t now_ms)
{
    const worker_course *course = &claim->course;
    route *path = claim->route;
    uint64_t fresh_bytes = claim->traits.fresh_bytes;
    // An idle worker keeps what earlier requests used; that is not billed to this one.
    bool counted = claim->basis >= CLAIM_EXPOSED;
    if (!counted && !has_grown_tellingly(claim) && course->first_bytes >= fresh_bytes + TELLING_GROWTH_BYTES) {
        estimate_bound(&path->cost, most(course->first_bytes, course->peak_bytes), cheap_bytes(gate));
        return;
    }
    estimate_learn(&path->cost, course->peak_bytes, counted, cheap_bytes(gate));
    routes_share_cost(path, course->peak_bytes, excess(course->peak_bytes, fresh_bytes) >= cheap_bytes(gate), now_ms);
}

void budget_release(limiter *gate, ticket *claim, ticket_end end, uint64_t now_ms)
{
    route *path = claim->route;
    take_from_totals(gate, claim);
    list_remove(&claim->node);
    gate->running_in[claim->pool]--;
    routes_count_running(path, false);
    if (end == TICKET_CRASHED) {
        path->crashes++;
        path->retry_ms = now_ms + backoff_ms(path->crashes, FIRST_CRASH_PAUSE_MS, LONGEST_CRASH_PAUSE_MS, &gate->dice);
    }
    if (end != TICKET_FINISHED)
        return;
    uint64_t duration_ms = now_ms - claim->started_ms;
    path->duration_ms = path->requests++ ? (7 * path->duration_ms + duration_ms) / 8 : duration_ms;
    path->crashes = 0;
    path->patience_ms -= path->patience_ms / 32;
    if (claim->traits.metered)
        learn_cost(gate, claim, now_ms);
}

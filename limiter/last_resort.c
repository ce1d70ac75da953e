// The two cases in which a running request is stopped.
#include "limiter/state.h"

#define SAMPLES_AHEAD 3
#define RECENT_GROWTH_MS 500

static bool can_be_stopped(const ticket *claim)
{
    return claim->traits.stoppable && claim->basis != CLAIM_EXCUSED;
}

static void stop(limiter *gate, ticket *claim, refusal reason, uint64_t now_ms)
{
    if (gate->settings.dry_run) {
        excuse(gate, claim, reason);
        claim->route->on_trial -= claim->basis == CLAIM_TRIAL;
        claim->basis = CLAIM_EXCUSED;
        return;
    }
    // Otherwise a route that is always stopped would never be known as costly.
    if (claim->route->cost.quality == ESTIMATE_NONE)
        estimate_alarm(&claim->route->cost, most(claim->reserved_bytes, claim->course.held_bytes), cheap_bytes(gate));
    gate->used_bytes = excess(gate->used_bytes, claim->course.held_bytes);
    gate->host.stop(gate->host.context, claim, reason);
    limiter_leave(gate, claim, TICKET_ABANDONED, now_ms);
}

// A safe request that was let in as probably cheap has shown itself heavy. It gets the judgement that it would have
// had at the door: it goes on if it fits, or if it is the only costly one.
static void judge_exposed(limiter *gate, uint64_t now_ms)
{
    uint64_t line_bytes = gate->levels.line_bytes[gate->wanted_bytes ? LEVEL_PRESSURE : LEVEL_CRITICAL];
    for (list_node *node = gate->running.last; node;) {
        ticket *claim = LIST_OWNER(node, ticket, node);
        node = node->previous;
        if (claim->basis != CLAIM_EXPOSED)
            continue;
        claim->basis = CLAIM_OUTGROWN;
        if (gate->growing_costly > 1 && budget_outstanding_bytes(claim) >= cheap_bytes(gate) &&
            gate->used_bytes + gate->reserved_bytes > line_bytes)
            stop(gate, claim, REFUSAL_OUTGREW, now_ms);
    }
}

static bool is_growing(const ticket *claim, uint64_t now_ms)
{
    return claim->course.growth_bytes >= TELLING_GROWTH_BYTES &&
           now_ms - claim->course.plateau_since_ms < RECENT_GROWTH_MS;
}

// What the request will take in the next few samples, if it goes on as it has. A late sample shows a larger step,
// and that is not scaled down: a gate that is short of processor time may be as late again.
static uint64_t coming_bytes(const ticket *claim)
{
    uint64_t bytes = SAMPLES_AHEAD * claim->course.step_bytes;
    bool as_expected = claim->route->cost.quality == ESTIMATE_MEASURED &&
                       claim->course.held_bytes <= claim->reserved_bytes + TELLING_GROWTH_BYTES;
    return as_expected ? least(bytes, budget_outstanding_bytes(claim)) : bytes;
}

static bool is_exhaustion_near(const limiter *gate, uint64_t outside_bytes, uint64_t now_ms)
{
    uint64_t total_bytes = gate->reading.total_bytes;
    uint64_t coming = SAMPLES_AHEAD * outside_bytes;
    uint64_t growers = 0;
    LIST_EACH (claim, &gate->running, ticket, node) {
        coming += coming_bytes(claim);
        growers += is_growing(claim, now_ms) && budget_outstanding_bytes(claim);
    }
    uint64_t margin_bytes = clamp(total_bytes / 50, 2 * MIB, 128 * MIB);
    // Requests grow in spurts, and those that are between two may all begin the next at once.
    if (gate->used_bytes + gate->reserved_bytes > total_bytes)
        margin_bytes += least(excess(growers, 1) * cheap_bytes(gate), total_bytes / 10);
    return (coming || growers > 1) && gate->used_bytes + coming + margin_bytes > total_bytes;
}

// Growing before still, safe before unsafe, young before old. A still one is stopped only for another program's sake.
static ticket *choose_victim(const limiter *gate, bool pushed_from_outside, uint64_t now_ms)
{
    ticket *victim = NULL;
    int best_rank = 0;
    LIST_EACH (claim, &gate->running, ticket, node) {
        bool growing = is_growing(claim, now_ms);
        bool large = excess(claim->course.held_bytes, claim->traits.fresh_bytes) >= cheap_bytes(gate);
        int rank = (growing ? 2 : 0) + claim->safe;
        if (can_be_stopped(claim) && (growing || (large && pushed_from_outside)) && rank >= best_rank) {
            victim = claim;
            best_rank = rank;
        }
    }
    return victim;
}

void last_resort_apply(limiter *gate, uint64_t fall_bytes, uint64_t workers_rise_bytes, uint64_t now_ms)
{
    if (gate->growing_costly)
        judge_exposed(gate, now_ms);
    uint64_t outside_bytes = fall_bytes;
    LIST_EACH (claim, &gate->running, ticket, node)
        outside_bytes = excess(outside_bytes, claim->course.step_bytes);
    // Requests that began and ended between two readings are ours too.
    outside_bytes = least(outside_bytes, excess(fall_bytes, workers_rise_bytes));
    // One large step by another program says little about its next.
    outside_bytes = outside_bytes < MIB ? 0 : least(outside_bytes, cheap_bytes(gate));
    while (is_exhaustion_near(gate, outside_bytes, now_ms)) {
        ticket *victim = choose_victim(gate, outside_bytes > 0, now_ms);
        if (!victim)
            break;
        stop(gate, victim, REFUSAL_LAST_RESORT, now_ms);
    }
}

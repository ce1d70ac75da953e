// What the limiter's own files share.
//
// A ticket is NEW, then WAITING in its route's queue (queue.c), then RUNNING with a reservation (budget.c), then DONE.
// Only limiter_leave makes it DONE, from any state. admission.c judges and changes nothing.
#pragma once

#include "limiter/buckets.h"
#include "limiter/levels.h"
#include "limiter/routes.h"

// A worker that grows by less than this in a request tells nothing about the request.
#define TELLING_GROWTH_BYTES (4 * MIB)

typedef enum { LANE_PRIORITY, LANE_CHEAP, LANE_COSTLY, LANE_COUNT } lane;

struct limiter {
    limiter_settings settings;
    limiter_host host;
    uint64_t dice;
    route_table *routes;
    token_bucket tokens, priority_tokens;
    leaky_bucket leak;
    memory_levels levels;

    memory_reading reading;
    uint64_t used_bytes;     // the reading, and what has been seen to grow since
    uint64_t reserved_bytes; // the sum of budget_outstanding_bytes
    uint64_t wanted_bytes;

    list waiting_routes; // least recently served first
    lane next_lane;
    uint64_t booked_until_us;
    size_t queued, paced;
    list running; // oldest first
    size_t running_in[LIMITER_MAX_POOLS];
    size_t scouts;         // that are not flat
    size_t growing_costly; // costly tickets that are not flat

    uint64_t suspect_until_ms;
    uint64_t admitted, excused[REFUSAL_COUNT];
};

// A request is cheap if it needs less than this.
static inline uint64_t cheap_bytes(const limiter *gate)
{
    return clamp(gate->reading.total_bytes / 64, 8 * MIB, 64 * MIB);
}

// What is assumed of a request that nothing is known about.
static inline uint64_t worst_case_bytes(const limiter *gate, const pool_traits *traits)
{
    if (gate->settings.unknown_cost_bytes)
        return gate->settings.unknown_cost_bytes;
    // PHP's default, or, where a guess that is too low cannot be mended by a stop, what sites commonly raise it to.
    uint64_t guess_bytes = traits->stoppable ? 128 * MIB : 512 * MIB;
    return least(traits->memory_limit_bytes ? traits->memory_limit_bytes : guess_bytes, gate->reading.total_bytes / 4);
}

// Counts, once for each ticket, what dry_run has let pass.
static inline void excuse(limiter *gate, ticket *claim, refusal reason)
{
    gate->excused[reason] += !claim->excused;
    claim->excused = true;
    claim->obstacle = reason;
}

// What admission.c finds for one waiting ticket.
typedef struct {
    enum { VERDICT_START, VERDICT_NEEDS_WORKER, VERDICT_WAIT } action;
    refusal obstacle; // when it waits, or is excused
    bool excused;
    bool costly, paced, may_overflow, on_trial, scout;
    bool in_costly_lane; // it would be costly on a fresh worker
    void *worker;
    uint64_t estimate_bytes, held_bytes, lacking_bytes;
} verdict;

uint64_t admission_estimate_bytes(const limiter *gate, const route *path, const pool_traits *traits);
verdict admission_judge(const limiter *gate, const ticket *claim, const pool_traits *traits, uint64_t now_ms);

void queue_remove(limiter *gate, ticket *claim);

void budget_reserve(limiter *gate, ticket *claim, const verdict *finding, const pool_traits *traits, uint64_t now_ms);
void budget_release(limiter *gate, ticket *claim, ticket_end end, uint64_t now_ms);
// What a running ticket has reserved and not yet taken.
uint64_t budget_outstanding_bytes(const ticket *claim);
// After a reading. Since the one before, what is available has fallen and what the workers hold has risen by these.
void last_resort_apply(limiter *gate, uint64_t fall_bytes, uint64_t workers_rise_bytes, uint64_t now_ms);

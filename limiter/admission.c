// Judges whether one waiting request may start now.
#include "limiter/state.h"

// Workers differ by this much for no reason; a need below it is none.
#define NOISE_BYTES MIB
#define CRASHES_BEFORE_BACKOFF 3
// How often a route that does not fit may try anyway, in case its estimate is wrong.
#define UNMEASURED_RETRY_MS 1000
#define MEASURED_RETRY_MS 60000

uint64_t admission_estimate_bytes(const limiter *gate, const route *path, const pool_traits *traits)
{
    if (!traits->metered)
        return 0;
    if (path->cost.quality != ESTIMATE_NONE)
        return path->cost.peak_bytes;
    uint64_t inherited_bytes = routes_inherit(gate->routes, path);
    return inherited_bytes ? inherited_bytes : worst_case_bytes(gate, traits);
}

// A request on trial that cannot simply be stopped must leave room for the heavy ones that may be among its kind.
static uint64_t trial_allowance_bytes(const ticket *claim)
{
    const route *path = claim->route;
    if (claim->safe && path->cost.quality == ESTIMATE_MEASURED)
        return 0;
    uint64_t heavy = 1 + (uint64_t)(2 * path->cost.heavy_share * (double)path->on_trial);
    return heavy * (path->cost.peak_bytes - path->cost.usual_bytes);
}

// An estimate never locks a route out.
static bool may_try_alone(const limiter *gate, const ticket *claim, uint64_t promised_bytes, uint64_t now_ms)
{
    const route *path = claim->route;
    if (gate->growing_costly || path->on_trial)
        return false;
    if (promised_bytes <= gate->levels.line_bytes[LEVEL_CRITICAL] || gate->used_bytes < gate->reading.total_bytes / 4)
        return true;
    uint64_t retry_ms = path->cost.quality <= ESTIMATE_BOUND ? UNMEASURED_RETRY_MS : MEASURED_RETRY_MS;
    return !path->running && (!path->started_ms || now_ms - path->started_ms >= retry_ms);
}

// How far the request is from fitting; 0 if it fits.
static uint64_t lacking_bytes(const limiter *gate, const ticket *claim, const verdict *finding, uint64_t need_bytes,
                              uint64_t now_ms)
{
    uint64_t committed_bytes = gate->used_bytes + gate->reserved_bytes;
    uint64_t promised_bytes = committed_bytes + need_bytes;
    memory_level level = gate->levels.level;
    uint64_t line_bytes = gate->levels.line_bytes[LEVEL_CRITICAL];
    if (level == LEVEL_NORMAL && finding->costly)
        line_bytes = gate->levels.line_bytes[LEVEL_PRESSURE];
    else if (level == LEVEL_CRITICAL)
        line_bytes = committed_bytes + excess(gate->reading.total_bytes, committed_bytes) / 2;
    if (!need_bytes || may_try_alone(gate, claim, promised_bytes, now_ms))
        return 0;
    if (level == LEVEL_CRITICAL && gate->growing_costly)
        return most(excess(promised_bytes, line_bytes), 1);
    return excess(promised_bytes, line_bytes);
}

// A page that has not been seen yet is probably cheap, and must not wait behind a storm to show it. So one such
// request at a time goes ahead, into the room between the lines. It still reserves the worst case.
static bool may_scout(const limiter *gate, const ticket *claim, const pool_traits *traits, uint64_t need_bytes)
{
    uint64_t room_bytes = traits->stoppable ? cheap_bytes(gate) : need_bytes;
    uint64_t line_bytes = traits->stoppable ? gate->levels.line_bytes[LEVEL_CRITICAL] : gate->reading.total_bytes;
    return traits->metered && !gate->scouts && routes_is_unexplored(claim->route) &&
           gate->levels.level != LEVEL_CRITICAL && gate->used_bytes + gate->reserved_bytes + room_bytes <= line_bytes;
}

static void hold_back(const limiter *gate, verdict *finding, refusal obstacle)
{
    finding->obstacle = obstacle;
    if (gate->settings.dry_run)
        finding->excused = true;
    else
        finding->action = VERDICT_WAIT;
}

static void judge_memory(const limiter *gate, const ticket *claim, const pool_traits *traits, verdict *finding,
                         uint64_t now_ms)
{
    memory_level level = gate->levels.level;
    // What a worker holds may be a leak, not a cache. If it cannot be replaced, that is too much to risk at critical.
    uint64_t reusable_bytes = traits->stoppable || level != LEVEL_CRITICAL ? finding->held_bytes : 0;
    uint64_t need_bytes = excess(finding->estimate_bytes, reusable_bytes);
    need_bytes = need_bytes < NOISE_BYTES ? 0 : need_bytes;
    // Without readings of its workers, every request to a local backend has to count as costly.
    finding->in_costly_lane =
        excess(finding->estimate_bytes, traits->fresh_bytes) >= cheap_bytes(gate) || !traits->metered;
    finding->costly = (finding->in_costly_lane && need_bytes >= cheap_bytes(gate)) || !traits->metered ||
                      (level == LEVEL_CRITICAL && need_bytes);
    finding->paced = level != LEVEL_NORMAL && (finding->costly || gate->settings.pace_all);
    // A cheap request may only be waiting for a warm worker, and one on a route that is being measured may prove cheap.
    estimate_quality quality = claim->route->cost.quality;
    bool known = !traits->metered || quality == ESTIMATE_MEASURED || quality == ESTIMATE_BOUND;
    finding->may_overflow = gate->settings.pace_all || (finding->in_costly_lane && known);
    if (finding->on_trial) {
        uint64_t allowance_bytes = trial_allowance_bytes(claim);
        need_bytes += excess(allowance_bytes, excess(finding->held_bytes, finding->estimate_bytes));
        finding->in_costly_lane |= allowance_bytes > 0;
    }
    finding->lacking_bytes = lacking_bytes(gate, claim, finding, need_bytes, now_ms);
    bool too_soon = finding->paced && !leaky_bucket_is_due(&gate->leak, now_ms);
    bool strictly_paced = finding->paced && gate->settings.pace_all;
    bool in_the_way = finding->lacking_bytes || too_soon || gate->queued > claim->route->waiting.count;
    if (in_the_way && finding->in_costly_lane && !strictly_paced && may_scout(gate, claim, traits, need_bytes)) {
        finding->scout = true;
        finding->in_costly_lane = finding->paced = false;
        finding->lacking_bytes = 0;
    } else if (finding->lacking_bytes) {
        hold_back(gate, finding, REFUSAL_MEMORY);
    } else if (too_soon) {
        hold_back(gate, finding, REFUSAL_LEAKY_BUCKET);
    }
    finding->paced &= !gate->settings.dry_run;
}

// The last eighth of the workers is only for routes that have few of them, so a stuck page cannot take them all.
static bool exceeds_its_share(const limiter *gate, const ticket *claim, const pool_traits *traits)
{
    size_t kept = traits->max_workers / 8;
    size_t running = gate->running_in[claim->pool];
    return running >= traits->max_workers || (running >= traits->max_workers - kept && claim->route->running >= kept);
}

verdict admission_judge(const limiter *gate, const ticket *claim, const pool_traits *traits, uint64_t now_ms)
{
    const route *path = claim->route;
    verdict finding = {.obstacle = REFUSAL_WORKERS};
    finding.on_trial = traits->stoppable && traits->metered && estimate_is_mostly_light(&path->cost);
    finding.estimate_bytes = finding.on_trial ? path->cost.usual_bytes : admission_estimate_bytes(gate, path, traits);
    worker_offer offer = gate->host.offer(gate->host.context, claim->pool, finding.estimate_bytes);
    finding.worker = offer.worker;
    finding.held_bytes = offer.held_bytes;
    finding.action = offer.worker ? VERDICT_START : VERDICT_NEEDS_WORKER;
    if (traits->local)
        judge_memory(gate, claim, traits, &finding, now_ms);
    if (finding.action == VERDICT_WAIT)
        return finding;

    bool crashing = path->crashes >= CRASHES_BEFORE_BACKOFF && (path->running || now_ms < path->retry_ms);
    if (crashing || exceeds_its_share(gate, claim, traits)) {
        finding.action = VERDICT_WAIT;
        finding.obstacle = crashing ? REFUSAL_CRASHING : REFUSAL_WORKERS;
        finding.lacking_bytes = 0;
    }
    return finding;
}

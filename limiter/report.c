// What the limiter tells about itself.
#include "limiter/state.h"

#include <string.h>

uint64_t limiter_route_id(const ticket *claim)
{
    return claim->route->id;
}

const char *limiter_route_name(const ticket *claim)
{
    return claim->route->name;
}

const char *limiter_refusal_name(refusal reason)
{
    static const char *const names[REFUSAL_COUNT] = {
#define REFUSAL(constant, name, meaning) name,
#include "limiter/refusals.def"
#undef REFUSAL
    };
    return names[reason];
}

limiter_report limiter_look(limiter *gate, uint64_t now_ms)
{
    limiter_report report = {.level = gate->levels.level,
                             .reading = gate->reading,
                             .pressure_bytes = gate->levels.line_bytes[LEVEL_PRESSURE],
                             .critical_bytes = gate->levels.line_bytes[LEVEL_CRITICAL],
                             .reserved_bytes = gate->reserved_bytes,
                             .wanted_bytes = gate->queued ? gate->wanted_bytes : 0,
                             .queued = gate->queued,
                             .running = gate->running.count,
                             .paced = gate->paced,
                             .tokens = token_bucket_level(&gate->tokens, now_ms),
                             .leak_suspected = now_ms < gate->suspect_until_ms,
                             .admitted = gate->admitted};
    memcpy(report.level_entries, gate->levels.entries, sizeof report.level_entries);
    memcpy(report.excused, gate->excused, sizeof report.excused);
    return report;
}

static route_report describe(const route *path, uint64_t now_ms)
{
    const estimate *cost = &path->cost;
    return (route_report){
        .name = path->name,
        .estimate_bytes = cost->peak_bytes,
        .usual_bytes = estimate_is_mostly_light(cost) ? cost->usual_bytes : cost->peak_bytes,
        .requests = path->requests,
        .duration_ms = path->duration_ms,
        .running = path->running,
        .queued = path->waiting.count,
        .measured = cost->quality == ESTIMATE_MEASURED,
        .leaks = {now_ms < path->suspect_until_ms[LEAK_MEMORY], now_ms < path->suspect_until_ms[LEAK_HANDLES]}};
}

static bool ranks_above(const route_report *a, const route_report *b)
{
    bool a_leaks = a->leaks[LEAK_MEMORY] || a->leaks[LEAK_HANDLES];
    bool b_leaks = b->leaks[LEAK_MEMORY] || b->leaks[LEAK_HANDLES];
    if (a_leaks != b_leaks)
        return a_leaks;
    // Among routes of about one size, the busy ones say more than those seen once.
    uint64_t a_size = a->estimate_bytes / TELLING_GROWTH_BYTES;
    uint64_t b_size = b->estimate_bytes / TELLING_GROWTH_BYTES;
    return a_size != b_size ? a_size > b_size : a->requests > b->requests;
}

size_t limiter_top_routes(limiter *gate, route_report *reports, size_t capacity, uint64_t now_ms)
{
    size_t count = 0;
    LIST_EACH (path, routes_all(gate->routes), route, among_all) {
        if (path->cost.quality == ESTIMATE_NONE && !path->requests && !path->running && !path->waiting.count)
            continue;
        route_report report = describe(path, now_ms);
        size_t place = count;
        for (; place && ranks_above(&report, &reports[place - 1]); place--)
            if (place < capacity)
                reports[place] = reports[place - 1];
        if (place < capacity)
            reports[place] = report;
        count += count < capacity;
    }
    return count;
}

route_report limiter_explain(limiter *gate, unsigned pool, const route_key *key, uint64_t now_ms)
{
    pool_traits traits = gate->host.traits(gate->host.context, pool);
    const route *path = routes_find(gate->routes, pool, key);
    route_report report = path ? describe(path, now_ms) : (route_report){0};
    if (!report.estimate_bytes)
        report.usual_bytes = report.estimate_bytes =
            path ? admission_estimate_bytes(gate, path, &traits) : worst_case_bytes(gate, &traits);
    return report;
}

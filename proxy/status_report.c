#include "proxy/status_report.h"

#include "proxy/proxy.h"

static const char *describe_limit(const char *source)
{
    static const struct {
        str source;
        const char *words;
    } limits[] = {{STR_INIT("cgroup"), "the cgroup's limit"},
                  {STR_INIT("commit"), "the commit limit"},
                  {STR_INIT("job"), "the job's limit"},
                  {STR_INIT("budget"), "memory.budget"}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (str_equal(limits[i].source, str_from(source)))
            return limits[i].words;
    return "the machine's memory";
}

static unsigned percent(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)((part * 100 + whole / 2) / whole) : 0;
}

void status_write_cause(buf *out, const limiter_report *now)
{
    uint64_t used_bytes = status_used_bytes(now);
    uint64_t total_bytes = now->reading.total_bytes;
    memory_level line = now->level == LEVEL_CRITICAL ? LEVEL_CRITICAL : LEVEL_PRESSURE;
    uint64_t line_bytes = line == LEVEL_CRITICAL ? now->critical_bytes : now->pressure_bytes;
    const char *position = used_bytes >= line_bytes ? "past" : now->level == LEVEL_NORMAL ? "below" : "just back below";
    buf_add_format(out, "%u%% of %s is in use, %s the %s line at %u%%.", percent(used_bytes, total_bytes),
                   describe_limit(now->reading.source), position, limiter_level_name(line),
                   percent(line_bytes, total_bytes));
    if (now->wanted_bytes)
        buf_add(out, STR(" Requests are waiting for memory."));
}

const char *status_unready_reason(const limiter_report *now)
{
    if (proxy_look().draining)
        return "draining";
    return now->level == LEVEL_CRITICAL ? "critical" : NULL;
}

unsigned status_weight_percent(const limiter_report *now)
{
    if (proxy_look().draining)
        return 0;
    // Never 0 for lack of memory: if every gate said so, the balancer would refuse the cheap requests too.
    uint64_t free_bytes = excess(now->critical_bytes, status_used_bytes(now) + now->reserved_bytes);
    return (unsigned)most(percent(free_bytes, now->critical_bytes), 1);
}

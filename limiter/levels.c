#include "limiter/levels.h"

// Use that is clearly below the line lowers the level soon; use that hovers just under it takes longer.
#define CLEAR_FALL_MS 250
#define HOVERING_FALL_MS 3000

static uint64_t line_bytes(limiter_line line, uint64_t total_bytes, uint64_t automatic_left_bytes)
{
    uint64_t left_bytes = line.bytes_left + (uint64_t)(line.share_left * (double)total_bytes);
    return excess(total_bytes, line.automatic ? automatic_left_bytes : left_bytes);
}

static bool may_fall(memory_levels *levels, uint64_t total_bytes, uint64_t used_bytes, uint64_t now_ms)
{
    if (!levels->below_since_ms)
        levels->below_since_ms = now_ms;
    bool clear = used_bytes + least(total_bytes / 50, 128 * MIB) < levels->line_bytes[levels->level];
    return now_ms - levels->below_since_ms >= (clear ? CLEAR_FALL_MS : HOVERING_FALL_MS);
}

void levels_update(memory_levels *levels, const limiter_settings *settings, uint64_t total_bytes, uint64_t used_bytes,
                   uint64_t now_ms)
{
    uint64_t *lines = levels->line_bytes;
    lines[LEVEL_PRESSURE] = line_bytes(settings->pressure, total_bytes, least(total_bytes / 5, 2 * GIB));
    lines[LEVEL_CRITICAL] = line_bytes(settings->critical, total_bytes, least(total_bytes / 10, 512 * MIB));
    // Somebody who moves only the pressure line, past the automatic critical one, still means it.
    if (settings->critical.automatic && lines[LEVEL_PRESSURE] > lines[LEVEL_CRITICAL])
        lines[LEVEL_CRITICAL] = lines[LEVEL_PRESSURE] + (total_bytes - lines[LEVEL_PRESSURE]) / 2;
    lines[LEVEL_PRESSURE] = least(lines[LEVEL_PRESSURE], lines[LEVEL_CRITICAL]);

    memory_level measured = LEVEL_CRITICAL;
    while (used_bytes < lines[measured])
        measured--;
    if (measured < levels->level && !may_fall(levels, total_bytes, used_bytes, now_ms))
        return;
    levels->below_since_ms = 0;
    levels->entries[measured] += measured != levels->level;
    levels->level = measured;
}

const char *limiter_level_name(memory_level level)
{
    static const char *const names[LEVEL_COUNT] = {"normal", "pressure", "critical"};
    return names[level];
}

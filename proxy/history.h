// The last ten minutes, a point for each second.
#pragma once

#include "limiter/limiter.h"
#include "proxy/outcome.h"

#define HISTORY_SECONDS 600

typedef struct {
    uint64_t uptime_s; // at the end of the second
    // The worst that was seen in it.
    memory_level level;
    uint64_t used_bytes, reserved_bytes, queued;
    uint64_t total_bytes, pressure_bytes, critical_bytes;
    uint64_t served, refused, failed; // requests that ended in it; the last got any other 5xx of ours
    outcome reason;                   // the commonest among the refused, if there were any
} history_point;

void history_open(void);
void history_close(void);

// Seconds in which the gate did not run have no point.
size_t history_count(void);
// Age 0 is the newest.
const history_point *history_at(size_t age);

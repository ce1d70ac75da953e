#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

// Whether the system's usual clock for timers moves in steps longer than a sampling period.
extern const bool os_has_coarse_timers;

// Never steps back, and is never 0.
uint64_t os_monotonic_ms(void);
// Since 1970. For showing only: it may step.
uint64_t os_wall_ms(void);
struct tm os_utc(uint64_t seconds_since_1970);
void os_sleep_ms(unsigned duration_ms);

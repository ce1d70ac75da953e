#pragma once

#include <stdint.h>
#include <time.h>

// Never steps back, and is never 0.
uint64_t os_monotonic_ms(void);
// Since 1970. For showing only: it may step.
uint64_t os_wall_ms(void);
struct tm os_utc(uint64_t seconds_since_1970);
void os_sleep_ms(unsigned duration_ms);

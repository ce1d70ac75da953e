#include "base/os/clock.h"

#include <errno.h>

const bool os_has_coarse_timers = false;

static uint64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t os_monotonic_ms(void)
{
    return read_ms(CLOCK_MONOTONIC) + 1;
}

uint64_t os_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

struct tm os_utc(uint64_t seconds_since_1970)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){(time_t)seconds_since_1970}, &parts);
    return parts;
}

void os_sleep_ms(unsigned duration_ms)
{
    struct timespec left = {duration_ms / 1000, (long)(duration_ms % 1000) * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

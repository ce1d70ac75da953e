#include "fcgi/leak.h"

#include "base/number.h"

#define RUN_REQUESTS 8
#define TELLING_RISES 5
// Small steps are what a leak looks like; large ones are more often the cache.
#define SMALL_STEP_SCORE 4

static void blame(leak_watch *watch, uint64_t route_id, uint64_t score)
{
    size_t slot = 0;
    for (size_t i = 1; i < LEAK_MAX_SUSPECTS && watch->tally[slot].route_id != route_id; i++)
        if (watch->tally[i].route_id == route_id || watch->tally[i].score < watch->tally[slot].score)
            slot = i;
    if (watch->tally[slot].route_id != route_id)
        watch->tally[slot].score = 0;
    watch->tally[slot].route_id = route_id;
    watch->tally[slot].score += score;
}

static void start_afresh(leak_watch *watch)
{
    *watch = (leak_watch){.last = watch->last, .floor = watch->floor};
}

static void end_run(leak_watch *watch, uint64_t telling)
{
    uint64_t rise = watch->floor ? excess(watch->run_floor, watch->floor) : 0;
    bool fell = watch->run_floor + telling / 8 < watch->floor;
    watch->floor = fell ? watch->run_floor : most(watch->floor, watch->run_floor);
    watch->run_length = 0;
    watch->rises += rise > 0;
    watch->risen += rise;
    watch->second_rise = most(watch->second_rise, least(rise, watch->largest_rise));
    watch->largest_rise = most(watch->largest_rise, rise);
    if (fell)
        start_afresh(watch);
}

bool leak_note(leak_watch *watch, uint64_t reading, uint64_t route_id, uint64_t telling)
{
    if (watch->last && reading > watch->last)
        blame(watch, route_id, reading - watch->last < telling ? SMALL_STEP_SCORE : 1);
    watch->last = reading;
    watch->run_floor = watch->run_length++ ? least(watch->run_floor, reading) : reading;
    if (watch->run_length == RUN_REQUESTS)
        end_run(watch, telling);
    return watch->rises >= TELLING_RISES && watch->risen - watch->largest_rise - watch->second_rise >= telling;
}

size_t leak_take_suspects(leak_watch *watch, uint64_t route_ids[LEAK_MAX_SUSPECTS])
{
    uint64_t top = 0;
    for (size_t i = 0; i < LEAK_MAX_SUSPECTS; i++)
        top = most(top, watch->tally[i].score);
    size_t count = 0;
    for (size_t i = 0; i < LEAK_MAX_SUSPECTS; i++)
        if (watch->tally[i].score > top / 3)
            route_ids[count++] = watch->tally[i].route_id;
    start_afresh(watch);
    return count;
}

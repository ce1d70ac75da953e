// Tells a leak from PHP's chunk cache, in one worker's readings after each request. No I/O.
//
// The cache jumps and then falls back or levels off. A leak is a floor that keeps rising: the lowest reading of each
// run of requests is higher than the last, many times over, and not just in a jump or two.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEAK_MAX_SUSPECTS 8

// Zeroed for a new worker.
typedef struct {
    uint64_t last, run_floor, floor;
    unsigned run_length, rises;
    uint64_t risen, largest_rise, second_rise;
    struct {
        uint64_t route_id, score;
    } tally[LEAK_MAX_SUSPECTS];
} leak_watch;

// Takes the reading after a request. True once the floor has risen by `telling` apart from its two largest jumps.
bool leak_note(leak_watch *watch, uint64_t reading, uint64_t route_id, uint64_t telling);
// The routes after which the reading rose most often. Returns how many, and starts the watch afresh.
size_t leak_take_suspects(leak_watch *watch, uint64_t route_ids[LEAK_MAX_SUSPECTS]);

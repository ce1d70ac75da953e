// Waiting requests: their order.
#pragma once

#include "limiter/state.h"

void queue_remove(limiter *self, ticket *entry);
void queue_set_paced(limiter *self, route_node *route, bool paced);
// Unless that was done less than this long ago.
void queue_rank_anew(limiter *self, uint64_t shortest_pause_ms, uint64_t now_ms);
// A request has waited long for it, or has been refused for it. RESOURCE_COUNT is ignored.
void queue_note_shortage(limiter *self, resource lacking, uint64_t now_ms);
bool queue_serves_newest_first(const limiter *self, unsigned rank, uint64_t now_ms);

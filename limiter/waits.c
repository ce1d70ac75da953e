#include "limiter/waits.h"

#include "limiter/door.h"
#include "limiter/queue.h"
#include "limiter/useful_limit.h"

#define REVIEW_EVERY_MS 10
#define RANK_EVERY_MS 50
// A long queue is reviewed less often, so that this takes a fixed share of the gate's time.
#define REVIEWED_PER_MS 400
#define SHORT_QUEUE 8 // is reviewed at every dispatch

// In an overload, limiter.max_wait is divided by this.
#define OVERLOAD_WAIT_DIVISOR 2
// However short max_wait is, a new worker gets this long to start.
#define WORKER_START_MS 1000
#define LEAKY_GRACE_MS 500
#define UPLOAD_WAIT_FACTOR 5

#define SIGNIFICANT_WAIT_MS 250
#define OVERLOAD_CHECK_MS 750
#define SIGNIFICANT_RISES 3
#define RISES_FORGOTTEN_MS 3000
// A queue in which nobody has waited this long is no overload, however it grows.
#define OVERLOAD_WAIT_MS 500
#define DRAINED_WAIT_MS 100

static refusal obstacle_of(const limiter *self, const ticket *entry, uint64_t now_ms)
{
    return door_is_shut_to(self, entry, now_ms) ? entry->site->door.cause : entry->route->obstacle;
}

static bool has_waiting_room(const limiter *self, const ticket *entry)
{
    return self->settings.waiting_room && is_outside(entry);
}

// A line helps only where the wait can end: not for a page that crashes, or that alone needs too much.
static bool can_wait_end(const limiter *self, const ticket *entry, refusal obstacle, uint64_t now_ms)
{
    if (refusal_resource(obstacle) == RESOURCE_COUNT)
        return false;
    if (door_is_shut_to(self, entry, now_ms))
        return true;
    if (obstacle != REFUSAL_MEMORY || estimate_usual_bytes(&entry->route->cost) < cheap_bytes(self))
        return self->running.count || door_is_in_rush(entry, now_ms);
    LIST_EACH (other, &self->running, ticket, node)
        if (other->costly || holds_much(self, other))
            return true;
    return false;
}

static void refuse(limiter *self, ticket *entry, refusal reason, uint64_t now_ms)
{
    refusal obstacle = obstacle_of(self, entry, now_ms);
    queue_note_shortage(self, refusal_resource(obstacle), now_ms);
    if (has_waiting_room(self, entry) && can_wait_end(self, entry, obstacle, now_ms))
        door_send_to_line(self, entry, now_ms);
    queue_remove(self, entry);
    self->host.refuse(self->host.context, entry, reason);
    limiter_leave(self, entry, TICKET_WITHDRAWN, now_ms);
}

static uint64_t longest_wait_ms(const limiter *self, const ticket *entry, refusal obstacle, uint64_t now_ms)
{
    const route_node *route = entry->route;
    uint64_t max_wait_ms = self->settings.max_wait_ms;
    // A person would rather wait than lose the visit or a form.
    if ((entry->standing == STANDING_INSIDE || is_persons_form(entry)) && refusal_resource(obstacle) != RESOURCE_COUNT)
        return most(max_wait_ms, 2 * LONGEST_WAIT_MS);
    if (route->paced && obstacle == REFUSAL_LEAKY_BUCKET)
        return most(max_wait_ms, leaky_bucket_drain_ms(&self->leaky, self->settings.leaky_capacity) + LEAKY_GRACE_MS);
    uint64_t own_ms = most(entry->is_upload ? UPLOAD_WAIT_FACTOR * max_wait_ms : max_wait_ms,
                           route->lacks_only_a_worker ? WORKER_START_MS : 0);
    if (entry->is_postponed || entry->is_called)
        return most(own_ms, LONGEST_WAIT_MS);
    uint64_t longest_ms = obstacle == REFUSAL_BUSY || obstacle == REFUSAL_DATABASE ? most(own_ms, LONGEST_WAIT_MS)
                                                                                   : own_ms + entry->long_wait_ms;
    resource lacking = refusal_resource(obstacle);
    // An overload shortens the wait, but not for memory, since such a request delays no other. A rush shortens a
    // newcomer's wait for anything, so that it soon gets a place in the line.
    bool is_cut = lacking != RESOURCE_COUNT && lacking != RESOURCE_MEMORY && self->queue.overloads[lacking].overloaded;
    is_cut &= lacking != RESOURCE_DATABASE || !useful_limit_is_testing_cut(entry, now_ms);
    if (!is_cut && !(is_outside(entry) && door_is_in_rush(entry, now_ms)))
        return longest_ms;
    uint64_t cut_ms = entry->is_upload || entry->priority || entry->standing == STANDING_IN_LINE
                          ? own_ms
                          : max_wait_ms / OVERLOAD_WAIT_DIVISOR;
    return least(longest_ms, most(cut_ms, SHORTEST_OVERLOAD_WAIT_MS));
}

bool waits_review_is_due(const limiter *self, uint64_t now_ms)
{
    size_t count = self->queue.arrivals.count;
    return count <= SHORT_QUEUE || now_ms - self->queue.reviewed_ms >= most(REVIEW_EVERY_MS, count / REVIEWED_PER_MS);
}

// In an overload, a browser that would not start within a second or so had better wait in the line.
static void send_surplus_to_line(limiter *self, bool is_overloaded, uint64_t now_ms)
{
    request_queue *queue = &self->queue;
    for (unsigned rank = RANK_PRIORITY + 1; rank <= least(queue->last_rank, RANK_COUNT - 2); rank++) {
        bool newest_first = queue_serves_newest_first(self, rank, now_ms);
        for (const list_node *node = newest_first ? queue->ranks[rank].last : queue->ranks[rank].first; node;) {
            ticket *entry = LIST_OWNER(node, ticket, in_rank);
            node = newest_first ? node->previous : node->next;
            site_door *door = &entry->site->door;
            if (!has_waiting_room(self, entry) || !(is_overloaded || door_is_in_rush(entry, now_ms)))
                continue;
            door->place = door->placed_in_search == queue->searches ? door->place + 1 : 1;
            door->placed_in_search = queue->searches;
            if (door->place > door_longest_queue(entry))
                refuse(self, entry, obstacle_of(self, entry, now_ms), now_ms);
        }
    }
}

// Tells overload from a burst, in the queue for one resource. A burst makes the queue jump and then fall. A fixed
// number of clients that each wait for their reply keeps it level. In an overload it rises again and again, counting
// the requests that left it unserved.
static void follow_overload(request_queue *queue, resource which, size_t waiting, uint64_t oldest_wait_ms,
                            bool any_overloaded, uint64_t now_ms)
{
    overload_watch *watch = &queue->overloads[which];
    watch->waiting = waiting;
    // For a moment the same requests may lack something else, such as a worker that is starting.
    if (!waiting && queue->arrivals.count && now_ms - watch->seen_ms < OVERLOAD_CHECK_MS)
        return;
    if (!watch->seen_ms || !waiting || (watch->overloaded && oldest_wait_ms < DRAINED_WAIT_MS)) {
        // If requests that have waited long in an overload now lack this resource instead, the overload goes on.
        bool is_carried_over = any_overloaded && oldest_wait_ms >= OVERLOAD_WAIT_MS;
        *watch = (overload_watch){
            .waiting = waiting, .checked_ms = now_ms, .rose_ms = now_ms, .overloaded = is_carried_over};
    }
    watch->seen_ms = waiting ? now_ms : 0;
    if (!watch->overloaded && now_ms - watch->checked_ms >= OVERLOAD_CHECK_MS) {
        watch->checked_ms = now_ms;
        size_t height = waiting + watch->unserved;
        if (height >= watch->high + most(watch->high / 8, 2)) {
            watch->high = height;
            watch->rises++;
            watch->rose_ms = now_ms;
        } else if (now_ms - watch->rose_ms >= RISES_FORGOTTEN_MS) {
            watch->high = waiting;
            watch->unserved = watch->rises = 0;
            watch->rose_ms = now_ms;
        }
    }
    watch->overloaded |= watch->rises >= SIGNIFICANT_RISES && oldest_wait_ms >= OVERLOAD_WAIT_MS;
}

void waits_review(limiter *self, uint64_t now_ms)
{
    request_queue *queue = &self->queue;
    size_t waiting[RESOURCE_COUNT + 1] = {0};
    uint64_t oldest_wait_ms[RESOURCE_COUNT + 1] = {0};
    double cpu_backlog_ms = 0;
    queue->postponed = 0;
    LIST_EACH (entry, &queue->arrivals, ticket, node) {
        refusal obstacle = obstacle_of(self, entry, now_ms);
        uint64_t waited_ms = now_ms - entry->arrived_ms;
        // A stall may be brief, so only a request that has waited a while is postponed, and never one of a visit.
        bool is_held_up = entry->route->is_stalled && entry->standing < STANDING_IN_LINE;
        entry->is_postponed |= is_held_up && waited_ms >= STILL_AFTER_MS;
        if (waited_ms >= longest_wait_ms(self, entry, is_held_up ? REFUSAL_DATABASE : obstacle, now_ms)) {
            refuse(self, entry, obstacle, now_ms);
            continue;
        }
        // The processor is idle in a stall, and afterwards these take only what others leave. Neither is an overload.
        if (entry->is_postponed || entry->route->is_stalled) {
            queue->postponed++;
            queue_note_shortage(self, waited_ms >= SIGNIFICANT_WAIT_MS ? RESOURCE_DATABASE : RESOURCE_COUNT, now_ms);
            continue;
        }
        resource lacking = refusal_resource(obstacle);
        if (!waiting[lacking]++)
            oldest_wait_ms[lacking] = waited_ms;
        if (lacking == RESOURCE_PROCESSOR || lacking == RESOURCE_DATABASE)
            entry->long_wait_ms += least(waited_ms, now_ms - queue->reviewed_ms);
        if (lacking == RESOURCE_PROCESSOR)
            cpu_backlog_ms += routes_timing(entry->route)->cpu_ms;
    }
    bool any_overloaded = false;
    for (resource which = 0; which < RESOURCE_COUNT; which++)
        any_overloaded |= queue->overloads[which].overloaded;
    for (resource which = 0; which < RESOURCE_COUNT; which++) {
        follow_overload(queue, which, waiting[which], oldest_wait_ms[which], any_overloaded, now_ms);
        if (oldest_wait_ms[which] >= SIGNIFICANT_WAIT_MS)
            queue_note_shortage(self, which, now_ms);
    }
    queue->cpu_backlog_ms = (uint64_t)(cpu_backlog_ms / self->processor.cores);
    queue->reviewed_ms = now_ms;
    queue_rank_anew(self, RANK_EVERY_MS, now_ms);
    if (queue->arrivals.count > SHORT_QUEUE && (any_overloaded || now_ms < queue->rush_until_ms))
        send_surplus_to_line(self, any_overloaded, now_ms);
}

static bool overflows_the_leaky_bucket(const ticket *entry)
{
    return entry->route->paced && entry->route->may_overflow && !entry->came_when_calm && !entry->is_called &&
           !entry->may_be_called && entry->standing < STANDING_IN_LINE;
}

// The ticket that would be served last, among those that `qualifies` accepts, or among all.
static ticket *find_last(const limiter *self, bool (*qualifies)(const ticket *entry), uint64_t now_ms)
{
    for (unsigned rank = self->queue.last_rank + 1; rank-- > 0;) {
        const list *tickets = &self->queue.ranks[rank];
        bool oldest_last = queue_serves_newest_first(self, rank, now_ms);
        for (const list_node *node = oldest_last ? tickets->first : tickets->last; node;
             node = oldest_last ? node->next : node->previous)
            if (!qualifies || qualifies(LIST_OWNER(node, ticket, in_rank)))
                return LIST_OWNER(node, ticket, in_rank);
    }
    return NULL;
}

void waits_refuse_overflow(limiter *self, size_t coming_workers, uint64_t now_ms)
{
    size_t undecided = 0;
    if (self->queue.paced > self->settings.leaky_capacity)
        LIST_EACH (entry, &self->queue.arrivals, ticket, node)
            undecided += entry->route->paced && entry->may_be_called;
    while (self->queue.paced > self->settings.leaky_capacity + undecided) {
        ticket *last = find_last(self, overflows_the_leaky_bucket, now_ms);
        if (!last)
            break;
        refuse(self, last, REFUSAL_LEAKY_BUCKET, now_ms);
    }
    while (self->queue.arrivals.count > most(self->settings.max_queue, coming_workers)) {
        // A flood can fill a short queue within the millisecond in which it was ranked.
        queue_rank_anew(self, 0, now_ms);
        refuse(self, find_last(self, NULL, now_ms), REFUSAL_QUEUE_FULL, now_ms);
    }
}

bool limiter_is_in_the_way(const limiter *self, const ticket *running, uint64_t now_ms)
{
    bool holds_memory = holds_much(self, running);
    LIST_EACH (entry, &self->queue.arrivals, ticket, node) {
        const route_node *route = entry->route;
        if (now_ms - entry->arrived_ms < self->settings.max_wait_ms / 2)
            break;
        bool is_pool_full = !route->lacks_only_a_worker || self->pools[entry->pool].running >= route->max_workers;
        if ((route->obstacle == REFUSAL_WORKERS && entry->pool == running->pool && is_pool_full) ||
            (route->obstacle == REFUSAL_DATABASE && entry->site == running->site && !route->is_stalled) ||
            (route->obstacle == REFUSAL_MEMORY && holds_memory))
            return true;
    }
    return holds_memory && self->stuck_since_ms;
}

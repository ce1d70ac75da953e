#include "limiter/queue.h"

#include "base/failure.h"
#include "base/mem.h"
#include "limiter/claims.h"
#include "limiter/shares.h"
#include "limiter/visitors.h"

// A long queue is ranked less often, so that this takes a fixed share of the gate's time.
#define RANKED_PER_MS 20
#define SHORTAGE_SHOWN_MS 2000
// A body this large may wait longer, since a refusal would make the client send it again.
#define UPLOAD_BYTES (256 * KIB)

static bool is_in_order_of_visits(unsigned rank)
{
    return rank > RANK_PRIORITY && rank % 2 == 0;
}

static void put_in_rank(request_queue *queue, ticket *entry, unsigned rank)
{
    list *tickets = &queue->ranks[rank];
    queue->last_rank = (unsigned)most(queue->last_rank, rank);
    if (is_in_order_of_visits(rank) && entry->in_rank.list == tickets)
        return;
    list_remove(&entry->in_rank);
    list_node *previous = tickets->last;
    while (previous && is_in_order_of_visits(rank) && LIST_OWNER(previous, ticket, in_rank)->since_ms > entry->since_ms)
        previous = previous->previous;
    list_insert_after(tickets, previous, &entry->in_rank);
}

static void make_room_for_pool(limiter *self, unsigned pool)
{
    if (pool >= self->pool_count)
        self->pools = mem_resize(self->pools, (pool + 1) * sizeof *self->pools);
    while (self->pool_count <= pool)
        self->pools[self->pool_count++] = (pool_state){0};
}

void limiter_enter(limiter *self, ticket *entry, const route_key *key, const requester *who, uint64_t now_ms)
{
    INVARIANT(entry->state == TICKET_NEW);
    make_room_for_pool(self, entry->pool);
    request_queue *queue = &self->queue;
    route_node *route = routes_acquire(self->routes, entry->pool, key, now_ms);
    entry->route = route;
    entry->site = sites_open(&self->sites, key->site);
    entry->state = TICKET_WAITING;
    entry->arrived_ms = now_ms;
    entry->network = takers_network_of(&who->remote);
    entry->is_upload = key->body_bytes >= UPLOAD_BYTES;
    entry->came_when_calm = self->levels.level == LEVEL_NORMAL;
    if (!route->max_workers)
        route->max_workers = self->host.traits(self->host.context, entry->pool).max_workers;
    // Accounts fade, so beside older ranks this ticket could overtake its equals.
    queue_rank_anew(self, 1, now_ms);
    put_in_rank(queue, entry, shares_enter(self, entry, key, who, now_ms));
    list_append(&queue->arrivals, &entry->node);
    if (!route->waiting++) {
        route->obstacle = REFUSAL_WORKERS;
        route->lacks_only_a_worker = true;
        route->is_stalled = false;
        queue->route_count++;
    }
    queue->paced += route->paced;
}

void limiter_renew(limiter *self, ticket *entry, uint64_t now_ms)
{
    if (entry->state != TICKET_WAITING || !entry->is_postponed)
        return;
    entry->is_postponed = false;
    entry->arrived_ms = now_ms;
    list_append(&self->queue.arrivals, &entry->node);
    queue_rank_anew(self, 1, now_ms);
    put_in_rank(&self->queue, entry, shares_rank(self, entry, now_ms));
}

void limiter_note_call(limiter *self, ticket *called, const ticket *caller)
{
    if (called->state != TICKET_WAITING || caller->state != TICKET_RUNNING)
        return;
    called->is_called = true;
    // If the caller writes, stopping this request would interrupt that write.
    called->safe &= caller->safe;
    pool_traits traits = self->host.traits(self->host.context, called->pool);
    caller->route->called_bytes = most(claims_expected_bytes(self, called->route, &traits, 0), 1);
    put_in_rank(&self->queue, called, RANK_CALLED);
}

void queue_remove(limiter *self, ticket *entry)
{
    request_queue *queue = &self->queue;
    route_node *route = entry->route;
    if (entry->node.list != &queue->arrivals)
        return;
    list_remove(&entry->node);
    list_remove(&entry->in_rank);
    visitors_note_wait_over(self, entry);
    queue->paced -= route->paced;
    if (!--route->waiting) {
        route->paced = false;
        queue->route_count--;
    }
    if (!queue->arrivals.count)
        queue->last_rank = 0;
}

void queue_set_paced(limiter *self, route_node *route, bool paced)
{
    if (paced != route->paced)
        self->queue.paced = paced ? self->queue.paced + route->waiting : self->queue.paced - route->waiting;
    route->paced = paced;
}

// In an overload the newest goes first, since its client is still there. Once the processor can serve all that wait
// for it in time, that would only make the oldest late.
bool queue_serves_newest_first(const limiter *self, unsigned rank, uint64_t now_ms)
{
    const overload_watch *watches = self->queue.overloads;
    if (rank <= RANK_PRIORITY || is_in_order_of_visits(rank))
        return false;
    return now_ms < self->queue.rush_until_ms || watches[RESOURCE_DATABASE].overloaded ||
           watches[RESOURCE_MEMORY].overloaded || watches[RESOURCE_WORKERS].overloaded ||
           (watches[RESOURCE_PROCESSOR].overloaded && self->queue.cpu_backlog_ms > SHORTEST_OVERLOAD_WAIT_MS);
}

// Accounts change while a ticket waits: the first requests of a flood came with good ranks.
void queue_rank_anew(limiter *self, uint64_t shortest_pause_ms, uint64_t now_ms)
{
    request_queue *queue = &self->queue;
    if (now_ms - queue->ranked_ms < most(shortest_pause_ms, queue->arrivals.count / RANKED_PER_MS))
        return;
    queue->ranked_ms = now_ms;
    queue->last_rank = 0;
    LIST_EACH (entry, &queue->arrivals, ticket, node)
        put_in_rank(queue, entry, shares_rank(self, entry, now_ms));
}

void queue_note_shortage(limiter *self, resource lacking, uint64_t now_ms)
{
    if (lacking != RESOURCE_COUNT)
        self->queue.short_until_ms[lacking] = now_ms + SHORTAGE_SHOWN_MS;
}

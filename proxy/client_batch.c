// Lets replies leave in batches. Between two runs of PHP the network code has gone cold, and a client on this machine,
// such as IIS, has gone to sleep; a batch pays for both once.
#include "proxy/client_state.h"

#define BATCH_CLIENTS 32
#define LONGEST_HOLD_MS 2

static struct {
    list held;
    loop_timer *timer;
} batch;

static void release_all(void *unused)
{
    loop_timer_stop(batch.timer);
    LIST_EACH (peer, &batch.held, client, in_batch) {
        list_remove(&peer->in_batch);
        stream_release(&peer->link);
    }
}

void client_join_batch(client *peer)
{
    if (stream_is_blocked(&peer->link))
        return;
    if (!batch.timer)
        batch.timer = loop_timer_new(release_all, NULL);
    if (batch.held.count == BATCH_CLIENTS)
        release_all(NULL);
    stream_hold(&peer->link);
    list_append(&batch.held, &peer->in_batch);
    loop_timer_start_within(batch.timer, LONGEST_HOLD_MS);
}

void client_batch_close(void)
{
    loop_timer_free(batch.timer);
    batch.timer = NULL;
}

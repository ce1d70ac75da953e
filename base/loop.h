// The one event loop. Only loop_post may be called from another thread.
#pragma once

#include "base/failure.h"
#include "base/list.h"
#include "base/os/socket.h"

typedef void loop_callback(void *context);

bool loop_open(failure *why);
// Returns after loop_quit.
void loop_run(void);
void loop_quit(void);
bool loop_is_running(void);
// Runs what is still deferred and frees the loop. Timers and watches must have been freed.
void loop_close(void);

// The monotonic clock, read once in each turn of the loop. Do not mix it with os_monotonic_ms.
uint64_t loop_now_ms(void);
// Changes each time the loop has waited for events, and with every call while the loop is not running.
uint64_t loop_turn(void);
// Starts a new turn, for work that must not rely on what was seen before it.
void loop_new_turn(void);
// The longest that the loop has gone without looking for events, in the last minute or two.
uint64_t loop_longest_turn_ms(void);

// Calls back on the loop's thread, in the order of posting. Does nothing once the loop is closed.
void loop_post(loop_callback *callback, void *context);

// Work for when the stack has unwound, before the loop next sleeps. Embed it, zeroed, in its owner; the callback
// may free that owner. Deferring a task that is already pending replaces its callback.
typedef struct {
    list_node node;
    loop_callback *callback;
    void *context;
} loop_task;

void loop_defer(loop_task *task, loop_callback *callback, void *context);
void loop_cancel(loop_task *task);
// For shutting down, after loop_run has returned.
void loop_run_deferred(void);

// Fires once for each start. Timers and watches may be freed inside their own callback; freeing NULL does nothing.
typedef struct loop_timer loop_timer;

loop_timer *loop_timer_new(loop_callback *callback, void *context);
void loop_timer_start(loop_timer *timer, uint64_t delay_ms);
// Starts it unless it is already due by then.
void loop_timer_start_within(loop_timer *timer, uint64_t delay_ms);
void loop_timer_stop(loop_timer *timer);
void loop_timer_free(loop_timer *timer);

// Fires while the socket is ready and the watch is enabled. It starts disabled. Free it before closing the socket.
typedef struct loop_watch loop_watch;
typedef enum { LOOP_READABLE, LOOP_WRITABLE } loop_readiness;

loop_watch *loop_watch_new(os_socket socket, loop_readiness readiness, loop_callback *callback, void *context);
void loop_watch_enable(loop_watch *watch, bool enabled);
void loop_watch_free(loop_watch *watch);

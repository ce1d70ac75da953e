#include "base/loop.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/number.h"
#include "base/os/clock.h"
#include "base/os/system.h"
#include "base/os/thread.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdatomic.h>
#include <stdlib.h>

#define FAILED_WAIT_PAUSE_MS 5
// A failure that lasts this long is no passing shortage, and a restart is the best cure.
#define LONGEST_FAILURE_MS 60000

struct loop_timer {
    struct event event;
    loop_callback *callback;
    void *context;
    uint64_t due_ms; // 0 while stopped
};

struct loop_watch {
    struct event event;
    loop_callback *callback;
    void *context;
    bool enabled;
};

static struct {
    struct event_base *base;
    list deferred;
    bool running, quitting;
    uint64_t turn;
    uint64_t now_ms;                // 0 until it is asked for in this turn
    uint64_t woke_ms;               // when the first event since the last sleep was handled
    uint64_t minute, longest_ms[2]; // of this minute's turns, and of the last one's
    uint64_t failing_since_ms;      // 0 while waiting for events works
    // Other threads queue tasks and wake the loop through the `bell` sockets. They may outlive it, so the lock stays.
    os_lock *lock;
    list posted;
    bool takes_posts;
    atomic_bool bell_has_failed;
    os_socket bell[2];
    loop_watch *bell_watch;
} loop;

// What is posted meanwhile waits for the next turn, or a thread that posts without a break would starve the sockets.
static void run_posted(void)
{
    list due = {0};
    os_lock_enter(loop.lock);
    while (loop.posted.first)
        list_append(&due, loop.posted.first);
    os_lock_leave(loop.lock);
    LIST_EACH (task, &due, loop_task, node) {
        task->callback(task->context);
        free(task);
    }
}

static void on_bell(void *unused)
{
    char rings[64];
    size_t count;
    os_socket_receive(loop.bell[0], rings, sizeof rings, &count, NULL);
    run_posted();
}

static void allow_posts(bool allowed)
{
    os_lock_enter(loop.lock);
    loop.takes_posts = allowed;
    os_lock_leave(loop.lock);
}

void loop_post(loop_callback *callback, void *context)
{
    os_lock_enter(loop.lock);
    if (loop.takes_posts) {
        loop_task *task = mem_alloc(sizeof *task);
        *task = (loop_task){.callback = callback, .context = context};
        list_append(&loop.posted, &task->node);
        size_t sent;
        if (loop.posted.count == 1 && os_socket_send(loop.bell[1], &STR("!"), 1, &sent) != OS_IO_DONE)
            atomic_store(&loop.bell_has_failed, true);
    }
    os_lock_leave(loop.lock);
}

bool loop_open(failure *why)
{
    event_set_mem_functions(mem_alloc, mem_resize, free);
    struct event_config *wishes = event_config_new();
    // Elsewhere this would cost a system call in each turn.
    if (os_has_coarse_timers)
        event_config_set_flag(wishes, EVENT_BASE_FLAG_PRECISE_TIMER);
    loop.base = event_base_new_with_config(wishes);
    event_config_free(wishes);
    if (!loop.base || !os_socket_pair(loop.bell))
        return fail(why, "cannot set up the event loop: %s", os_error_text());
    if (!loop.lock)
        loop.lock = os_lock_new();
    loop.bell_watch = loop_watch_new(loop.bell[0], LOOP_READABLE, on_bell, NULL);
    loop_watch_enable(loop.bell_watch, true);
    allow_posts(true);
    return true;
}

void loop_run_deferred(void)
{
    while (loop.deferred.first) {
        loop_task *task = LIST_OWNER(loop.deferred.first, loop_task, node);
        list_remove(&task->node);
        task->callback(task->context);
    }
}

void loop_new_turn(void)
{
    loop.turn++;
    loop.now_ms = 0;
}

static void note_waking(void)
{
    if (!loop.woke_ms)
        loop.woke_ms = loop_now_ms();
}

static void note_turn(uint64_t now_ms)
{
    uint64_t minute = now_ms / 60000;
    if (minute != loop.minute) {
        loop.longest_ms[1] = minute == loop.minute + 1 ? loop.longest_ms[0] : 0;
        loop.longest_ms[0] = 0;
        loop.minute = minute;
    }
    if (loop.woke_ms)
        loop.longest_ms[0] = most(loop.longest_ms[0], now_ms - loop.woke_ms);
    loop.woke_ms = 0;
}

uint64_t loop_longest_turn_ms(void)
{
    return most(loop.longest_ms[0], loop.longest_ms[1]);
}

static void on_timer(evutil_socket_t unused, short what, void *context)
{
    loop_timer *timer = context;
    note_waking();
    timer->due_ms = 0;
    timer->callback(timer->context);
}

static int find_overdue_timer(const struct event_base *base, const struct event *event, void *found)
{
    loop_timer *timer = event_get_callback(event) == on_timer ? event_get_callback_arg(event) : NULL;
    if (!timer || timer->due_ms >= loop_now_ms())
        return 0;
    *(loop_timer **)found = timer;
    return 1;
}

// Windows' select fails while memory has run out, and libevent then runs no timer. They are run from here, since it is
// a timer that reads memory and stops the request that has taken it.
static void go_on_without_sockets(void)
{
    if (!loop.failing_since_ms) {
        loop.failing_since_ms = loop_now_ms();
        log_line(LOG_LEVEL_ERROR, "cannot wait for connections: %s; the gate keeps trying", os_error_text());
    }
    INVARIANT(loop_now_ms() - loop.failing_since_ms < LONGEST_FAILURE_MS);
    os_sleep_ms(FAILED_WAIT_PAUSE_MS);
    loop_new_turn();
    run_posted();
    loop_timer *timer = NULL;
    while (event_base_foreach_event(loop.base, find_overdue_timer, &timer) == 1) {
        loop_timer_stop(timer);
        timer->callback(timer->context);
    }
}

void loop_run(void)
{
    loop.running = true;
    for (loop_run_deferred(); !loop.quitting; loop_run_deferred()) {
        note_turn(os_monotonic_ms());
        loop_new_turn();
        if (event_base_loop(loop.base, EVLOOP_ONCE) == 0)
            loop.failing_since_ms = 0;
        else
            go_on_without_sockets();
        if (atomic_load(&loop.bell_has_failed) && atomic_exchange(&loop.bell_has_failed, false))
            run_posted();
    }
    loop.running = loop.quitting = false;
    loop.woke_ms = 0;
}

uint64_t loop_now_ms(void)
{
    if (!loop.now_ms || !loop.running)
        loop.now_ms = os_monotonic_ms();
    return loop.now_ms;
}

uint64_t loop_turn(void)
{
    return loop.running ? loop.turn : ++loop.turn;
}

void loop_quit(void)
{
    loop.quitting = true;
}

bool loop_is_running(void)
{
    return loop.running;
}

void loop_close(void)
{
    allow_posts(false);
    run_posted();
    loop_run_deferred();
    loop_watch_free(loop.bell_watch);
    os_socket_close(loop.bell[0]);
    os_socket_close(loop.bell[1]);
    event_base_free(loop.base);
    loop.base = NULL;
}

void loop_defer(loop_task *task, loop_callback *callback, void *context)
{
    task->callback = callback;
    task->context = context;
    if (!task->node.list)
        list_append(&loop.deferred, &task->node);
}

void loop_cancel(loop_task *task)
{
    list_remove(&task->node);
}

loop_timer *loop_timer_new(loop_callback *callback, void *context)
{
    loop_timer *timer = mem_alloc(sizeof *timer);
    *timer = (loop_timer){.callback = callback, .context = context};
    event_assign(&timer->event, loop.base, -1, 0, on_timer, timer);
    return timer;
}

void loop_timer_start(loop_timer *timer, uint64_t delay_ms)
{
    struct timeval delay = {(long)(delay_ms / 1000), (long)(delay_ms % 1000 * 1000)};
    timer->due_ms = loop_now_ms() + delay_ms;
    event_add(&timer->event, &delay);
}

void loop_timer_start_within(loop_timer *timer, uint64_t delay_ms)
{
    if (!timer->due_ms || timer->due_ms > loop_now_ms() + delay_ms)
        loop_timer_start(timer, delay_ms);
}

void loop_timer_stop(loop_timer *timer)
{
    timer->due_ms = 0;
    event_del(&timer->event);
}

void loop_timer_free(loop_timer *timer)
{
    if (timer)
        loop_timer_stop(timer);
    free(timer);
}

static void on_ready(evutil_socket_t socket, short what, void *context)
{
    loop_watch *watch = context;
    note_waking();
    watch->callback(watch->context);
}

loop_watch *loop_watch_new(os_socket socket, loop_readiness readiness, loop_callback *callback, void *context)
{
    loop_watch *watch = mem_alloc(sizeof *watch);
    *watch = (loop_watch){.callback = callback, .context = context};
    event_assign(&watch->event, loop.base, (evutil_socket_t)socket,
                 EV_PERSIST | (readiness == LOOP_READABLE ? EV_READ : EV_WRITE), on_ready, watch);
    return watch;
}

void loop_watch_enable(loop_watch *watch, bool enabled)
{
    if (enabled == watch->enabled)
        return;
    watch->enabled = enabled;
    if (enabled)
        event_add(&watch->event, NULL);
    else
        event_del(&watch->event);
}

void loop_watch_free(loop_watch *watch)
{
    if (watch)
        loop_watch_enable(watch, false);
    free(watch);
}

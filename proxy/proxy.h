// The gate as the application sees it. There is one in a process, and it lives on the loop.
#pragma once

#include "base/buf.h"
#include "conf/config.h"
#include "limiter/limiter.h"

// Fills in the source, the total and what is available.
typedef bool memory_reader(memory_reading *reading);

void proxy_open(memory_reader *read_memory);
// Tries the settings' PHP out on another thread, one trial at a time (start the next from a deferred task). Inside the
// callback, proxy_apply and proxy_recycle use the result; anywhere else they run PHP themselves, which holds up the
// loop. There is no callback after proxy_close.
void proxy_try_php(config *settings, void (*on_tried)(void));
// Prepares all that can fail (listeners, certificates, the logs, PHP) and only then switches to these settings,
// which it holds. On failure nothing has changed, and /status shows why. The first call also becomes server.user,
// after it has bound the listeners and before it starts PHP.
bool proxy_apply(config *settings, failure *why);
// Has /status show why settings could not even be loaded.
void proxy_note_bad_settings(const failure *why);
// Checks what can be checked beside a running gate: certificates and PHP. It needs no proxy_open.
bool proxy_check(const config *settings, failure *why);
// Whether this process, once it is server.user, can use the sites' folders, php.ini and the spool.
bool proxy_check_rights(const config *settings, failure *why);

// Replaces every worker, unseen by clients. Fails, and keeps them, if PHP no longer starts.
bool proxy_recycle(failure *why);
// Stops listening and calls back once every request has ended, or server.stop_timeout has passed.
void proxy_drain(void (*on_drained)(void));
// Drops whatever is left, and frees everything.
void proxy_close(void);

// The settings in force. Hold them to keep them beyond this turn of the loop.
config *proxy_settings(void);

typedef struct {
    uint64_t generation;
    const char *error;       // of the last reload, or NULL
    uint64_t reload_wall_ms; // when that was; 0 before the first
    uint64_t started_ms;     // on the monotonic clock
    bool draining;
} proxy_report;

proxy_report proxy_look(void);

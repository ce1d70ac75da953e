#include "base/loop.h"
#include "base/os/control.h"
#include "base/os/system.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static struct {
    int descriptor;
    loop_watch *watch;
    void (*on_signal)(os_signal signal);
} signals;

static void on_readable(void *unused)
{
    struct signalfd_siginfo received;
    if (read(signals.descriptor, &received, sizeof received) == sizeof received)
        signals.on_signal(received.ssi_signo == SIGHUP ? OS_SIGNAL_RELOAD : OS_SIGNAL_STOP);
}

bool os_signals_open(const char *instance, void (*on_signal)(os_signal signal), failure *why)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    signals.descriptor = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals.descriptor < 0)
        return fail(why, "cannot receive signals: %s", os_error_text());
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    signals.on_signal = on_signal;
    signals.watch = loop_watch_new(signals.descriptor, LOOP_READABLE, on_readable, NULL);
    loop_watch_enable(signals.watch, true);
    return true;
}

// The signals stay blocked, so that a late one does not cut the last log lines short.
void os_signals_close(void)
{
    if (!signals.watch)
        return;
    loop_watch_free(signals.watch);
    signals.watch = NULL;
    close(signals.descriptor);
}

#include "base/os/child.h"

#include "base/loop.h"
#include "base/mem.h"
#include "base/number.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/posix/account_record.h"
#include "base/os/posix/agents.h"
#include "base/os/posix/foreign_process.h"
#include "base/os/posix/keeper.h"
#include "base/os/posix/leash.h"
#include "base/os/posix/process_orders.h"
#include "base/os/posix/scratch.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#define LINE_BYTES 8448 // above php-fpm's log_limit
// All that a pipe holds, so one read empties it.
#define PIPE_BYTES (64 * KIB)
#define RUN_OUTPUT_BYTES MIB
#define QUOTED_BYTES 400
#define EXIT_PATIENCE_MS 5000
#define SOCKET_NAME "/php.sock"

const bool os_php_forks = true;

struct os_child {
    list_node among_foreign;
    leash kept;
    loop_watch *news_watch, *output_watch;
    loop_task later;
    void (*on_output)(void *owner, str line);
    void (*on_exit)(void *owner, const char *how);
    void *owner;
    os_descendants descendants;
    bool stopped;
    size_t line_len;
    char line[LINE_BYTES];
};

// The children that run as a site's account.
static list foreign_children;

// A socket to any keeper of the account, or -1.
static int find_keeper(const os_account *account)
{
    LIST_EACH (each, &foreign_children, os_child, among_foreign)
        if (account && each->kept.account->id == account->id && !each->kept.ended)
            return each->kept.socket;
    return -1;
}

static bool do_to_process(uint32_t pid, message_kind kind, int signal)
{
    if ((pid_t)pid <= 0)
        return false;
    message order = {(int32_t)kind, (int32_t)pid, signal};
    if (process_order_obey(&order, -1))
        return true;
    const os_account *account = errno == EPERM || errno == EACCES ? account_of_process(pid) : NULL;
    return account && (message_send(find_keeper(account), &order, -1) || agents_tell(account, &order));
}

process_figures foreign_process_figures(uint32_t pid, int *file)
{
    process_figures last;
    if (*file < 0 || !os_file_read_at(*file, 0, (char *)&last, sizeof last))
        last = (process_figures){UNKNOWN, UNKNOWN};
    int keeper = foreign_children.count ? find_keeper(account_of_process(pid)) : -1;
    if (keeper >= 0 && (*file >= 0 || (*file = memfd_create("figures", MFD_CLOEXEC)) >= 0))
        message_send(keeper, &(message){ORDER_FIGURES, (int32_t)pid}, *file);
    return last;
}

static void end_line(os_child *child)
{
    str line = {child->line, child->line_len};
    child->line_len = 0;
    if (line.len && child->on_output && !child->stopped)
        child->on_output(child->owner, line);
}

static void on_output(void *context)
{
    static char bytes[PIPE_BYTES];
    os_child *child = context;
    ssize_t count = read(child->kept.output, bytes, sizeof bytes);
    if (count == 0)
        loop_watch_enable(child->output_watch, false);
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] == '\n')
            end_line(child);
        else if (bytes[i] != '\r' && child->line_len < sizeof child->line)
            child->line[child->line_len++] = bytes[i];
    }
}

static void report_end(void *context)
{
    os_child *child = context;
    loop_watch_enable(child->news_watch, false);
    loop_watch_enable(child->output_watch, false);
    on_output(child);
    end_line(child);
    if (!child->stopped)
        child->on_exit(child->owner, child->kept.how);
}

static void on_news(void *context)
{
    os_child *child = context;
    if (child->kept.ended)
        return;
    leash_listen(&child->kept);
    if (child->kept.ended)
        loop_defer(&child->later, report_end, child);
}

os_child *os_child_start(const os_child_spec *spec, failure *why)
{
    leash kept;
    buf folders = {0};
    scratch_list_mentioned(spec->arguments, &folders);
    bool started = leash_start(&kept, spec, buf_text(&folders), why);
    buf_free(&folders);
    if (!started)
        return NULL;
    os_child *child = mem_alloc(sizeof *child);
    *child = (os_child){.kept = kept, .on_output = spec->on_output, .on_exit = spec->on_exit, .owner = spec->owner};
    child->descendants = spec->descendants;
    if (spec->account)
        list_append(&foreign_children, &child->among_foreign);
    child->news_watch = loop_watch_new(kept.socket, LOOP_READABLE, on_news, child);
    child->output_watch = loop_watch_new(kept.output, LOOP_READABLE, on_output, child);
    loop_watch_enable(child->news_watch, true);
    loop_watch_enable(child->output_watch, true);
    return child;
}

uint32_t os_child_pid(const os_child *child)
{
    return (uint32_t)child->kept.pid;
}

bool os_child_has_exited(const os_child *child)
{
    return child->kept.exited;
}

void os_child_kill_member(os_child *child, uint32_t pid)
{
    on_news(child);
    if ((pid_t)pid <= 0 || !child->kept.pid || getpgid((pid_t)pid) != child->kept.pid)
        return;
    do_to_process(pid, ORDER_SIGNAL, SIGKILL);
    if ((pid_t)pid == child->kept.pid && child->descendants == OS_WAIT_FOR_ALL)
        message_send(child->kept.socket, &(message){ORDER_KILL}, -1);
}

size_t os_child_list_members(const os_child *child, uint32_t *pids, size_t capacity)
{
    if (child->descendants == OS_KILL_GROUP || !child->kept.pid)
        return 0;
    return keeper_list_orphans(child->kept.keeper_pid, child->kept.pid, pids, capacity);
}

bool os_child_has_background_subprocesses(const os_child *child)
{
    uint32_t orphans[ORPHANS_AT_ONCE];
    size_t count = keeper_list_orphans(child->kept.keeper_pid, child->kept.pid, orphans, COUNT_OF(orphans));
    for (size_t i = 0; i < count; i++)
        if (getpgid((pid_t)orphans[i]) == child->kept.pid)
            return true;
    return false;
}

bool os_process_end(uint32_t pid, os_end_kind kind)
{
    static const int signals[] = {
        [OS_END_TIME_IS_UP] = SIGPROF, [OS_END_PLEASE] = SIGTERM, [OS_END_INTERRUPT] = SIGINT, [OS_END_KILL] = SIGKILL};
    return do_to_process(pid, ORDER_SIGNAL, signals[kind]);
}

void os_process_pause(uint32_t pid, const os_child *child, bool paused)
{
    do_to_process(pid, ORDER_SIGNAL, paused ? SIGSTOP : SIGCONT);
}

void os_process_make_expendable(uint32_t pid)
{
    do_to_process(pid, ORDER_EXPENDABLE, 0);
}

void os_child_ask_to_stop(os_child *child)
{
    os_process_end((uint32_t)child->kept.pid, OS_END_PLEASE);
}

void os_child_lower_priority(os_child *child)
{
    do_to_process((uint32_t)child->kept.pid, ORDER_GIVE_WAY, 0);
}

void os_child_stop(os_child *child)
{
    child->stopped = true;
    list_remove(&child->among_foreign);
    loop_watch_free(child->news_watch);
    loop_watch_free(child->output_watch);
    // Once the loop has ended the gate is about to exit, and must leave nothing running.
    leash_stop(&child->kept, loop_is_running() ? 0 : EXIT_PATIENCE_MS);
    loop_defer(&child->later, free, child);
}

// False at the end of the output.
static bool collect(int pipe, buf *output)
{
    ssize_t count = read(pipe, buf_reserve(output, PIPE_BYTES), PIPE_BYTES);
    if (count > 0)
        output->len += least((size_t)count, excess(RUN_OUTPUT_BYTES, output->len));
    return count != 0;
}

static bool fail_quoting(failure *why, const char *program, const char *how, str output)
{
    char said[QUOTED_BYTES];
    str quote = {said, least(output.len, sizeof said)};
    for (size_t i = 0; i < quote.len; i++)
        said[i] = (unsigned char)output.data[i] < ' ' ? ' ' : output.data[i];
    quote = str_trim(quote);
    return fail(why, "%s %s%s%.*s", program, how, quote.len ? ", saying: " : "", STR_ARG(quote));
}

bool os_child_run(const os_child_spec *spec, unsigned timeout_ms, buf *output, failure *why)
{
    leash kept;
    if (!leash_start(&kept, spec, "", why))
        return false;
    struct pollfd watched[] = {{kept.socket, POLLIN}, {kept.output, POLLIN}};
    uint64_t deadline_ms = os_monotonic_ms() + timeout_ms;
    while (!kept.ended && os_monotonic_ms() < deadline_ms) {
        poll(watched, COUNT_OF(watched), (int)excess(deadline_ms, os_monotonic_ms()));
        leash_listen(&kept);
        if (!collect(kept.output, output))
            watched[1].fd = -1;
    }
    if (!kept.ended)
        snprintf(kept.how, sizeof kept.how, "did not finish within %g s", timeout_ms / 1000.0);
    bool succeeded = kept.succeeded || fail_quoting(why, spec->arguments[0], kept.how, buf_view(output));
    leash_stop(&kept, 0);
    return succeeded;
}

bool os_child_address_take(address *where, failure *why)
{
    os_scratch *folder = os_scratch_new(why);
    if (!folder)
        return false;
    char path[sizeof((struct sockaddr_un){0}.sun_path)];
    if ((size_t)snprintf(path, sizeof path, "%s" SOCKET_NAME, os_scratch_path(folder)) >= sizeof path) {
        os_scratch_free(folder);
        return fail(why, "the path of PHP's socket in %s would be too long; set TMPDIR to a folder with a short path",
                    os_scratch_parent());
    }
    *where = (address){.family = ADDRESS_UNIX, .path = mem_copy_text(path)};
    return true;
}

bool os_child_address_keep(const address *where)
{
    return os_scratch_keep(scratch_holding(where->path), os_file_name(str_from(where->path)).data);
}

void os_child_address_release(address *where)
{
    os_scratch_free(scratch_holding(where->path));
    free((char *)where->path);
    *where = (address){ADDRESS_NONE};
}

void os_child_make_way(void)
{
    sched_yield();
}

#include "base/os/posix/leash.h"

#include "base/number.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/posix/agents.h"
#include "base/os/posix/starter_link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Above php.max_worker_handles, so that a leak is seen before it hurts; and low enough for programs that close every
// possible descriptor in turn.
#define FEWEST_CHILD_DESCRIPTORS 4096
#define MOST_CHILD_DESCRIPTORS 65536
// The socket holds some hundreds of orders. A keeper that takes none of them for this long is stuck.
#define ORDER_TIMEOUT_US 100000

static uint64_t child_descriptor_limit = FEWEST_CHILD_DESCRIPTORS;

void leash_note_descriptor_limit(uint64_t limit)
{
    child_descriptor_limit = clamp(limit, FEWEST_CHILD_DESCRIPTORS, MOST_CHILD_DESCRIPTORS);
}

static int32_t add_strings(buf *text, const char *const *strings)
{
    int32_t count = 0;
    for (; strings[count]; count++)
        buf_add(text, (str){strings[count], strlen(strings[count]) + 1});
    return count;
}

// It goes in a file, since an environment can be larger than any message. If the keeper has failed, its news says why.
static bool send_child(int socket, int output, const os_child_spec *spec, const char *folders)
{
    message order = {ORDER_KEEP, .flags = (int32_t)child_descriptor_limit, .mode = (int32_t)spec->descendants};
    buf text = {0};
    add_strings(&text, (const char *const[]){folders, NULL});
    order.number = add_strings(&text, spec->arguments);
    add_strings(&text, spec->environment);
    int file = memfd_create("child", MFD_CLOEXEC);
    bool is_ready = file >= 0 && os_file_write(file, buf_view(&text)) &&
                    message_set_texts(&order, spec->folder ? spec->folder : "", "");
    bool is_sent =
        is_ready && message_send(socket, &(message){ORDER_OUTPUT}, output) && message_send(socket, &order, file);
    os_file_close(file);
    buf_free(&text);
    return is_sent || (is_ready && (errno == EPIPE || errno == ECONNRESET));
}

bool leash_start(leash *self, const os_child_spec *spec, const char *folders, failure *why)
{
    int output[2] = {-1, -1};
    int socket = pipe2(output, O_CLOEXEC) == 0 ? starter_link_new_agent(spec->account) : -1;
    // The child may open it anew, as /dev/stderr. Only a process that holds it has a path to it.
    bool started = socket >= 0 && fchmod(output[1], 0622) == 0 && send_child(socket, output[1], spec, folders);
    os_file_close(output[1]);
    if (!started) {
        os_file_close(socket);
        os_file_close(output[0]);
        return fail(why, "cannot start %s: %s", spec->arguments[0], strerror(errno));
    }
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0, ORDER_TIMEOUT_US}, sizeof(struct timeval));
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    *self = (leash){spec->account, socket, output[0]};
    return true;
}

static void take_news(leash *self, const message *news)
{
    self->exited = news->kind == NEWS_EXITED;
    if (self->exited)
        return;
    self->ended = news->kind != NEWS_STARTED;
    self->pid = self->ended ? 0 : news->number;
    self->succeeded = news->kind == NEWS_ENDED && news->number == 0;
    if (news->kind == NEWS_STARTED)
        self->keeper_pid = news->flags;
    else if (news->kind != NEWS_ENDED)
        snprintf(self->how, sizeof self->how, "could not start: %s", strerror(news->number));
    else if (WIFSIGNALED(news->number))
        snprintf(self->how, sizeof self->how, "was killed by signal %d", WTERMSIG(news->number));
    else
        snprintf(self->how, sizeof self->how, "exited with code %d", WEXITSTATUS(news->number));
}

static void kill_without_keeper(const leash *self)
{
    if (self->pid && kill(-self->pid, SIGKILL) != 0 && errno == EPERM)
        agents_tell(self->account, &(message){ORDER_SIGNAL, -self->pid, SIGKILL});
}

void leash_listen(leash *self)
{
    while (!self->ended) {
        message news;
        int stray;
        if (message_receive(self->socket, &news, &stray, false)) {
            os_file_close(stray);
            take_news(self, &news);
        } else if (errno == EAGAIN) {
            return;
        } else {
            kill_without_keeper(self);
            self->pid = 0;
            self->ended = true;
            snprintf(self->how, sizeof self->how, "was killed because its keeper process had died");
        }
    }
}

void leash_stop(leash *self, unsigned patience_ms)
{
    // This is quicker than the keeper, but only the keeper reaches another account's processes.
    leash_listen(self);
    if (self->pid)
        kill(-self->pid, SIGKILL);
    message_send(self->socket, &(message){ORDER_STOP}, -1);
    uint64_t deadline_ms = os_monotonic_ms() + patience_ms;
    while (!self->ended && os_monotonic_ms() < deadline_ms) {
        poll(&(struct pollfd){self->socket, POLLIN}, 1, (int)excess(deadline_ms, os_monotonic_ms()));
        leash_listen(self);
    }
    close(self->socket);
    close(self->output);
}

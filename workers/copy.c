#include "workers/copy.h"

#include "base/mem.h"
#include "base/os/clock.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_RESTART_MS 100
#define LONGEST_RESTART_MS 30000
// A copy that has lived this long starts again at once.
#define GOOD_LIFE_MS 10000
// New requests wait meanwhile, so this stays below limiter.max_wait's default.
#define LONGEST_DRAIN_MS 2000
#define LONGEST_DEATH_MS 2000
#define SOON_MS 10
#define MAX_LEFTOVERS 64 // of one program
#define OUTPUT_LINES_PER_SECOND 1000
#define EVENTS_PER_SECOND 8
#define CLEAN_EXIT "exited with code 0"

static void enter(program_copy *self, copy_state state)
{
    self->owner->changes += state == COPY_RUNNING || self->state == COPY_RUNNING;
    self->state = state;
    self->since_ms = loop_now_ms();
    self->load.is_due = state == COPY_DUE;
    self->load.is_ending = state > COPY_RUNNING && !self->may_linger;
}

static void tell(program_copy *self, log_level level, const char *what, const char *detail)
{
    if (log_allows(&self->owner->event_limit, EVENTS_PER_SECOND))
        log_site_event(self->owner->given->site->log, level, "program %s %s%s", self->owner->given->name, what, detail);
}

static void observe(program_copy *self, uint64_t held_bytes)
{
    self->load.is_server = program_is_server(self->owner);
    giving_way_observe(self->owner->set->pools->admission, &self->load, held_bytes, loop_now_ms());
}

// Times are multiples of the interval on the wall clock, as cron's are, so a restart of the gate adds no run.
void copy_reschedule(program_copy *self)
{
    uint64_t every_ms = self->owner->given->every_ms;
    self->due_ms = every_ms ? (os_wall_ms() / every_ms + 1) * every_ms : 0;
}

program_copy *copy_add(program *owner)
{
    program_copy *self = mem_zeroed(sizeof *self);
    self->owner = owner;
    list_append(&owner->copies, &self->node);
    copy_reschedule(self);
    return self;
}

static void drop_process(program_copy *self)
{
    if (self->child)
        os_child_stop(self->child);
    winmem_process_close(self->process);
    subprocesses_free(&self->subprocesses);
    self->child = NULL;
    self->process = NULL;
    self->owner->waited_ms += self->paused_since_ms ? loop_now_ms() - self->paused_since_ms : 0;
    self->paused_since_ms = self->owner->measured_ms = 0;
    giving_way_forget(&self->load);
}

void copy_free(program_copy *self)
{
    drop_process(self);
    list_remove(&self->node);
    free(self);
}

static void plan_restart(program_copy *self, const char *how)
{
    uint64_t now_ms = loop_now_ms();
    uint64_t good_life_ms = self->state == COPY_STOPPING ? SERVER_START_MS : GOOD_LIFE_MS;
    self->failures = now_ms - self->born_ms >= good_life_ms ? 0 : self->failures + 1;
    uint64_t pause_ms =
        self->failures ? backoff_ms(self->failures, FIRST_RESTART_MS, LONGEST_RESTART_MS, &self->owner->set->dice) : 0;
    self->due_ms = now_ms + pause_ms;
    if (self->state > COPY_RUNNING)
        return;
    char when[64];
    snprintf(when, sizeof when, "; it starts again in %.2f s", (double)pause_ms / 1000);
    tell(self, strcmp(how, CLEAN_EXIT) == 0 ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, how, when);
}

static void on_end(void *context, const char *how)
{
    program_copy *self = context;
    program *owner = self->owner;
    bool has_failed = self->state == COPY_KILLED || (self->state <= COPY_RUNNING && strcmp(how, CLEAN_EXIT) != 0);
    owner->failures += has_failed;
    owner->last_end_failed = has_failed;
    snprintf(owner->last_end, sizeof owner->last_end, "%s", how);
    if (!owner->given->every_ms && !self->is_leftover)
        plan_restart(self, how);
    else if (has_failed)
        tell(self, LOG_LEVEL_WARNING, how, "");
    drop_process(self);
    enter(self, COPY_RESTING);
    observe(self, 0);
    owner->set->pools->on_change(owner->set->pools);
}

static void on_output(void *context, str line)
{
    program *owner = ((program_copy *)context)->owner;
    if (log_allows(&owner->output_limit, OUTPUT_LINES_PER_SECOND))
        log_site(owner->given->site->log, LOG_LEVEL_INFO, "program %s says: %.*s", owner->given->name, STR_ARG(line));
}

static const char *const *make_environment(arena *memory, const program_config *given)
{
    const char *const *inherited = os_account_environment(memory, given->site->account);
    const header_list *own = &given->environment;
    size_t count = 0;
    while (inherited[count])
        count++;
    const char **made = arena_alloc(memory, (count + own->count + 1) * sizeof *made);
    count = 0;
    for (; *inherited; inherited++) {
        str entry = str_from(*inherited);
        str name = str_cut(&entry, '=');
        // With that socket, a program would speak to systemd in the gate's name.
        if (!str_equal(name, STR("NOTIFY_SOCKET")) && !headers_find(own, name))
            made[count++] = *inherited;
    }
    for (size_t i = 0; i < own->count; i++)
        made[count++] =
            arena_format(memory, "%.*s=%.*s", STR_ARG(own->items[i].name), STR_ARG(own->items[i].value)).data;
    return made;
}

static void start(program_copy *self)
{
    const program_config *given = self->owner->given;
    self->born_ms = self->watched_ms = loop_now_ms();
    self->handles = UNKNOWN;
    self->size_rise = self->handle_rise = (rise_watch){0};
    self->has_low_priority = self->is_late = self->may_linger = self->has_asked_subprocesses = false;
    self->owner->starts++;
    self->owner->next_search_ms = 0;
    copy_reschedule(self);
    enter(self, COPY_RUNNING);
    self->running_since_change = self->owner->changes;
    arena memory = {0};
    os_child_spec spec = {.arguments = given->arguments,
                          .environment = make_environment(&memory, given),
                          .on_output = on_output,
                          .on_exit = on_end,
                          .owner = self,
                          .account = given->site->account,
                          .folder = given->site->root,
                          .may_be_asked_to_stop = true,
                          .descendants = given->every_ms ? OS_WAIT_FOR_ALL : OS_KILL_ALL};
    failure why;
    self->child = given->fault ? NULL : os_child_start(&spec, &why);
    if (!self->child)
        on_end(self, arena_format(&memory, "could not start: %s", given->fault ? given->fault : why.text).data);
    arena_free(&memory);
}

static void find_subprocesses(program_copy *self, bool thorough)
{
    // However old a subprocess is, it is this copy's.
    subprocesses_find(&self->subprocesses, self->process, self->child, UINT64_MAX / 2, thorough);
}

void copy_measure(program_copy *self)
{
    uint32_t pid = self->child ? os_child_pid(self->child) : 0;
    if (pid && !self->process && (self->process = winmem_process_open(pid)) != NULL)
        os_process_make_expendable(pid);
    if (!self->process)
        return;
    winmem_usage usage;
    uint64_t own_bytes = winmem_process_usage(self->process, &usage) ? winmem_charge(usage) : UNKNOWN;
    if (os_child_has_exited(self->child))
        own_bytes = 0;
    else if (own_bytes == UNKNOWN)
        return;
    find_subprocesses(self, false);
    observe(self, own_bytes + subprocesses_measure(&self->subprocesses));
    winmem_times *times = &self->owner->times;
    winmem_times passed = winmem_process_advance(self->process);
    times->run_us += passed.run_us;
    times->wait_us += passed.wait_us;
    subprocesses_add_time(&self->subprocesses, times);
}

size_t copy_list_pids(const program_copy *self, uint32_t *pids, size_t capacity)
{
    if (!capacity || !self->child || !os_child_pid(self->child))
        return 0;
    pids[0] = os_child_pid(self->child);
    return 1 + subprocesses_list_pids(&self->subprocesses, pids + 1, capacity - 1);
}

// The copy is paused first and goes on last, so it never sees a subprocess stand still.
static void set_paused(program_copy *self, bool paused)
{
    if (!self->process || paused == (self->paused_since_ms != 0))
        return;
    uint32_t pid = os_child_pid(self->child);
    if (paused) {
        os_process_pause(pid, NULL, true);
        find_subprocesses(self, true);
        subprocesses_pause(&self->subprocesses, true);
    } else {
        subprocesses_pause(&self->subprocesses, false);
        os_process_pause(pid, NULL, false);
        self->owner->waited_ms += loop_now_ms() - self->paused_since_ms;
        // A pause does not use up program.stop_timeout.
        self->since_ms += loop_now_ms() - most(self->paused_since_ms, self->since_ms);
    }
    self->paused_since_ms = paused ? loop_now_ms() : 0;
}

static void kill_for(program_copy *self, const char *reason)
{
    // Work may be lost, so this line is never dropped.
    const program_config *given = self->owner->given;
    log_site_event(given->site->log, LOG_LEVEL_WARNING, "program %s is killed: %s", given->name, reason);
    os_child_kill_member(self->child, os_child_pid(self->child));
    enter(self, COPY_KILLED);
}

void copy_replace(program_copy *self, log_level level, const char *reason)
{
    if (self->state == COPY_STOPPING && self->may_linger) {
        self->may_linger = false;
        enter(self, COPY_STOPPING);
    }
    if (self->state != COPY_RUNNING)
        return;
    tell(self, level, "is asked to stop: ", reason);
    enter(self, COPY_DRAINING);
}

static uint64_t review_resting(program_copy *self)
{
    uint64_t every_ms = self->owner->given->every_ms;
    uint64_t now_ms = every_ms ? os_wall_ms() : loop_now_ms();
    // The wall clock has been set back.
    if (every_ms && self->due_ms > now_ms + every_ms)
        copy_reschedule(self);
    if (now_ms < self->due_ms)
        return self->due_ms - now_ms;
    // Until it has run, a program that is kept running may be a server, which must not wait.
    if (program_is_server(self->owner) || (!every_ms && !self->born_ms)) {
        start(self);
    } else {
        enter(self, COPY_DUE);
        observe(self, 0);
    }
    return SOON_MS;
}

static void become_leftover(program_copy *self)
{
    self->is_leftover = self->is_unwanted = true;
    program_copy *next = copy_add(self->owner);
    next->due_ms = self->due_ms;
    giving_way_inherit(&next->load, &self->load);
}

// Returns how soon it needs a review again.
static uint64_t review_running(program_copy *self)
{
    if (self->is_leftover)
        return UINT64_MAX;
    if (os_child_has_exited(self->child) && self->owner->copies.count <= MAX_LEFTOVERS) {
        become_leftover(self);
        return SOON_MS;
    }
    if (loop_now_ms() - self->born_ms >= GOOD_LIFE_MS)
        self->failures = 0;
    if (self->owner->given->every_ms && !self->is_late && os_wall_ms() >= self->due_ms) {
        self->is_late = true;
        tell(self, LOG_LEVEL_INFO, "is still running at its next time, so it runs again once it has ended", "");
    }
    return UINT64_MAX;
}

static void ask_to_stop(program_copy *self)
{
    set_paused(self, false);
    os_child_ask_to_stop(self->child);
    self->has_asked_subprocesses = os_child_has_exited(self->child);
    if (self->has_asked_subprocesses && self->process) {
        find_subprocesses(self, true);
        subprocesses_end(&self->subprocesses, OS_END_PLEASE);
    }
}

static void review_draining(program_copy *self, uint64_t state_ms)
{
    if (!os_child_pid(self->child) && state_ms >= LONGEST_DRAIN_MS) {
        on_end(self, "could not start in time");
    } else if (os_child_pid(self->child) && (!self->owner->requests || state_ms >= LONGEST_DRAIN_MS)) {
        ask_to_stop(self);
        enter(self, COPY_STOPPING);
    }
}

static uint64_t review_stopping(program_copy *self, uint64_t state_ms)
{
    uint64_t left_ms = excess(self->owner->given->stop_timeout_ms, state_ms);
    if (os_child_has_exited(self->child) && !self->has_asked_subprocesses)
        ask_to_stop(self);
    if (self->paused_since_ms || (self->may_linger && self->owner->set->pools->level != LEVEL_CRITICAL))
        return UINT64_MAX;
    if (!left_ms)
        kill_for(self, "it has not stopped within program.stop_timeout");
    return most(left_ms, SOON_MS);
}

uint64_t copy_review(program_copy *self)
{
    copy_verdict verdict = self->load.verdict;
    if (self->child && self->state != COPY_KILLED && verdict == COPY_MUST_END) {
        kill_for(self, "it keeps growing, and no memory is left");
        return SOON_MS;
    }
    if (self->child && verdict == COPY_MUST_STOP)
        copy_replace(self, LOG_LEVEL_WARNING, "it has waited for more memory, and none has come free");
    set_paused(self, verdict == COPY_MUST_WAIT);
    uint64_t state_ms = loop_now_ms() - self->since_ms;
    switch (self->state) {
    case COPY_RESTING:
        return review_resting(self);
    case COPY_DUE:
        if (verdict == COPY_MAY_RUN) {
            self->owner->waited_ms += self->load.waited_ms;
            start(self);
        }
        break;
    case COPY_RUNNING:
        return review_running(self);
    case COPY_DRAINING:
        review_draining(self, state_ms);
        break;
    case COPY_STOPPING:
        return review_stopping(self, state_ms);
    case COPY_KILLED:
        if (state_ms >= LONGEST_DEATH_MS)
            on_end(self, "was killed");
        break;
    }
    return SOON_MS;
}

#include "app/serve.h"

#include "app/console.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/os/control.h"
#include "base/os/system.h"
#include "proxy/explain.h"
#include "proxy/proxy.h"
#include "proxy/status.h"
#include "winmem/winmem.h"

#include <stdlib.h>
#include <string.h>

#define MAX_STOP_CALLERS 16

static struct {
    const config_source *source;
    const char *name; // as at start-up: signals and commands stay bound to it
    bool is_stopping;
    os_caller *stop_callers[MAX_STOP_CALLERS];
    size_t stop_caller_count;
} gate;

static bool read_memory(memory_reading *reading)
{
    winmem_machine machine;
    if (!winmem_read_machine(&machine))
        return false;
    reading->source = machine.source;
    reading->total_bytes = machine.total_bytes;
    reading->available_bytes = machine.available_bytes;
    return true;
}

// Log rotation relies on every reload, so a mistake in the settings must not stop it.
static void reopen_log(const char *target)
{
    log_sink *sink;
    failure why;
    if (log_sink_open(target, &sink, &why))
        log_sink_close(sink);
}

static void log_failed_reload(const failure *why)
{
    reopen_log(proxy_settings()->log.access);
    reopen_log(proxy_settings()->log.error);
    for (str lines = str_from(why->text); lines.len;) {
        str line = str_cut(&lines, '\n');
        log_line(LOG_LEVEL_ERROR, "reload failed, and the old settings stay: %.*s", STR_ARG(line));
    }
}

static bool reload(buf *answer, failure *why)
{
    os_announce(OS_STATE_RELOADING);
    config *settings = config_load(gate.source, why);
    if (!settings)
        proxy_note_bad_settings(why);
    bool reloaded = settings && proxy_apply(settings, why);
    os_announce(OS_STATE_READY);
    if (reloaded) {
        buf_add_format(answer, "reloaded: generation %llu", (unsigned long long)proxy_look().generation);
        log_line(LOG_LEVEL_INFO, "%s", buf_text(answer));
        if (strcmp(settings->server.name, gate.name) != 0)
            log_line(LOG_LEVEL_WARNING, "a new name needs a restart; until then, give commands -d server.name=%s",
                     gate.name);
    } else {
        log_failed_reload(why);
        fail(why, "%s\nThe gate keeps its old settings.", why->text);
    }
    config_release(settings);
    return reloaded;
}

static bool recycle(buf *answer, failure *why)
{
    if (!proxy_recycle(why)) {
        log_line(LOG_LEVEL_ERROR, "recycle failed, and the old workers stay: %s", why->text);
        return fail(why, "%s\nThe gate keeps its old workers.", why->text);
    }
    buf_add(answer, STR("recycled: new requests go to new workers"));
    log_line(LOG_LEVEL_INFO, "%s", buf_text(answer));
    return true;
}

static void stop_gracefully(void)
{
    if (gate.is_stopping)
        return;
    gate.is_stopping = true;
    os_announce(OS_STATE_STOPPING);
    log_line(LOG_LEVEL_INFO, "stopping once the running requests have finished");
    proxy_drain(loop_quit);
}

static bool perform(str command, buf *answer, failure *why)
{
    str verb = str_cut(&command, ' ');
    if (str_equal(verb, STR("status"))) {
        status_write_table(answer);
        return true;
    }
    if (str_equal(verb, STR("explain")))
        return explain_url(proxy_settings(), command, true, answer, why);
    if (gate.is_stopping)
        return fail(why, "the gate is stopping");
    if (str_equal(verb, STR("reload")))
        return reload(answer, why);
    if (str_equal(verb, STR("recycle")))
        return recycle(answer, why);
    return fail(why, "the running gate is version " PHPGATE_VERSION " and lacks this command; restart it");
}

static void on_command(os_caller *caller, str command)
{
    if (str_equal(command, STR("stop")) && gate.stop_caller_count < MAX_STOP_CALLERS) {
        gate.stop_callers[gate.stop_caller_count++] = caller;
        stop_gracefully();
        return;
    }
    buf answer = {0};
    failure why;
    bool succeeded = perform(command, &answer, &why);
    os_channel_answer(caller, succeeded, succeeded ? buf_view(&answer) : str_from(why.text));
    buf_free(&answer);
}

static void on_signal(os_signal signal)
{
    if (signal == OS_SIGNAL_RELOAD) {
        buf answer = {0};
        failure already_logged;
        perform(STR("reload"), &answer, &already_logged);
        buf_free(&answer);
    } else if (gate.is_stopping) {
        log_line(LOG_LEVEL_WARNING, "told again to stop, so running requests are cut off");
        loop_quit();
    } else {
        stop_gracefully();
    }
}

static void add_urls(buf *line, const char *scheme, address_list addresses, const char *path)
{
    for (size_t i = 0; i < addresses.count; i++)
        buf_add_format(line, " %s://%s%s", scheme, address_format(&addresses.items[i]).text, path);
}

static void greet(const config *settings)
{
    buf line = {0};
    buf_add_format(&line, "phpgate " PHPGATE_VERSION ", named %s, serves", gate.name);
    add_urls(&line, "http", settings->server.listen, "/");
    add_urls(&line, "https", settings->server.listen_tls, "/");
    if (settings->status.path && settings->status.listen.count) {
        buf_add(&line, STR(" with its status at"));
        add_urls(&line, "http", settings->status.listen, settings->status.path);
    }
    log_line(LOG_LEVEL_INFO, "%s", buf_text(&line));
    bool logs_to_console = strcmp(settings->log.error, "stderr") == 0 || strcmp(settings->log.error, "stdout") == 0;
    if (!logs_to_console && !os_is_service())
        console_complain(buf_view(&line));
    buf_free(&line);
}

// Signals and the channel open first: once the port answers, whoever waited for it may use them.
static bool run_gate(config *settings, failure *why)
{
    if (!os_signals_open(gate.name, on_signal, why))
        return false;
    os_channel_open(gate.name, on_command);
    proxy_open(read_memory);
    bool started = proxy_apply(settings, why);
    if (started) {
        greet(settings);
        os_announce(OS_STATE_READY);
        loop_run();
    }
    proxy_close();
    if (started)
        log_line(LOG_LEVEL_INFO, "stopped");
    log_finish();
    while (gate.stop_caller_count)
        os_channel_answer(gate.stop_callers[--gate.stop_caller_count], true, STR("stopped"));
    os_channel_close();
    os_signals_close();
    return started;
}

int serve(const config_source *source)
{
    failure why;
    config *settings = config_load(source, &why);
    if (!settings)
        return console_complain(str_from(why.text));
    gate.source = source;
    gate.name = settings->server.name;
    bool served = false;
    if (winmem_open(&why)) {
        if (loop_open(&why)) {
            served = run_gate(settings, &why);
            loop_close();
        }
        winmem_close();
    }
    config_release(settings);
    return served ? EXIT_SUCCESS : console_fail(&why);
}

#include "app/commands.h"

#include "app/check.h"
#include "app/console.h"
#include "app/serve.h"
#include "base/os/control.h"
#include "base/os/file.h"
#include "base/os/service.h"
#include "base/os/system.h"
#include "conf/reference.h"
#include "proxy/explain.h"
#include "proxy/preflight.h"
#include "proxy/resolve/audit.h"
#include "proxy/resolve/warnings.h"
#include "proxy/status/state_files.h"

#include <stdlib.h>
#include <string.h>

// Root can read everything, which says nothing about the gate. Nor should it run a PHP that a site's files configure.
static bool check_as_user(const config *settings, buf *warnings, failure *why)
{
    if (!os_is_root())
        return check_settings(settings, warnings, why);
    const char *user = os_choose_user(settings->server.user);
    return os_become_user(user, settings->grants, why) &&
           (preflight_check_rights(settings, user, why) || preflight_explain_user(settings, user, why)) &&
           check_settings(settings, warnings, why);
}

// The gate runs without its saved state, so this is no error. Started as root, it takes a folder that is its alone.
static void check_state_dir(const char *folder, buf *lines)
{
    failure why;
    if (folder && !state_folder_check(folder, &why))
        buf_add_format(lines, "estimates and incidents will not be saved: %s\n", why.text);
    else if (folder && os_is_root() && !state_folder_is_dedicated(folder))
        buf_add_format(lines, "server.state_dir, %s, holds other files, so it cannot be closed to scripts\n", folder);
}

static void write_warnings(const config *settings, buf *lines, buf *out)
{
    warnings_describe(settings, lines);
    for (str rest = buf_view(lines); rest.len;) {
        str line = str_cut(&rest, '\n');
        buf_add_format(out, "warning: %.*s\n", STR_ARG(line));
    }
}

int command_check(const arguments *given, arena *memory, buf *out)
{
    failure why;
    config *settings = config_load(&given->source, &why);
    if (!settings)
        return console_complain(str_from(why.text));
    buf warnings = {0};
    check_state_dir(settings->server.state_dir, &warnings);
    bool is_good = check_as_user(settings, &warnings, &why);
    if (is_good) {
        audit_sites(settings, out);
        write_warnings(settings, &warnings, out);
        buf_add_format(out, "The settings are good. The gate's name is %s.", settings->server.name);
    }
    buf_free(&warnings);
    config_release(settings);
    return is_good ? EXIT_SUCCESS : console_fail(&why);
}

// False if no gate answered.
static bool ask_gate(const arguments *given, arena *memory, bool *succeeded, buf *answer, failure *why)
{
    str command =
        given->operand ? arena_format(memory, "%s %s", given->command, given->operand) : str_from(given->command);
    const char *name;
    return config_instance_name(&given->source, memory, &name, why) &&
           os_channel_ask(name, command, succeeded, answer, why);
}

int command_remote(const arguments *given, arena *memory, buf *out)
{
    failure why;
    bool succeeded;
    if (!ask_gate(given, memory, &succeeded, out, &why))
        return console_fail(&why);
    return succeeded ? EXIT_SUCCESS : console_complain(buf_view(out));
}

int command_explain(const arguments *given, arena *memory, buf *out)
{
    failure unreachable, why;
    bool succeeded;
    if (ask_gate(given, memory, &succeeded, out, &unreachable))
        return succeeded ? EXIT_SUCCESS : console_complain(buf_view(out));
    config *settings = config_load(&given->source, &why);
    if (!settings) {
        console_fail(&unreachable);
        return console_complain(str_from(why.text));
    }
    buf_clear(out);
    succeeded = (!os_is_root() || os_become_user(os_choose_user(settings->server.user), settings->grants, &why)) &&
                explain_url(settings, str_from(given->operand), NULL, out, &why);
    buf_add(out, STR("No running gate answered, so this comes from the settings alone."));
    config_release(settings);
    return succeeded ? EXIT_SUCCESS : console_fail(&why);
}

int command_settings(const arguments *given, arena *memory, buf *out)
{
    config_write_reference(out);
    return EXIT_SUCCESS;
}

typedef struct {
    const config_source *source;
    int exit_code;
} service_run;

static int serve_as_service(void *context)
{
    service_run *run = context;
    run->exit_code = serve(run->source);
    return run->exit_code;
}

// PHP runs as the service's account too, so that gets no right to a folder that holds anything else.
static bool prepare_state_dir(const config_source *source, arena *memory, failure *why)
{
    const char *name, *folder;
    if (!config_instance_name(source, memory, &name, why) || !config_state_dir(source, memory, &folder, why))
        return false;
    if (!folder)
        return true;
    if (os_file_look(folder).kind != OS_FILE_DIRECTORY && !os_file_make_folder(folder))
        return fail(why, "cannot make server.state_dir, %s: %s", folder, os_error_text());
    if (!state_folder_is_dedicated(folder))
        return fail(why,
                    "server.state_dir, %s, holds other files, so the service is not given the right to write to it; "
                    "choose an empty folder",
                    folder);
    return os_service_grant_folder(name, folder, why);
}

// A service that cannot start is harder to debug than an install that says why.
static bool install_service(const config_source *source, arena *memory, failure *why)
{
    if (!source->path || source->flags.count)
        return fail(why, "a service takes its settings from a file; give --config FILE and no other option");
    config *settings = config_load(source, why);
    if (!settings)
        return false;
    const char *path = os_file_absolute_path(memory, NULL, source->path).data;
    const char *name = settings->server.name;
    bool installed = os_service_install(name, path, why);
    if (installed)
        console_printf("Installed phpgate-%s, which runs as NT SERVICE\\phpgate-%s. Start it: sc.exe start phpgate-%s",
                       name, name, name);
    if (installed && !prepare_state_dir(source, memory, why))
        console_printf("warning: %s. To try again: phpgate service prepare --config \"%s\"", why->text, path);
    config_release(settings);
    return installed;
}

static bool uninstall_service(const config_source *source, arena *memory, failure *why)
{
    const char *name;
    if (!config_instance_name(source, memory, &name, why) || !os_service_uninstall(name, why))
        return false;
    console_printf("Removed the service phpgate-%s.", name);
    return true;
}

int command_service(const arguments *given, arena *memory, buf *out)
{
    failure why;
    service_run run = {&given->source, EXIT_SUCCESS};
    bool done;
    if (strcmp(given->operand, "install") == 0)
        done = install_service(&given->source, memory, &why);
    else if (strcmp(given->operand, "uninstall") == 0)
        done = uninstall_service(&given->source, memory, &why);
    else if (strcmp(given->operand, "prepare") == 0)
        done = prepare_state_dir(&given->source, memory, &why);
    else if (strcmp(given->operand, "run") == 0)
        done = os_service_run(serve_as_service, &run, &why);
    else
        done = fail(&why, "there is no `service %s`; write install, uninstall or prepare", given->operand);
    return done ? run.exit_code : console_fail(&why);
}

#include "app/commands.h"
#include "app/console.h"
#include "app/doctor/doctor.h"
#include "app/serve.h"
#include "base/os/system.h"

#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2

typedef struct {
    const char *name;
    const char *operand; // as the help shows it, in brackets if optional; NULL if the command takes none
    int (*run)(const arguments *given, arena *memory, buf *out);
    const char *help;
} command;

static const command commands[] = {
    {"check", NULL, command_check, "check the settings, the certificates and PHP"},
    {"reload", NULL, command_remote, "read the settings again and reopen the logs"},
    {"recycle", NULL, command_remote, "replace every PHP worker"},
    {"stop", NULL, command_remote, "finish the running requests, then exit"},
    {"status", NULL, command_remote, "show memory use, requests, workers and the costliest routes"},
    {"report", NULL, command_report, "list recent overloads and outages, and what would help"},
    {"explain", "URL", command_explain, "show how a URL is handled and what it costs"},
    {"purge", "[URL]", command_remote, "remove one page, all below URL*, or all from the page cache"},
    {"doctor", NULL, command_doctor, "test that phpgate and PHP work on this machine"},
    {"settings", NULL, command_settings, "list every setting with its default"},
    {"service", "install|uninstall", command_service,
     "set up or remove the Windows service; `prepare` sets up its state_dir"},
};

static int print_help(void)
{
    console_print(STR("Usage: phpgate [COMMAND] [--config FILE] [--root DIR] [--listen ADDRESS] [-d KEY=VALUE]...\n\n"
                      "Serves PHP sites, and starts a request only when there is memory and processor time for it.\n"
                      "With no command it runs in the foreground: phpgate --root /var/www/html\n\n"
                      "Commands:\n"));
    for (const command *each = commands; each < commands + COUNT_OF(commands); each++)
        console_printf("  %s %-*s %s", each->name, 25 - (int)strlen(each->name), each->operand ? each->operand : "",
                       each->help);
    console_print(STR(
        "\nOptions, which override the settings file:\n"
        "  --config FILE              read the settings from this INI file\n"
        "  --root DIR                 serve this folder\n"
        "  --listen ADDRESS           listen here (default 127.0.0.1:8080); may be repeated\n"
        "  -d section.key=value       set any setting; -d \"[site blog].root=DIR\" for a named section\n"
        "  --since TIME               for report: how far back, as 12h or 2025-03-01 (default " REPORT_USUAL_SINCE ")\n"
        "  --storm                    for doctor: also run a short, limited memory storm and flood\n"
        "  --help, --version\n\n"
        "To reach a running gate, repeat its --config, or else its --listen or -d server.name.\n"));
    return EXIT_SUCCESS;
}

static const command *find_command(const arguments *given, failure *why)
{
    for (const command *each = commands; each < commands + COUNT_OF(commands); each++) {
        if (strcmp(each->name, given->command) != 0)
            continue;
        if (!each->operand == !given->operand || (each->operand && each->operand[0] == '['))
            return each;
        if (each->operand)
            fail(why, "write `phpgate %s %s`", each->name, each->operand);
        else
            fail(why, "%s does not take \"%s\"; a file goes after --config", each->name, given->operand);
        return NULL;
    }
    fail(why, "there is no command \"%s\"; a folder goes after --root, and a file after --config", given->command);
    return NULL;
}

static int refuse_usage(failure *why)
{
    fail(why, "%s (see phpgate --help)", why->text);
    console_fail(why);
    return EXIT_USAGE;
}

static int run(const arguments *given, arena *memory, buf *out)
{
    os_starter_run_if_asked(config_read_grants, &given->source);
    if (given->wants_help || (given->command && strcmp(given->command, "help") == 0))
        return print_help();
    if (given->wants_version) {
        console_print(STR("phpgate " PHPGATE_VERSION));
        return EXIT_SUCCESS;
    }
    if (!given->command)
        return serve(&given->source);
    failure why;
    const command *chosen = find_command(given, &why);
    return chosen ? chosen->run(given, memory, out) : refuse_usage(&why);
}

int main(int argc, char **argv)
{
    os_start(&argc, &argv);
    arena memory = {0};
    arguments given;
    failure why;
    buf out = {0};
    int exit_code =
        arguments_parse(argc, argv, &memory, &given, &why) ? run(&given, &memory, &out) : refuse_usage(&why);
    if (exit_code == EXIT_SUCCESS && out.len)
        console_print(buf_view(&out));
    buf_free(&out);
    arena_free(&memory);
    return exit_code;
}

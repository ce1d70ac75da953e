#include "base/log.h"
#include "base/os/file.h"
#include "tests/unit/base/support.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(log, .init = enter_scratch, .fini = leave_scratch);

static log_sink *open_sink(const char *target)
{
    log_sink *sink;
    failure why;
    cr_assert(log_sink_open(target, &sink, &why), "%s", why.text);
    return sink;
}

Test(log, a_lone_line_appears_with_its_time_and_level_and_cannot_forge_another)
{
    log_use(open_sink("errors"));
    log_line(LOG_LEVEL_WARNING, "C:\\b\xc3\xbc %s", "x\nerror: forged\x1b");
    AWAIT(*file_text("errors"));
    str line = str_from(file_text("errors"));
    cr_assert(line.data[10] == 'T' && line.data[23] == 'Z');
    ASSERT_TEXT(str_skip(line, 24), " warning: C:\\b\xc3\xbc x\\x0Aerror: forged\\x1B\n");
    log_finish();
}

Test(log, lines_go_to_the_file_that_was_open_when_they_were_written)
{
    log_sink *before = open_sink("access");
    for (int i = 0; i < 3; i++)
        log_sink_write(before, STR("old"));
    cr_assert_eq(rename("access", "access.1"), 0);
    log_sink *after = open_sink("access");
    log_sink_close(before);
    log_sink_write(after, STR("new"));
    log_sink_close(after);
    log_finish();
    ASSERT_TEXT(str_from(file_text("access.1")), "old\nold\nold\n");
    ASSERT_TEXT(str_from(file_text("access")), "new\n");
}

Test(log, a_file_that_cannot_be_reopened_stays_in_use)
{
    log_use(NULL);
    cr_assert(os_file_make_folder("logs"));
    log_sink *before = open_sink("logs/access");
    cr_assert_eq(rename("logs", "moved"), 0);
    log_sink *after = open_sink("logs/access");
    cr_assert(strstr(log_recent(0)->text, "cannot reopen logs/access"));
    log_sink_close(before);
    log_sink_write(after, STR("kept"));
    log_sink_close(after);
    log_finish();
    ASSERT_TEXT(str_from(file_text("moved/access")), "kept\n");
}

Test(log, every_line_for_a_stalled_pipe_arrives_whole_or_is_counted)
{
    enum { LINES = 100000, LINE_BYTES = 100 };
    log_use(NULL);
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    log_sink *sink = open_sink("pipe");
    static char space[65536];
    for (int i = 0; i < LINES; i++)
        log_sink_write(sink, (str){space, LINE_BYTES - 1});
    cr_assert_gt(log_dropped_lines(), LINES / 2);
    cr_assert(strstr(log_recent(0)->text, "being dropped") && !log_recent(1));

    size_t left = (LINES - log_dropped_lines()) * LINE_BYTES;
    for (ssize_t count; left; left -= (size_t)count)
        AWAIT((count = read(reader, space, sizeof space)) > 0);
    log_sink_close(sink);
    log_finish();
    cr_assert_eq(read(reader, space, sizeof space), 0);
}

Test(log, a_full_disk_costs_counted_lines)
{
    log_use(NULL);
    log_sink *sink = open_sink("/dev/full");
    for (int i = 0; i < 5; i++)
        log_sink_write(sink, STR("lost"));
    AWAIT(log_dropped_lines() == 5);
    log_sink_close(sink);
    log_finish();
}

Test(log, a_storm_is_thinned_and_the_gap_is_told)
{
    log_use(NULL);
    log_limit limit = {0};
    AWAIT(!log_allows(&limit, 2));
    limit.window_start_ms -= 1000;
    cr_assert(log_allows(&limit, 2));
    log_line(LOG_LEVEL_INFO, "again");
    cr_assert_str_eq(log_recent(0)->text, "again (1 more like this were skipped)");
    log_line(LOG_LEVEL_INFO, "other");
    cr_assert_str_eq(log_recent(0)->text, "other");
}

Test(log, recent_events_are_bounded_whole_characters_and_never_private)
{
    log_use(NULL);
    for (int i = 0; i < 1000; i++)
        log_line(LOG_LEVEL_INFO, "%d", i);
    log_line(LOG_LEVEL_ERROR, "%254s\xc3\xa4", "");
    log_private(LOG_LEVEL_ERROR, "secret");
    cr_assert_eq(strlen(log_recent(0)->text), 254);
    cr_assert_str_eq(log_recent(1)->text, "999");
    cr_assert_null(log_recent(500));
}

Test(log, a_target_that_cannot_be_had_is_named)
{
    log_sink *sink;
    failure why;
    cr_assert_null(open_sink("off"));
    cr_assert(!log_sink_open("absent/log", &sink, &why) && strstr(why.text, "absent/log"));
    cr_assert(!log_sink_open("eventlog", &sink, &why) && strstr(why.text, "Windows"));
}

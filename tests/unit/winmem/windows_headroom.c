#include "winmem/headroom.h"

#include <criterion/criterion.h>

static const headroom_figures roomy = {
    .physical_bytes = 16 * GIB,
    .physical_available_bytes = 8 * GIB,
    .commit_limit_bytes = 20 * GIB,
    .commit_available_bytes = 10 * GIB,
};

static void expect_tightest(headroom_figures figures, const char *source, uint64_t total, uint64_t available)
{
    winmem_machine reading = headroom_tightest(&figures);
    cr_expect_str_eq(reading.source, source);
    cr_expect_eq(reading.total_bytes, total);
    cr_expect_eq(reading.available_bytes, available);
}

static headroom_figures in_job(uint64_t limit_bytes, uint64_t used_bytes)
{
    headroom_figures figures = roomy;
    figures.job_limit_bytes = limit_bytes;
    figures.job_used_bytes = used_bytes;
    return figures;
}

Test(headroom, physical_memory_binds_when_commit_has_more_left)
{
    expect_tightest(roomy, "machine", 16 * GIB, 8 * GIB);
}

Test(headroom, commit_binds_although_ram_is_free)
{
    headroom_figures figures = roomy;
    figures.commit_available_bytes = GIB;
    expect_tightest(figures, "commit", 20 * GIB, GIB);
}

Test(headroom, a_container_is_not_given_the_hosts_memory)
{
    expect_tightest(in_job(GIB, 256 * MIB), "job", GIB, 768 * MIB);
}

Test(headroom, a_job_beyond_its_limit_has_nothing_left)
{
    expect_tightest(in_job(GIB, 2 * GIB), "job", GIB, 0);
}

Test(headroom, a_generous_job_does_not_hide_the_machine)
{
    expect_tightest(in_job(64 * GIB, GIB), "machine", 16 * GIB, 8 * GIB);
}

Test(headroom, a_job_whose_use_is_unknown_is_neither_full_nor_empty)
{
    expect_tightest(in_job(GIB, UNKNOWN), "machine", 16 * GIB, 8 * GIB);
}

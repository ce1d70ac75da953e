#include "winmem/headroom.h"

static winmem_machine tighter(winmem_machine so_far, const char *source, uint64_t total, uint64_t available)
{
    available = least(available, total);
    return total && available < so_far.available_bytes ? (winmem_machine){source, total, available} : so_far;
}

winmem_machine headroom_tightest(const headroom_figures *figures)
{
    winmem_machine tightest = {"machine", figures->physical_bytes,
                               least(figures->physical_available_bytes, figures->physical_bytes)};
    tightest = tighter(tightest, "commit", figures->commit_limit_bytes, figures->commit_available_bytes);
    if (figures->job_used_bytes == UNKNOWN)
        return tightest;
    return tighter(tightest, "job", figures->job_limit_bytes,
                   excess(figures->job_limit_bytes, figures->job_used_bytes));
}

// Which of Windows' memory limits binds. Plain arithmetic, so it is tested on every system.
#pragma once

#include "winmem/winmem.h"

// A limit of 0 does not apply. The job's use may be UNKNOWN.
typedef struct {
    uint64_t physical_bytes, physical_available_bytes;
    uint64_t commit_limit_bytes, commit_available_bytes;
    uint64_t job_limit_bytes, job_used_bytes;
} headroom_figures;

// The limit with the least left.
winmem_machine headroom_tightest(const headroom_figures *figures);

#include "winmem/winmem.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void touch_memory(int sharing, size_t bytes)
{
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(block, MAP_FAILED);
    memset(block, 1, bytes);
}

Test(readings, a_process_is_charged_with_its_private_memory_only)
{
    winmem_process *self = winmem_process_open((uint32_t)getpid());
    winmem_usage before;
    winmem_usage after;
    cr_assert(winmem_process_usage(self, &before));
    touch_memory(MAP_PRIVATE, 32 * MIB);
    touch_memory(MAP_SHARED, 64 * MIB);
    cr_assert(winmem_process_usage(self, &after));
    uint64_t charged_bytes = winmem_charge(after) - winmem_charge(before);
    cr_assert(charged_bytes > 24 * MIB && charged_bytes < 64 * MIB);
    cr_assert_gt(after.working_set_bytes - before.working_set_bytes, 80 * MIB);
    winmem_process_close(self);
}

Test(readings, handles_and_cpu_time_are_exact)
{
    winmem_process *self = winmem_process_open((uint32_t)getpid());
    uint64_t handles = winmem_process_handles(self);
    for (int i = 0; i < 10; i++)
        cr_assert_geq(dup(STDERR_FILENO), 0);
    cr_assert_eq(winmem_process_handles(self), handles + 10);
    while (clock() < CLOCKS_PER_SEC / 20)
        continue;
    uint64_t cpu_ms = winmem_process_cpu_ms(self);
    cr_assert(cpu_ms >= 50 && cpu_ms <= (uint64_t)clock() / (CLOCKS_PER_SEC / 1000));
    winmem_process_close(self);
}

Test(readings, a_dead_process_gives_none)
{
    pid_t pid = fork();
    if (pid == 0)
        for (;;)
            pause();
    winmem_process *other = winmem_process_open((uint32_t)pid);
    winmem_usage usage;
    bool was_readable = winmem_process_usage(other, &usage);
    kill(pid, SIGKILL);
    cr_assert(was_readable);
    siginfo_t zombie;
    waitid(P_PID, (id_t)pid, &zombie, WEXITED | WNOWAIT);
    cr_assert_not(winmem_process_usage(other, &usage));
    waitpid(pid, NULL, 0);
    cr_assert(winmem_process_handles(other) == UNKNOWN && winmem_process_cpu_ms(other) == UNKNOWN);
    cr_assert_null(winmem_process_open((uint32_t)pid));
    winmem_process_close(other);
}

Test(readings, the_machine_can_be_read_with_no_descriptor_left)
{
    failure why;
    cr_assert(winmem_open(&why), "%s", why.text);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    winmem_machine reading;
    bool was_read = winmem_read_machine(&reading);
    setrlimit(RLIMIT_NOFILE, &limit);
    cr_assert(was_read && reading.available_bytes > 0 && reading.available_bytes < reading.total_bytes);
    cr_assert_leq(reading.total_bytes, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
    winmem_close();
}

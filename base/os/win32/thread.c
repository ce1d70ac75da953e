#include "base/os/thread.h"

#include "base/mem.h"

#include <process.h>
#include <stdlib.h>
#include <windows.h>

typedef struct {
    void (*run)(void *context);
    void *context;
} thread_work;

struct os_lock {
    SRWLOCK mutex;
    CONDITION_VARIABLE changed;
};

static unsigned __stdcall run_thread(void *argument)
{
    thread_work work = *(thread_work *)argument;
    free(argument);
    work.run(work.context);
    return 0;
}

bool os_thread_start(void (*run)(void *context), void *context)
{
    thread_work *work = mem_alloc(sizeof *work);
    *work = (thread_work){run, context};
    HANDLE thread = (HANDLE)_beginthreadex(NULL, 0, run_thread, work, 0, NULL);
    if (!thread) {
        free(work);
        return false;
    }
    CloseHandle(thread);
    return true;
}

os_lock *os_lock_new(void)
{
    os_lock *lock = mem_alloc(sizeof *lock);
    InitializeSRWLock(&lock->mutex);
    InitializeConditionVariable(&lock->changed);
    return lock;
}

void os_lock_free(os_lock *lock)
{
    free(lock);
}

void os_lock_enter(os_lock *lock)
{
    AcquireSRWLockExclusive(&lock->mutex);
}

void os_lock_leave(os_lock *lock)
{
    ReleaseSRWLockExclusive(&lock->mutex);
}

void os_lock_wait(os_lock *lock)
{
    SleepConditionVariableSRW(&lock->changed, &lock->mutex, INFINITE, 0);
}

void os_lock_wake_all(os_lock *lock)
{
    WakeAllConditionVariable(&lock->changed);
}

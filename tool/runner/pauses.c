#include "tool/runner/pauses.h"

#include "core/common/files.h"
#include "core/common/heap.h"

#include <stdlib.h>
#include <sys/syscall.h>

typedef enum { ALWAYS_TIMED, TIMED_BY_POINTER, TIMED_BY_MILLISECONDS } Timing;

static const struct {
    long call;
    Timing timing;
    unsigned argument;
} waits[] = {{SYS_nanosleep, ALWAYS_TIMED, 0},           {SYS_clock_nanosleep, ALWAYS_TIMED, 0},
             {SYS_restart_syscall, ALWAYS_TIMED, 0},     {SYS_futex, TIMED_BY_POINTER, 3},
             {SYS_pselect6, TIMED_BY_POINTER, 4},        {SYS_ppoll, TIMED_BY_POINTER, 2},
#ifdef SYS_poll
             {SYS_select, TIMED_BY_POINTER, 4},          {SYS_poll, TIMED_BY_MILLISECONDS, 2},
             {SYS_epoll_wait, TIMED_BY_MILLISECONDS, 3},
#endif
             {SYS_epoll_pwait, TIMED_BY_MILLISECONDS, 3}};

/* The file has "running", or the number of the system call that the thread is blocked in, and its six arguments. */
static bool is_in_timed_wait(int pid, int tid) {
    OWNED char *path = heap_format("/proc/%d/task/%d/syscall", pid, tid);
    OWNED char *line = file_read(path, 256, NULL);
    char *rest = line;
    long call = line ? strtol(line, &rest, 10) : 0;
    for (size_t i = 0; rest != line && i < COUNT_OF(waits); i++) {
        if (call != waits[i].call)
            continue;
        unsigned long long limit = 0;
        for (unsigned argument = 0; argument <= waits[i].argument; argument++)
            limit = strtoull(rest, &rest, 16);
        return waits[i].timing == ALWAYS_TIMED || (waits[i].timing == TIMED_BY_POINTER ? limit != 0 : (int)limit > 0);
    }
    return false;
}

bool handler_is_pausing(const Session *session) {
    int pid = session->faulted_pid;
    int tid = session->faulted_tid;
    return pid && (is_in_timed_wait(pid, tid) || (tid != pid && is_in_timed_wait(pid, pid)));
}

#include "tool/runner/pauses.h"

#include "tool/runner/thread_waits.h"

bool handler_is_pausing(const Session *session) {
    int pid = session->faulted_pid;
    int tid = session->faulted_tid;
    return pid &&
           (thread_wait_of(pid, tid) == THREAD_PAUSES || (tid != pid && thread_wait_of(pid, pid) == THREAD_PAUSES));
}

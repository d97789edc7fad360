/* What a process tells of its own crash, or of its child's. This may run in a signal handler, and so allocates nothing.
 */
#include "core/api/api.h"
#include "core/common/files.h"
#include "core/session/late_abort.h"
#include "core/session/session.h"
#include "core/stacks/capture.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { REPORT_SECONDS = 5 };

/* It is not hooked, so this is the driver's own. */
extern CUresult get_current_context(CUcontext *context) __asm__("cuCtxGetCurrent")
    __attribute__((weak, visibility("default")));

static void unblock(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void abort_now(int number) {
    (void)number;
    signal(SIGABRT, SIG_DFL);
    unblock(SIGABRT);
    raise(SIGABRT);
}

static void write_late_abort(const Session *session, void *caller) {
    static LateAbort late;
    static CapturedStack stack;
    static char path[sizeof session->folder + sizeof LATE_ABORT_FILE];
    stpcpy(stpcpy(stpcpy(path, session->folder), "/"), LATE_ABORT_FILE);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    late.pid = (uint64_t)getpid();
    stack_capture(&stack, caller);
    packed_begin(&late.stack);
    for (size_t i = 1; i < stack.count; i++) /* The first is in the signal handler. */
        packed_add_address(&late.stack, stack_locate_without_lock(stack.addresses[i]));
    file_write_at(file, &late, sizeof late, 0);
    close(file);
}

/* The driver or the unwinder may want a lock that is held, and the process has to die in any case. */
static void note_abort(const Session *session, void *caller) {
    CUcontext context;
    signal(SIGALRM, abort_now);
    unblock(SIGALRM);
    alarm(REPORT_SECONDS);
    if (get_current_context(&context) == CUDA_ERROR_DEINITIALIZED)
        write_late_abort(session, caller);
}

static bool take_recent_pid(Session *session, int pid) {
    for (size_t i = 0; i < SESSION_RECENT_PIDS; i++)
        if (atomic_compare_exchange_strong(&session->recent_pids[i], &(int32_t){pid}, 0))
            return true;
    return false;
}

static void count_crash(Session *session, int pid, int signal) {
    session->crash_signal = (uint32_t)signal;
    session->crash_pid = (uint32_t)pid;
    session->crashes++;
}

void session_note_killed_child(Session *session, int pid, int signal) {
    if (take_recent_pid(session, pid))
        count_crash(session, pid, signal);
}

void session_note_crash(Session *session, int signal) {
    take_recent_pid(session, getpid());
    count_crash(session, getpid(), signal);
    if (signal == SIGABRT && session->records && get_current_context)
        note_abort(session, __builtin_return_address(0));
}

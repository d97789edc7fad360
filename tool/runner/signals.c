#include "tool/runner/signals.h"

#include "core/common/clock.h"
#include "core/common/heap.h"
#include "core/place/mailbox.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int relayed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
static sigset_t original_mask;
static unsigned holds;
static bool wants_snapshot;

static sigset_t watched_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, MAILBOX_SIGNAL);
    sigaddset(&set, SIGRTMIN);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&set, relayed[i]);
    return set;
}

static bool asks_to_stop(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

void signals_hold(void) {
    sigset_t watched = watched_signals();
    if (!holds++)
        sigprocmask(SIG_BLOCK, &watched, &original_mask);
}

void signals_restore_for_child(void) {
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

bool signals_release(void) {
    sigset_t watched = watched_signals();
    bool stops = false;
    for (int number; (number = sigtimedwait(&watched, NULL, &(struct timespec){0})) > 0;)
        stops |= asks_to_stop(number);
    if (!--holds)
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
    return stops;
}

void signals_start_relay(SignalRelay *relay) {
    int ends[2];
    relay->witness = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t watched = watched_signals();
        int nowhere = open("/dev/null", O_WRONLY);
        for (size_t i = 0; i < COUNT_OF(relayed); i++)
            signal(relayed[i], SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        sigprocmask(SIG_UNBLOCK, &watched, NULL);
        dup2(ends[0], STDIN_FILENO);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        execlp("cat", "cat", NULL); /* Under its own name, so that `pkill cufault` does not look like the group's. */
        _exit(0);
    }
    close(ends[0]);
    relay->witness = MAX(pid, 0);
    relay->witness_input = ends[1];
    if (pid < 0)
        close(ends[1]);
}

void signals_stop_relay(SignalRelay *relay) {
    if (!relay->witness)
        return;
    close(relay->witness_input);
    kill(relay->witness, SIGKILL);
    waitpid(relay->witness, NULL, 0);
    relay->witness = 0;
}

static bool witness_died_of(SignalRelay *relay, int number) {
    siginfo_t end = {0};
    for (int waited_ms = 0; relay->witness && !end.si_pid && waited_ms < 100; waited_ms++) {
        nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
        waitid(P_PID, (id_t)relay->witness, &end, WEXITED | WNOHANG | WNOWAIT);
    }
    if (end.si_pid) {
        signals_stop_relay(relay);
        signals_start_relay(relay);
    }
    return end.si_pid && end.si_code != CLD_EXITED && end.si_status == number;
}

bool signals_wait(SignalRelay *relay, pid_t program, long nanoseconds) {
    sigset_t watched = watched_signals();
    siginfo_t info;
    int number = sigtimedwait(&watched, &info, &(struct timespec){0, nanoseconds});
    wants_snapshot |= number == SIGRTMIN;
    if (number <= 0 || number == SIGCHLD || number == MAILBOX_SIGNAL || number == SIGRTMIN)
        return false;
    if (!program || info.si_pid == program)
        return asks_to_stop(number);
    relay->passed |= (uint64_t)1 << number;
    bool is_the_groups = witness_died_of(relay, number) || (info.si_code == SI_KERNEL && number != SIGHUP);
    if (is_the_groups) { /* `timeout` signals cufault first, and then the group. */
        sigemptyset(&watched);
        sigaddset(&watched, number);
        sigtimedwait(&watched, NULL, &(struct timespec){0});
    }
    if (!is_the_groups || getpgid(program) != getpgrp())
        kill(program, number);
    return asks_to_stop(number);
}

bool signals_take_snapshot_request(void) {
    bool was_wanted = wants_snapshot;
    wants_snapshot = false;
    return was_wanted;
}

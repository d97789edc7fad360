#include "tool/runner/detach.h"

#include "core/common/claims.h"
#include "core/common/heap.h"
#include "core/common/problem.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void end_as(int status) {
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

/* Ctrl-Z stops the fork from starting more runs, and lets those that have started finish within their time limits. */
static _Noreturn void pass_signals_on(pid_t fork, const sigset_t *watched) {
    int status;
    while (waitpid(fork, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(watched, NULL);
        if (number == SIGTSTP) {
            kill(fork, SIGSTOP);
            raise(SIGSTOP);
            kill(fork, SIGCONT);
        } else if (number > 0 && number != SIGCHLD) {
            kill(fork, number);
        }
    }
    end_as(status);
}

void detach(void) {
    static const int passed[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
    sigset_t watched;
    sigset_t before;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        sigaddset(&watched, passed[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);
    pid_t first = getpid();
    fflush(NULL);
    pid_t pid = fork();
    if (pid > 0)
        pass_signals_on(pid, &watched);
    if (pid < 0) {
        say("error: cannot start a process: %s", strerror(errno));
        _exit(STATUS_TROUBLE);
    }
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != first)
        _exit(STATUS_INTERRUPTED);
    claim_leave_to_parent();
    sigprocmask(SIG_SETMASK, &before, NULL);
}

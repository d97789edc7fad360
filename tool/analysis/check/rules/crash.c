/* A death by a signal or by a sanitizer, with each thread's last call. */
#include "tool/analysis/check/walk.h"

#include <signal.h>

static void word(Finding *finding, Ending ending, uint64_t status) {
    const char *name = signal_name(ending.signal);
    if (ending.death == SANITIZER_KILLED)
        finding_say(finding, "a sanitizer ended process %" PRIu64 ", and the program ended with status %" PRIu64,
                    ending.pid, status);
    else if (ending.death == PROGRAM_DIED)
        finding_say(finding, "the program died of signal %d (%s)", ending.signal, name);
    else if (ending.death == WORKER_DIED)
        finding_say(finding, "process %" PRIu64 " died of signal %d (%s), and the program ended with status %" PRIu64,
                    ending.pid, ending.signal, name, status);
    else
        finding_say(finding,
                    "the program ended with status %" PRIu64 ", which is how a shell reports a death by signal %d (%s)",
                    status, ending.signal, name);
}

static void report(Walk *walk, const TraceRun *run) {
    Ending ending = walk_ending(walk, run);
    if (!ending.death || (ending.kind != END_CRASH && !ending.pid) || walk_has_explained(walk, run, END_CRASH))
        return;
    Finding *finding =
        walk_find_at_last_calls(walk, ending.kind == END_CRASH ? SEVERITY_ERROR : SEVERITY_NOTE, run, ending.pid);
    word(finding, ending, run->exit_status);
    if (ending.kind != END_CRASH)
        finding_fix(finding, "nothing, if that process is meant to die");
    else if (ending.death == SANITIZER_KILLED)
        finding_fix(finding, "read the sanitizer's report");
    else if (ending.signal == SIGKILL)
        finding_fix(finding, "look for who killed it: a time limit, or the kernel when the host ran out of memory");
    else
        finding_fix(finding, "look at what follows those calls in the program; a debugger names the line");
}

const CheckRule crash_rule = {"crash", .is_about_whole_run = true, .explain_run = report};

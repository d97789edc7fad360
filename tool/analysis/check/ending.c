/* crash, bad-exit and cut-trace: what is wrong with a run as a whole. */
#include "tool/analysis/check/rules.h"
#include "tool/analysis/check/shutdown.h"
#include "tool/analysis/check/stale_error.h"

#include <signal.h>
#include <stdlib.h>

enum { MOST_THREADS = 8, SHELL_SIGNAL_BASE = 128 };

/* The release that first wrote traces did not note which signals it had passed on. These are the ones that people send.
 */
static uint64_t passed_signal(const TraceRun *run) {
    uint64_t signal = run->signal;
    if (*facts_text(&run->facts, "passed_signal"))
        return facts_number(&run->facts, "passed_signal");
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT ? signal : 0;
}

/* A shell or a test runner whose child has crashed exits with 128 plus the signal. */
static uint64_t signal_behind_status(uint64_t status) {
    static const uint64_t fatal[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (status == SHELL_SIGNAL_BASE + fatal[i])
            return fatal[i];
    return 0;
}

RunEnd ending_of(const Walk *walk, const TraceRun *run) {
    uint64_t status = run->exit_status;
    if (!status)
        return END_WELL;
    if (passed_signal(run))
        return END_STOPPED;
    if (run->signal || facts_number(&run->facts, "sanitized.pid"))
        return END_CRASH;
    if (facts_number(&run->facts, "allowed_exit") ||
        (walk->options.allowed_statuses && status < 256 && walk->options.allowed_statuses[status]))
        return END_IN_ORDER;
    return facts_number(&run->facts, "crash.signal") || signal_behind_status(status) ? END_CRASH : END_BAD_EXIT;
}

/* The threads of a run whose calls came last. */
typedef struct {
    int64_t run;
    uint64_t pid; /* 0 for any. */
    uint64_t seqs[MOST_THREADS];
    size_t count; /* Of all threads, so it may be more than there are seqs. */
} LastCalls;

static void add_last_call(void *object, void *context) {
    const Thread *thread = object;
    LastCalls *last = context;
    if (process_of(thread)->walked.run->id != last->run ||
        (last->pid && (uint64_t)process_of(thread)->walked.pid != last->pid))
        return;
    last->count++;
    uint64_t seq = thread->previous_seq;
    for (size_t i = 0; i < MOST_THREADS; i++) {
        if (seq > last->seqs[i]) {
            uint64_t earlier = last->seqs[i];
            last->seqs[i] = seq;
            seq = earlier;
        }
    }
}

static Finding *find_at_last_calls(Walk *walk, CheckRule rule, Severity severity, int64_t run, uint64_t pid) {
    LastCalls last = {.run = run, .pid = pid};
    TraceCall row = {0};
    index_visit_objects(&walk->walker.threads, add_last_call, &last);
    trace_seek(walk->trace, last.seqs[0]);
    if (last.seqs[0])
        trace_next_call(walk->trace, &row);
    Finding *finding = walk_find_at(walk, rule, severity, row.seq, row.stack, (uint64_t)run);
    for (size_t i = 0; i < last.count && i < MOST_THREADS; i++)
        finding_detail(finding, last.seqs[i], "the last recorded call of %s thread", last.count > 1 ? "a" : "its");
    if (last.count > MOST_THREADS)
        finding_detail(finding, 0, "and %zu more threads, whose last calls were earlier", last.count - MOST_THREADS);
    return finding;
}

static const char *signal_name(uint64_t signal) {
    return signal < NSIG ? strsignal((int)signal) : "unknown";
}

static void report_crash(Walk *walk, const TraceRun *run, Severity severity) {
    uint64_t status = run->exit_status;
    uint64_t own = severity == SEVERITY_ERROR ? run->signal : 0;
    uint64_t workers = own ? 0 : facts_number(&run->facts, "crash.signal");
    uint64_t pid = workers ? facts_number(&run->facts, "crash.pid") : 0;
    uint64_t sanitized = own || workers ? 0 : facts_number(&run->facts, "sanitized.pid");
    Finding *finding = find_at_last_calls(walk, CHECK_CRASH, severity, run->id, sanitized ? sanitized : pid);
    if (sanitized)
        finding_say(finding, "a sanitizer ended process %" PRIu64 ", and the program ended with status %" PRIu64,
                    sanitized, status);
    else if (own)
        finding_say(finding, "the program died of signal %" PRIu64 " (%s)", own, signal_name(own));
    else if (workers)
        finding_say(finding,
                    "process %" PRIu64 " died of signal %" PRIu64 " (%s), and the program ended with status %" PRIu64,
                    pid, workers, signal_name(workers), status);
    else
        finding_say(finding,
                    "the program ended with status %" PRIu64 ", which is how a shell reports a death by signal %" PRIu64
                    " (%s)",
                    status, signal_behind_status(status), signal_name(signal_behind_status(status)));
    if (severity == SEVERITY_NOTE)
        finding_fix(finding, "nothing, if that process is meant to die");
    else if (sanitized)
        finding_fix(finding, "read the sanitizer's report");
    else if (status == SHELL_SIGNAL_BASE + SIGKILL)
        finding_fix(finding, "look for who killed it: a time limit, or the kernel when the host ran out of memory");
    else
        finding_fix(finding, "look at what follows those calls in the program; a debugger names the line");
}

static void report_bad_exit(Walk *walk, const TraceRun *run) {
    uint64_t passed = passed_signal(run);
    Finding *finding = find_at_last_calls(walk, CHECK_BAD_EXIT, passed ? SEVERITY_NOTE : SEVERITY_ERROR, run->id, 0);
    if (passed) {
        finding_say(finding, "the program was stopped by signal %" PRIu64 " (%s), which cufault sent or passed on",
                    passed, signal_name(passed));
        finding_fix(finding, "nothing, unless it had hung; what it would have done next was not checked");
    } else {
        finding_say(finding, "the program ended with status %" PRIu64 ", and nothing in its CUDA calls explains that",
                    run->exit_status);
        finding_fix(finding,
                    "read what it printed; if it is meant to give up with that status, add --allow-exit %" PRIu64,
                    run->exit_status);
    }
}

/* A finding that is suppressed explains nothing, or the run would pass. */
static bool has_rule(const Findings *findings, CheckRule rule) {
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i]->rule == rule && !findings->items[i]->is_suppressed)
            return true;
    return false;
}

static size_t count_errors(const Findings *findings) {
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i]->severity == SEVERITY_ERROR && !findings->items[i]->is_suppressed;
    return count;
}

static void report_end(Walk *walk, const TraceRun *run, bool is_explained) {
    RunEnd end = ending_of(walk, run);
    bool is_managed_access = has_rule(walk->findings, CHECK_MANAGED_ACCESS);
    size_t errors = count_errors(walk->findings);
    stale_error_report(walk, run, is_explained);
    size_t before_shutdown = count_errors(walk->findings);
    if (shutdown_report(walk, run) && count_errors(walk->findings) > before_shutdown)
        return;
    is_explained |= count_errors(walk->findings) > errors;
    if (end == END_CRASH && !is_managed_access)
        report_crash(walk, run, SEVERITY_ERROR);
    else if ((facts_number(&run->facts, "crash.signal") || facts_number(&run->facts, "sanitized.pid")) &&
             !is_managed_access)
        report_crash(walk, run, SEVERITY_NOTE);
    if (end == END_STOPPED || (end == END_BAD_EXIT && !is_explained))
        report_bad_exit(walk, run);
}

static void report_doubt(Walk *walk, const Doubt *doubt) {
    Finding *finding = walk_find_at(walk, CHECK_CUT_TRACE, SEVERITY_WARNING, 0, 0, (uint64_t)doubt->run);
    OWNED char *text = doubt_text(doubt);
    finding_say(finding, "%s, so not all of the run was checked", text);
    finding_fix(finding, "record it again, %s",
                doubt->kind == DOUBT_CAPPED_TRACE ? "with a larger --max-size or with none"
                                                  : "with room for all of it");
}

void ending_finish(Walk *walk) {
    const Doubts *doubts = &walk->findings->doubts;
    /* A program that the simulator could not serve has not failed by any fault of its own. */
    bool is_unfair = doubts_find(doubts, DOUBT_NO_RUNTIME) || doubts_find(doubts, DOUBT_NOT_SIMULATED) ||
                     doubts_find(doubts, DOUBT_RESULTS_MISFIT);
    bool is_explained = count_errors(walk->findings) || has_rule(walk->findings, CHECK_LOW_FREE);
    for (int64_t id = 0; !is_unfair && (id = trace_next_run(walk->trace, id));) {
        const TraceRun *run = walker_run(&walk->walker, id);
        if (!run->is_shrunk)
            report_end(walk, run, is_explained);
    }
    for (size_t i = 0; i < doubts->count; i++)
        if (doubt_effect(doubts->items[i].kind, CLAIM_NO_FINDINGS) == EFFECT_FINDING)
            report_doubt(walk, &doubts->items[i]);
}

/* A failure stayed the runtime's last error, and came out of a later check. The driver never sees that check, so this
 * rests on the account of the simulator's runtime, or else on where the thread stopped. */
#include "core/place/stored.h"
#include "tool/analysis/check/walk.h"

#include <signal.h>

#define FIX                                                                                                            \
    "call cudaGetLastError() where the failure is handled: only that clears it, and a later call that succeeds does "  \
    "not"

typedef struct {
    uint64_t seq;
    int64_t stack;
} CallAt;

/* Even a status that is allowed is no excuse: the program gave up on a failure that it had got over. */
static bool has_failed(const Walk *walk, const TraceRun *run) {
    EndKind end = walk_ending(walk, run).kind;
    return end != END_WELL && end != END_STOPPED;
}

static const char *runtime_name_of(int error) {
    const char *name = api_constant_name(api_runtime_errors, error);
    return name ? name : "an error";
}

typedef struct {
    WalkedThread walked;
    bool is_known, is_reader;
} Reader;

static bool is_of_reader(const Walker *walker, const TraceRun *run) {
    Reader *thread = walker->thread;
    if (thread->is_known)
        return thread->is_reader;
    const WalkedProcess *process = thread->walked.process;
    TraceThread row;
    thread->is_known = true;
    thread->is_reader = process->run->id == run->id &&
                        (uint64_t)process->pid == facts_number(&run->facts, FACT_STALE_PID) &&
                        trace_thread(walker->trace, thread->walked.id, &row) &&
                        (uint64_t)row.tid == facts_number(&run->facts, FACT_STALE_TID);
    return thread->is_reader;
}

/* The failure that the facts speak of, and the thread's last work. Either may be missing. */
static void find_calls(Trace *trace, const TraceRun *run, CallAt *failure, CallAt *work) {
    const Facts *facts = &run->facts;
    bool is_at_its_line = false;
    Walker walker;
    walker_begin(&walker, trace, (WalkerPlan){.thread_size = sizeof(Reader)}, NULL);
    for (TraceCall row; walker_next(&walker, &row);) {
        const ApiCall *api = row.call.variant->call;
        if (!is_of_reader(&walker, run))
            continue;
        if (trace_call_succeeded(&row) && (api_is_progress(api) || !work->seq))
            *work = (CallAt){row.seq, row.stack};
        if (!trace_call_failed(&row) || strcmp(api->name, facts_text(facts, FACT_STALE_CALL)) != 0)
            continue;
        bool fits =
            stored_stack_begins_at(facts_text(facts, FACT_STALE_FAILURE_STACK), &trace_place(trace, row.stack)->own);
        if (fits || !is_at_its_line)
            *failure = (CallAt){row.seq, row.stack};
        is_at_its_line |= fits;
    }
    walker_end(&walker);
}

/* Why the read may be harmless, or NULL. A program that names the error has taken it for one, and may still wait for
 * the GPU as it tidies up. */
static const char *doubt_about_read(const Walk *walk, const TraceRun *run) {
    const char *then = facts_text(&run->facts, FACT_STALE_THEN);
    if (!has_failed(walk, run) || !strcmp(then, "worked") || (*then && !facts_number(&run->facts, FACT_STALE_NAMED)))
        return "the program went on, so it may have meant only to clear the error";
    if (!facts_number(&run->facts, FACT_STALE_HANDLED))
        return "nothing shows that the program had handled the failure; if it had not, check that call's result";
    return NULL;
}

static void report_seen(Walk *walk, const TraceRun *run) {
    const Facts *facts = &run->facts;
    CallAt failure = {0};
    CallAt work = {0};
    find_calls(walk->trace, run, &failure, &work);
    CallAt lead = failure.seq ? failure : work;
    const char *doubt = doubt_about_read(walk, run);
    OWNED char *failed_in = stored_stack_text(facts_text(facts, FACT_STALE_FAILURE_STACK));
    OWNED char *read_in = stored_stack_text(facts_text(facts, FACT_STALE_READ_STACK));
    Finding *finding = walk_find_for_run(walk, doubt ? SEVERITY_NOTE : SEVERITY_ERROR, lead.seq, lead.stack, run);
    finding->leads_with_fatal = !doubt;
    finding_say(finding, "%s in %s returned a stale %s, which %s in %s had left as the last error",
                facts_text(facts, FACT_STALE_READER), read_in,
                runtime_name_of((int)facts_number(facts, FACT_STALE_ERROR)), facts_text(facts, FACT_STALE_FUNCTION),
                failed_in);
    if (!failure.seq)
        finding_detail(finding, 0, "the trace does not have that failure, so this is the thread's last work");
    else if (!doubt)
        finding_detail(finding, work.seq, "the work before that check had succeeded");
    if (doubt)
        finding_detail(finding, 0, "%s", doubt);
    else
        finding_detail(finding, 0, "its thread did no more work, and the program ended with status %" PRIu64,
                       run->exit_status);
    finding_fix(finding, FIX);
}

/* A thread, from its last failure in the runtime to the launch after which that would come out. */
typedef struct {
    WalkedThread walked;
    CallAt failure; /* Its seq is 0 if there is none, or if the thread has got past a launch since. */
    const char *name;
    int result;
    uint64_t launch;
    bool has_waited;
} StoppedThread;

/* Frameworks clear the error when their allocator is refused. */
static bool may_stay_behind(Trace *trace, const TraceCall *row) {
    const Place *place = trace_place(trace, row->stack);
    return place->is_through_runtime && !owner_is_cache(place->owner) && !error_is_sticky(row->result) &&
           !api_runs_kernel(row->call.variant->call);
}

static void follow_thread(Trace *trace, StoppedThread *thread, const TraceCall *row) {
    const ApiCall *api = row->call.variant->call;
    if (trace_call_failed(row) && !trace_call_is_routine(trace, row)) {
        CallAt failure = may_stay_behind(trace, row) ? (CallAt){row->seq, row->stack} : (CallAt){0};
        *thread =
            (StoppedThread){.walked = thread->walked, .failure = failure, .name = api->name, .result = row->result};
    } else if (!trace_call_succeeded(row)) {
        return;
    } else if (api_runs_kernel(api) && !thread->has_waited) {
        thread->launch = row->seq;
    } else if (thread->launch && api_is_progress(api)) {
        thread->failure = (CallAt){0};
    } else if (thread->launch && api_is_meant_to_wait(api)) {
        thread->has_waited = true;
    }
}

static StoppedThread find_stopped_thread(Trace *trace, int64_t run) {
    StoppedThread latest = {0};
    Walker walker;
    walker_begin(&walker, trace, (WalkerPlan){.thread_size = sizeof(StoppedThread)}, NULL);
    for (TraceCall row; walker_next(&walker, &row);) {
        StoppedThread *thread = walker.thread;
        if (row.dropped_before)
            thread->failure = (CallAt){0};
        follow_thread(trace, thread, &row);
    }
    FOR_EACH_OBJECT (const StoppedThread, thread, &walker.threads)
        if (thread->walked.process->run->id == run && thread->failure.seq && thread->launch > latest.launch)
            latest = *thread;
    walker_end(&walker);
    return latest;
}

static void report_likely(Walk *walk, const TraceRun *run) {
    StoppedThread thread = find_stopped_thread(walk->trace, run->id);
    if (!thread.launch)
        return;
    Finding *finding = walk_find_for_run(walk, SEVERITY_NOTE, thread.failure.seq, thread.failure.stack, run);
    finding->leads_with_fatal = !thread.has_waited;
    finding_say(finding,
                "it is %s that a check after a launch returned a stale %s, which %s had left as the last error",
                thread.has_waited ? "possible" : "likely", runtime_name_of(thread.result), thread.name);
    finding_detail(finding, thread.launch, "the thread went on from that failure, but %s",
                   thread.has_waited ? "only as far as a launch and a wait that both succeeded"
                                     : "stopped right after a launch that succeeded, and never waited for it");
    finding_detail(finding, 0,
                   "the program ended with status %" PRIu64
                   "; a trace does not show cudaGetLastError, but a run with --driver sim does",
                   run->exit_status);
    finding_fix(finding, FIX);
}

/* Without the simulator's account it only guesses, and so keeps quiet if an error has explained the end. */
static void report(Walk *walk, const TraceRun *run) {
    bool is_simulated = !strcmp(facts_text(&run->facts, FACT_DRIVER), "sim");
    bool gave_up = has_failed(walk, run) && (!run->signal || run->signal == SIGABRT);
    if (facts_number(&run->facts, FACT_STALE_PID))
        report_seen(walk, run);
    else if (!is_simulated && gave_up && !walk_has_explained(walk, run, END_BAD_EXIT) &&
             run->last_whole_seq == UINT64_MAX)
        report_likely(walk, run);
}

const CheckRule stale_error_rule = {"stale-error", .explain_run = report};

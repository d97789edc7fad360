#include "core/store/routine.h"
#include "tool/analysis/check/lifetimes.h"
#include "tool/analysis/check/rules.h"
#include "tool/analysis/check/shutdown.h"

#include <stdlib.h>
#include <sys/param.h>

static void begin_process(void *object, void *walk) {
    Process *process = object;
    const TraceRun *run = process->walked.run;
    history_begin_in_run(&process->history, run);
    process->history.on_release = growth_release;
    process->history.listener = process;
    process->end = ending_of(walk, run);
    process->ended_badly = process->end == END_BAD_EXIT || process->end == END_CRASH;
    process->is_whole = run->last_whole_seq == UINT64_MAX && !run->signal && !run->is_shrunk && !run->is_snapshot;
    process->has_managed_fault = facts_number(&run->facts, "managed.address") &&
                                 facts_number(&run->facts, "managed.pid") == (uint64_t)process->walked.pid;
}

static void add_circumstances(const Walk *walk, Finding *finding) {
    const TraceRemark *remark = walk->row->remark;
    OWNED char *log = heap_copy(remark ? remark->log : "");
    for (char *rest = *log ? log : NULL; rest;) {
        const char *line = strsep(&rest, "\n");
        if (!text_starts_with(line, "Returning "))
            finding_detail(finding, 0, "the driver said: %s", line);
    }
    if (remark && trace_call_injected(walk->row))
        finding_detail(finding, 0, "the failure was injected%s%s", *remark->rule ? " by " : "", remark->rule);
}

/* The error is that of the work, so the wait got to its end. */
static bool has_waited(const Walk *walk) {
    return walk->wait.scope && walk->row->result != CUDA_ERROR_NOT_READY && !cause_is_misuse(walk->cause.kind) &&
           (api_is_meant_to_wait(walk->api) ||
            (walk->row->remark && walk->row->remark->injection == INJECTION_DELIVERED));
}

static void take_failure(Walk *walk) {
    static Finding *(*const explainers[])(Walk *) = {answers_explain,      ignored_explain,   mappings_explain,
                                                     misuse_explain,       transient_explain, shortage_explain,
                                                     preconditions_explain};
    const TraceCall *row = walk->row;
    Process *process = walk->process;
    if (shutdown_refused(row)) /* Whether the program died of it is for that rule to say. */
        return;
    walk->cause = cause_of_failure(&process->history, walk->call, row->result);
    if (!walk_knows_history(walk) && cause_needs_history(walk->cause.kind))
        walk->cause = (Cause){.kind = CAUSE_BAD_ARGUMENT};
    Finding *finding = NULL;
    for (size_t i = 0; !finding; i++)
        finding = explainers[i](walk);
    finding->count += walk->displaced;
    walk->displaced = 0;
    if (finding->seq == row->seq) {
        finding->thread = row->thread;
        finding->bytes = walk_bytes(walk);
        add_circumstances(walk, finding);
    }
    if (trace_call_is_routine(walk->trace, row))
        finding->has_routine_failure = true;
    else
        finding->has_real_failure = true;

    Failure failure = {row->seq,        saturating_add(row->start_ns, row->duration_ns),
                       row->thread,     walk->api->id,
                       row->result,     arg_ptr(walk->call),
                       walk_bytes(walk)};
    process->recent[process->failure_count++ % RECENT_FAILURES] = failure;
    if (walk->api->ordering == ORDERING_ENDS_CAPTURE && !trace_call_injected(row))
        captures_follow(&process->timeline.captures, walk->call, walk->place.stream, row->seq);
    if (has_waited(walk)) {
        races_follow_failed_wait(walk);
        timeline_follow(&process->timeline, &process->history, walk->call, &walk->place, walk->wait, row->seq);
    }
    if (walk->api->call_class == CLASS_QUERY)
        return;
    if (walk->api->effect == API_ACQUIRES || walk->api->id == API_cuMemSetAccess)
        walk->thread->unmet = failure;
    if (!walk->thread->last_failure)
        walk->thread->stuck_since = row->seq;
    walk->thread->last_failure = finding;
    walk->thread->last_failure_bytes = walk_bytes(walk);
    walk->thread->last_failure_seq = row->seq;
    mappings_fail(walk);
    retries_fail(walk, finding);
    leaks_fail(walk, &failure);
    null_pointers_fail(walk, &failure);
    unchecked_fail(walk);
    if (walk->cause.kind == CAUSE_KERNEL_FAULT)
        null_pointers_fault(walk);
    if (row->result == CUDA_ERROR_OUT_OF_MEMORY && !trace_call_injected(row) && !cause_is_impossible_size(walk->call)) {
        growth_run_out(walk);
        contexts_run_out(walk);
    }
}

static void follow_order(Walk *walk) {
    Process *process = walk->process;
    if (walk->api->ordering == ORDERING_BEGINS_CAPTURE)
        process->broken_capture = NULL;
    if (timeline_starts_work(walk->call, &walk->place, walk->wait))
        order_add_work(&process->timeline.order, &walk->place, walk->row->seq);
    timeline_follow(&process->timeline, &process->history, walk->call, &walk->place, walk->wait, walk->row->seq);
}

static void take_acquisition(Walk *walk, Resource *made) {
    if (api_kind_is_memory(made->entry.kind)) {
        made->stack = walk->row->stack;
        made->is_of_graph |= walk->place.capture != 0;
        if (made->entry.kind == KIND_MAPPING)
            mappings_acquire(walk, made);
        null_pointers_acquire(walk, made);
        leaks_acquire(walk, made);
        lifetimes_acquire(walk, made);
        races_acquire(walk, made);
        sharing_acquire(walk, made);
        contexts_acquire(walk, made);
    }
    if (api_acquires(walk->api))
        growth_acquire(walk, made);
}

static void take_success(Walk *walk) {
    ApiClass call_class = walk->api->call_class;
    uses_find(walk);
    answers_follow(walk);
    ignored_follow(walk);
    mappings_follow(walk);
    host_pointers_follow(walk);
    misuse_follow(walk);
    transient_follow(walk);
    retries_follow(walk);
    managed_follow(walk);
    leaks_follow(walk);
    lifetimes_follow(walk);
    unchecked_follow(walk);
    races_follow(walk);
    sharing_follow(walk);
    rounds_follow(walk);
    growth_follow(walk);
    contexts_follow(walk);
    null_pointers_follow(walk);
    follow_order(walk);
    if (call_class == CLASS_ALLOC || call_class == CLASS_COPY || call_class == CLASS_LAUNCH)
        walk->thread->last_failure = NULL;
    Resource *made = history_apply(&walk->process->history, walk->walker.caller.context, walk->call, walk->row->seq);
    if (made && made->entry.seq == walk->row->seq)
        take_acquisition(walk, made);
}

/* The guard catches one thread while it keeps another in a call. */
static void take_unfinished(Walk *walk) {
    if (walk->process->has_managed_fault) {
        managed_follow(walk);
        return;
    }
    uint64_t signal = walk->process->walked.run->signal;
    Finding *finding = walk_find(walk, CHECK_FAILED_CALL, SEVERITY_NOTE, UINT64_MAX);
    finding_say(finding, "%s had not returned when %s%s%s", walk->api->name,
                walk->process->walked.run->is_snapshot ? "the snapshot was taken" : "the process ended",
                signal ? ": " : "", signal ? strsignal((int)signal) : "");
    finding_fix(finding, "if it hung, look at what its stream waits for; if it crashed, at the handles and host "
                         "pointers that it was given");
}

/* Whatever was still open may have been settled by the calls that --keep-last has dropped. */
static void pass_over_gap(Thread *thread) {
    Process *process = (Process *)thread->walked.process;
    uint64_t gap = process->walked.run->last_gap;
    if (process->gap_passed < gap) {
        process->gap_passed = gap;
        order_clear(&process->timeline.order);
        races_forget(process);
        graph_uses_clear(&process->graph_uses);
    }
    if (thread->previous_seq >= gap)
        return;
    index_free_objects(&thread->chains, NULL);
    leaks_forget(thread);
    thread->unmet = (Failure){0};
    thread->refusal = (Refused){0};
    thread->last_failure = thread->refused_by_nvml = NULL;
}

static void take_call(Walk *walk, const TraceCall *row) {
    Thread *thread = walk->thread = walk->walker.thread;
    Process *process = walk->process = walk->walker.process;
    pass_over_gap(thread);
    walk->row = row;
    walk->call = &row->call;
    walk->api = row->call.variant->call;
    walk->place = timeline_place(&process->timeline, &process->history, walk->walker.caller, walk->call);
    walk->wait = timeline_wait(&process->history, walk->call);
    walk->findings->calls += trace_call_count(row);
    idleness_until(&thread->idleness, row);
    if (!row->finished)
        take_unfinished(walk);
    else if (trace_call_succeeded(row))
        take_success(walk);
    else if (trace_call_failed(row) && !trace_call_is_probe(walk->trace, row))
        take_failure(walk);
    thread->previous_seq = row->seq;
}

typedef struct {
    Walk *walk;
    const Thread *gave_up; /* The thread with the last failure that it did not go on from, in a run that ended badly. */
} Ending;

/* Attempts at one request are told best from the first of them. */
static void note_fatal_failure(const Thread *thread) {
    Finding *finding = thread->last_failure;
    bool is_same_request = finding->seq >= thread->stuck_since && finding->bytes == thread->last_failure_bytes;
    finding->leads_with_fatal |= is_same_request && finding->thread == thread->walked.id;
    if (thread->last_failure_seq > MAX(finding->seq, finding->fatal_seq))
        finding->fatal_seq = thread->last_failure_seq;
}

static void finish_thread(void *object, void *context) {
    Ending *ending = context;
    Thread *thread = object;
    pass_over_gap(thread);
    retries_finish(thread);
    leaks_finish(ending->walk, thread);
    if (!thread->last_failure || !process_of(thread)->ended_badly)
        return;
    note_fatal_failure(thread);
    if (!ending->gave_up || thread->last_failure_seq > ending->gave_up->last_failure_seq)
        ending->gave_up = thread;
}

static void finish_process(void *process, void *context) {
    Walk *walk = context;
    walk->process = process;
    mappings_finish(walk);
    managed_finish(walk);
    growth_finish(walk);
    contexts_finish(walk);
}

static void end_thread(void *object) {
    Thread *thread = object;
    index_free_objects(&thread->chains, NULL);
    free(thread->suspects);
}

static void end_process(void *object) {
    Process *process = object;
    history_end(&process->history);
    timeline_clear(&process->timeline);
    races_forget(process);
    sharing_forget(process);
    graph_uses_clear(&process->graph_uses);
    growth_forget(process);
    index_clear(&process->optional_parameters);
    free(process->stale_imports);
    free(process->survival_unknown);
}

static int worst_first(const void *a, const void *b) {
    const Finding *left = *(Finding *const *)a;
    const Finding *right = *(Finding *const *)b;
    if (left->severity != right->severity)
        return (int)right->severity - (int)left->severity;
    if (left->seq != right->seq)
        return compare_amounts(left->seq, right->seq);
    return (int)left->rule - (int)right->rule;
}

/* A failure that would be no finding by itself is one if nothing else explains a bad end. */
static void finish(Walk *walk) {
    Findings *findings = walk->findings;
    Ending ending = {.walk = walk};
    index_visit_objects(&walk->walker.threads, finish_thread, &ending);
    index_visit_objects(&walk->walker.processes, finish_process, walk);
    lifetimes_finish(walk);
    sharing_finish(walk);
    shortage_finish(walk);
    transient_finish(findings);
    if (ending.gave_up && !findings_count(findings, SEVERITY_ERROR)) {
        ending.gave_up->last_failure->severity = SEVERITY_ERROR;
        finding_detail(ending.gave_up->last_failure, 0,
                       "its thread did no more work, and the program ended with status %" PRIu64,
                       process_of(ending.gave_up)->walked.run->exit_status);
    }
    answers_finish(walk);
    ending_finish(walk);
    if (findings->count)
        qsort(findings->items, findings->count, sizeof(Finding *), worst_first);
}

static void walk_trace(Trace *trace, const CheckOptions *options, const Index *fatal_seqs, Findings *findings) {
    Walk walk = {.trace = trace, .options = *options, .fatal_seqs = fatal_seqs, .findings = findings};
    *findings = (Findings){0};
    if (options->lifetimes)
        lifetimes_clear(options->lifetimes);
    trace_doubts(trace, &findings->doubts);
    walker_begin(&walk.walker, trace,
                 (WalkerPlan){sizeof(Process), sizeof(Thread), begin_process, end_process, end_thread}, &walk);
    for (TraceCall row; walker_next(&walk.walker, &row);)
        take_call(&walk, &row);
    walk.row = NULL;
    finish(&walk);
    walker_end(&walk.walker);
    free(walk.uses.items);
    index_clear(&walk.groups);
    index_clear(&walk.sites);
    index_clear(&walk.own_lines);
    index_clear(&walk.own_stacks);
    index_clear(&walk.shutdown_stacks);
    index_clear(&walk.site_names);
    index_clear(&walk.stack_lines);
    index_clear(&walk.suppressed_sites);
}

/* Only the end of a trace shows which failure was fatal, so a finding that has to lead with a later one takes a second
 * pass. */
bool check_trace(Trace *trace, const CheckOptions *options, Findings *findings, Problem *problem) {
    Index fatal_seqs = {0};
    walk_trace(trace, options, &fatal_seqs, findings);
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i]->fatal_seq && !findings->items[i]->leads_with_fatal)
            index_put(&fatal_seqs, findings->items[i]->fatal_seq, true);
    if (fatal_seqs.count) {
        findings_free(findings);
        walk_trace(trace, options, &fatal_seqs, findings);
    }
    index_clear(&fatal_seqs);
    findings_drop_suppressed(findings);
    return trace_check(trace, problem);
}

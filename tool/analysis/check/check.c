#include "core/store/routine.h"
#include "tool/analysis/check/walk.h"

#include <stdlib.h>

Finding *walk_find_at(Walk *walk, CheckRule rule, Severity severity, uint64_t seq, int64_t stack, uint64_t variant) {
    uint64_t key =
        hash_word(hash_word(hash_word(attempt_site(walk->trace, &walk->sites, stack), rule), severity), variant);
    Finding *finding = as_pointer(index_get(&walk->groups, key));
    if (!finding) {
        finding = heap_zeroed(sizeof *finding);
        *finding = (Finding){.rule = rule, .severity = severity, .seq = seq, .stack = stack};
        APPEND(walk->findings->items, walk->findings->count) = finding;
        index_put(&walk->groups, key, (uintptr_t)finding);
    }
    finding->count++;
    return finding;
}

Finding *walk_find(Walk *walk, CheckRule rule, Severity severity, uint64_t variant) {
    variant = hash_word(hash_word(hash_word(1, variant), walk->api->id), (uint64_t)walk->row->result);
    return walk_find_at(walk, rule, severity, walk->row->seq, walk->row->stack, variant);
}

uint64_t walk_bytes(const Walk *walk) {
    uint64_t bytes = 0;
    call_bytes(walk->call, &bytes);
    return bytes;
}

void walk_inputs(const Walk *walk, FieldVisitor *visit, void *context) {
    for (unsigned arg = 0; arg < walk->call->variant->arg_count; arg++)
        if (walk->call->variant->args[arg].passing != API_OUT && !call_visit(walk->call, arg, visit, context))
            return;
}

static Process *process_for(Walk *walk, int64_t id) {
    bool is_new = !index_get(&walk->processes, (uint64_t)id);
    Process *process = index_object(&walk->processes, (uint64_t)id, sizeof *process);
    if (!is_new)
        return process;
    const Facts *facts = &process->facts;
    trace_process(walk->trace, id, &process->row);
    trace_facts(walk->trace, process->row.run, &process->facts);
    history_begin(&process->history);
    process->history.granularity = facts_number(facts, "gpu.0.granularity");
    process->last_whole_seq = *facts_text(facts, "cut.after") ? facts_number(facts, "cut.after") : UINT64_MAX;
    process->end = ending_of(walk, facts);
    process->ended_badly = process->end == END_BAD_EXIT || process->end == END_CRASH;
    process->is_whole =
        process->last_whole_seq == UINT64_MAX && !facts_number(facts, "signal") && !facts_number(facts, "shrunk");
    process->has_managed_fault =
        facts_number(facts, "managed.address") && facts_number(facts, "managed.pid") == (uint64_t)process->row.pid;
    return process;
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

static void take_failure(Walk *walk) {
    static Finding *(*const explainers[])(Walk *) = {ignored_explain,   mappings_explain, misuse_explain,
                                                     transient_explain, shortage_explain, preconditions_explain};
    const TraceCall *row = walk->row;
    Process *process = walk->process;
    walk->cause = cause_of_failure(&process->history, walk->call, row->result);
    if (row->seq > process->last_whole_seq && cause_needs_history(walk->cause.kind))
        walk->cause = (Cause){.kind = CAUSE_BAD_ARGUMENT};
    Finding *finding = NULL;
    for (size_t i = 0; !finding; i++)
        finding = explainers[i](walk);
    if (finding->seq == row->seq)
        add_circumstances(walk, finding);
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
        streams_follow_captures(walk);
    if (walk->api->call_class == CLASS_QUERY)
        return;
    if (walk->api->effect == API_ACQUIRES || walk->api->id == API_cuMemSetAccess)
        walk->thread->unmet = failure;
    walk->thread->last_failure = finding;
    walk->thread->last_failure_seq = row->seq;
    mappings_fail(walk);
    retries_fail(walk, finding);
    leaks_fail(walk, &failure);
}

static void take_success(Walk *walk) {
    ApiClass call_class = walk->api->call_class;
    ignored_follow(walk);
    mappings_follow(walk);
    misuse_follow(walk);
    transient_follow(walk);
    retries_follow(walk);
    managed_follow(walk);
    leaks_follow(walk);
    streams_follow(walk);
    if (call_class == CLASS_ALLOC || call_class == CLASS_COPY || call_class == CLASS_LAUNCH)
        walk->thread->last_failure = NULL;
    Resource *made = history_apply(&walk->process->history, &walk->thread->contexts, walk->call, walk->row->seq);
    if (made && made->entry.seq == walk->row->seq && api_kind_is_memory(made->entry.kind)) {
        made->stack = walk->row->stack;
        made->is_captured = walk->place.capture;
        if (made->entry.kind == KIND_MAPPING)
            mappings_acquire(walk, made);
        leaks_acquire(walk, made);
    }
}

static void take_unfinished(Walk *walk) {
    uint64_t signal = facts_number(&walk->process->facts, "signal");
    Finding *finding = walk_find(walk, CHECK_FAILED_CALL, SEVERITY_NOTE, UINT64_MAX);
    finding_say(finding, "%s had not returned when the process ended%s%s", walk->api->name, signal ? ": " : "",
                signal ? strsignal((int)signal) : "");
    finding_fix(finding, "if it hung, look at what its stream waits for; if it crashed, at the handles and host "
                         "pointers that it was given");
}

static void take_call(Walk *walk, const TraceCall *row, const TraceThread *recorded) {
    Thread *thread = index_object(&walk->threads, (uint64_t)recorded->id, sizeof *thread);
    if (!thread->process) {
        thread->id = recorded->id;
        thread->number = recorded->number;
        thread->process = process_for(walk, recorded->process);
    }
    walk->row = row;
    walk->call = &row->call;
    walk->api = row->call.variant->call;
    walk->thread = thread;
    walk->process = thread->process;
    walk->place = streams_place(walk);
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

static void finish_thread(void *object, void *context) {
    Ending *ending = context;
    Thread *thread = object;
    retries_finish(thread);
    leaks_finish(ending->walk, thread);
    if (thread->last_failure && thread->process->ended_badly &&
        (!ending->gave_up || thread->last_failure_seq > ending->gave_up->last_failure_seq))
        ending->gave_up = thread;
}

static void finish_process(void *process, void *context) {
    Walk *walk = context;
    walk->process = process;
    mappings_finish(walk);
    managed_finish(walk);
}

static void end_thread(void *object) {
    Thread *thread = object;
    context_stack_clear(&thread->contexts);
    index_free_objects(&thread->chains, NULL);
    free(thread->suspects);
}

static void end_process(void *object) {
    Process *process = object;
    history_end(&process->history);
    order_clear(&process->order);
    index_free_objects(&process->streams, NULL);
    captures_clear(&process->captures);
    facts_free(&process->facts);
    free(process->survival_unknown);
}

static int worst_first(const void *a, const void *b) {
    const Finding *left = *(Finding *const *)a;
    const Finding *right = *(Finding *const *)b;
    if (left->severity != right->severity)
        return (int)right->severity - (int)left->severity;
    return left->seq != right->seq ? (left->seq > right->seq) - (left->seq < right->seq)
                                   : (int)left->rule - (int)right->rule;
}

/* A failure that would be no finding by itself is one if nothing else explains a bad end. */
static void finish(Walk *walk) {
    Findings *findings = walk->findings;
    Ending ending = {.walk = walk};
    index_visit_objects(&walk->threads, finish_thread, &ending);
    index_visit_objects(&walk->processes, finish_process, walk);
    shortage_finish(walk);
    transient_finish(findings);
    if (ending.gave_up && !findings_count(findings, SEVERITY_ERROR)) {
        ending.gave_up->last_failure->severity = SEVERITY_ERROR;
        finding_detail(ending.gave_up->last_failure, 0,
                       "its thread did no more work, and the program ended with status %s",
                       facts_text(&ending.gave_up->process->facts, "exit_status"));
    }
    ending_finish(walk);
    if (findings->count)
        qsort(findings->items, findings->count, sizeof(Finding *), worst_first);
}

bool check_trace(Trace *trace, const bool *allowed_statuses, Findings *findings, Problem *problem) {
    Walk walk = {.trace = trace, .allowed_statuses = allowed_statuses, .findings = findings};
    TraceThread thread;
    *findings = (Findings){0};
    trace_doubts(trace, &findings->doubts);
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row) && trace_thread(trace, row.thread, &thread);)
        take_call(&walk, &row, &thread);
    walk.row = NULL;
    finish(&walk);
    index_free_objects(&walk.threads, end_thread);
    index_free_objects(&walk.processes, end_process);
    index_clear(&walk.groups);
    index_clear(&walk.sites);
    return trace_check(trace, problem);
}

#include "replayer/planner.h"

#include "core/store/routine.h"

#include <stdlib.h>

/* After a cut, calls are missing, so what follows cannot be made as it was. */
static uint64_t last_whole_seq(Trace *trace, int64_t process_id) {
    TraceProcess process = {0};
    Facts facts = {0};
    trace_process(trace, process_id, &process);
    trace_facts(trace, process.run, &facts);
    uint64_t seq = *facts_text(&facts, "cut.after") ? facts_number(&facts, "cut.after") : UINT64_MAX;
    facts_free(&facts);
    return seq;
}

void planner_begin(Planner *planner, Trace *trace, int64_t process, const ReplaySettings *settings, StepSink sink,
                   SharedSizes *shared_sizes) {
    *planner = (Planner){.trace = trace,
                         .settings = settings,
                         .sink = sink,
                         .shared_sizes = shared_sizes,
                         .last_whole_seq = last_whole_seq(trace, process)};
    history_begin(&planner->history);
    budget_begin(&planner->budget);
}

void planner_end(Planner *planner) {
    history_end(&planner->history);
    budget_end(&planner->budget);
    while (planner->early_variable_count)
        resource_let_go(planner->early_variables[--planner->early_variable_count]);
    free(planner->early_variables);
}

Resource *planner_context(const Planner *planner) {
    return history_live(&planner->history, KIND_CONTEXT, context_stack_top(&planner->thread->contexts), 1);
}

int planner_device(const Planner *planner) {
    const Resource *context = planner_context(planner);
    return context && context->entry.device >= 0 && context->entry.device < BUDGET_DEVICES ? context->entry.device : 0;
}

/* A number that named no device then names none here. */
int planner_device_here(const Planner *planner, int recorded) {
    const ReplaySettings *settings = planner->settings;
    if (recorded < 0 || !settings->recorded_devices)
        return recorded;
    if (recorded < settings->recorded_devices)
        return settings->device_map[recorded];
    return recorded < settings->devices_here ? settings->devices_here : recorded;
}

static bool has_folded_peers(const Planner *planner) {
    const Call *call = &planner->row->call;
    ApiCallId id = call->variant->call->id;
    const Resource *peer = id == API_cuCtxEnablePeerAccess || id == API_cuCtxDisablePeerAccess
                               ? history_live(&planner->history, KIND_CONTEXT, arg_peer(call), 1)
                               : NULL;
    int device = peer ? planner_device(planner) : 0;
    return peer && peer->entry.device != device &&
           planner_device_here(planner, peer->entry.device) == planner_device_here(planner, device);
}

static SkipReason reason_to_skip(const Planner *planner) {
    const TraceCall *row = planner->row;
    if (row->seq > planner->last_whole_seq)
        return SKIP_AFTER_CUT;
    if (!row->finished)
        return SKIP_UNFINISHED;
    if (row->result == CUDA_ERROR_DEINITIALIZED)
        return SKIP_AFTER_SHUTDOWN;
    if (row->call.variant->call->is_only_recorded)
        return SKIP_ONLY_RECORDED;
    return has_folded_peers(planner) ? SKIP_SAME_DEVICE : SKIP_NONE;
}

/* The CUDA runtime gets a primary context's handle from the driver's private tables, and makes it current before it
 * retains it. The replay makes it current as soon as a call has shown which context it is. */
static bool postpones_context(Planner *planner) {
    const TraceCall *row = planner->row;
    PlannedThread *thread = planner->thread;
    if (row->call.variant->call->id == API_cuCtxSetCurrent && trace_call_succeeded(row))
        return thread->awaits_context = arg_context(&row->call) &&
                                        !history_live(&planner->history, KIND_CONTEXT, arg_context(&row->call), 1);
    if (thread->awaits_context && planner_context(planner)) {
        Step *helper = planner->sink.begin(planner->sink.context);
        helper->is_helper = true;
        STEP_BECOME(helper, cuCtxSetCurrent, 0);
        step_add_gap(helper, FILL_RESOURCE, &helper->call.args[0], planner_context(planner), 0);
        planner->sink.end(helper, planner->sink.context);
        thread->awaits_context = false;
    }
    return false;
}

static void copy_call(Step *step, const TraceCall *row) {
    uint64_t *words = memcpy(step_words(step, row->word_count), row->words, row->word_count * sizeof *words);
    Call *call = &step->call;
    call_unpack(row->call.variant, words, row->word_count, call);
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++)
        if (call->variant->args[arg].passing == API_OUT)
            call->args[arg] = call->args[arg] || call->uncaptured >> arg & 1 ? WANTED : 0;
}

void planner_take(Planner *planner, PlannedThread *thread, const TraceCall *row) {
    const ApiVariant *variant = row->call.variant;
    planner->row = row;
    planner->thread = thread;
    bool is_postponed = postpones_context(planner);
    SkipReason reason = reason_to_skip(planner);
    if (!reason)
        stand_in_prepare(planner);

    Step *step = planner->sink.begin(planner->sink.context);
    step->is_moot = is_postponed;
    step->outcome = (Outcome){.seq = row->seq,
                              .recorded = row->result,
                              .call = variant->call->id,
                              .reason = reason,
                              .had_failed = trace_call_failed(row) && !trace_call_is_probe(planner->trace, row),
                              .is_routine = trace_call_is_routine(planner->trace, row),
                              .was_injected = trace_call_injected(row),
                              .stack = row->stack};
    copy_call(step, row);
    if (step->outcome.had_failed)
        step->outcome.cause = cause_of_failure(&planner->history, &row->call, row->result);
    if (!reason && !is_postponed && !stand_in_replace(planner, step))
        gaps_find(planner, step);
    pressure_follow(planner, step);
    if (trace_call_succeeded(row)) {
        step->made = resource_hold(history_apply(&planner->history, &thread->contexts, &row->call, row->seq));
        step->made_arg = api_acquires(variant->call) && !step->is_stand_in ? variant->subject_arg : 0;
        stand_in_adopt(planner, step);
    }
    planner->sink.end(step, planner->sink.context);
}

/* Threads that race must still not release memory under a copy. So a wait comes after the copies and memsets that it
 * waited for in the recording, and a release after the wait that saw the last of them end. The stand-in kernel touches
 * nothing, and so may be overtaken. */
#include "replayer/plan.h"

static void follow_wait(Planner *planner, Step *step, const CallTarget *target, Wait wait) {
    Order *order = &planner->timeline.order;
    VectorClock ahead = {0};
    order_ahead_of_wait(order, &planner->row->call, target, wait, &ahead);
    for (WorkId work = {0}; order_find_unfinished_among(order, &ahead, work.slot, &work); work.slot++) {
        step_add_predecessor(step, work.number);
        index_put(&planner->wait_of_slot, work.slot, planner->row->seq);
    }
    vector_clock_clear(&ahead);
}

/* A wait knows only of each stream's newest work, so that has to come after the rest. */
static void follow_work(Planner *planner, Step *step, const CallTarget *target) {
    Order *order = &planner->timeline.order;
    WorkId work;
    if (order_find_unfinished_in_stream(order, target->stream, &work))
        step_add_predecessor(step, work.number);
    work = order_add_work(order, target, planner->row->seq);
    for (const Gap *gap = step->gaps; gap && gap < step->gaps + step->gap_count; gap++)
        if (gap->resource && api_kind_is_memory(gap->resource->entry.kind))
            gap->resource->last_work = work;
}

static void follow_release(const Planner *planner, Step *step) {
    for (const Gap *gap = step->gaps; gap && gap < step->gaps + step->gap_count; gap++) {
        WorkId work = gap->resource ? gap->resource->last_work : (WorkId){0};
        uint64_t wait = work.number ? index_get(&planner->wait_of_slot, work.slot) : 0;
        if (wait > work.number)
            step_add_predecessor(step, wait);
    }
}

void predecessors_find(Planner *planner, Step *step) {
    const TraceCall *row = planner->row;
    const Call *call = &row->call;
    const ApiCall *api = call->variant->call;
    Timeline *timeline = &planner->timeline;
    CallTarget target = timeline_target(timeline, &planner->history, planner->caller, call);
    if (!trace_call_succeeded(row)) {
        if (api->ordering == ORDERING_ENDS_CAPTURE && !trace_call_injected(row))
            captures_follow(&timeline->captures, call, target.stream, row->seq);
        return;
    }
    Wait wait = timeline_wait(&planner->history, call);
    if (api->effect == API_RELEASES)
        follow_release(planner, step);
    if (wait.scope)
        follow_wait(planner, step, &target, wait);
    else if (timeline_starts_work(call, &target, wait) && !api_runs_kernel(api))
        follow_work(planner, step, &target);
    timeline_follow(timeline, &planner->history, call, &target, wait, row->seq);
}

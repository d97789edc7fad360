#include "core/model/timeline.h"

CallTarget timeline_target(const Timeline *timeline, const History *history, Caller caller, const Call *call) {
    CallTarget target = {.context = call_named_context(call)};
    if (!target.context)
        target.context = caller.context;
    CUstream handle = call_stream(call);
    if (handle) {
        const Resource *stream =
            stream_is_default(handle) ? NULL : history_live(history, KIND_STREAM, (uintptr_t)handle, 1);
        target.is_legacy = handle == CU_STREAM_LEGACY;
        target.stream = stream_id(handle, target.context, caller.thread);
        target.capture = captures_find(&timeline->captures, target.stream);
        target.is_blocking = !target.capture && !(stream && stream->is_non_blocking);
        if (stream && stream->entry.context)
            target.context = stream->entry.context;
    }
    target.primary = tracker_primary_of_green(&history->tracker, target.context);
    return target;
}

static Residence locate(uint64_t address, const void *history) {
    const Resource *memory = history_live_at(history, address);
    if (!memory)
        return LIVES_PAGEABLE;
    switch (memory->entry.memory) {
    case MEMORY_POOLED:
        return LIVES_IN_POOL;
    case MEMORY_MANAGED:
        return LIVES_MANAGED;
    case MEMORY_PINNED:
    case MEMORY_REGISTERED:
        return LIVES_PINNED;
    default:
        return LIVES_ON_DEVICE;
    }
}

Wait timeline_wait(const History *history, const Call *call) {
    return wait_of_call(call, locate, history);
}

bool timeline_starts_work(const Call *call, const CallTarget *target, Wait wait) {
    return call->variant->call->work && !wait.scope && !target->capture;
}

void timeline_follow(Timeline *timeline, const History *history, const Call *call, const CallTarget *target, Wait wait,
                     uint64_t seq) {
    Order *order = &timeline->order;
    captures_follow(&timeline->captures, call, target->stream, seq);
    if (wait.scope) {
        VectorClock done = {0};
        order_ahead_of_wait(order, call, target, wait, &done);
        order_finish(order, &done);
        vector_clock_clear(&done);
    }
    uint64_t ended_context = tracker_context_ended_by(&history->tracker, call);
    if (ended_context)
        order_finish_context(order, ended_context);
    order_follow(order, call, target);
}

void timeline_clear(Timeline *timeline) {
    order_clear(&timeline->order);
    captures_clear(&timeline->captures);
}

/* Where each call of a trace ran, and which work had not been waited for. Work is numbered by its seq. */
#include "tool/analysis/check/walk.h"

typedef struct {
    uint64_t context;
    bool is_non_blocking;
} Stream;

CallPlace streams_place(const Walk *walk) {
    CallPlace place = {.context = context_stack_top(&walk->thread->contexts)};
    CUstream handle = call_stream(walk->call);
    if (call_named_context(walk->call))
        place.context = call_named_context(walk->call);
    if (!handle)
        return place;
    place.is_legacy = handle == CU_STREAM_LEGACY;
    place.stream = stream_id(handle, place.context, (uint64_t)walk->thread->id);
    const Stream *stream = as_pointer(index_get(&walk->process->streams, place.stream));
    place.context = stream && stream->context ? stream->context : place.context;
    place.capture = captures_find(&walk->process->captures, place.stream);
    place.is_blocking = !place.capture && !(stream && stream->is_non_blocking);
    return place;
}

void streams_follow_captures(const Walk *walk) {
    if (walk->api->ordering == ORDERING_BEGINS_CAPTURE)
        walk->process->broken_capture = NULL;
    captures_follow(&walk->process->captures, walk->call, walk->place.stream, walk->row->seq);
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

Wait streams_wait(const Walk *walk) {
    return wait_of_call(walk->call, locate, &walk->process->history);
}

static void follow_work(Walk *walk) {
    Order *order = &walk->process->order;
    Wait wait = streams_wait(walk);
    uint64_t ended_context = tracker_context_ended_by(&walk->process->history.tracker, walk->call);
    if (wait.scope) {
        VectorClock done = {0};
        order_ahead_of_wait(order, walk->call, &walk->place, wait, &done);
        order_finish(order, &done);
        vector_clock_clear(&done);
    } else if (walk->api->work && !walk->place.capture) {
        order_add_work(order, &walk->place, walk->row->seq);
    }
    if (ended_context)
        order_finish_context(order, ended_context);
    order_follow(order, walk->call, &walk->place);
}

void streams_follow(Walk *walk) {
    Process *process = walk->process;
    const Call *call = walk->call;
    if (walk->api->kind == KIND_STREAM && api_acquires(walk->api))
        *(Stream *)index_object(&process->streams, arg_created(call), sizeof(Stream)) =
            (Stream){.context = walk->place.context, .is_non_blocking = arg_flags(call) & CU_STREAM_NON_BLOCKING};
    streams_follow_captures(walk);
    follow_work(walk);
}

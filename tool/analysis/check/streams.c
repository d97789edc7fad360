/* Where each call of a trace ran, and which work had not been waited for. Work is numbered by its seq. */
#include "tool/analysis/check/walk.h"

#include <stdlib.h>

/* For an event, only `capture` is used. */
typedef struct {
    uint64_t context, capture; /* The capture is the call that began it, or 0. */
    bool is_non_blocking;
} Stream;

CallPlace streams_place(const Walk *walk) {
    CallPlace place = {.context = context_stack_top(&walk->thread->contexts)};
    CUstream handle = call_stream(walk->call);
    if (!handle)
        return place;
    place.is_legacy = handle == CU_STREAM_LEGACY;
    bool is_default = place.is_legacy || handle == CU_STREAM_PER_THREAD;
    place.stream =
        is_default ? hash_word(place.context, place.is_legacy ? 0 : (uint64_t)walk->thread->id) | 1 : (uintptr_t)handle;
    const Stream *stream = as_pointer(index_get(&walk->process->streams, place.stream));
    place.context = stream && stream->context ? stream->context : place.context;
    place.is_capturing = stream && stream->capture;
    place.is_blocking = !place.is_capturing && !(stream && stream->is_non_blocking);
    return place;
}

static void leave_capture(void *object, void *capture) {
    Stream *stream = object;
    if (stream->capture == *(const uint64_t *)capture)
        stream->capture = 0;
}

/* A capture spreads through events, and ends everywhere at once, also if it ends in an error. */
void streams_follow_captures(const Walk *walk) {
    Process *process = walk->process;
    ApiCallId id = walk->api->id;
    bool begins = id == API_cuStreamBeginCapture || id == API_cuStreamBeginCaptureToGraph;
    bool records = id == API_cuEventRecord || id == API_cuEventRecordWithFlags;
    if (!begins && id != API_cuStreamEndCapture && !(process->last_capture && (records || id == API_cuStreamWaitEvent)))
        return;
    Stream *stream = index_object(&process->streams, walk->place.stream, sizeof *stream);
    Stream *event = index_object(&process->captured_events, call_value(walk->call, "event"), sizeof *event);
    uint64_t capture = stream->capture;
    if (begins) {
        process->last_capture = stream->capture = walk->row->seq;
        process->broken_capture = NULL;
    } else if (records) {
        event->capture = capture;
    } else if (id == API_cuStreamWaitEvent) {
        stream->capture = capture ? capture : event->capture;
    } else {
        index_visit_objects(&process->streams, leave_capture, &capture);
        index_visit_objects(&process->captured_events, leave_capture, &capture);
    }
}

void streams_follow(Walk *walk) {
    Process *process = walk->process;
    const Call *call = walk->call;
    if (walk->api->kind == KIND_STREAM && api_acquires(walk->api))
        *(Stream *)index_object(&process->streams, call_value(call, "created"), sizeof(Stream)) = (Stream){
            .context = walk->place.context, .is_non_blocking = call_value(call, "flags") & CU_STREAM_NON_BLOCKING};
    streams_follow_captures(walk);
    if (call_shows_completion(call)) {
        Marks done = {0};
        activity_ahead_of(&process->activity, call, &walk->place, &done);
        activity_finish(&process->activity, &done);
        free(done.marks);
    } else if (walk->api->call_class == CLASS_LAUNCH || walk->api->call_class == CLASS_COPY) {
        activity_add_work(&process->activity, &walk->place, walk->row->seq);
    }
    activity_follow(&process->activity, call, &walk->place);
}

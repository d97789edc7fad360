#include "core/common/clock.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/memory.h"

static CUresult create(Event **event, unsigned flags) {
    REQUIRE(flags <= 7 && (!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING));
    *event = object_create(KIND_EVENT, sizeof **event, now.context);
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

void event_destroy(LedgerEntry *entry) {
    marker_release(((Event *)entry)->marker);
    node_set_clear(&((Event *)entry)->last_nodes);
    object_destroy(entry);
}

static CUresult find(CUevent handle, Event **event) {
    REQUIRE_OR(*event = object_find(KIND_EVENT, handle), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static CUresult destroy(CUevent handle) {
    Event *event;
    TRY(find(handle, &event));
    event_destroy(&event->entry);
    return CUDA_SUCCESS;
}

void event_record(Event *event, Marker *marker) {
    marker_release(event->marker);
    event->marker = marker;
    event->capture_id = 0;
}

static CUresult record_with_flags(CUevent handle, CUstream stream, unsigned flags) {
    (void)stream;
    Event *event;
    TRY(find(handle, &event));
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    REQUIRE_OR(!capture_of_call() || flags || !(event->flags & CU_EVENT_INTERPROCESS), STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE_OR(!flags || capture_of_call(), ILLEGAL_STATE);
    REQUIRE_OR(event->entry.context == (uintptr_t)now.context, INVALID_HANDLE);
    if (flags) {
        capture_add((Action){CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = handle});
    } else if (capture_of_call()) {
        capture_record(event);
    } else {
        event_record(event, queue_mark(now.context, now.stream));
    }
    return CUDA_SUCCESS;
}

static CUresult record(CUevent handle, CUstream stream) {
    return record_with_flags(handle, stream, 0);
}

static CUresult wait_now(CUevent handle, unsigned flags) {
    Event *event;
    TRY(find(handle, &event));
    REQUIRE(!flags || !event->capture_id || capture_of_event(event));
    REQUIRE_OR(!flags || capture_of_call(), ILLEGAL_STATE);
    REQUIRE_OR(!capture_of_call() || flags || !(event->flags & CU_EVENT_INTERPROCESS), STREAM_CAPTURE_UNSUPPORTED);
    if (flags)
        capture_add((Action){CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = handle});
    else if (capture_of_call() || event->capture_id)
        return capture_wait(event);
    else
        queue_wait_for(now.stream, event->marker);
    return CUDA_SUCCESS;
}

static CUresult wait_in_stream(CUstream stream, CUevent handle, unsigned flags) {
    (void)stream;
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    return capture_fails_with(wait_now(handle, flags));
}

static CUresult query(CUevent handle) {
    Event *event;
    TRY(find(handle, &event));
    TRY(capture_excludes_event(event));
    TRY(capture_permits());
    return event->marker && !event->marker->passed_ns ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult synchronize(CUevent handle) {
    CUresult result = query(handle);
    if (result == CUDA_ERROR_NOT_READY) {
        Marker *marker = ((Event *)handle)->marker;
        marker->users++;
        marker_await(marker);
    } else {
        TRY(result);
    }
    pools_trim_to_thresholds();
    return CUDA_SUCCESS;
}

static CUresult find_for_timing(CUevent handle, Event **event) {
    TRY(find(handle, event));
    REQUIRE_OR(!capture_of_event(*event), CAPTURED_EVENT);
    REQUIRE(!(*event)->capture_id);
    REQUIRE_OR((*event)->marker && !((*event)->flags & CU_EVENT_DISABLE_TIMING), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static CUresult elapsed_time(float *milliseconds, CUevent start_handle, CUevent end_handle) {
    Event *start;
    Event *end;
    TRY(find_for_timing(start_handle, &start));
    TRY(find_for_timing(end_handle, &end));
    REQUIRE_OR(start->entry.context == end->entry.context, INVALID_HANDLE);
    REQUIRE_OR(start->marker->passed_ns && end->marker->passed_ns, NOT_READY);
    *milliseconds = (float)(int64_t)(end->marker->passed_ns - start->marker->passed_ns) / MILLISECOND;
    return CUDA_SUCCESS;
}

/* `context` is the green one itself, if the handle is of one. */
static CUresult find_with_context(CUcontext context_handle, CUevent handle, Context **context, Event **event) {
    REQUIRE_OR(context_handle, INVALID_CONTEXT);
    TRY(context_find(context_handle, &now.context));
    *context = (Context *)context_handle;
    TRY(find(handle, event));
    return capture_excludes_context(*context);
}

static CUresult record_in_context(CUcontext context_handle, CUevent handle) {
    Context *context;
    Event *event;
    TRY(find_with_context(context_handle, handle, &context, &event));
    REQUIRE_OR(event->entry.context == (uintptr_t)now.context, INVALID_HANDLE);
    event_record(event, queue_mark(context, NULL));
    return CUDA_SUCCESS;
}

typedef struct {
    Context *context;
    Marker *marker;
} ContextWait;

static void wait_if_in_context(LedgerEntry *stream, void *argument) {
    const ContextWait *wait = argument;
    if (stream_is_in((Stream *)stream, wait->context))
        queue_wait_for((Stream *)stream, wait->marker);
}

static CUresult wait_in_context(CUcontext context_handle, CUevent handle) {
    Context *context;
    Event *event;
    TRY(find_with_context(context_handle, handle, &context, &event));
    stream_default(context, false);
    ledger_visit(&gpu.ledger, KIND_STREAM, wait_if_in_context, &(ContextWait){context, event->marker});
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuEventCreate, create, NEEDS_CONTEXT, 1), HANDLER(cuEventDestroy, destroy, 0, 0),
         HANDLER(cuEventRecord, record, WORK, 0), HANDLER(cuEventRecordWithFlags, record_with_flags, WORK, 0),
         HANDLER(cuStreamWaitEvent, wait_in_stream, WORK, 0), HANDLER(cuEventQuery, query, 0, 0),
         HANDLER(cuEventSynchronize, synchronize, 0, 0), HANDLER(cuEventElapsedTime, elapsed_time, 0, 1),
         HANDLER(cuCtxRecordEvent, record_in_context, 0, 0), HANDLER(cuCtxWaitEvent, wait_in_context, 0, 0),
         HANDLER(cuGreenCtxRecordEvent, record_in_context, 0, 0), HANDLER(cuGreenCtxWaitEvent, wait_in_context, 0, 0));

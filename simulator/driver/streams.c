#include "simulator/driver/capture.h"
#include "simulator/driver/memory.h"

#include <stdlib.h>

static CUresult create_with_priority(Stream **stream, unsigned flags, int priority) {
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING);
    TRY(gpu_admit());
    *stream = stream_create(now.context, green_context_find(NULL), flags, priority);
    return CUDA_SUCCESS;
}

static CUresult create(Stream **stream, unsigned flags) {
    return create_with_priority(stream, flags, 0);
}

static CUresult get_priority_range(int *least, int *greatest) {
    if (least)
        *least = 0;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
    return CUDA_SUCCESS;
}

void stream_destroy(LedgerEntry *entry) {
    Stream *stream = (Stream *)entry;
    capture_forget(stream);
    ledger_remove(&gpu.ledger, entry);
    stream->is_destroyed = true;
    if (!stream->first)
        free(stream);
}

static CUresult destroy(CUstream handle) {
    Stream *stream = object_find(KIND_STREAM, handle);
    REQUIRE_OR(stream && !stream->is_default, INVALID_HANDLE);
    REQUIRE_OR(!stream->green || stream->green->is_active, CONTEXT_IS_DESTROYED);
    stream_destroy(&stream->entry);
    return CUDA_SUCCESS;
}

static CUresult query(void) {
    TRY(capture_permits());
    bool is_busy = now.stream->first;
    if (!is_busy && stream_is_legacy(now.stream)) {
        Marker *marker = queue_mark(now.context, now.stream);
        is_busy = !marker->passed_ns;
        marker_release(marker);
    }
    return is_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult synchronize(void) {
    TRY(capture_permits());
    if (query() != CUDA_SUCCESS)
        marker_await(queue_mark(now.context, now.stream));
    pools_trim_to_thresholds();
    return CUDA_SUCCESS;
}

static CUresult get_context(CUstream stream, Context **context) {
    (void)stream;
    *context = now.stream->green ? now.stream->green : now.context;
    return CUDA_SUCCESS;
}

static CUresult get_both_contexts(CUstream stream, Context **context, Context **green) {
    (void)stream;
    if (context)
        *context = now.context;
    if (green)
        *green = now.stream->green;
    return CUDA_SUCCESS;
}

static CUresult get_device(CUstream stream, CUdevice *device) {
    (void)stream;
    *device = now.context->entry.device;
    return CUDA_SUCCESS;
}

static CUresult get_flags(CUstream stream, unsigned *flags) {
    (void)stream;
    *flags = now.stream->flags;
    return CUDA_SUCCESS;
}

static CUresult get_priority(CUstream stream, int *priority) {
    (void)stream;
    *priority = now.stream->priority;
    return CUDA_SUCCESS;
}

static CUresult get_id(CUstream stream, uint64_t *id) {
    (void)stream;
    *id = now.stream->id;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuStreamCreate, create, NEEDS_CONTEXT | CHECKS_FIRST, 1),
         HANDLER(cuStreamCreateWithPriority, create_with_priority, NEEDS_CONTEXT | CHECKS_FIRST, 1),
         HANDLER(cuCtxGetStreamPriorityRange, get_priority_range, NEEDS_CONTEXT, 0),
         HANDLER(cuStreamDestroy, destroy, 0, 0), HANDLER(cuStreamQuery, query, NEEDS_CONTEXT | NOT_CAPTURABLE, 0),
         HANDLER(cuStreamSynchronize, synchronize, NEEDS_CONTEXT | NOT_CAPTURABLE, 0),
         HANDLER(cuStreamGetCtx, get_context, NEEDS_CONTEXT, 2), HANDLER(cuStreamGetCtx_v2, get_both_contexts, WORK, 0),
         HANDLER(cuStreamGetDevice, get_device, NEEDS_CONTEXT, 2),
         HANDLER(cuStreamGetFlags, get_flags, NEEDS_CONTEXT | NOT_CAPTURABLE, 2),
         HANDLER(cuStreamGetPriority, get_priority, WORK, 2), HANDLER(cuStreamGetId, get_id, NEEDS_CONTEXT, 2));

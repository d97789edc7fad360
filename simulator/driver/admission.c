/* Whether a call may go ahead, and whether its work is done now, queued or captured. */
#include "core/api/entry.h"
#include "simulator/driver/capture.h"

static CUresult find_stream_and_context(const Call *call) {
    CUstream stream = call_stream(call);
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
        REQUIRE_OR(now.stream = object_find(KIND_STREAM, stream), INVALID_HANDLE);
        REQUIRE_OR(!now.stream->green || now.stream->green->is_active, CONTEXT_IS_DESTROYED);
        now.context = as_pointer(now.stream->entry.context);
        return CUDA_SUCCESS;
    }
    TRY(context_find(NULL, &now.context));
    if (stream) {
        Context *green = now.context->green_count ? green_context_find(NULL) : NULL;
        now.stream = stream_default(green ? green : now.context, stream == CU_STREAM_PER_THREAD);
    }
    return CUDA_SUCCESS;
}

CUresult gpu_admit(void) {
    unsigned traits = now.is_due ? 0 : gpu.handlers[now.call->variant->index]->traits;
    if (traits & NEEDS_CONTEXT)
        TRY(find_stream_and_context(now.call));
    if (traits & (ENTERS_STREAM | NOT_CAPTURABLE))
        TRY(traits & NOT_CAPTURABLE ? capture_excludes() : capture_admits());
    return traits & UNSAFE ? capture_permits() : CUDA_SUCCESS;
}

CUresult batch_find_stream(void) {
    REQUIRE(call_stream(now.call) != CU_STREAM_LEGACY);
    return gpu_admit();
}

/* A copy that moves its bytes needs nothing computed, and neither does a free. */
static bool is_for_operator(void) {
    ApiWork work = now.call->variant->call->work;
    return thread_operator && work != WORK_NONE && (work == WORK_KERNEL || now.treatment.is_muted);
}

static void keep_for_operator(Work *captured) {
    work_release(thread_operator->captured);
    thread_operator->captured = captured;
    captured->users++;
}

static _Thread_local KernelBody *next_body;

API_EXPORT KernelBody *cufault_set_kernel_body(KernelBody *body);

KernelBody *cufault_set_kernel_body(KernelBody *body) {
    KernelBody *before = next_body;
    next_body = body;
    return before;
}

bool kernel_has_body(void) {
    return next_body && now.call->variant->call->work == WORK_KERNEL;
}

bool kernel_is_due(Blanks *outputs) {
    bool is_for_worker = now.call->variant->call->call_class == CLASS_ORDER || kernel_has_body();
    if (now.is_due)
        return !now.is_rehearsal;
    if (thread_operator) {
        thread_operator->stream = now.stream;
        thread_operator->has_work |= is_for_operator();
    }
    if (queue_is_empty() && !now.stream->capture && !is_for_worker)
        return true;
    Work *work = work_keep_call();
    if (kernel_has_body())
        work->body = cufault_set_kernel_body(NULL);
    work->blanks = *outputs;
    *outputs = (Blanks){0};
    if (now.stream->capture && is_for_operator())
        keep_for_operator(work);
    if (now.stream->capture)
        capture_add_work(work);
    else
        queue_submit(work);
    work_release(work);
    return false;
}

bool work_is_due(void) {
    return kernel_is_due(&(Blanks){0});
}

bool work_is_due_after_waiting(void) {
    bool is_captured = capture_of_call() || now.is_rehearsal;
    if (work_is_due())
        return true;
    if (!is_captured)
        queue_finish_stream(now.stream);
    return false;
}

/* These two run on the worker. */

static CUresult run_host_function(CUstream stream, CUhostFn function, void *data) {
    (void)stream;
    TRY(gpu_admit());
    if (work_is_due()) {
        gpu_unlock();
        function(data);
        gpu_lock();
    }
    return CUDA_SUCCESS;
}

static CUresult run_callback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags) {
    REQUIRE(!flags);
    TRY(gpu_admit());
    if (work_is_due()) {
        gpu_unlock();
        callback(stream, CUDA_SUCCESS, data);
        gpu_lock();
    }
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuLaunchHostFunc, run_host_function, WORK | CHECKS_FIRST, 2),
         HANDLER(cuLaunchHostFunc_v2, run_host_function, WORK | CHECKS_FIRST, 2),
         HANDLER(cuStreamAddCallback, run_callback, CHECKS_FIRST | NEEDS_CONTEXT | NOT_CAPTURABLE, 2));

/* Where every call to the simulator arrives: the checks that all calls share, and then the call's handler. */
#include "core/api/entry.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/unloading.h"
#include "simulator/loader/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

Gpu gpu;
Moment now;
_Thread_local ContextStack thread_contexts;

/* How cufault tells this library from a real driver. */
API_EXPORT const char cufault_simulator[] = CUFAULT_VERSION;

/* The linker gathers what HANDLERS declares. */
extern const Handler first_handler[] __asm__("__start_cufault_handlers");
extern const Handler handlers_end[] __asm__("__stop_cufault_handlers");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static const Handler *handlers[API_VARIANT_COUNT];

void gpu_lock(void) {
    pthread_mutex_lock(&lock);
}

void gpu_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void gpu_sleep(void) {
    Moment own = now;
    pthread_cond_wait(&progress, &lock);
    now = own;
}

void gpu_wake(void) {
    pthread_cond_broadcast(&progress);
}

static void enter_child(void) {
    gpu.is_forked = gpu.is_initialized;
    gpu_unlock();
}

static void start_once(void) {
    for (const Handler *handler = first_handler; handler < handlers_end; handler++) {
        const ApiVariant *named = api_find_variant(handler->symbol);
        for (size_t i = 0; i < named->call->variant_count; i++)
            if (named->call->variants[i].args == named->args)
                handlers[named->call->variants[i].index] = handler;
    }
    gpu.session = session_of_library();
    gpu.memory = gpu.session ? gpu.session->sim_memory : SESSION_DEFAULT_SIM_MEMORY;
    pthread_atfork(gpu_lock, gpu_unlock, enter_child);
}

static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
}

CUresult not_simulated(const char *what) {
    if (gpu.session)
        session_say_not_simulated(gpu.session, what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

int cufault_not_simulated(const char *function) {
    start();
    return not_simulated(function);
}

CUresult api_enter_unlisted(const char *symbol, void *caller) {
    Dl_info asker;
    start();
    if (strcmp(symbol, "cuGetExportTable") != 0)
        return not_simulated(symbol);
    if (gpu.session && dladdr(caller, &asker))
        session_note_table_request(gpu.session, asker.dli_fname);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult find_place(const Call *call) {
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

static CUresult check_arguments(const Call *call, const Handler *handler) {
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++) {
        const ApiField *field = &call->variant->args[arg];
        REQUIRE(!(handler->required >> arg & 1) || call->args[arg]);
        if (field->role == API_DEVICE && field->passing == API_BY_VALUE && !(handler->traits & ANY_DEVICE))
            REQUIRE_OR(is_device((int)call->args[arg]), INVALID_DEVICE);
    }
    return CUDA_SUCCESS;
}

CUresult gpu_admit(void) {
    unsigned traits = now.is_due ? 0 : handlers[now.call->variant->index]->traits;
    if (traits & NEEDS_CONTEXT)
        TRY(find_place(now.call));
    if (traits & (ENTERS_STREAM | NOT_CAPTURABLE))
        TRY(traits & NOT_CAPTURABLE ? capture_excludes() : capture_admits());
    return traits & UNSAFE ? capture_permits() : CUDA_SUCCESS;
}

static CUresult handle(const Call *call) {
    const Handler *handler = handlers[call->variant->index];
    now = (Moment){.call = call};
    call_clear_outputs(call);
    if (!handler || !(handler->traits & BEFORE_INIT)) {
        REQUIRE_OR(gpu.is_initialized && !gpu.is_forked, NOT_INITIALIZED);
        REQUIRE_OR(!unloading_refuses(call->variant->call), DEINITIALIZED);
        REQUIRE_OR(!queue_is_in_callback(), NOT_PERMITTED);
    }
    if (!handler)
        return not_simulated(call->variant->call->name);
    if (gpu.session && api_is_progress(call->variant->call))
        session_note_progress(gpu.session);
    if (!(handler->traits & CHECKS_FIRST))
        TRY(gpu_admit());
    TRY(check_arguments(call, handler));
    return call_invoke(call, handler->function);
}

CUresult gpu_run_due(const Call *call, Context *context, const void *staged, bool is_rehearsal) {
    Moment outer = now;
    now = (Moment){.call = call, .context = context, .is_due = true, .is_rehearsal = is_rehearsal, .staged = staged};
    CUresult result = call_invoke(call, handlers[call->variant->index]->function);
    now = outer;
    return result;
}

CUresult api_enter(const Call *call, void *caller) {
    (void)caller;
    int saved_errno = errno;
    int cancel_state; /* Some calls open or close files, and a thread that was cancelled there would keep the lock. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    start();
    gpu_lock();
    CUresult result = handle(call);
    gpu_unlock();
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return result;
}

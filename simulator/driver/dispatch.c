/* Where every call to the simulator arrives: the checks that all calls share, and then the call's handler. */
#include "core/api/entry.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/unloading.h"
#include "simulator/loader/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

/* How cufault tells this library from a real driver. */
API_EXPORT const char cufault_simulator[] = CUFAULT_VERSION;

/* The linker gathers what HANDLERS declares. */
extern const Handler first_handler[] __asm__("__start_cufault_handlers");
extern const Handler handlers_end[] __asm__("__stop_cufault_handlers");

static void enter_child(void) {
    gpu.is_forked = gpu.is_initialized;
    gpu_unlock();
}

static void start_once(void) {
    for (const Handler *handler = first_handler; handler < handlers_end; handler++) {
        const ApiVariant *named = api_find_variant(handler->symbol);
        for (size_t i = 0; i < named->call->variant_count; i++)
            if (named->call->variants[i].args == named->args)
                gpu.handlers[named->call->variants[i].index] = handler;
    }
    gpu.session = session_of_library();
    gpu.memory = gpu.session ? gpu.session->sim_memory : SESSION_DEFAULT_SIM_MEMORY;
    pthread_atfork(gpu_lock, gpu_unlock, enter_child);
}

static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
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

static CUresult check_arguments(const Call *call, const Handler *handler) {
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++) {
        const ApiField *field = &call->variant->args[arg];
        REQUIRE(!(handler->required >> arg & 1) || call->args[arg]);
        if (field->role == API_DEVICE && field->passing == API_BY_VALUE && !(handler->traits & ANY_DEVICE))
            REQUIRE_OR(is_device((int)call->args[arg]), INVALID_DEVICE);
    }
    return CUDA_SUCCESS;
}

static CUresult handle(const Call *call) {
    const Handler *handler = gpu.handlers[call->variant->index];
    now = (Moment){.call = call};
    if (thread_operator)
        now.treatment = thread_operator->treatment;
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

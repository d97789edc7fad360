/* Starting the driver, choosing a context, and the last error. */
#include "core/api/errors.h"
#include "simulator/driver/error_text.h"
#include "simulator/runtime/runtime.h"
#include "simulator/runtime/stale_reads.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

static struct {
    void *library;
    Driver driver;
    int start_result, device_count;
    pthread_mutex_t lock;
    struct {
        _Atomic(CUcontext) context;
        _Atomic bool is_retained;
    } primaries[SESSION_MAX_DEVICES];
} runtime = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    int last_error, device;
    bool is_per_thread, has_made_hooked_call;
} thread;

static void open_driver(void) {
    int saved_errno = errno;
    if ((runtime.library = dlopen("libcuda.so.1", RTLD_LAZY)))
        driver_bind(&runtime.driver, runtime.library);
    errno = saved_errno;
}

int runtime_call(ApiCallId id, unsigned form, const uint64_t args[API_MAX_ARGS]) {
    const ApiVariant *end = api_calls[id].variants + api_calls[id].variant_count;
    Call call = {.variant = api_calls[id].variants};
    for (const ApiVariant *each = call.variant + 1; each < end; each++) {
        if (each->args != each[-1].args && !form--)
            break;
        if (!each->per_thread || thread.is_per_thread)
            call.variant = each;
    }
    memcpy(call.args, args, sizeof call.args);
    int result = (int)driver_invoke(&runtime.driver, &call);
    thread.has_made_hooked_call |= api_calls[id].hooked;
    stale_reads_call(&call, result);
    return api_constant_name(api_runtime_errors, result) ? result : CUDA_ERROR_UNKNOWN;
}

int (*runtime_start_steps[START_STEP_COUNT])(void);

static int start(void) {
    TRY(CALL(cuInit, 0));
    TRY(CALL(cuDeviceGetCount, ARG(&runtime.device_count)));
    for (StartStep step = 0; step < START_STEP_COUNT; step++)
        TRY(runtime_start_steps[step]());
    return 0;
}

static void start_once(void) {
    runtime.start_result = start();
}

int runtime_check_device(int device) {
    return device >= 0 && device < runtime.device_count ? 0 : CUDA_ERROR_INVALID_DEVICE;
}

static bool is_running(int device) {
    unsigned flags;
    int is_active = false;
    return runtime.primaries[device].is_retained &&
           !CALL(cuDevicePrimaryCtxGetState, device, ARG(&flags), ARG(&is_active)) && is_active;
}

int runtime_primary_context(int device, CUcontext *context) {
    int result = runtime_check_device(device);
    pthread_mutex_lock(&runtime.lock);
    if (!result && !is_running(device) && !(result = CALL(cuDevicePrimaryCtxRetain, ARG(context), device))) {
        runtime.primaries[device].context = *context;
        runtime.primaries[device].is_retained = true;
    }
    pthread_mutex_unlock(&runtime.lock);
    if (!result)
        *context = runtime.primaries[device].context;
    return error_is_sticky(result) ? ERROR_DEVICES_UNAVAILABLE : result;
}

int runtime_set_device(int device) {
    CUcontext context;
    TRY(runtime_primary_context(device, &context));
    thread.device = device;
    return CALL(cuCtxSetCurrent, ARG(context));
}

int runtime_reset_device(int device) {
    runtime.primaries[device].is_retained = false;
    return CALL(cuDevicePrimaryCtxReset, device);
}

int runtime_current_device(void) {
    int device;
    return CALL(cuCtxGetDevice, ARG(&device)) ? thread.device : device;
}

/* A context that the program made with the driver is used as it is. Once the driver has unloaded, and in a forked
 * child, the call itself is left to find that out, so that a trace has it. */
static int ensure_context(void) {
    CUcontext context = NULL;
    int result = CALL(cuCtxGetCurrent, ARG(&context));
    if (result)
        return result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_NOT_INITIALIZED ? 0 : result;
    if (!context)
        return runtime_set_device(thread.device);
    for (int device = 0; device < runtime.device_count; device++)
        if (context == runtime.primaries[device].context && !is_running(device))
            return runtime_primary_context(device, &context);
    return 0;
}

int runtime_enter(Needs needs, bool is_per_thread) {
    static pthread_once_t opening = PTHREAD_ONCE_INIT;
    static pthread_once_t starting = PTHREAD_ONCE_INIT;
    thread.is_per_thread = is_per_thread;
    thread.has_made_hooked_call = false;
    stale_reads_enter();
    pthread_once(&opening, open_driver);
    if (needs == NEEDS_NOTHING)
        return 0;
    pthread_once(&starting, start_once);
    TRY(runtime.start_result);
    return needs == NEEDS_CONTEXT ? ensure_context() : 0;
}

int runtime_leave(const char *function, int result, void *caller) {
    if (result && result != CUDA_ERROR_NOT_READY) {
        thread.last_error = result;
        stale_reads_fail(function, result, caller);
    }
    return result;
}

/* The interposer has it. */
extern int cufault_leave_runtime(int result) __attribute__((weak, visibility("default")));

int runtime_return(int result) {
    return thread.has_made_hooked_call && cufault_leave_runtime ? cufault_leave_runtime(result) : result;
}

bool runtime_is_per_thread(void) {
    return thread.is_per_thread;
}

void *runtime_driver_symbol(const char *symbol) {
    return runtime.library ? dlsym(runtime.library, symbol) : NULL;
}

int cufault_not_simulated(const char *function) {
    session_of_library_lacks(function);
    stale_reads_forget();
    return thread.last_error = CUDA_ERROR_NOT_SUPPORTED;
}

RUNTIME_EXPORT int cudaPeekAtLastError(void) {
    if (thread.last_error)
        stale_reads_read(__func__, __builtin_return_address(0));
    return thread.last_error;
}

RUNTIME_EXPORT int cudaGetLastError(void) {
    int error = thread.last_error;
    if (error)
        stale_reads_read(__func__, __builtin_return_address(0));
    thread.last_error = 0;
    return error;
}

RUNTIME_EXPORT const char *cudaGetErrorName(int error) {
    const char *name = api_constant_name(api_runtime_errors, error);
    stale_reads_name(error);
    return name ? name : "unrecognized error code";
}

RUNTIME_EXPORT const char *cudaGetErrorString(int error) {
    return error_text(error, cudaGetErrorName(error));
}

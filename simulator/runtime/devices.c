/* Devices, versions, and the driver's entry points. */
#include "core/api/entry.h"
#include "simulator/runtime/runtime.h"

static int runtime_version(void) {
    if (RUNTIME_MAJOR == 12)
        return cufault_own_version(SIMULATED_RUNTIME_12, 12090);
    return cufault_own_version(SIMULATED_RUNTIME_13, SESSION_SIM_DRIVER_VERSION);
}

static int give(int *to, int value) {
    REQUIRE(to);
    *to = value;
    return 0;
}

static int get_count(int *count) {
    TRY(give(count, 0));
    TRY(runtime_enter(NEEDS_DRIVER, false));
    return CALL(cuDeviceGetCount, ARG(count));
}

static int get_device(int *device) {
    REQUIRE(device);
    int result = CALL(cuCtxGetDevice, ARG(device));
    return !result || result == CUDA_ERROR_DEINITIALIZED ? result : give(device, runtime_current_device());
}

static int get_flags(int *flags) {
    int is_active;
    REQUIRE(flags);
    if (!CALL(cuCtxGetFlags, ARG(flags)))
        return 0;
    TRY(CALL(cuDevicePrimaryCtxGetState, runtime_current_device(), ARG(flags), ARG(&is_active)));
    return give(flags, *flags | CU_CTX_MAP_HOST);
}

static int set_flags(int device, unsigned flags) {
    return CALL(cuDevicePrimaryCtxSetFlags, device, flags & ~(unsigned)CU_CTX_MAP_HOST);
}

static int init_device(int device, unsigned device_flags, unsigned has_flags) {
    CUcontext context;
    REQUIRE(has_flags <= 1);
    TRY(runtime_primary_context(device, &context));
    return has_flags ? set_flags(device, device_flags) : 0;
}

static int change_peer(ApiCallId id, int peer, unsigned flags) {
    CUcontext context;
    TRY(runtime_primary_context(peer, &context));
    return CALL_ID(id, 0, ARG(context), flags);
}

static int get_entry_point(const char *symbol, void **function, unsigned version, uint64_t flags, int *status) {
    __typeof__(api_get_proc_address_v2) *get = (__typeof__(get))runtime_driver_symbol("cuGetProcAddress_v2");
    REQUIRE_OR(get, CUDA_ERROR_NOT_SUPPORTED);
    /* A runtime that is newer than its driver is refused, but on a GPU the program would have a driver to match. */
    if (version > SESSION_SIM_DRIVER_VERSION && version <= (unsigned)runtime_version())
        version = SESSION_SIM_DRIVER_VERSION;
    if (!flags && runtime_is_per_thread())
        flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    return (int)get(symbol, function, (int)version, flags, status);
}

ENTRY(cudaRuntimeGetVersion, NEEDS_NOTHING, (int *version), give(version, runtime_version()))
FORWARD(cudaDriverGetVersion, NEEDS_NOTHING, cuDriverGetVersion)
ENTRY(cudaGetDeviceCount, NEEDS_NOTHING, (int *count), get_count(count))
ENTRY(cudaGetDevice, NEEDS_DRIVER, (int *device), get_device(device))
ENTRY(cudaSetDevice, NEEDS_DRIVER, (int device), runtime_set_device(device))
ENTRY(cudaInitDevice, NEEDS_DRIVER, (int device, unsigned flags, unsigned has_flags),
      init_device(device, flags, has_flags))
ENTRY(cudaGetDeviceFlags, NEEDS_DRIVER, (int *flags), get_flags(flags))
ENTRY(cudaSetDeviceFlags, NEEDS_CONTEXT, (unsigned flags), set_flags(runtime_current_device(), flags))
ENTRY(cudaDeviceReset, NEEDS_DRIVER, (void), runtime_reset_device(runtime_current_device()))
ENTRY(cudaDeviceSynchronize, NEEDS_CONTEXT, (void), CALL(cuCtxSynchronize, 0))
ENTRY(cudaDeviceEnablePeerAccess, NEEDS_CONTEXT, (int peer, unsigned flags),
      change_peer(API_cuCtxEnablePeerAccess, peer, flags))
ENTRY(cudaDeviceDisablePeerAccess, NEEDS_CONTEXT, (int peer), change_peer(API_cuCtxDisablePeerAccess, peer, 0))
FORWARD(cudaDeviceCanAccessPeer, NEEDS_DRIVER, cuDeviceCanAccessPeer)
FORWARD(cudaDeviceGetAttribute, NEEDS_DRIVER, cuDeviceGetAttribute)
FORWARD(cudaDeviceGetPCIBusId, NEEDS_DRIVER, cuDeviceGetPCIBusId)
FORWARD(cudaDeviceGetByPCIBusId, NEEDS_DRIVER, cuDeviceGetByPCIBusId)
FORWARD(cudaDeviceGetLimit, NEEDS_CONTEXT, cuCtxGetLimit)
FORWARD(cudaDeviceSetLimit, NEEDS_CONTEXT, cuCtxSetLimit)
FORWARD(cudaDeviceGetStreamPriorityRange, NEEDS_CONTEXT, cuCtxGetStreamPriorityRange)

FORWARD(cudaLogsRegisterCallback, NEEDS_NOTHING, cuLogsRegisterCallback)
FORWARD(cudaLogsUnregisterCallback, NEEDS_NOTHING, cuLogsUnregisterCallback)
FORWARD(cudaLogsCurrent, NEEDS_NOTHING, cuLogsCurrent)
FORWARD(cudaLogsDumpToMemory, NEEDS_NOTHING, cuLogsDumpToMemory)

/* No profiler listens. */
ENTRY(cudaProfilerStart, NEEDS_CONTEXT, (void), 0)
ENTRY(cudaProfilerStop, NEEDS_CONTEXT, (void), 0)

#define ENTRY_POINT_GETTER(name, parameters, version)                                                                  \
    ENTRY_AS(name, NEEDS_DRIVER, false, parameters, get_entry_point(symbol, function, version, flags, status))         \
    ENTRY_AS(name##_ptsz, NEEDS_DRIVER, true, parameters, get_entry_point(symbol, function, version, flags, status))

ENTRY_POINT_GETTER(cudaGetDriverEntryPoint, (const char *symbol, void **function, uint64_t flags, int *status),
                   runtime_version())
ENTRY_POINT_GETTER(cudaGetDriverEntryPointByVersion,
                   (const char *symbol, void **function, unsigned version, uint64_t flags, int *status), version)

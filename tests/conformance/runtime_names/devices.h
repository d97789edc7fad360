/* Devices, contexts and the runtime itself. */
#pragma once

#include "fixtures.h"

/* With one GPU this is the current device, which the runtime may refuse without asking the driver. */
static int peer_device() {
    int count = 1;
    cudaGetDeviceCount(&count);
    return count - 1;
}

static const char *bus_id() {
    static char text[32];
    cudaDeviceGetPCIBusId(text, sizeof text, 0);
    return text;
}

static void reset_device() {
    last_in_process();
    cudaDeviceReset();
}

static void device_query_cases() {
    char text[32];
    CASE(cudaGetDeviceCount, out<int>());
    CASE(cudaGetDevice, out<int>());
    CASE(cudaGetDeviceFlags, out<unsigned>());
    FIRST_AND_LATER(cudaGetDeviceProperties, out<cudaDeviceProp>(), 0);
    FIRST_AND_LATER(cudaChooseDevice, out<int>(), out<cudaDeviceProp>());
    for (cudaDeviceAttr attribute : {cudaDevAttrWarpSize, cudaDevAttrClockRate, cudaDevAttrComputeMode})
        CASE(cudaDeviceGetAttribute, out<int>(), attribute, 0);
    CASE(cudaDeviceGetLimit, out<size_t>(), cudaLimitStackSize);
    CASE(cudaDeviceGetCacheConfig, out<cudaFuncCache>());
    CASE(cudaDeviceGetSharedMemConfig, out<cudaSharedMemConfig>());
    CASE(cudaDeviceGetStreamPriorityRange, out<int>(), out<int>());
    CASE(cudaDeviceGetTexture1DLinearMaxWidth, out<size_t>(), &byte_format, 0);
    CASE(cudaDeviceGetPCIBusId, text, sizeof text, 0);
    CASE(cudaDeviceGetByPCIBusId, out<int>(), bus_id());
    CASE(cudaDeviceCanAccessPeer, out<int>(), 0, peer_device());
    CASE(cudaDeviceGetP2PAttribute, out<int>(), cudaDevP2PAttrAccessSupported, 0, peer_device());
#if CUDART_VERSION >= 13000
    const cudaAtomicOperation operation = cudaAtomicOperationIntegerAdd;
    CASE(cudaDeviceGetHostAtomicCapabilities, out<unsigned>(), &operation, 1, 0);
    CASE(cudaDeviceGetP2PAtomicCapabilities, out<unsigned>(), &operation, 1, 0, peer_device());
#endif
}

#if CUDART_VERSION >= 12040
static void notified(cudaAsyncNotificationInfo_t *, void *, cudaAsyncCallbackHandle_t) {
}
#endif

static void device_setting_cases() {
    CASE(cudaDeviceSynchronize);
    for (cudaLimit limit : {cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize})
        AFTER(need_new_process(), cudaDeviceSetLimit, limit, 8 << 20); /* A launch may fix these. */
    CASE(cudaDeviceSetLimit, cudaLimitStackSize, 2048);
    CASE(cudaDeviceSetLimit, cudaLimitPersistingL2CacheSize, 0);
    CASE(cudaDeviceSetCacheConfig, cudaFuncCachePreferNone);
    CASE(cudaDeviceSetSharedMemConfig, cudaSharedMemBankSizeDefault);
    CASE(cudaCtxResetPersistingL2Cache);
    CASE(cudaDeviceFlushGPUDirectRDMAWrites, cudaFlushGPUDirectRDMAWritesTargetCurrentDevice,
         cudaFlushGPUDirectRDMAWritesToOwner);
    CASE(cudaDeviceEnablePeerAccess, peer_device(), 0);
    CASE(cudaDeviceDisablePeerAccess, peer_device());
#if CUDART_VERSION >= 12040
    cudaAsyncCallbackHandle_t handle = nullptr;
    CASE(cudaDeviceRegisterAsyncNotification, 0, notified, nullptr, &handle);
    AFTER(cudaDeviceRegisterAsyncNotification(0, notified, nullptr, &handle), cudaDeviceUnregisterAsyncNotification, 0,
          handle);
#endif
#if CUDART_VERSION < 13000
    CASE(cudaThreadSynchronize);
    CASE(cudaThreadSetLimit, cudaLimitStackSize, 2048);
#endif
}

#if CUDART_VERSION >= 13000
static void logged(void *, cudaLogLevel, char *, size_t) {
}
#endif

static void runtime_cases() {
    CASE(cudaGetLastError);
    CASE(cudaPeekAtLastError);
    CASE(cudaDriverGetVersion, out<int>());
    CASE(cudaRuntimeGetVersion, out<int>());
    CASE(cudaGetDriverEntryPoint, "cuMemAlloc", out<void *>(), cudaEnableDefault);
#if CUDART_VERSION >= 12050
    CASE(cudaGetDriverEntryPointByVersion, "cuMemAlloc", out<void *>(), 12000, cudaEnableDefault);
#endif
#if CUDART_VERSION >= 13000
    char text[256];
    cudaLogsCallbackHandle handle = nullptr;
    CASE(cudaLogsCurrent, out<cudaLogIterator>(), 0);
    CASE(cudaLogsDumpToFile, nullptr, temporary_file(""), 0);
    CASE(cudaLogsDumpToMemory, nullptr, text, address_of(sizeof text), 0);
    CASE(cudaLogsRegisterCallback, logged, nullptr, &handle);
    AFTER(cudaLogsRegisterCallback(logged, nullptr, &handle), cudaLogsUnregisterCallback, handle);
#endif
}

#if CUDART_VERSION >= 13010
static cudaExecutionContext_t primary_context() {
    cudaExecutionContext_t context = nullptr;
    cudaDeviceGetExecutionCtx(&context, 0);
    return context;
}

static cudaDevResourceDesc_t all_multiprocessors() {
    cudaDevResource multiprocessors = {};
    cudaDevResourceDesc_t description = nullptr;
    cudaDeviceGetDevResource(0, &multiprocessors, cudaDevResourceTypeSm);
    cudaDevResourceGenerateDesc(&description, &multiprocessors, 1);
    return description;
}

static cudaExecutionContext_t green_context() {
    cudaExecutionContext_t context = nullptr;
    cudaGreenCtxCreate(&context, all_multiprocessors(), 0, 0);
    return context;
}

static void execution_context_cases() {
    CASE(cudaDeviceGetExecutionCtx, out<cudaExecutionContext_t>(), 0);
    CASE(cudaDeviceGetDevResource, 0, out<cudaDevResource>(), cudaDevResourceTypeSm);
    CASE(cudaGreenCtxCreate, out<cudaExecutionContext_t>(), all_multiprocessors(), 0, 0);
    CASE(cudaExecutionCtxDestroy, green_context());
    for (auto context : {primary_context, green_context}) {
        CASE(cudaExecutionCtxStreamCreate, out<cudaStream_t>(), context(), cudaStreamNonBlocking, 0);
        CASE(cudaExecutionCtxSynchronize, context());
        CASE(cudaExecutionCtxRecordEvent, context(), new_event());
        CASE(cudaExecutionCtxWaitEvent, context(), new_event());
    }
}
#endif

/* Each with a live context, and then without one. */
static void initialization_cases() {
    CASE(cudaSetDevice, 0);
    CASE(cudaInitDevice, 0, 0, 0);
    CASE(cudaInitDevice, 0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid);
    CASE(cudaSetDeviceFlags, cudaDeviceScheduleAuto);
    CASE(cudaSetValidDevices, out<int>(), 1);
    AFTER(last_in_process(), cudaDeviceReset);
#if CUDART_VERSION < 13000
    AFTER(last_in_process(), cudaThreadExit);
#endif
    AFTER(reset_device(), cudaSetDevice, 0);
    AFTER(reset_device(), cudaInitDevice, 0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid);
    AFTER(reset_device(), cudaSetDeviceFlags, cudaDeviceScheduleYield);
    AFTER(reset_device(), cudaDeviceReset);
}

static void device_cases() {
    device_query_cases();
    device_setting_cases();
    runtime_cases();
#if CUDART_VERSION >= 13010
    execution_context_cases();
#endif
    initialization_cases();
}

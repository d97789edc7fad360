/* Allocating, freeing, sharing and asking about memory. */
#include "core/common/numbers.h"
#include "simulator/runtime/runtime.h"

/* Unlike the driver, the runtime answers a request for nothing with NULL. */
static int allocate(ApiCallId id, void **address, size_t size, unsigned flags) {
    REQUIRE(address);
    *address = NULL;
    return size ? CALL_ID(id, 0, ARG(address), size, flags) : 0;
}

static int allocate_pitched(void **address, size_t *pitch, size_t width, size_t height) {
    REQUIRE(address && pitch);
    *address = NULL;
    *pitch = 0;
    return width && height ? CALL(cuMemAllocPitch, ARG(address), ARG(pitch), width, height, 4) : 0;
}

static int allocate_3d(Pitched *box, Triple extent) {
    REQUIRE(box);
    *box = (Pitched){.width = extent.x, .height = extent.y};
    return allocate_pitched(&box->address, &box->pitch, extent.x, saturating_multiply(extent.y, extent.z));
}

/* This one tries the driver before it looks for a context. */
static int allocate_in_stream(void **address, size_t size, CUstream stream) {
    int result = CALL(cuMemAllocAsync, ARG(address), size, ARG(stream));
    if (result != CUDA_ERROR_INVALID_CONTEXT && result != CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return result;
    TRY(runtime_enter(NEEDS_CONTEXT, runtime_is_per_thread()));
    return CALL(cuMemAllocAsync, ARG(address), size, ARG(stream));
}

typedef struct {
    int type, device;
    void *device_pointer, *host_pointer;
} PointerAttributes;

static int describe(PointerAttributes *about, const void *address) {
    enum { TYPE_MANAGED = 3 };
    static const CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    int is_managed = false;
    REQUIRE(about);
    *about = (PointerAttributes){0};
    void *answers[] = {&about->type, &about->device, &about->device_pointer, &about->host_pointer, &is_managed};
    TRY(CALL(cuPointerGetAttributes, 5, ARG(attributes), ARG(answers), ARG(address)));
    about->type = is_managed ? TYPE_MANAGED : about->type;
    return 0;
}

ENTRY(cudaMalloc, NEEDS_CONTEXT, (void **address, size_t size), allocate(API_cuMemAlloc, address, size, 0))
ENTRY(cudaMallocHost, NEEDS_CONTEXT, (void **address, size_t size), allocate(API_cuMemHostAlloc, address, size, 0))
ENTRY(cudaHostAlloc, NEEDS_CONTEXT, (void **address, size_t size, unsigned flags),
      allocate(API_cuMemHostAlloc, address, size, flags))
ENTRY(cudaMallocManaged, NEEDS_CONTEXT, (void **address, size_t size, unsigned flags),
      allocate(API_cuMemAllocManaged, address, size, flags))
ENTRY(cudaMallocPitch, NEEDS_CONTEXT, (void **address, size_t *pitch, size_t width, size_t height),
      allocate_pitched(address, pitch, width, height))
ENTRY(cudaMalloc3D, NEEDS_CONTEXT, (Pitched * box, Triple extent), allocate_3d(box, extent))
FORWARD(cudaFree, NEEDS_CONTEXT, cuMemFree)
FORWARD(cudaFreeHost, NEEDS_CONTEXT, cuMemFreeHost)
FORWARD(cudaHostRegister, NEEDS_CONTEXT, cuMemHostRegister)
FORWARD(cudaHostUnregister, NEEDS_CONTEXT, cuMemHostUnregister)
FORWARD(cudaHostGetDevicePointer, NEEDS_CONTEXT, cuMemHostGetDevicePointer)
FORWARD(cudaHostGetFlags, NEEDS_CONTEXT, cuMemHostGetFlags)
FORWARD(cudaMemGetInfo, NEEDS_CONTEXT, cuMemGetInfo)
ENTRY(cudaPointerGetAttributes, NEEDS_CONTEXT, (PointerAttributes * about, const void *address),
      describe(about, address))

ENTRY_AS(cudaMallocAsync, NEEDS_DRIVER, false, (void **address, size_t size, CUstream stream),
         allocate_in_stream(address, size, stream))
ENTRY_AS(cudaMallocAsync_ptsz, NEEDS_DRIVER, true, (void **address, size_t size, CUstream stream),
         allocate_in_stream(address, size, stream))
STREAM_FORWARD(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync)
STREAM_FORWARD(cudaFreeAsync, cuMemFreeAsync)
FORWARD(cudaDeviceGetDefaultMemPool, NEEDS_DRIVER, cuDeviceGetDefaultMemPool)
FORWARD(cudaDeviceGetMemPool, NEEDS_DRIVER, cuDeviceGetMemPool)
FORWARD(cudaDeviceSetMemPool, NEEDS_DRIVER, cuDeviceSetMemPool)
FORWARD(cudaDeviceGraphMemTrim, NEEDS_DRIVER, cuDeviceGraphMemTrim)

#define SAME_FOR_POOLS(name) FORWARD(cudaMem##name, NEEDS_DRIVER, cuMem##name)
SAME_FOR_POOLS(GetDefaultMemPool)
SAME_FOR_POOLS(GetMemPool)
SAME_FOR_POOLS(SetMemPool)
SAME_FOR_POOLS(PoolCreate)
SAME_FOR_POOLS(PoolDestroy)
SAME_FOR_POOLS(PoolTrimTo)
SAME_FOR_POOLS(PoolGetAttribute)
SAME_FOR_POOLS(PoolSetAttribute)
SAME_FOR_POOLS(PoolGetAccess)
SAME_FOR_POOLS(PoolSetAccess)
SAME_FOR_POOLS(PoolExportToShareableHandle)
SAME_FOR_POOLS(PoolImportFromShareableHandle)
SAME_FOR_POOLS(PoolExportPointer)
SAME_FOR_POOLS(PoolImportPointer)

FORWARD(cudaIpcGetMemHandle, NEEDS_CONTEXT, cuIpcGetMemHandle)
ENTRY(cudaIpcOpenMemHandle, NEEDS_CONTEXT, (void **address, ApiBytes64 token, unsigned flags),
      CALL(cuIpcOpenMemHandle, ARG(address), ARG(&token), flags))
FORWARD(cudaIpcCloseMemHandle, NEEDS_CONTEXT, cuIpcCloseMemHandle)

#define ADVISE(name)                                                                                                   \
    ENTRY(name, NEEDS_CONTEXT, (void *address, size_t size, int advice, CUmemLocation location),                       \
          CALL_FORM(1, cuMemAdvise, ARG(address), size, advice, ARG(&location)))
#define PREFETCH(name)                                                                                                 \
    STREAM_ENTRY(name, _ptsz, (void *address, size_t size, CUmemLocation location, unsigned flags, CUstream stream),   \
                 CALL_FORM(1, cuMemPrefetchAsync, ARG(address), size, ARG(&location), flags, ARG(stream)))
#define PREFETCH_BATCH(name)                                                                                           \
    STREAM_ENTRY(cuda##name, _ptsz,                                                                                    \
                 (void *addresses, void *sizes, size_t count, void *locations, void *firsts, size_t location_count,    \
                  uint64_t flags, CUstream stream),                                                                    \
                 CALL(cu##name, ARG(addresses), ARG(sizes), count, ARG(locations), ARG(firsts), location_count, flags, \
                      ARG(stream)))

#if RUNTIME_MAJOR == 12
FORWARD(cudaMemAdvise, NEEDS_CONTEXT, cuMemAdvise)
STREAM_FORWARD(cudaMemPrefetchAsync, cuMemPrefetchAsync)
ADVISE(cudaMemAdvise_v2)
PREFETCH(cudaMemPrefetchAsync_v2)
#else
ADVISE(cudaMemAdvise)
PREFETCH(cudaMemPrefetchAsync)
#endif
PREFETCH_BATCH(MemPrefetchBatchAsync)
PREFETCH_BATCH(MemDiscardAndPrefetchBatchAsync)
STREAM_FORWARD(cudaMemDiscardBatchAsync, cuMemDiscardBatchAsync)
STREAM_FORWARD(cudaStreamAttachMemAsync, cuStreamAttachMemAsync)
FORWARD(cudaMemRangeGetAttribute, NEEDS_CONTEXT, cuMemRangeGetAttribute)
FORWARD(cudaMemRangeGetAttributes, NEEDS_CONTEXT, cuMemRangeGetAttributes)

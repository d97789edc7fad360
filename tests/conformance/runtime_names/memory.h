/* Allocation, arrays, textures, managed memory, pools and sharing. */
#pragma once

#include "fixtures.h"

static const cudaMemAllocationHandleType by_descriptor = cudaMemHandleTypePosixFileDescriptor;

static cudaMemPool_t new_pool() {
    cudaMemPool_t pool = nullptr;
    cudaMemPoolCreate(&pool, address_of(pool_properties(by_descriptor)));
    return pool;
}

static cudaMemPool_t own_pool() {
    static cudaMemPool_t pool = new_pool();
    return pool;
}

static cudaMemPool_t default_pool() {
    cudaMemPool_t pool = nullptr;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    return pool;
}

static void *pooled(cudaStream_t stream, cudaMemPool_t pool = default_pool()) {
    void *pointer = nullptr;
    cudaMallocFromPoolAsync(&pointer, 64, pool, stream);
    return pointer;
}

static void allocation_cases() {
    for (size_t size : {0, 64}) {
        CASE(cudaMalloc, out<void *>(), size);
        CASE(cudaMallocPitch, out<void *>(), out<size_t>(), size, 4);
        CASE(cudaMalloc3D, out<cudaPitchedPtr>(), make_cudaExtent(size, 4, 4));
        CASE(cudaMallocManaged, out<void *>(), size);
        CASE(cudaMallocHost, out<void *>(), size);
        CASE(cudaHostAlloc, out<void *>(), size, cudaHostAllocDefault);
    }
    CASE(cudaMalloc, out<int *>(), 64);
    CASE(cudaMallocPitch, out<int *>(), out<size_t>(), 61, 1);
    CASE(cudaMalloc3D, out<cudaPitchedPtr>(), make_cudaExtent(61, 1, 1));
    CASE(cudaMallocManaged, out<int *>(), 64, cudaMemAttachHost);
    CASE(cudaMallocHost, out<int *>(), 64);
    for (unsigned flags : {cudaHostAllocPortable, cudaHostAllocMapped, cudaHostAllocWriteCombined}) {
        CASE(cudaMallocHost, out<void *>(), 64, flags);
        CASE(cudaHostAlloc, out<int *>(), 64, flags);
    }
    for (unsigned flags : {cudaHostRegisterDefault, cudaHostRegisterPortable, cudaHostRegisterMapped})
        CASE(cudaHostRegister, allocate(PAGEABLE), buffer_size, flags);
    CASE(cudaHostUnregister, allocate(REGISTERED));
    CASE(cudaFree, nullptr);
    CASE(cudaFree, allocate(DEVICE));
    CASE(cudaFree, allocate(MANAGED));
    CASE(cudaFree, pooled(default_stream()));
    CASE(cudaFreeHost, nullptr);
    CASE(cudaFreeHost, allocate(PINNED));
    for (Memory memory : {PINNED, REGISTERED}) {
        CASE(cudaHostGetDevicePointer, out<void *>(), source(memory), 0);
        CASE(cudaHostGetDevicePointer, out<int *>(), source(memory), 0);
        CASE(cudaHostGetFlags, out<unsigned>(), source(memory));
    }
    for (Memory memory : memories)
        CASE(cudaPointerGetAttributes, out<cudaPointerAttributes>(), source(memory));
    CASE(cudaMemGetInfo, out<size_t>(), out<size_t>());
}

static cudaArray_t planar_array() {
    cudaArray_t array = nullptr;
    cudaMallocArray(&array, address_of(cudaCreateChannelDescNV12()), 64, 8);
    return array;
}

static void array_cases() {
    for (unsigned flags : {cudaArrayDefault, cudaArraySurfaceLoadStore, cudaArrayTextureGather})
        CASE(cudaMallocArray, out<cudaArray_t>(), &byte_format, 64, 8, flags);
    CASE(cudaMallocArray, out<cudaArray_t>(), &byte_format, 64);
    for (cudaExtent extent : {cudaExtent{64, 0, 0}, cudaExtent{64, 8, 0}, cudaExtent{64, 8, 4}}) {
        CASE(cudaMalloc3DArray, out<cudaArray_t>(), &byte_format, extent);
        CASE(cudaMallocMipmappedArray, out<cudaMipmappedArray_t>(), &byte_format, extent, 2);
        CASE(cudaArrayGetInfo, out<cudaChannelFormatDesc>(), out<cudaExtent>(), out<unsigned>(), new_array(extent));
        CASE(cudaGetChannelDesc, out<cudaChannelFormatDesc>(), new_array(extent));
    }
    for (unsigned flags : {cudaArrayLayered, cudaArrayCubemap})
        CASE(cudaMalloc3DArray, out<cudaArray_t>(), &byte_format, make_cudaExtent(8, 8, 6), flags);
    CASE(cudaFreeArray, new_array());
    CASE(cudaFreeMipmappedArray, new_mipmap());
    CASE(cudaGetMipmappedArrayLevel, out<cudaArray_t>(), new_mipmap(), 1);
    CASE(cudaArrayGetPlane, out<cudaArray_t>(), planar_array(), 1);
    CASE(cudaArrayGetMemoryRequirements, out<cudaArrayMemoryRequirements>(),
         new_array({64, 8, 0}, cudaArrayDeferredMapping), 0);
    CASE(cudaMipmappedArrayGetMemoryRequirements, out<cudaArrayMemoryRequirements>(),
         new_mipmap(cudaArrayDeferredMapping), 0);
    CASE(cudaArrayGetSparseProperties, out<cudaArraySparseProperties>(), new_array({256, 256, 0}, cudaArraySparse));
    CASE(cudaMipmappedArrayGetSparseProperties, out<cudaArraySparseProperties>(), new_mipmap(cudaArraySparse));
}

static cudaResourceDesc resource(cudaResourceType type) {
    cudaResourceDesc made;
    memset(&made, 0, sizeof made);
    made.resType = type;
    if (type == cudaResourceTypeArray)
        made.res.array = {new_array({64, 8, 0}, cudaArraySurfaceLoadStore)};
    if (type == cudaResourceTypeMipmappedArray)
        made.res.mipmap = {new_mipmap()};
    if (type == cudaResourceTypeLinear)
        made.res.linear = {source(DEVICE), byte_format, 64};
    if (type == cudaResourceTypePitch2D)
        made.res.pitch2D = {source(DEVICE), byte_format, 64, 4, 512};
    return made;
}

static cudaTextureDesc sampling() {
    cudaTextureDesc made = {};
    made.normalizedCoords = 1; /* A mipmap needs it. */
    return made;
}

static cudaTextureObject_t new_texture(cudaResourceType type, const cudaResourceViewDesc *view = nullptr) {
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, address_of(resource(type)), address_of(sampling()), view);
    return texture;
}

static cudaSurfaceObject_t new_surface() {
    cudaSurfaceObject_t surface = 0;
    cudaCreateSurfaceObject(&surface, address_of(resource(cudaResourceTypeArray)));
    return surface;
}

static void texture_cases() {
    const cudaResourceViewDesc view = {cudaResViewFormatUnsignedChar1, 64, 8};
    for (cudaResourceType type :
         {cudaResourceTypeArray, cudaResourceTypeMipmappedArray, cudaResourceTypeLinear, cudaResourceTypePitch2D}) {
        CASE(cudaCreateTextureObject, out<cudaTextureObject_t>(), address_of(resource(type)), address_of(sampling()),
             nullptr);
        CASE(cudaGetTextureObjectResourceDesc, out<cudaResourceDesc>(), new_texture(type));
        CASE(cudaGetTextureObjectTextureDesc, out<cudaTextureDesc>(), new_texture(type));
        CASE(cudaDestroyTextureObject, new_texture(type));
    }
    CASE(cudaCreateTextureObject, out<cudaTextureObject_t>(), address_of(resource(cudaResourceTypeArray)),
         address_of(sampling()), &view);
    CASE(cudaGetTextureObjectResourceViewDesc, out<cudaResourceViewDesc>(), new_texture(cudaResourceTypeArray, &view));
    CASE(cudaCreateSurfaceObject, out<cudaSurfaceObject_t>(), address_of(resource(cudaResourceTypeArray)));
    CASE(cudaGetSurfaceObjectResourceDesc, out<cudaResourceDesc>(), new_surface());
    CASE(cudaDestroySurfaceObject, new_surface());
}

static void managed_cases() {
    for (cudaMemoryAdvise advice : {cudaMemAdviseSetReadMostly, cudaMemAdviseUnsetReadMostly,
                                    cudaMemAdviseSetPreferredLocation, cudaMemAdviseSetAccessedBy}) {
#if CUDART_VERSION >= 13000
        CASE(cudaMemAdvise, source(MANAGED), buffer_size, advice, location());
#else
        CASE(cudaMemAdvise, source(MANAGED), buffer_size, advice, 0);
#endif
#if CUDART_VERSION >= 12020 && CUDART_VERSION < 13000
        CASE(cudaMemAdvise, source(MANAGED), buffer_size, advice, location());
        CASE(cudaMemAdvise_v2, source(MANAGED), buffer_size, advice, location());
#endif
    }
#if CUDART_VERSION < 13000
    for (int device : {0, cudaCpuDeviceId})
        CASE(cudaMemPrefetchAsync, source(MANAGED), buffer_size, device, own_stream());
#endif
#if CUDART_VERSION >= 12020
    for (cudaMemLocationType type : {cudaMemLocationTypeDevice, cudaMemLocationTypeHost})
        CASE(cudaMemPrefetchAsync, source(MANAGED), buffer_size, location(type), 0u, own_stream());
#endif
#if CUDART_VERSION >= 12020 && CUDART_VERSION < 13000
    CASE(cudaMemPrefetchAsync_v2, source(MANAGED), buffer_size, location(), 0, own_stream());
#endif
    for (unsigned flags : {cudaMemAttachGlobal, cudaMemAttachHost, cudaMemAttachSingle})
        CASE(cudaStreamAttachMemAsync, own_stream(), allocate(MANAGED), 0, flags);
    CASE(cudaMemRangeGetAttribute, out<int>(), 4, cudaMemRangeAttributeReadMostly, source(MANAGED), buffer_size);
    CASE(cudaMemRangeGetAttributes, address_of<void *>(out<int>()), address_of<size_t>(4),
         address_of(cudaMemRangeAttributeReadMostly), 1, source(MANAGED), buffer_size);
#if CUDART_VERSION >= 13000
    size_t size = buffer_size;
    CASE(cudaMemPrefetchBatchAsync, address_of<void *>(allocate(MANAGED)), &size, 1, address_of(location()),
         out<size_t>(), 1, 0, own_stream());
    CASE(cudaMemPrefetchBatchAsync, address_of(allocate(MANAGED)), &size, 1, location(), 0, own_stream());
    CASE(cudaMemDiscardBatchAsync, address_of<void *>(allocate(MANAGED)), &size, 1, 0, own_stream());
    CASE(cudaMemDiscardAndPrefetchBatchAsync, address_of<void *>(allocate(MANAGED)), &size, 1, address_of(location()),
         out<size_t>(), 1, 0, own_stream());
    CASE(cudaMemDiscardAndPrefetchBatchAsync, address_of(allocate(MANAGED)), &size, 1, location(), 0, own_stream());
#endif
}

static void pool_cases() {
    for (auto stream : streams) {
        CASE(cudaMallocAsync, out<void *>(), 64, stream());
        CASE(cudaMallocAsync, out<void *>(), 64, default_pool(), stream());
        CASE(cudaMallocFromPoolAsync, out<void *>(), 64, default_pool(), stream());
        CASE(cudaFreeAsync, pooled(stream()), stream());
    }
    CASE(cudaMallocAsync, out<int *>(), 64, own_stream());
    CASE(cudaMallocAsync, out<int *>(), 64, own_pool(), own_stream());
    CASE(cudaMallocFromPoolAsync, out<int *>(), 64, own_pool(), own_stream());
    CASE(cudaFreeAsync, allocate(DEVICE), own_stream());
    CASE(cudaFreeAsync, nullptr, own_stream());
    CASE(cudaMemPoolCreate, out<cudaMemPool_t>(), address_of(pool_properties()));
    CASE(cudaMemPoolDestroy, new_pool());
    CASE(cudaMemPoolTrimTo, own_pool(), 0);
    CASE(cudaMemPoolSetAttribute, own_pool(), cudaMemPoolAttrReleaseThreshold, out<size_t>());
    CASE(cudaMemPoolGetAttribute, own_pool(), cudaMemPoolAttrReleaseThreshold, out<size_t>());
    const cudaMemAccessDesc access = {location(), cudaMemAccessFlagsProtReadWrite};
    CASE(cudaMemPoolSetAccess, own_pool(), &access, 1);
    CASE(cudaMemPoolGetAccess, out<cudaMemAccessFlags>(), own_pool(), address_of(location()));
    CASE(cudaDeviceGetDefaultMemPool, out<cudaMemPool_t>(), 0);
    CASE(cudaDeviceGetMemPool, out<cudaMemPool_t>(), 0);
    CASE(cudaDeviceSetMemPool, 0, default_pool());
#if CUDART_VERSION >= 13000
    CASE(cudaMemGetDefaultMemPool, out<cudaMemPool_t>(), address_of(location()), cudaMemAllocationTypePinned);
    CASE(cudaMemGetMemPool, out<cudaMemPool_t>(), address_of(location()), cudaMemAllocationTypePinned);
    CASE(cudaMemSetMemPool, address_of(location()), cudaMemAllocationTypePinned, default_pool());
#endif
}

static void *exported_pool() {
    int descriptor = -1;
    cudaMemPoolExportToShareableHandle(&descriptor, own_pool(), by_descriptor, 0);
    return reinterpret_cast<void *>(static_cast<long>(descriptor));
}

static cudaMemPool_t imported_pool() {
    cudaMemPool_t pool = nullptr;
    cudaMemPoolImportFromShareableHandle(&pool, exported_pool(), by_descriptor, 0);
    return pool;
}

/* An import into the exporting process may be refused, but only once it has reached the driver. */
static void sharing_cases() {
    const unsigned interprocess = cudaEventInterprocess | cudaEventDisableTiming;
    cudaIpcMemHandle_t memory = {};
    cudaIpcEventHandle_t event = {};
    cudaMemPoolPtrExportData pointer = {};
    CASE(cudaIpcGetMemHandle, &memory, source(DEVICE));
    AFTER(cudaIpcGetMemHandle(&memory, source(DEVICE)), cudaIpcOpenMemHandle, out<void *>(), memory,
          cudaIpcMemLazyEnablePeerAccess);
    AFTER(last_in_process(), cudaIpcCloseMemHandle, allocate(DEVICE));
    CASE(cudaIpcGetEventHandle, &event, new_event(interprocess));
    AFTER(cudaIpcGetEventHandle(&event, new_event(interprocess)), cudaIpcOpenEventHandle, out<cudaEvent_t>(), event);
    CASE(cudaMemPoolExportToShareableHandle, out<int>(), own_pool(), by_descriptor, 0);
    CASE(cudaMemPoolImportFromShareableHandle, out<cudaMemPool_t>(), exported_pool(), by_descriptor, 0);
    AFTER(exported_pool(), cudaMemPoolExportPointer, &pointer, pooled(own_stream(), own_pool()));
    AFTER((last_in_process(), exported_pool(), cudaMemPoolExportPointer(&pointer, pooled(own_stream(), own_pool()))),
          cudaMemPoolImportPointer, out<void *>(), imported_pool(), &pointer);
}

static void memory_cases() {
    allocation_cases();
    array_cases();
    texture_cases();
    managed_cases();
    pool_cases();
    sharing_cases();
}

/* Plain, pitched and managed memory, and freeing. */
#include "simulator/driver/capture.h"
#include "simulator/driver/graphs.h"
#include "simulator/driver/pieces.h"
#include "simulator/driver/pools.h"

static CUresult hand_over(CUdeviceptr *address, const Allocation *allocation) {
    REQUIRE_OR(allocation, OUT_OF_MEMORY);
    *address = allocation->entry.start;
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t size) {
    REQUIRE(size);
    return hand_over(address, blocks_allocate(&now.context->memory_heap, size));
}

static CUresult allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_size) {
    size_t size;
    REQUIRE(element_size == 4 || element_size == 8 || element_size == 16);
    REQUIRE(!__builtin_mul_overflow(round_up(width, 512), height, &size) && size);
    TRY(capture_permits());
    TRY(allocate(address, size));
    *pitch = round_up(width, 512);
    return CUDA_SUCCESS;
}

static CUresult allocate_managed(CUdeviceptr *address, size_t size, unsigned flags) {
    REQUIRE(size && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    TRY(gpu_admit());
    Allocation *allocation = allocation_on_host(MEMORY_MANAGED, size);
    if (allocation)
        allocation->syncs_memops = true;
    return hand_over(address, allocation);
}

static bool is_freeable(const Allocation *allocation) {
    if (!allocation)
        return false;
    ApiMemory memory = allocation->entry.memory;
    return memory == MEMORY_DEVICE || memory == MEMORY_MANAGED || (memory == MEMORY_POOLED && !allocation->is_dormant);
}

static void release(Allocation *allocation) {
    if (gpu.values && allocation->pool)
        range_let_go((Range){allocation->entry.start, allocation->entry.size});
    if (allocation->arena)
        graph_memory_free(allocation);
    else
        allocation_destroy(allocation);
}

static CUresult free_now(CUdeviceptr address) {
    REQUIRE_OR(context_find(NULL, &now.context) != CUDA_ERROR_CONTEXT_IS_DESTROYED, CONTEXT_IS_DESTROYED);
    if (!address)
        return CUDA_SUCCESS;
    REQUIRE(is_freeable(allocation_starting_at(address)));
    queue_finish(as_pointer(allocation_starting_at(address)->entry.context));
    Allocation *allocation = allocation_starting_at(address);
    REQUIRE(is_freeable(allocation));
    bool is_pooled = allocation->pool;
    if (is_pooled) /* The driver goes on counting it as used. */
        allocation->pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += allocation->entry.size;
    release(allocation);
    if (is_pooled)
        pools_trim_to_thresholds();
    return CUDA_SUCCESS;
}

static CUresult free_in_stream(CUdeviceptr address) {
    Allocation *allocation = allocation_starting_at(address);
    if (!capture_of_call() && !now.is_due)
        TRY(capture_permits());
    if (!address)
        return CUDA_SUCCESS;
    if (capture_of_call())
        return capture_add_free(address);
    REQUIRE(is_freeable(allocation));
    REQUIRE_OR(allocation->entry.memory != MEMORY_MANAGED, NOT_SUPPORTED);
    if (work_is_due())
        release(allocation);
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuMemAlloc_v2, allocate, NEEDS_CONTEXT | UNSAFE, 1),
         HANDLER(cuMemAllocPitch_v2, allocate_pitched, NEEDS_CONTEXT, 1 | 2),
         HANDLER(cuMemAllocManaged, allocate_managed, NEEDS_CONTEXT | UNSAFE | CHECKS_FIRST, 1),
         HANDLER(cuMemFree_v2, free_now, UNSAFE, 0), HANDLER(cuMemFreeAsync, free_in_stream, WORK, 0));

/* Pinned and registered memory. */
#include "simulator/driver/memory.h"
#include "simulator/driver/queue.h"

#include <unistd.h>

static CUresult allocate_with_flags(void **address, size_t size, unsigned flags) {
    REQUIRE(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
    if (!size)
        return CUDA_SUCCESS;
    Allocation *allocation = allocation_on_host(MEMORY_PINNED, size);
    REQUIRE_OR(allocation, OUT_OF_MEMORY);
    allocation->flags = flags;
    *address = as_pointer(allocation->entry.start);
    return CUDA_SUCCESS;
}

static CUresult allocate(void **address, size_t size) {
    return allocate_with_flags(address, size, 0);
}

static CUresult release(uint64_t address, ApiMemory memory) {
    Allocation *allocation = allocation_starting_at(address);
    if (allocation)
        queue_finish(as_pointer(allocation->entry.context));
    REQUIRE((allocation = allocation_starting_at(address)) && allocation->entry.memory == memory);
    allocation_destroy(allocation);
    return CUDA_SUCCESS;
}

static CUresult free_pinned(uint64_t address) {
    return address ? release(address, MEMORY_PINNED) : CUDA_SUCCESS;
}

static CUresult register_memory(uint64_t address, size_t size, unsigned flags) {
    const LedgerEntry *overlap = ledger_find_first(&gpu.ledger, KIND_MEMORY, address, size);
    REQUIRE(size && flags <= 0xf && (!overlap || overlap->memory == MEMORY_REGISTERED));
    REQUIRE_OR(!overlap, HOST_MEMORY_ALREADY_REGISTERED);
    uint64_t before = address % (uint64_t)getpagesize();
    const LedgerEntry *neighbour =
        before ? ledger_find_first(&gpu.ledger, KIND_MEMORY, address - before, before) : NULL;
    REQUIRE(!neighbour ||
            allocation_is_read_only((const Allocation *)neighbour) == !!(flags & CU_MEMHOSTREGISTER_READ_ONLY));
    REQUIRE_OR(size < HOST_MEMORY, OUT_OF_MEMORY);
    REQUIRE(addresses_are_readable(address, size));
    allocation_create(MEMORY_REGISTERED, address, size)->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult unregister_memory(uint64_t address) {
    REQUIRE_OR(allocation_at(address) || mapping_at(address), HOST_MEMORY_NOT_REGISTERED);
    return release(address, MEMORY_REGISTERED);
}

static CUresult get_device_pointer(CUdeviceptr *device_address, uint64_t address, unsigned flags) {
    const Allocation *allocation = allocation_at(address);
    REQUIRE(!flags && allocation && allocation_is_host(allocation));
    *device_address = address;
    return CUDA_SUCCESS;
}

static CUresult get_flags(unsigned *flags, uint64_t address) {
    const Allocation *allocation = allocation_at(address);
    REQUIRE(allocation && !allocation->backing);
    *flags = (allocation->flags & 7) | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuMemAllocHost_v2, allocate, NEEDS_CONTEXT | UNSAFE, 1),
         HANDLER(cuMemHostAlloc, allocate_with_flags, NEEDS_CONTEXT | UNSAFE, 1),
         HANDLER(cuMemFreeHost, free_pinned, UNSAFE, 0),
         HANDLER(cuMemHostRegister, register_memory, NEEDS_CONTEXT | UNSAFE, 1),
         HANDLER(cuMemHostUnregister, unregister_memory, UNSAFE, 1),
         HANDLER(cuMemHostGetDevicePointer_v2, get_device_pointer, NEEDS_CONTEXT, 1),
         HANDLER(cuMemHostGetFlags, get_flags, NEEDS_CONTEXT, 1));

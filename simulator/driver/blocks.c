/* The driver takes device memory in 2 MiB blocks, and packs what is smaller into them, 512 bytes apart. */
#include "core/common/heap.h"
#include "simulator/driver/memory.h"

#include <stdlib.h>

typedef struct {
    Heap *heap;
    uint64_t start;
    Backing backing;
} Block;

/* Kept from the last block that was freed, so that allocating and freeing in turn makes no system call. */
static uint64_t spare_addresses;

static bool add_block(Heap *heap, uint64_t size) {
    int device = now.context->entry.device;
    if (!device_take(device, size))
        return false;
    bool uses_spare = size == SIM_GRANULARITY && spare_addresses;
    uint64_t start = uses_spare ? spare_addresses : addresses_reserve(size, SIM_GRANULARITY, 0);
    if (!start) {
        device_give_back(device, size);
        return false;
    }
    if (uses_spare)
        spare_addresses = 0;
    Block *block = heap_zeroed(sizeof *block);
    *block = (Block){heap, start, {.size = size}};
    spans_add_range(heap, start, size, block);
    return true;
}

static void blocks_free(const Allocation *allocation) {
    Block *block = allocation->span->range;
    Span *gap = spans_give_back(block->heap, allocation->span);
    if (!span_is_whole(gap))
        return;
    spans_remove_range(block->heap, gap);
    device_give_back_backing(allocation->entry.device, &block->backing);
    if (block->backing.size == SIM_GRANULARITY && !spare_addresses)
        spare_addresses = block->start;
    else
        addresses_free(block->start, block->backing.size);
    backing_free(&block->backing);
    free(block);
}

Allocation *blocks_allocate(Heap **heap, uint64_t size) {
    uint64_t taken = round_up(size, size < SIM_GRANULARITY ? SPAN_ALIGNMENT : SIM_GRANULARITY);
    if (!*heap)
        *heap = heap_zeroed(sizeof **heap);
    Span *span = spans_take(*heap, taken);
    if (!span && !(add_block(*heap, round_up(taken, SIM_GRANULARITY)) && (span = spans_take(*heap, taken))))
        return NULL;
    Block *block = span->range;
    Allocation *allocation = allocation_create(MEMORY_DEVICE, span->start, size);
    allocation->span = span;
    allocation->give_back = blocks_free;
    allocation->backing = &block->backing;
    allocation->backing_start = block->start;
    return allocation;
}

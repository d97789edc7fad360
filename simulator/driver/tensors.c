#include "simulator/driver/tensors.h"

#include "core/common/heap.h"
#include "simulator/driver/memory.h"

#include <stdlib.h>

/* An entry covers its block as it was last measured, and its value says whether it has been written. */
static Ledger blocks;

/* The end of the memory that an address is in, or the start of the next block. */
static uint64_t end_of(uint64_t address) {
    const Allocation *allocation = allocation_at(address);
    const LedgerEntry *reservation = allocation ? NULL : ledger_find(&gpu.ledger, KIND_RESERVATION, address);
    if (!allocation && !reservation)
        return address + 1;
    uint64_t end = ledger_end(allocation ? &allocation->entry : reservation);
    const LedgerEntry *next = ledger_find_first(&blocks, KIND_MEMORY, address, end - address);
    return next ? next->start : end;
}

static void insert(uint64_t address) {
    LedgerEntry *block = heap_zeroed(sizeof *block);
    *block = (LedgerEntry){.kind = KIND_MEMORY, .start = address, .size = end_of(address) - address};
    if (!ledger_insert(&blocks, block))
        free(block);
}

void tensors_add(uint64_t address) {
    LedgerEntry *below = ledger_find(&blocks, KIND_MEMORY, address);
    if (below && below->start == address) {
        below->value = false;
        return;
    }
    if (below)
        below->size = address - below->start;
    if (address)
        insert(address);
}

Range tensors_remove(uint64_t address) {
    LedgerEntry *block = ledger_find_exact(&blocks, KIND_MEMORY, address);
    if (!block)
        return (Range){0};
    Range addresses = {block->start, block->size};
    ledger_remove(&blocks, block);
    free(block);
    return addresses;
}

TensorBlock tensors_find(uint64_t address) {
    const Allocation *allocation = allocation_at(address);
    if (allocation ? allocation_is_host(allocation) : !mapping_at(address))
        return (TensorBlock){0};
    const LedgerEntry *block = ledger_find(&blocks, KIND_MEMORY, address);
    if (block)
        return (TensorBlock){{block->start, block->size}, !block->value};
    bool is_of_cache =
        !allocation || ledger_find_first(&blocks, KIND_MEMORY, allocation->entry.start, allocation->entry.size);
    if (is_of_cache)
        return (TensorBlock){0};
    return (TensorBlock){{allocation->entry.start, allocation->entry.size}, !allocation->is_written};
}

void tensors_note_write(uint64_t address) {
    LedgerEntry *block = ledger_find(&blocks, KIND_MEMORY, address);
    Allocation *allocation = allocation_at(address);
    if (block)
        block->value = true;
    if (allocation)
        allocation->is_written = true;
}

void tensors_visit_new(void (*visit)(uint64_t address, void *context), void *context) {
    uint64_t from = 0;
    for (const LedgerEntry *block; (block = ledger_find_first(&blocks, KIND_MEMORY, from, UINT64_MAX));) {
        from = ledger_end(block);
        if (!block->value)
            visit(block->start, context);
    }
}

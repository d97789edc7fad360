/* A pool packs its allocations into one range of addresses, and reserves memory for them in 32 MiB steps. */
#pragma once

#include "simulator/driver/memory.h"

enum { POOL_STEP = 32 * MiB, POOL_ATTRIBUTE_COUNT = CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1 };

typedef struct Pool {
    LedgerEntry entry; /* Its device is -1 if it is on the host. */
    uint64_t attributes[POOL_ATTRIBUTE_COUNT];
    unsigned handle_types;
    bool is_default, is_managed;
    bool is_destroyed; /* It lasts until its last allocation is freed. */
    Access access;

    Backing backing;
    uint64_t maximum; /* Of what it reserves. */
    uint64_t start;   /* 0 until its first allocation. */
    Heap heap;
    uint32_t *steps; /* For each: 0 if it is not reserved, or else 1 + the allocations in it. */
    size_t steps_touched, idle_steps, allocation_count;
    size_t steps_seen_idle; /* When the program last synchronized. */
    struct Pool *next;
} Pool;

/* `max_size` may be 0. */
Pool *pool_create(int device, uint64_t max_size);
Pool *pool_find(CUmemoryPool handle);
void pool_destroy(Pool *pool);

/* Gives back unused memory, but leaves at least `keep` reserved. */
void pool_trim(Pool *pool, uint64_t keep);

/* The same, but memory whose free the program has not yet waited for counts as used. */
void pool_trim_synchronized(Pool *pool, uint64_t keep);

/* Whether it is pinned memory from a pool on the host. It may be NULL. */
static inline bool allocation_is_of_host_pool(const Allocation *allocation) {
    return allocation && allocation->pool && allocation->pool->entry.device < 0 && !allocation->pool->is_managed;
}

/* Whether it is that, and the call's device has been given no access to it. */
static inline bool allocation_is_only_for_host(const Allocation *allocation) {
    return allocation_is_of_host_pool(allocation) && !allocation_access(allocation);
}

CUresult pool_allocate(CUdeviceptr *address, size_t size, CUmemoryPool handle);
void pool_free(const Allocation *allocation);
void pools_give_up_idle(int device);

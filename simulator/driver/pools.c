/* Stream-ordered allocation. A pool gives back what is above its threshold whenever the program waits for the device.
 */
#include "simulator/driver/pools.h"

#include "core/common/heap.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/graphs.h"

#include <stdlib.h>
#include <sys/param.h>

#define RESERVED(pool) ((pool)->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT])
#define USED(pool) ((pool)->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT])

static Pool *pools;

Pool *pool_create(int device, uint64_t max_size) {
    give_up_idle[IDLE_IN_POOLS] = pools_give_up_idle;
    Pool *pool = object_create(KIND_POOL, sizeof *pool, NULL);
    uint64_t most = saturating_multiply(gpu.memory, 2);
    pool->entry.device = device;
    pool->maximum = round_up(max_size && max_size < most ? max_size : most, POOL_STEP);
    /* It has addresses for twice what it can hold. */
    pool->backing.size = pool->maximum < gpu.memory ? 2 * pool->maximum : round_up(most, POOL_STEP);
    pool->access[device < 0 ? ACCESS_OF_HOST : device] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    for (int attribute = 1; attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; attribute++)
        pool->attributes[attribute] = 1;
    pool->next = pools;
    return pools = pool;
}

Pool *pool_find(CUmemoryPool handle) {
    Pool *pool = object_find(KIND_POOL, handle);
    return pool && !pool->is_destroyed ? pool : NULL;
}

static bool takes_device_memory(const Pool *pool) {
    return pool->entry.device >= 0 && !pool->is_managed;
}

void pool_trim(Pool *pool, uint64_t keep) {
    for (size_t step = pool->steps_touched; pool->idle_steps && RESERVED(pool) - POOL_STEP >= keep && step-- > 0;) {
        if (pool->steps[step] != 1)
            continue;
        pool->steps[step] = 0;
        pool->idle_steps--;
        if (pool->steps_seen_idle)
            pool->steps_seen_idle--;
        RESERVED(pool) -= POOL_STEP;
        backing_clear(&pool->backing, step * POOL_STEP, POOL_STEP);
        if (takes_device_memory(pool))
            device_give_back(pool->entry.device, POOL_STEP);
    }
}

void pool_trim_synchronized(Pool *pool, uint64_t keep) {
    pool_trim(pool, MAX(keep, RESERVED(pool) - MIN(pool->steps_seen_idle, pool->idle_steps) * POOL_STEP));
}

static uint64_t threshold_of(const Pool *pool) {
    return pool->attributes[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] / POOL_STEP * POOL_STEP;
}

void pools_trim_to_thresholds(void) {
    for (Pool *pool = pools; pool; pool = pool->next) {
        pool_trim(pool, threshold_of(pool));
        pool->steps_seen_idle = pool->idle_steps;
    }
}

void pools_give_up_idle(int device) {
    for (Pool *pool = pools; pool; pool = pool->next)
        if (pool->entry.device == device)
            pool_trim_synchronized(pool, 0);
}

static bool lay_out(Pool *pool) {
    pool->start = takes_device_memory(pool) ? addresses_reserve(pool->backing.size, SIM_GRANULARITY, 0)
                                            : (uintptr_t)backing_bytes(&pool->backing);
    if (!pool->start)
        return false;
    if (!takes_device_memory(pool))
        pool->backing.written = pool->backing.size;
    pool->steps = heap_zeroed(pool->backing.size / POOL_STEP * sizeof *pool->steps);
    spans_add_range(&pool->heap, pool->start, pool->backing.size, pool);
    return true;
}

/* Counts a span in or out of the reserved steps that it touches. Returns how many of its steps are not reserved. */
static size_t count_in_steps(Pool *pool, const Span *span, int change) {
    size_t missing = 0;
    size_t end = (span->start + span->size - pool->start - 1) / POOL_STEP + 1;
    for (uint32_t *step = &pool->steps[(span->start - pool->start) / POOL_STEP]; step < &pool->steps[end]; step++) {
        if (!*step) {
            missing++;
            continue;
        }
        if (*step == 1)
            pool->idle_steps--;
        *step += (uint32_t)change;
        if (*step == 1)
            pool->idle_steps++;
    }
    return missing;
}

static void raise_to(uint64_t *high, uint64_t value) {
    *high = MAX(value, *high);
}

/* Reserves that much of what a span lacks, from its start on. The span is counted in. */
static bool reserve_steps(Pool *pool, const Span *span, uint64_t bytes) {
    pool_trim(pool, RESERVED(pool) - MIN(bytes, RESERVED(pool))); /* What lies idle elsewhere is used first. */
    if (bytes > pool->maximum - RESERVED(pool) ||
        (takes_device_memory(pool) && !device_take(pool->entry.device, bytes)))
        return false;
    RESERVED(pool) += bytes;
    raise_to(&pool->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], RESERVED(pool));
    for (size_t step = (span->start - pool->start) / POOL_STEP; bytes; step++) {
        if (pool->steps[step])
            continue;
        pool->steps[step] = 2;
        pool->steps_touched = MAX(pool->steps_touched, step + 1);
        bytes -= POOL_STEP;
    }
    return true;
}

/* The driver takes all that it can get before it gives up, and keeps that as far as the threshold lets it. Only the
 * part that stays is taken here, so that other processes do not fail by chance. */
static void give_up(Pool *pool, const Span *span, uint64_t needed) {
    uint64_t room = MIN(needed, pool->maximum - RESERVED(pool));
    if (takes_device_memory(pool))
        room = MIN(room, device_free_bytes(pool->entry.device) / POOL_STEP * POOL_STEP);
    raise_to(&pool->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], RESERVED(pool) + room);
    if (threshold_of(pool) > RESERVED(pool))
        reserve_steps(pool, span, MIN(room, threshold_of(pool) - RESERVED(pool)));
    size_t idle_before = pool->idle_steps;
    count_in_steps(pool, span, -1);
    pool->steps_seen_idle += pool->idle_steps - idle_before;
    pool_trim(pool, threshold_of(pool));
}

static bool reserve_for(Pool *pool, const Span *span) {
    uint64_t needed = count_in_steps(pool, span, 1) * POOL_STEP;
    if (!needed || reserve_steps(pool, span, needed))
        return true;
    give_up(pool, span, needed);
    return false;
}

CUresult pool_allocate(CUdeviceptr *address, size_t size, CUmemoryPool handle) {
    Pool *pool = pool_find(handle);
    if (!capture_of_call())
        TRY(capture_permits());
    REQUIRE(pool && !pool->backing.is_imported);
    if (!size)
        return CUDA_SUCCESS;
    REQUIRE_OR(!capture_of_call() || (!pool->handle_types && (pool->entry.device >= 0 || pool->is_managed)),
               NOT_SUPPORTED);
    if (capture_of_call())
        return capture_add_allocation(address, size, MAX(pool->entry.device, 0));
    Span *span = pool->start || lay_out(pool) ? spans_take(&pool->heap, round_up(size, SPAN_ALIGNMENT)) : NULL;
    REQUIRE_OR(span, OUT_OF_MEMORY);
    if (!reserve_for(pool, span)) {
        spans_give_back(&pool->heap, span);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    Allocation *allocation = allocation_create(MEMORY_POOLED, *address = span->start, size);
    allocation->pool = pool;
    allocation->span = span;
    allocation->give_back = pool_free;
    allocation->backing = &pool->backing;
    allocation->backing_start = pool->start;
    allocation->entry.device = MAX(pool->entry.device, 0);
    pool->allocation_count++;
    USED(pool) += size;
    raise_to(&pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH], USED(pool));
    return CUDA_SUCCESS;
}

void pool_destroy(Pool *pool) {
    pool->is_destroyed = true;
    pool->attributes[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = 0;
    if (pool->allocation_count)
        return;
    pool_trim(pool, 0);
    if (pool->steps)
        free(spans_take(&pool->heap, pool->backing.size));
    if (pool->start != (uintptr_t)pool->backing.bytes)
        addresses_free(pool->start, pool->backing.size);
    backing_free(&pool->backing);
    free(pool->steps);
    Pool **link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    object_destroy(&pool->entry);
}

void pool_free(const Allocation *allocation) {
    Pool *pool = allocation->pool;
    pool->allocation_count--;
    USED(pool) -= allocation->entry.size;
    if (allocation->span) { /* What is imported has none. */
        count_in_steps(pool, allocation->span, -1);
        spans_give_back(&pool->heap, allocation->span);
    }
    if (pool->is_destroyed)
        pool_destroy(pool);
}

HANDLERS(HANDLER(cuMemAllocFromPoolAsync, pool_allocate, WORK, 1));

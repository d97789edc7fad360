#include "core/model/pool_account.h"

#include <stdlib.h>

static uint64_t reserve_of(const PoolAccount *pool) {
    return in_pool_steps(saturating_add(pool->asked, pool->queued));
}

static uint64_t *total_for(Pools *pools, const PoolAccount *pool) {
    return pool->is_destroyed ? &pools->of_destroyed[pool->account] : &pools->of_live[pool->account];
}

/* A pool is taken out of the totals before each change, and put back after it. */
static void take_out(Pools *pools, const PoolAccount *pool) {
    *total_for(pools, pool) -= in_pool_steps(pool->asked);
    pools->of_queued_frees[pool->account] -= reserve_of(pool) - in_pool_steps(pool->asked);
}

static void put_back(Pools *pools, PoolAccount *pool) {
    *total_for(pools, pool) += in_pool_steps(pool->asked);
    pools->of_queued_frees[pool->account] += reserve_of(pool) - in_pool_steps(pool->asked);
    if (pool->is_destroyed && !pool->allocations)
        free(pool);
}

void pools_allocate(Pools *pools, PoolAccount *pool, int account, uint64_t bytes) {
    take_out(pools, pool);
    pool->account = account;
    pool->allocations++;
    pool->asked += bytes;
    pool->queued = saturating_subtract(pool->queued, bytes);
    put_back(pools, pool);
}

void pools_free(Pools *pools, PoolAccount *pool, uint64_t bytes, bool is_queued) {
    take_out(pools, pool);
    pool->allocations--;
    pool->asked -= bytes;
    if (is_queued && !pool->is_destroyed) {
        pool->queued += bytes;
        index_put(&pools->with_queued_frees, (uintptr_t)pool, (uintptr_t)pool);
    }
    put_back(pools, pool);
}

void pools_finish_frees(Pools *pools) {
    FOR_EACH_OBJECT (PoolAccount, pool, &pools->with_queued_frees) {
        take_out(pools, pool);
        pool->queued = 0;
        put_back(pools, pool);
    }
    index_clear(&pools->with_queued_frees);
}

void pools_destroy(Pools *pools, PoolAccount *pool) {
    index_take(&pools->with_queued_frees, (uintptr_t)pool);
    take_out(pools, pool);
    pool->queued = 0;
    pool->is_destroyed = true;
    put_back(pools, pool);
}

uint64_t pool_growth(const PoolAccount *pool, uint64_t bytes) {
    return saturating_subtract(in_pool_steps(saturating_add(pool->asked, bytes)), reserve_of(pool));
}

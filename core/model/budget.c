#include "core/model/budget.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/model/order.h"

#include <stdlib.h>

static bool is_device(int account) {
    return account >= 0 && account < BUDGET_DEVICES;
}

static int device_account(int device) {
    return is_device(device) ? device : 0;
}

static uint64_t in_steps(uint64_t bytes) {
    return round_up(bytes, BUDGET_POOL_STEP);
}

static bool reserves_graph_memory(const ApiCall *api) {
    return api->ordering == ORDERING_LAUNCHES_GRAPH || api->id == API_cuGraphUpload;
}

bool budget_watches(const ApiCall *api) {
    bool holds_memory = api->kind == KIND_CONTEXT || api->kind == KIND_POOL || api->kind == KIND_GRAPH ||
                        api->kind == KIND_GRAPH_EXEC || api->effect == API_ENDS_CONTEXT;
    bool places_memory = api->kind == KIND_STREAM || api->id == API_cuDeviceSetMemPool || tracker_locates_pool(api);
    return api_kind_is_memory(api->kind) || holds_memory || places_memory || api->ordering ||
           reserves_graph_memory(api) || api->id == API_cuDeviceGraphMemTrim;
}

bool budget_watches_now(const Budget *budget, const ApiCall *api) {
    if (api->ordering == ORDERING_RECORDS_EVENT || api->ordering == ORDERING_AWAITS_EVENT)
        return budget->captures.open_count;
    return budget_watches(api);
}

static uint64_t stream_of(Caller caller, const Call *call) {
    return stream_id(call_stream(call), context_stack_top(caller.contexts), caller.thread);
}

static uint64_t capture_of(const Budget *budget, Caller caller, const Call *call) {
    return budget->captures.open_count ? captures_find(&budget->captures, stream_of(caller, call)) : 0;
}

static Demand pool_demand(const Budget *budget, const Call *call, Demand demand, int pinned_account) {
    int device = tracker_device_of_memory(&budget->tracker, call, demand.account);
    uint64_t handle = budget->current_pools[device_account(device)];
    if (call_find_arg(call, FIELD_pool) >= 0)
        handle = arg_pool(call);
    const LedgerEntry *pool = ledger_find(&budget->tracker.ledger, KIND_POOL, handle);
    demand.source = SOURCE_POOL;
    demand.account = device < 0 ? pinned_account : device_account(device);
    demand.pool = pool ? as_pointer(pool->value) : NULL;
    if (demand.pool && demand.pool->allocations)
        demand.account = demand.pool->account;
    return demand;
}

static Demand allocation_demand(const Budget *budget, const Call *call, int device) {
    const ApiCall *api = call->variant->call;
    Demand demand = {.account = device_account(device)};
    if (api->effect != API_ACQUIRES || api->kind == KIND_MAPPING ||
        (api->memory == MEMORY_MANAGED && !budget->includes.managed) || !call_bytes(call, &demand.bytes))
        return (Demand){.account = ACCOUNT_NONE};
    if (api->id == API_cuMemAllocPitch)
        demand.bytes = saturating_multiply(round_up(arg_width(call), 512), arg_height(call));
    int pinned = budget->includes.pinned ? demand.account : ACCOUNT_PINNED;
    if (api->kind == KIND_RESERVATION) {
        demand.account = ACCOUNT_ADDRESSES;
    } else if (api->memory == MEMORY_PINNED || api->memory == MEMORY_REGISTERED) {
        demand.account = pinned;
    } else if (api->kind == KIND_HANDLE) {
        bool is_on_device = arg_prop_location_type(call) == CU_MEM_LOCATION_TYPE_DEVICE;
        demand.account = is_on_device ? device_account(arg_prop_location_id(call)) : pinned;
    } else if (api->memory == MEMORY_POOLED) {
        demand = pool_demand(budget, call, demand, pinned);
    } else if (demand.bytes >= BUDGET_BLOCK) {
        demand.bytes = round_up(demand.bytes, BUDGET_BLOCK);
    } else if (api->memory == MEMORY_DEVICE) {
        demand.source = SOURCE_SHARED_BLOCK;
        demand.bytes = round_up(demand.bytes, BUDGET_BLOCK);
    } else { /* An array has no address to tell its block by, so a small one counts as its own size. */
        demand.bytes = round_up(demand.bytes, 512);
    }
    return demand;
}

Demand budget_demand(const Budget *budget, Caller caller, const Call *call, int device) {
    const ApiCall *api = call->variant->call;
    if (api->memory == MEMORY_POOLED && capture_of(budget, caller, call))
        return (Demand){.account = ACCOUNT_NONE};
    if (!reserves_graph_memory(api))
        return allocation_demand(budget, call, device);
    uint64_t peak = graph_account_peak(&budget->graphs, call, device);
    return (Demand){.account = peak ? device_account(device) : ACCOUNT_NONE, .bytes = peak, .source = SOURCE_GRAPHS};
}

uint64_t budget_growth(const Budget *budget, Demand demand) {
    uint64_t asked;
    if (demand.source == SOURCE_POOL)
        asked = demand.pool ? demand.pool->asked : budget->default_pools[demand.account].asked;
    else if (demand.source == SOURCE_GRAPHS)
        asked = budget->graph_reserves[demand.account].used;
    else
        return demand.bytes;
    return in_steps(saturating_add(asked, demand.bytes)) - in_steps(asked);
}

uint64_t budget_held(const Budget *budget, int account) {
    uint64_t of_graphs = is_device(account) ? in_steps(budget->graph_reserves[account].used) : 0;
    return saturating_add(saturating_add(budget->held[account], budget->pooled[account]), of_graphs);
}

uint64_t budget_idle_graph_memory(const Budget *budget, int account) {
    if (!is_device(account))
        return 0;
    uint64_t needed = in_steps(budget->graph_reserves[account].used);
    return budget->graph_reserves[account].reserved > needed ? budget->graph_reserves[account].reserved - needed : 0;
}

void budget_trim_graph_memory(Budget *budget, int account) {
    if (is_device(account))
        budget->graph_reserves[account].reserved -= budget_idle_graph_memory(budget, account);
}

bool card_had_room(uint64_t needed, uint64_t free, uint64_t total) {
    return free > saturating_add(needed, card_margin(total));
}

/* Also frees a destroyed pool that has nothing left. */
static void set_asked(Budget *budget, PoolAccount *pool, uint64_t asked) {
    uint64_t *total = pool->is_destroyed ? &budget->held[pool->account] : &budget->pooled[pool->account];
    *total = *total - in_steps(pool->asked) + in_steps(asked);
    pool->asked = asked;
    if (pool->is_destroyed && !pool->allocations)
        free(pool);
}

static void destroy_pool(Budget *budget, PoolAccount *pool) {
    budget->pooled[pool->account] -= in_steps(pool->asked);
    budget->held[pool->account] += in_steps(pool->asked);
    pool->is_destroyed = true;
    if (!pool->allocations)
        free(pool);
}

static PoolAccount *pool_of(Budget *budget, const Demand *demand) {
    return demand->pool ? demand->pool : &budget->default_pools[demand->account];
}

static void take_from_pool(Budget *budget, const Demand *demand) {
    PoolAccount *pool = pool_of(budget, demand);
    pool->account = demand->account;
    pool->allocations++;
    set_asked(budget, pool, pool->asked + demand->bytes);
}

static void give_to_pool(Budget *budget, const Demand *demand) {
    PoolAccount *pool = pool_of(budget, demand);
    pool->allocations--;
    set_asked(budget, pool, pool->asked - demand->bytes);
}

static uint64_t block_users(const Budget *budget, uint64_t block) {
    uint64_t stored = index_get(&budget->block_users, block);
    return stored ? stored - 1 : 0;
}

static void set_block_users(Budget *budget, uint64_t block, uint64_t users) {
    index_put(&budget->block_users, block, users + 1);
}

static Charge *begin_charge(Budget *budget, Demand demand, const LedgerEntry *entry) {
    Charge *charge = heap_zeroed(sizeof *charge);
    *charge = (Charge){.demand = demand, .block = entry->start / BUDGET_BLOCK};
    uint64_t bytes = demand.bytes;
    if (demand.source == SOURCE_SHARED_BLOCK) {
        if (block_users(budget, charge->block))
            bytes = 0;
        set_block_users(budget, charge->block, block_users(budget, charge->block) + 1);
    }
    if (demand.source == SOURCE_POOL)
        take_from_pool(budget, &demand);
    else if (demand.source == SOURCE_GRAPHS)
        budget->graph_reserves[demand.account].used += bytes;
    else
        budget->held[demand.account] += bytes;
    if (budget->on_booking)
        budget->on_booking(charge, entry, true, bytes, budget->listener);
    return charge;
}

static void end_charge(Budget *budget, Charge *charge, const LedgerEntry *entry) {
    const Demand *demand = &charge->demand;
    uint64_t bytes = demand->bytes;
    if (demand->source == SOURCE_SHARED_BLOCK) {
        set_block_users(budget, charge->block, block_users(budget, charge->block) - 1);
        if (block_users(budget, charge->block))
            bytes = 0;
    }
    if (demand->source == SOURCE_POOL)
        give_to_pool(budget, demand);
    else if (demand->source == SOURCE_GRAPHS)
        budget->graph_reserves[demand->account].used -= bytes;
    else
        budget->held[demand->account] -= bytes;
    if (budget->on_booking)
        budget->on_booking(charge, entry, false, bytes, budget->listener);
    free(charge);
}

static void on_release(const LedgerEntry *entry, void *budget) {
    if (!entry->value)
        return;
    if (entry->kind == KIND_POOL) {
        destroy_pool(budget, as_pointer(entry->value));
        return;
    }
    Charge *charge = as_pointer(entry->value);
    if (--charge->users == 0)
        end_charge(budget, charge, entry);
}

static void on_graph_change(GraphAllocation *allocation, void *budget) {
    LedgerEntry *entry = &allocation->entry;
    Demand demand = {.account = device_account(entry->device), .bytes = entry->size, .source = SOURCE_GRAPHS};
    if (allocation->is_live)
        entry->value = (uintptr_t)begin_charge(budget, demand, entry);
    else
        end_charge(budget, as_pointer(entry->value), entry);
}

void budget_begin(Budget *budget) {
    *budget = (Budget){.tracker = {.on_release = on_release, .listener = budget},
                       .graphs = {.on_change = on_graph_change, .listener = budget}};
}

static Charge *shared_charge(const Budget *budget, const Call *call) {
    ApiCallId id = call->variant->call->id;
    const LedgerEntry *source = NULL;
    if (id == API_cuMemMap)
        source = ledger_find(&budget->tracker.ledger, KIND_HANDLE, arg_handle(call));
    if (id == API_cuMemRetainAllocationHandle)
        source = ledger_find(&budget->tracker.ledger, KIND_MAPPING, arg_ptr(call));
    return source ? as_pointer(source->value) : NULL;
}

static void acquire(Budget *budget, const Call *call, LedgerEntry *entry, uint64_t capture) {
    if (call->variant->call->id == API_cuMemPoolCreate) {
        entry->value = (uintptr_t)heap_zeroed(sizeof(PoolAccount));
        return;
    }
    if (capture && entry->memory == MEMORY_POOLED) {
        graph_account_capture_allocation(&budget->graphs, capture, entry);
        return;
    }
    if (entry->kind == KIND_MEMORY)
        graph_account_forget(&budget->graphs, entry->start);
    Demand demand = allocation_demand(budget, call, entry->device);
    Charge *charge = shared_charge(budget, call);
    if (!charge && demand.account != ACCOUNT_NONE)
        charge = begin_charge(budget, demand, entry);
    if (charge)
        charge->users++;
    entry->value = (uintptr_t)charge;
}

static void grow_graph_reserves(Budget *budget, const Call *call) {
    for (int device = 0; device < BUDGET_DEVICES; device++) {
        uint64_t peak = graph_account_peak(&budget->graphs, call, device);
        uint64_t needed = in_steps(saturating_add(budget->graph_reserves[device].used, peak));
        if (budget->graph_reserves[device].reserved < needed)
            budget->graph_reserves[device].reserved = needed;
    }
}

void budget_apply(Budget *budget, Caller caller, const Call *call, uint64_t seq) {
    const ApiCall *api = call->variant->call;
    uint64_t capture = capture_of(budget, caller, call);
    LedgerEntry *entry = tracker_apply(&budget->tracker, caller.contexts, call, seq);
    if (entry)
        acquire(budget, call, entry, capture);
    if (api->effect == API_RELEASES && api->kind == KIND_MEMORY)
        graph_account_free(&budget->graphs, capture, call_arg_value(call, call->variant->subject_arg));
    if (api->id == API_cuDeviceSetMemPool)
        budget->current_pools[device_account(arg_device(call))] = arg_pool(call);
    if (api->id == API_cuDeviceGraphMemTrim)
        budget_trim_graph_memory(budget, arg_device(call));
    if (budget->graphs.allocations.count && reserves_graph_memory(api))
        grow_graph_reserves(budget, call);
    if (budget->graphs.allocations.count)
        graph_account_follow(&budget->graphs, call, capture);
    if (api->ordering)
        captures_follow(&budget->captures, call, stream_of(caller, call), seq);
}

void budget_apply_failure(Budget *budget, Caller caller, const Call *call) {
    if (call->variant->call->ordering == ORDERING_ENDS_CAPTURE)
        captures_follow(&budget->captures, call, stream_of(caller, call), 0);
}

void budget_end(Budget *budget) {
    tracker_clear(&budget->tracker);
    graph_account_clear(&budget->graphs);
    captures_clear(&budget->captures);
    index_clear(&budget->block_users);
}

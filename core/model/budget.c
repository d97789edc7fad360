#include "core/model/budget.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>

static int device_account(int device) {
    return device >= 0 && device < BUDGET_DEVICES ? device : 0;
}

Demand budget_demand(const Budget *budget, const Call *call, int device) {
    const ApiCall *api = call->variant->call;
    Demand demand = {.account = device_account(device)};
    if (api->effect != API_ACQUIRES || api->kind == KIND_MAPPING ||
        (api->memory == MEMORY_MANAGED && !budget->includes.managed) || !call_bytes(call, &demand.bytes))
        return (Demand){.account = ACCOUNT_NONE};
    if (api->id == API_cuMemAllocPitch)
        demand.bytes = saturating_multiply(round_up(call_value(call, "width"), 512), call_value(call, "height"));
    int pinned = budget->includes.pinned ? demand.account : ACCOUNT_PINNED;
    if (api->kind == KIND_RESERVATION) {
        demand.account = ACCOUNT_ADDRESSES;
    } else if (api->memory == MEMORY_PINNED || api->memory == MEMORY_REGISTERED) {
        demand.account = pinned;
    } else if (api->kind == KIND_HANDLE) {
        bool is_on_device = call_value(call, "prop.location.type") == CU_MEM_LOCATION_TYPE_DEVICE;
        demand.account = is_on_device ? device_account((int)call_value(call, "prop.location.id")) : pinned;
    } else if (api->memory == MEMORY_POOLED) {
        demand.is_pooled = true;
        int place = tracker_device_of_memory(&budget->tracker, call, demand.account);
        demand.account = place < 0 ? pinned : device_account(place);
    } else {
        bool is_small = demand.bytes < BUDGET_BLOCK;
        demand.may_share = is_small && api->memory == MEMORY_DEVICE;
        /* An array has no address to tell its block by, so a small one counts as its own size. */
        demand.bytes = round_up(demand.bytes, is_small && !demand.may_share ? 512 : BUDGET_BLOCK);
    }
    return demand;
}

static void book(Budget *budget, Charge *charge, const LedgerEntry *entry, bool begins) {
    const Demand *demand = &charge->demand;
    uint64_t direction = begins ? 1 : UINT64_MAX;
    uint64_t bytes = demand->bytes;
    if (demand->may_share) {
        uint64_t users = index_get(&budget->block_users, charge->block);
        uint64_t before = users ? users - 1 : 0;
        index_put(&budget->block_users, charge->block, before + direction + 1);
        bytes = before && before + direction ? 0 : bytes;
    }
    (demand->is_pooled ? budget->pooled : budget->held)[demand->account] += direction * bytes;
    if (budget->on_booking)
        budget->on_booking(charge, entry, begins, bytes, budget->listener);
}

static void on_release(const LedgerEntry *entry, void *budget) {
    Charge *charge = as_pointer(entry->value);
    if (charge && --charge->users == 0) {
        book(budget, charge, entry, false);
        free(charge);
    }
}

void budget_begin(Budget *budget) {
    *budget = (Budget){.tracker = {.on_release = on_release, .listener = budget}};
}

static Charge *shared_charge(const Budget *budget, const Call *call) {
    ApiCallId id = call->variant->call->id;
    const LedgerEntry *source = NULL;
    if (id == API_cuMemMap)
        source = ledger_find(&budget->tracker.ledger, KIND_HANDLE, call_value(call, "handle"));
    if (id == API_cuMemRetainAllocationHandle)
        source = ledger_find(&budget->tracker.ledger, KIND_MAPPING, call_value(call, "ptr"));
    return source ? as_pointer(source->value) : NULL;
}

void budget_apply(Budget *budget, ContextStack *thread, const Call *call, uint64_t seq) {
    LedgerEntry *entry = tracker_apply(&budget->tracker, thread, call, seq);
    if (!entry)
        return;
    Demand demand = budget_demand(budget, call, entry->device);
    Charge *charge = shared_charge(budget, call);
    if (!charge && demand.account != ACCOUNT_NONE) {
        charge = heap_zeroed(sizeof *charge);
        *charge = (Charge){.demand = demand, .block = entry->start / BUDGET_BLOCK};
        book(budget, charge, entry, true);
    }
    if (charge)
        charge->users++;
    entry->value = (uintptr_t)charge;
}

void budget_end(Budget *budget) {
    tracker_clear(&budget->tracker);
    index_clear(&budget->block_users);
}

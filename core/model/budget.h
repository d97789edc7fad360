/* How much of each resource a process holds, counted as the driver counts: small allocations share 2 MiB blocks, and a
 * handle's memory stays while it is mapped. Managed memory takes nothing until it is touched, and counts only where
 * `includes` says so. */
#pragma once

#include "core/common/index.h"
#include "core/model/tracker.h"

enum { BUDGET_DEVICES = 16, BUDGET_BLOCK = 2 << 20, BUDGET_POOL_STEP = 32 << 20 };

/* An account is a device's ordinal, or one of these. */
enum { ACCOUNT_NONE = -1, ACCOUNT_PINNED = BUDGET_DEVICES, ACCOUNT_ADDRESSES, ACCOUNT_COUNT };

/* What else comes out of a device's memory, on some platforms. */
typedef struct {
    bool managed, pinned;
} DeviceIncludes;

typedef struct {
    int account;
    uint64_t bytes;
    bool may_share; /* It may fit in a block that is already held, and then takes nothing. */
    bool is_pooled; /* `bytes` is what it asks of a pool. */
} Demand;

/* What an entry's `value` points to. A handle and its mappings share one. */
typedef struct {
    Demand demand;
    uint64_t block;
    unsigned users;
    void *note; /* For the listener. */
} Charge;

typedef struct {
    Tracker tracker;
    DeviceIncludes includes;
    uint64_t held[ACCOUNT_COUNT];   /* Without pools, since only the driver knows what they reserve. */
    uint64_t pooled[ACCOUNT_COUNT]; /* What was asked of them. */
    Index block_users;              /* From a shared block's number to its allocations, plus 1. */

    /* Optional. It hears of each charge as it begins and as it ends, and of the bytes that this took or gave back. */
    void (*on_booking)(Charge *charge, const LedgerEntry *entry, bool begins, uint64_t bytes, void *listener);
    void *listener;
} Budget;

void budget_begin(Budget *budget);

/* What the call would take if it succeeded. `device` is that of its context. */
Demand budget_demand(const Budget *budget, const Call *call, int device);

/* Takes in a successful call; see tracker_apply. */
void budget_apply(Budget *budget, ContextStack *thread, const Call *call, uint64_t seq);

void budget_end(Budget *budget);

/* How much of each resource a process holds, counted as the driver counts: small allocations share 2 MiB blocks, pools
 * and graphs reserve in steps of 32 MiB, and a handle's memory stays while it is mapped. Managed memory takes nothing
 * until it is touched, and counts only where `includes` says so.
 *
 * `limit`, `check`, `report`, replay and --from-trace all count with this. */
#pragma once

#include "core/model/captures.h"
#include "core/model/graph_account.h"
#include "core/model/tracker.h"

enum { BUDGET_DEVICES = 16, BUDGET_BLOCK = 2 << 20, BUDGET_POOL_STEP = 32 << 20 };

/* An account is a device's ordinal, or one of these. */
enum { ACCOUNT_NONE = -1, ACCOUNT_PINNED = BUDGET_DEVICES, ACCOUNT_ADDRESSES, ACCOUNT_COUNT };

/* What else comes out of a device's memory, on some platforms. */
typedef struct {
    bool managed, pinned;
} DeviceIncludes;

typedef enum {
    SOURCE_DEVICE,
    SOURCE_SHARED_BLOCK, /* It may fit in a block that is already held, and then takes nothing. */
    SOURCE_POOL,
    SOURCE_GRAPHS /* The reserve that a device keeps for all graphs. */
} DemandSource;

typedef struct {
    int account;
    uint64_t bytes; /* Of a pool or of the graphs' reserve, what it asks of that. */
    DemandSource source;
    struct PoolAccount *pool; /* NULL for a default pool. */
} Demand;

typedef struct PoolAccount {
    uint64_t asked;
    size_t allocations;
    int account;
    bool is_destroyed; /* It keeps its memory until its last allocation is freed. */
} PoolAccount;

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
    uint64_t held[ACCOUNT_COUNT];   /* All but the next, and the graphs' reserve. */
    uint64_t pooled[ACCOUNT_COUNT]; /* The least that live pools reserve. Only the driver knows how much they do. */
    Index block_users;              /* From a shared block's number to its allocations, plus 1. */

    PoolAccount default_pools[ACCOUNT_COUNT];
    uint64_t current_pools[BUDGET_DEVICES]; /* As cuDeviceSetMemPool set them. */

    Captures captures;
    GraphAccount graphs;
    struct {
        uint64_t used, reserved;
    } graph_reserves[BUDGET_DEVICES];

    /* Optional. It hears of each charge as it begins and as it ends, and of the bytes that this took or gave back. */
    void (*on_booking)(Charge *charge, const LedgerEntry *entry, bool begins, uint64_t bytes, void *listener);
    void *listener;
} Budget;

/* Who makes a call. */
typedef struct {
    ContextStack *contexts;
    uint64_t thread; /* Any number that tells it from the process's other threads. */
} Caller;

/* The budget must stay at its address. */
void budget_begin(Budget *budget);
void budget_end(Budget *budget);

/* Whether the call can ever bear on what is held; and whether it can now, for which no lock is needed. Setting a
 * context does not. */
bool budget_watches(const ApiCall *api);
bool budget_watches_now(const Budget *budget, const ApiCall *api);

/* Takes in a call that succeeded, for which see tracker_apply; and one that failed. */
void budget_apply(Budget *budget, Caller caller, const Call *call, uint64_t seq);
void budget_apply_failure(Budget *budget, Caller caller, const Call *call);

/* What the call would take if it succeeded. `device` is that of its context. */
Demand budget_demand(const Budget *budget, Caller caller, const Call *call, int device);

/* The least by which that demand would raise what its account holds. */
uint64_t budget_growth(const Budget *budget, Demand demand);

/* The least that the process holds, after the driver has taken back whatever lies idle. */
uint64_t budget_held(const Budget *budget, int account);

/* What the graphs' reserve has beyond that, until a trim. */
uint64_t budget_idle_graph_memory(const Budget *budget, int account);
void budget_trim_graph_memory(Budget *budget, int account);

/* Other threads free and allocate between a failure and its reading, and a platform keeps some memory for itself. So a
 * card had room only if more than this was free, beyond what was needed. */
static inline uint64_t card_margin(uint64_t total) {
    return total / 16;
}

bool card_had_room(uint64_t needed, uint64_t free, uint64_t total);

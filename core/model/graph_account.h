/* The memory of a process's graphs. An allocation in a graph has its address from the start, but takes memory only from
 * a launch until it is freed: by that graph, by another or by the program. */
#pragma once

#include "core/api/call.h"
#include "core/common/index.h"
#include "core/model/ledger.h"

typedef struct {
    LedgerEntry entry; /* Its `value` is for the listener. */
    bool is_live;
} GraphAllocation;

/* Starts zeroed, but for the listener, which hears of each allocation that a launch leaves live, and of its end. */
typedef struct {
    Index allocations; /* By address. */
    Index of_capture, of_graph, of_executable;
    void (*on_change)(GraphAllocation *allocation, void *listener);
    void *listener;
} GraphAccount;

void graph_account_capture_allocation(GraphAccount *account, uint64_t capture, const LedgerEntry *entry);

/* Each does nothing if the address is not a graph's. `capture` is 0 for a free that takes effect now. The second is for
 * an address that has been given to something else. */
void graph_account_free(GraphAccount *account, uint64_t capture, uint64_t address);
void graph_account_forget(GraphAccount *account, uint64_t address);

/* Takes in a successful call that makes, launches or destroys a graph. */
void graph_account_follow(GraphAccount *account, const Call *call, uint64_t capture);

/* The most that a launch or an upload adds to what is live on a device, at any moment. */
uint64_t graph_account_peak(const GraphAccount *account, const Call *call, int device);

void graph_account_clear(GraphAccount *account);

#include "core/model/graph_account.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>

typedef struct {
    uint64_t address;
    bool frees;
} MemoryNode;

/* In the order in which they were captured. */
typedef struct {
    MemoryNode *nodes;
    size_t count;
} MemoryNodes;

static void clear_nodes(void *object) {
    MemoryNodes *list = object;
    free(list->nodes);
    *list = (MemoryNodes){0};
}

static MemoryNodes *find_nodes(const Index *index, uint64_t key) {
    return as_pointer(index_get(index, key));
}

static void add_node(Index *index, uint64_t key, MemoryNode node) {
    MemoryNodes *list = index_object(index, key, sizeof *list);
    APPEND(list->nodes, list->count) = node;
}

static void copy_nodes(Index *index, uint64_t key, const MemoryNodes *from) {
    for (size_t i = 0, count = from ? from->count : 0; i < count; i++)
        add_node(index, key, from->nodes[i]);
}

static void forget_nodes(const Index *index, uint64_t key) {
    if (find_nodes(index, key))
        clear_nodes(find_nodes(index, key));
}

static GraphAllocation *allocation_at(const GraphAccount *account, uint64_t address) {
    GraphAllocation *allocation = as_pointer(index_get(&account->allocations, address));
    return allocation && allocation->entry.size ? allocation : NULL;
}

static void set_live(const GraphAccount *account, GraphAllocation *allocation, bool is_live) {
    if (!allocation || allocation->is_live == is_live)
        return;
    allocation->is_live = is_live;
    account->on_change(allocation, account->listener);
}

void graph_account_forget(GraphAccount *account, uint64_t address) {
    GraphAllocation *allocation = allocation_at(account, address);
    set_live(account, allocation, false);
    if (allocation)
        allocation->entry.size = 0;
}

void graph_account_capture_allocation(GraphAccount *account, uint64_t capture, const LedgerEntry *entry) {
    graph_account_forget(account, entry->start);
    GraphAllocation *allocation = index_object(&account->allocations, entry->start, sizeof *allocation);
    allocation->entry = *entry;
    add_node(&account->of_capture, capture, (MemoryNode){entry->start, .frees = false});
}

void graph_account_free(GraphAccount *account, uint64_t capture, uint64_t address) {
    GraphAllocation *allocation = allocation_at(account, address);
    if (allocation && capture)
        add_node(&account->of_capture, capture, (MemoryNode){address, .frees = true});
    else
        set_live(account, allocation, false);
}

static void launch(const GraphAccount *account, const MemoryNodes *list) {
    for (size_t i = 0; list && i < list->count; i++)
        set_live(account, allocation_at(account, list->nodes[i].address), !list->nodes[i].frees);
}

void graph_account_follow(GraphAccount *account, const Call *call, uint64_t capture) {
    const ApiCall *api = call->variant->call;
    uint64_t subject = call_arg_value(call, call->variant->subject_arg);
    if (api->ordering == ORDERING_ENDS_CAPTURE) {
        copy_nodes(&account->of_graph, subject, find_nodes(&account->of_capture, capture));
        forget_nodes(&account->of_capture, capture);
    } else if (api->ordering == ORDERING_INSTANTIATES_GRAPH) {
        copy_nodes(&account->of_executable, subject, find_nodes(&account->of_graph, arg_graph(call)));
    } else if (api->ordering == ORDERING_LAUNCHES_GRAPH) {
        launch(account, find_nodes(&account->of_executable, arg_exec(call)));
    } else if (api->effect == API_RELEASES && api->kind == KIND_GRAPH) {
        forget_nodes(&account->of_graph, subject);
    } else if (api->effect == API_RELEASES && api->kind == KIND_GRAPH_EXEC) {
        forget_nodes(&account->of_executable, subject);
    }
}

/* A graph can be launched with that still live only if it frees it first, by AUTO_FREE_ON_LAUNCH. */
static uint64_t left_by_last_launch(const GraphAccount *account, const MemoryNodes *list, int device) {
    uint64_t bytes = 0;
    for (size_t i = 0; list && i < list->count; i++) {
        const GraphAllocation *allocation = allocation_at(account, list->nodes[i].address);
        if (allocation && allocation->is_live && allocation->entry.device == device && !list->nodes[i].frees)
            bytes = saturating_add(bytes, allocation->entry.size);
    }
    return bytes;
}

uint64_t graph_account_peak(const GraphAccount *account, const Call *call, int device) {
    const MemoryNodes *list = find_nodes(&account->of_executable, arg_exec(call));
    uint64_t taken = 0;
    uint64_t given_back = left_by_last_launch(account, list, device);
    uint64_t peak = 0;
    for (size_t i = 0; list && i < list->count; i++) {
        const GraphAllocation *allocation = allocation_at(account, list->nodes[i].address);
        if (!allocation || allocation->entry.device != device)
            continue;
        if (list->nodes[i].frees)
            given_back = saturating_add(given_back, allocation->entry.size);
        else
            taken = saturating_add(taken, allocation->entry.size);
        if (taken > given_back && taken - given_back > peak)
            peak = taken - given_back;
    }
    return peak;
}

static void end_life(void *allocation, void *account) {
    set_live(account, allocation, false);
}

void graph_account_clear(GraphAccount *account) {
    index_visit_objects(&account->allocations, end_life, account);
    index_free_objects(&account->allocations, NULL);
    index_free_objects(&account->of_capture, clear_nodes);
    index_free_objects(&account->of_graph, clear_nodes);
    index_free_objects(&account->of_executable, clear_nodes);
}

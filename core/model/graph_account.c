#include "core/model/graph_account.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_DEVICES = 32, ALIGNMENT = 512 };

typedef struct {
    uint64_t address, size;
    uint64_t seq; /* Tells an allocation from others at its address. */
    int device;
    bool frees;
} MemoryNode;

/* In the order in which they were added, so a free comes after its allocation. */
typedef struct {
    MemoryNode *nodes;
    size_t count;
    uint64_t *covered; /* Of an executable: by device, the bytes that its allocations' addresses cover. */
} MemoryNodes;

static void clear_nodes(void *object) {
    MemoryNodes *list = object;
    free(list->nodes);
    free(list->covered);
}

static void forget_nodes(Index *index, uint64_t key) {
    OWNED MemoryNodes *list = as_pointer(index_take(index, key));
    if (list)
        clear_nodes(list);
}

static void add_node(Index *index, uint64_t key, MemoryNode node) {
    MemoryNodes *list = index_object(index, key, sizeof *list);
    APPEND(list->nodes, list->count) = node;
}

static void copy_nodes(Index *index, uint64_t key, const MemoryNodes *from) {
    for (size_t i = 0, count = from ? from->count : 0; i < count; i++)
        add_node(index, key, from->nodes[i]);
}

static void add_node_of_call(GraphAccount *account, const Call *call, uint64_t capture, MemoryNode node) {
    if (capture)
        add_node(&account->of_capture, capture, node);
    else
        add_node(&account->of_graph, arg_graph(call), node);
}

static void set_live(const GraphAccount *account, uint64_t address, bool is_live) {
    GraphAllocation *allocation = index_find_object(&account->allocations, address);
    if (!allocation || allocation->is_live == is_live)
        return;
    allocation->is_live = is_live;
    account->on_change(allocation, account->listener);
}

void graph_account_forget(GraphAccount *account, uint64_t address) {
    set_live(account, address, false);
    free(as_pointer(index_take(&account->allocations, address)));
}

void graph_account_allocate(GraphAccount *account, const Call *call, uint64_t capture, const LedgerEntry *entry) {
    graph_account_forget(account, entry->start);
    GraphAllocation *allocation = index_object(&account->allocations, entry->start, sizeof *allocation);
    allocation->entry = *entry;
    add_node_of_call(account, call, capture,
                     (MemoryNode){entry->start, entry->size, entry->seq, entry->device, .frees = false});
}

static void follow_free(GraphAccount *account, const Call *call, uint64_t capture) {
    uint64_t address = call_subject(call);
    if (!capture && !call->variant->call->node)
        set_live(account, address, false);
    else if (index_get(&account->allocations, address))
        add_node_of_call(account, call, capture, (MemoryNode){address, .frees = true});
}

static int by_address(const void *a, const void *b) {
    return compare_amounts(((const MemoryNode *)a)->address, ((const MemoryNode *)b)->address);
}

static void measure(MemoryNodes *list) {
    OWNED MemoryNode *sorted = heap_resize(NULL, list->count, sizeof *sorted);
    qsort(memcpy(sorted, list->nodes, list->count * sizeof *sorted), list->count, sizeof *sorted, by_address);
    list->covered = heap_zeroed(MOST_DEVICES * sizeof *list->covered);
    uint64_t reached = 0;
    for (const MemoryNode *node = sorted; node < sorted + list->count; node++) {
        uint64_t end = round_up(saturating_add(node->address, node->size), ALIGNMENT);
        if (node->frees || end <= reached || node->device < 0 || node->device >= MOST_DEVICES)
            continue;
        list->covered[node->device] += end - MAX(reached, node->address);
        reached = end;
    }
}

static void instantiate(GraphAccount *account, const Call *call) {
    forget_nodes(&account->of_executable, arg_exec(call));
    copy_nodes(&account->of_executable, arg_exec(call), index_find_object(&account->of_graph, arg_graph(call)));
    MemoryNodes *list = index_find_object(&account->of_executable, arg_exec(call));
    if (list)
        measure(list);
}

static void launch(const GraphAccount *account, const MemoryNodes *list) {
    for (size_t i = 0; list && i < list->count; i++)
        set_live(account, list->nodes[i].address, !list->nodes[i].frees);
}

/* A child with memory nodes can only be moved into its parent, and is the parent's from then on. */
static void move_child(GraphAccount *account, const Call *call) {
    uint64_t child = call_word(call, call->variant->node);
    if (child == arg_graph(call))
        return;
    copy_nodes(&account->of_graph, arg_graph(call), index_find_object(&account->of_graph, child));
    forget_nodes(&account->of_graph, child);
}

void graph_account_follow(GraphAccount *account, const Call *call, uint64_t capture) {
    const ApiCall *api = call->variant->call;
    bool releases = api->effect == API_RELEASES;
    if (api->ordering == ORDERING_ENDS_CAPTURE) {
        copy_nodes(&account->of_graph, arg_graph(call), index_find_object(&account->of_capture, capture));
        forget_nodes(&account->of_capture, capture);
    } else if (api->ordering == ORDERING_INSTANTIATES_GRAPH || api->ordering == ORDERING_UPDATES_GRAPH) {
        instantiate(account, call);
    } else if (api->ordering == ORDERING_LAUNCHES_GRAPH) {
        launch(account, index_find_object(&account->of_executable, arg_exec(call)));
    } else if (api->node == NODE_CHILD && call_adds_node(call)) {
        move_child(account, call);
    } else if (releases && api->kind == KIND_MEMORY) {
        follow_free(account, call, capture);
    } else if (releases && api->kind == KIND_GRAPH) {
        forget_nodes(&account->of_graph, arg_graph(call));
    } else if (releases && api->kind == KIND_GRAPH_EXEC) {
        forget_nodes(&account->of_executable, arg_exec(call));
    }
}

/* A graph can be launched with that still live only if it frees it first, by AUTO_FREE_ON_LAUNCH. */
static uint64_t left_by_last_launch(const GraphAccount *account, const MemoryNodes *list, int device) {
    uint64_t bytes = 0;
    for (const MemoryNode *node = list->nodes; node < list->nodes + list->count; node++) {
        const GraphAllocation *allocation = index_find_object(&account->allocations, node->address);
        if (allocation && allocation->is_live && allocation->entry.seq == node->seq && node->device == device &&
            !node->frees)
            bytes = saturating_add(bytes, node->size);
    }
    return bytes;
}

uint64_t graph_account_need(const GraphAccount *account, const Call *call, int device) {
    const MemoryNodes *list = index_find_object(&account->of_executable, arg_exec(call));
    if (!list || device < 0 || device >= MOST_DEVICES)
        return 0;
    return saturating_subtract(list->covered[device], left_by_last_launch(account, list, device));
}

uint32_t graph_account_devices(const GraphAccount *account, const Call *call) {
    const MemoryNodes *list = index_find_object(&account->of_executable, arg_exec(call));
    uint32_t devices = 0;
    for (int device = 0; list && device < MOST_DEVICES; device++)
        if (list->covered[device])
            devices |= 1U << device;
    return devices;
}

void graph_account_clear(GraphAccount *account) {
    FOR_EACH_OBJECT (const GraphAllocation, allocation, &account->allocations)
        set_live(account, allocation->entry.start, false);
    index_free_objects(&account->allocations, NULL);
    index_free_objects(&account->of_capture, clear_nodes);
    index_free_objects(&account->of_graph, clear_nodes);
    index_free_objects(&account->of_executable, clear_nodes);
}

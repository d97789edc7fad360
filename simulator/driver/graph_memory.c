/* What graphs allocate. A graph has an arena of addresses. Measured: an allocation takes the first place in it that has
 * been wholly freed by nodes that it comes after, and otherwise extends it. A launch takes the arena's extent from a
 * reserve of each device's, which grows in the steps of a pool. */
#include "core/common/heap.h"
#include "simulator/driver/graphs.h"
#include "simulator/driver/pools.h"

#include <stdlib.h>
#include <sys/param.h>

static struct {
    uint64_t used, reserved;
    uint64_t peaks[2]; /* Of what the program is told is used, and of what is reserved. */
} reserves[SESSION_MAX_DEVICES];

static Arena *arena_create(int device) {
    give_up_idle[IDLE_IN_GRAPHS] = graph_memory_trim;
    uint64_t size = round_up(saturating_multiply(gpu.memory, 2), POOL_STEP);
    Allocation *memory = allocation_apart(MEMORY_POOLED, (Backing){.size = size}, 0, size);
    if (!memory)
        return NULL;
    memory->entry.device = device;
    memory->arena = heap_zeroed(sizeof(Arena));
    memory->arena->memory = memory;
    return memory->arena;
}

static void arena_let_go(Arena *arena) {
    if (--arena->users)
        return;
    for (size_t i = 0; i < arena->count; i++)
        free(arena->allocations[i]);
    free(arena->allocations);
    allocation_destroy(arena->memory);
    free(arena);
}

void graph_memory_hold(const Action *action) {
    action->allocation->memory.arena->users++;
}

void graph_memory_let_go(const Action *action) {
    arena_let_go(action->allocation->memory.arena);
}

uint64_t graph_memory_address(const Action *action) {
    return action->allocation->memory.entry.start;
}

static void mark_what_is_freed_before(const Graph *graph, const Arena *arena, const NodeSet *dependencies) {
    OWNED bool *is_seen = heap_zeroed(graph->nodes.count + 1);
    NodeSet pending = {0};
    node_set_merge(&pending, dependencies);
    while (pending.count) {
        const Node *node = pending.items[--pending.count];
        if (is_seen[node->place])
            continue;
        is_seen[node->place] = true;
        if (node->action.type == CU_GRAPH_NODE_TYPE_MEM_FREE && node->action.allocation->memory.arena == arena)
            node->action.allocation->is_reusable = true;
        for (size_t i = 0; i < node->dependencies.count; i++)
            node_set_add(&pending, node->dependencies.items[i]);
    }
    node_set_clear(&pending);
}

static int by_address(const void *a, const void *b) {
    return compare_amounts((*(const LedgerEntry *const *)a)->start, (*(const LedgerEntry *const *)b)->start);
}

static uint64_t first_free_place(const Graph *graph, const Arena *arena, const NodeSet *dependencies, uint64_t size) {
    uint64_t place = arena->memory->entry.start;
    uint64_t end = place + arena->extent;
    if (!arena->has_frees)
        return end;
    mark_what_is_freed_before(graph, arena, dependencies);
    OWNED const LedgerEntry **taken = heap_resize(NULL, arena->count, sizeof(LedgerEntry *));
    size_t count = 0;
    for (size_t i = 0; i < arena->count; i++) {
        if (!arena->allocations[i]->is_reusable)
            taken[count++] = &arena->allocations[i]->memory.entry;
        arena->allocations[i]->is_reusable = false;
    }
    qsort(taken, count, sizeof(LedgerEntry *), by_address);
    for (size_t i = 0; i < count && taken[i]->start < place + size; i++)
        place = MAX(place, round_up(ledger_end(taken[i]), SPAN_ALIGNMENT));
    return place + size <= end ? place : end;
}

CUresult graph_memory_allocate(Graph *graph, const NodeSet *dependencies, int device, uint64_t size, Action *action) {
    graph->has_tried_memory = true;
    REQUIRE_OR(size <= 2 * gpu.memory, OUT_OF_MEMORY);
    if (!graph->arenas[device])
        graph->arenas[device] = arena_create(device);
    Arena *arena = graph->arenas[device];
    REQUIRE_OR(arena, OUT_OF_MEMORY);
    uint64_t start = first_free_place(graph, arena, dependencies, size);
    REQUIRE_OR(ledger_covers(&arena->memory->entry, start, size), OUT_OF_MEMORY);

    GraphAllocation *allocation = heap_zeroed(sizeof *allocation);
    allocation->memory = *arena->memory;
    allocation->memory.entry.start = start;
    allocation->memory.entry.size = size;
    allocation->memory.id = gpu_new_id();
    allocation->memory.is_dormant = true;
    uint64_t end = round_up(start + size, SPAN_ALIGNMENT) - arena->memory->entry.start;
    allocation->growth = saturating_subtract(end, arena->extent);
    arena->extent += allocation->growth;
    APPEND(arena->allocations, arena->count) = allocation;
    *action = (Action){CU_GRAPH_NODE_TYPE_MEM_ALLOC, .allocation = allocation};
    graph_memory_hold(action);
    return CUDA_SUCCESS;
}

static bool has_free_node(const Graph *graph, const GraphAllocation *allocation) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->action.allocation == allocation)
            return true;
    return false;
}

CUresult graph_memory_plan_free(Graph *graph, uint64_t address, Action *action) {
    Allocation *memory = allocation_starting_at(address);
    graph->has_tried_memory = true;
    REQUIRE(memory && memory->arena);
    GraphAllocation *allocation = (GraphAllocation *)memory;
    REQUIRE(!allocation->is_freed_by_own_graph);
    if (memory->arena == graph->arenas[memory->entry.device]) {
        REQUIRE(!allocation->is_freed_by_other_graph);
        allocation->is_freed_by_own_graph = memory->arena->has_frees = true;
    } else {
        REQUIRE(!has_free_node(graph, allocation));
        allocation->is_freed_by_other_graph = true;
    }
    *action = (Action){CU_GRAPH_NODE_TYPE_MEM_FREE, .allocation = allocation};
    graph_memory_hold(action);
    return CUDA_SUCCESS;
}

void graph_memory_free(Allocation *allocation) {
    if (allocation->is_dormant)
        return;
    allocation->is_dormant = true;
    reserves[allocation->entry.device].used -= allocation->entry.size;
    arena_let_go(allocation->arena);
}

void graph_memory_trim(int device) {
    uint64_t needed = round_up(reserves[device].used, POOL_STEP);
    if (needed < reserves[device].reserved) {
        device_give_back(device, reserves[device].reserved - needed);
        reserves[device].reserved = needed;
    }
}

static CUresult grow_reserve(int device, uint64_t needed) {
    uint64_t before = reserves[device].reserved;
    if (needed <= before)
        return CUDA_SUCCESS;
    device_give_back(device, before);
    reserves[device].reserved = 0; /* Or a shortage would trim it in between. */
    if (!device_take(device, needed)) {
        reserves[device].reserved = device_take(device, before) ? before : 0;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    reserves[device].reserved = needed;
    for (size_t i = 0; i < COUNT_OF(reserves[device].peaks); i++)
        reserves[device].peaks[i] = MAX(reserves[device].peaks[i], needed);
    return CUDA_SUCCESS;
}

/* The allocation of the executable's node at that place in its schedule, if the node is of that type; or NULL. */
static GraphAllocation *allocation_of(const Graph *exec, size_t place, CUgraphNodeType type) {
    const Action *action = &exec->schedule.items[place]->action;
    return action->type == type ? action->allocation : NULL;
}

/* What the last launch left live serves this one. */
CUresult graph_memory_reserve(const Graph *exec) {
    uint64_t extents[SESSION_MAX_DEVICES] = {0};
    uint64_t left[SESSION_MAX_DEVICES] = {0};
    for (size_t i = 0; exec->has_tried_memory && i < exec->schedule.count; i++) {
        const GraphAllocation *allocation = allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
        if (allocation)
            extents[allocation->memory.entry.device] += allocation->growth;
        if (allocation && !allocation->memory.is_dormant)
            left[allocation->memory.entry.device] += allocation->memory.entry.size;
    }
    for (int device = 0; device < gpu.device_count; device++)
        if (extents[device])
            TRY(grow_reserve(device, round_up(reserves[device].used - left[device] + extents[device], POOL_STEP)));
    return CUDA_SUCCESS;
}

CUresult graph_memory_begin_launch(const Graph *exec) {
    for (size_t i = 0; exec->has_tried_memory && i < exec->schedule.count; i++) {
        const GraphAllocation *made = allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
        const GraphAllocation *freed = allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_FREE);
        REQUIRE(!made || made->memory.is_dormant || exec->frees_on_launch);
        REQUIRE(!freed || freed->is_freed_by_own_graph || !freed->memory.is_dormant);
    }
    return graph_memory_reserve(exec);
}

static void bring_to_life(Allocation *allocation) {
    if (!allocation->is_dormant)
        return;
    allocation->is_dormant = false;
    reserves[allocation->entry.device].used += allocation->entry.size;
    allocation->arena->users++;
}

/* A free node need not come after its allocation. */
void graph_memory_end_launch(const Graph *exec) {
    for (size_t i = 0; exec->has_tried_memory && i < exec->schedule.count; i++)
        if (allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_ALLOC))
            bring_to_life(&allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_ALLOC)->memory);
    for (size_t i = 0; exec->has_tried_memory && i < exec->schedule.count; i++)
        if (allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_FREE))
            graph_memory_free(&allocation_of(exec, i, CU_GRAPH_NODE_TYPE_MEM_FREE)->memory);
}

static CUresult trim(CUdevice device) {
    graph_memory_trim(device);
    return CUDA_SUCCESS;
}

static uint64_t *peak_of(CUdevice device, unsigned attribute) {
    if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH)
        return &reserves[device].peaks[0];
    return attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH ? &reserves[device].peaks[1] : NULL;
}

/* Measured: all of the reserve counts as used until a trim. */
static CUresult get_attribute(CUdevice device, unsigned attribute, uint64_t *value) {
    REQUIRE(attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    *value = peak_of(device, attribute) ? *peak_of(device, attribute) : reserves[device].reserved;
    return CUDA_SUCCESS;
}

static CUresult set_attribute(CUdevice device, unsigned attribute, const uint64_t *value) {
    REQUIRE(peak_of(device, attribute) && !*value);
    *peak_of(device, attribute) = reserves[device].reserved;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuDeviceGraphMemTrim, trim, UNSAFE, 0), HANDLER(cuDeviceGetGraphMemAttribute, get_attribute, 0, 4),
         HANDLER(cuDeviceSetGraphMemAttribute, set_attribute, 0, 4));

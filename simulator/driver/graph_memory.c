/* What graphs allocate comes from a reserve of each device's, which grows in the steps of a pool. */
#include "core/common/heap.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/graphs.h"
#include "simulator/driver/pools.h"

#include <stdlib.h>

static struct { uint64_t reserved, used; } reserves[SESSION_MAX_DEVICES];

static void add_node(Graph *graph, MemoryNode node) {
    node.allocation->entry.references++;
    APPEND(graph->memory, graph->memory_count) = node;
}

CUresult graph_memory_capture_allocation(CUdeviceptr *address, size_t size) {
    Allocation *allocation =
        size <= 2 * gpu.memory ? allocation_apart(MEMORY_POOLED, (Backing){.size = size}, 0, size) : NULL;
    capture_of_call()->graph->has_tried_memory = true;
    REQUIRE_OR(allocation, OUT_OF_MEMORY);
    allocation->is_of_graph = allocation->is_dormant = true;
    *address = allocation->entry.start;
    add_node(capture_of_call()->graph, (MemoryNode){allocation, .allocates = true});
    capture_add(NULL);
    return CUDA_SUCCESS;
}

CUresult graph_memory_capture_free(Allocation *allocation) {
    Graph *graph = capture_of_call()->graph;
    graph->has_tried_memory = true;
    REQUIRE(allocation && allocation->is_of_graph);
    for (size_t i = 0; i < graph->memory_count; i++)
        REQUIRE(graph->memory[i].allocation != allocation || !graph->memory[i].frees);
    add_node(graph, (MemoryNode){allocation, .frees = true});
    capture_add(NULL);
    return CUDA_SUCCESS;
}

static void destroy_if_unused(Allocation *allocation) {
    if (allocation->is_dormant && !allocation->entry.references)
        allocation_destroy(allocation);
}

void graph_memory_free(Allocation *allocation) {
    if (!allocation->is_dormant)
        reserves[allocation->entry.device].used -= allocation->entry.size;
    allocation->is_dormant = true;
    destroy_if_unused(allocation);
}

void graph_memory_copy(Graph *to, const Graph *from) {
    for (size_t i = 0; i < from->memory_count; i++)
        add_node(to, from->memory[i]);
}

void graph_memory_forget(Graph *graph) {
    for (size_t i = 0; i < graph->memory_count; i++) {
        graph->memory[i].allocation->entry.references--;
        destroy_if_unused(graph->memory[i].allocation);
    }
    free(graph->memory);
}

void graph_memory_trim(int device) {
    uint64_t needed = round_up(reserves[device].used, POOL_STEP);
    if (needed < reserves[device].reserved) {
        device_give_back(device, reserves[device].reserved - needed);
        reserves[device].reserved = needed;
    }
}

/* What the graph frees serves its later allocations, and so does what its last launch left. */
static uint64_t peak_of(const Graph *exec) {
    int64_t held = 0;
    int64_t peak = 0;
    for (const MemoryNode *node = exec->memory; node < exec->memory + exec->memory_count; node++)
        if (node->allocates && !node->allocation->is_dormant)
            held -= (int64_t)node->allocation->entry.size;
    for (const MemoryNode *node = exec->memory; node < exec->memory + exec->memory_count; node++) {
        held += node->frees ? -(int64_t)node->allocation->entry.size : (int64_t)node->allocation->entry.size;
        peak = held > peak ? held : peak;
    }
    return (uint64_t)peak;
}

CUresult graph_memory_begin_launch(const Graph *exec) {
    for (size_t i = 0; i < exec->memory_count; i++) {
        const MemoryNode *node = &exec->memory[i];
        REQUIRE(!node->allocates || node->allocation->is_dormant || exec->frees_on_launch);
    }
    TRY(graph_memory_reserve(exec));
    for (size_t i = 0; i < exec->memory_count; i++)
        if (exec->memory[i].allocates)
            graph_memory_free(exec->memory[i].allocation);
    return CUDA_SUCCESS;
}

CUresult graph_memory_reserve(const Graph *exec) {
    int device = now.context->entry.device;
    uint64_t needed = round_up(reserves[device].used + peak_of(exec), POOL_STEP);
    if (needed <= reserves[device].reserved)
        return CUDA_SUCCESS;
    device_give_back(device, reserves[device].reserved);
    uint64_t before = reserves[device].reserved;
    reserves[device].reserved = 0; /* Or a shortage would trim it in between. */
    bool has_grown = device_take(device, needed);
    reserves[device].reserved = has_grown ? needed : device_take(device, before) ? before : 0;
    return has_grown ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

void graph_memory_end_launch(const Graph *exec) {
    for (size_t i = 0; i < exec->memory_count; i++) {
        Allocation *allocation = exec->memory[i].allocation;
        if (exec->memory[i].frees) {
            graph_memory_free(allocation);
        } else {
            allocation->is_dormant = false;
            reserves[allocation->entry.device].used += allocation->entry.size;
        }
    }
}

static CUresult trim(CUdevice device) {
    graph_memory_trim(device);
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuDeviceGraphMemTrim, trim, UNSAFE, 0));

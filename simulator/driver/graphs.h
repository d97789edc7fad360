/* A graph, or an executable one: the captured work, in the order in which it was captured. */
#pragma once

#include "simulator/driver/memory.h"
#include "simulator/driver/queue.h"

typedef struct {
    Allocation *allocation;
    bool allocates, frees;
} MemoryNode;

typedef struct Graph {
    LedgerEntry entry;
    Work **nodes; /* NULL for one with nothing to do. */
    size_t node_count;
    MemoryNode *memory;
    size_t memory_count;
    bool is_capturing, was_given, frees_on_launch;
    bool has_tried_memory; /* Even a memory node that was refused counts against clones and executables. */
} Graph;

/* `kind` is KIND_GRAPH or KIND_GRAPH_EXEC. */
Graph *graph_create(ApiKind kind);
void graph_add(Graph *graph, Work *work);
void graph_destroy(Graph *graph);

/* graph_memory.c. An allocation lasts while it lives, or while a graph has a node for it. */
CUresult graph_memory_capture_allocation(CUdeviceptr *address, size_t size);
CUresult graph_memory_capture_free(Allocation *allocation);
void graph_memory_free(Allocation *allocation);
void graph_memory_copy(Graph *to, const Graph *from);
void graph_memory_forget(Graph *graph);

/* Before and after the graph's work. */
CUresult graph_memory_reserve(const Graph *exec);
CUresult graph_memory_begin_launch(const Graph *exec);
void graph_memory_end_launch(const Graph *exec);

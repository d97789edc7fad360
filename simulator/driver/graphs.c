#include "simulator/driver/graphs.h"

#include "core/common/heap.h"
#include "simulator/driver/capture.h"

#include <stdlib.h>

Graph *graph_create(ApiKind kind) {
    return object_create(kind, sizeof(Graph), NULL);
}

void graph_add(Graph *graph, Work *work) {
    if (work)
        work->users++;
    APPEND(graph->nodes, graph->node_count) = work;
}

void graph_destroy(Graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++)
        work_release(graph->nodes[i]);
    free(graph->nodes);
    graph_memory_forget(graph);
    object_destroy(&graph->entry);
}

static Graph *copy_of(const Graph *original, ApiKind kind) {
    Graph *graph = graph_create(kind);
    for (size_t i = 0; i < original->node_count; i++)
        graph_add(graph, original->nodes[i]);
    graph_memory_copy(graph, original);
    return graph;
}

static CUresult create(Graph **graph, unsigned flags) {
    REQUIRE(!flags);
    *graph = graph_create(KIND_GRAPH);
    return CUDA_SUCCESS;
}

static CUresult clone_graph(Graph **graph, CUgraph handle) {
    const Graph *original = object_find(KIND_GRAPH, handle);
    REQUIRE(original);
    REQUIRE_OR(!original->has_tried_memory, NOT_SUPPORTED);
    *graph = copy_of(original, KIND_GRAPH);
    return CUDA_SUCCESS;
}

static CUresult destroy(CUgraph handle) {
    Graph *graph = object_find(KIND_GRAPH, handle);
    REQUIRE(graph);
    REQUIRE_OR(!graph->is_capturing, ILLEGAL_STATE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

static CUresult get_nodes(CUgraph handle, void *nodes, size_t *count) {
    const Graph *graph = object_find(KIND_GRAPH, handle);
    REQUIRE(graph);
    if (nodes && graph->node_count)
        return not_simulated("the nodes of a graph");
    *count = graph->node_count;
    return CUDA_SUCCESS;
}

/* A graph with memory nodes has one executable at a time. The two name each other in `value`. */
static CUresult instantiate_with_flags(Graph **exec, CUgraph handle, unsigned long long flags) {
    enum { ALL_FLAGS = 15 };
    Graph *graph = object_find(KIND_GRAPH, handle);
    REQUIRE(flags <= ALL_FLAGS);
    TRY(gpu_admit());
    REQUIRE(graph);
    const Graph *earlier = object_find(KIND_GRAPH_EXEC, as_pointer(graph->entry.value));
    REQUIRE_OR(!graph->has_tried_memory || !earlier || earlier->entry.value != graph->entry.start, NOT_SUPPORTED);
    for (size_t i = 0; i < graph->node_count; i++)
        REQUIRE(!graph->nodes[i] || work_has_its_memory(graph->nodes[i]));
    *exec = copy_of(graph, KIND_GRAPH_EXEC);
    (*exec)->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    (*exec)->entry.value = graph->entry.start;
    graph->entry.value = (*exec)->entry.start;
    return CUDA_SUCCESS;
}

static CUresult instantiate(Graph **exec, CUgraph handle) {
    return instantiate_with_flags(exec, handle, 0);
}

static CUresult instantiate_with_parameters(Graph **exec, CUgraph handle, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    CUresult result = instantiate_with_flags(exec, handle, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
    return result;
}

static CUresult destroy_exec(CUgraphExec handle) {
    Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    REQUIRE(exec);
    if (exec->memory_count) /* Queued work may still use its memory. */
        queue_finish(as_pointer(exec->entry.seq));
    REQUIRE(exec = object_find(KIND_GRAPH_EXEC, handle));
    graph_destroy(exec);
    return CUDA_SUCCESS;
}

static CUresult upload(CUgraphExec handle) {
    const Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    REQUIRE(exec);
    return graph_memory_reserve(exec);
}

/* `seq` keeps the context of the last launch. */
static CUresult launch(CUgraphExec handle) {
    Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    REQUIRE(exec);
    TRY(graph_memory_begin_launch(exec));
    exec->entry.seq = (uintptr_t)now.context;
    for (size_t i = 0; i < exec->node_count; i++)
        if (exec->nodes[i])
            queue_submit(exec->nodes[i]);
    graph_memory_end_launch(exec);
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuGraphCreate, create, 0, 1), HANDLER(cuGraphClone, clone_graph, 0, 1),
         HANDLER(cuGraphDestroy, destroy, 0, 0), HANDLER(cuGraphGetNodes, get_nodes, 0, 4),
         HANDLER(cuGraphInstantiate, instantiate, CHECKS_FIRST | NEEDS_CONTEXT | UNSAFE, 1),
         HANDLER(cuGraphInstantiateWithFlags, instantiate_with_flags, CHECKS_FIRST | NEEDS_CONTEXT | UNSAFE, 1),
         HANDLER(cuGraphInstantiateWithParams, instantiate_with_parameters, CHECKS_FIRST | NEEDS_CONTEXT | UNSAFE,
                 1 | 4),
         HANDLER(cuGraphExecDestroy, destroy_exec, UNSAFE, 0),
         HANDLER(cuGraphUpload, upload, NEEDS_CONTEXT | NOT_CAPTURABLE, 0),
         HANDLER(cuGraphLaunch, launch, NEEDS_CONTEXT | NOT_CAPTURABLE, 0));

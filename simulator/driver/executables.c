/* Instantiating, updating and launching graphs. */
#include "core/common/heap.h"
#include "simulator/driver/graphs.h"

/* Adds each node after its dependencies, and a child's nodes in its place. It does not recurse along edges, since a
 * captured chain can be very long. */
static bool add_in_order(NodeSet *schedule, Graph *graph) {
    enum { UNSEEN, WAITING, ADDED };
    graph->is_private = true;
    OWNED struct {
        uint8_t state;
        size_t next_dependency;
    } *visits = heap_zeroed((graph->nodes.count + 1) * sizeof *visits);
    NodeSet path = {0};
    bool is_acyclic = true;
    for (size_t i = 0; is_acyclic && i < graph->nodes.count; i++) {
        if (visits[i].state == UNSEEN)
            node_set_add(&path, graph->nodes.items[i]);
        while (is_acyclic && path.count) {
            Node *node = path.items[path.count - 1];
            visits[node->place].state = WAITING;
            if (visits[node->place].next_dependency < node->dependencies.count) {
                Node *dependency = node->dependencies.items[visits[node->place].next_dependency++];
                is_acyclic = visits[dependency->place].state != WAITING;
                if (visits[dependency->place].state == UNSEEN)
                    node_set_add(&path, dependency);
                continue;
            }
            visits[node->place].state = ADDED;
            path.count--;
            node_set_add(schedule, node);
            is_acyclic = !node->action.child || add_in_order(schedule, node->action.child);
        }
    }
    node_set_clear(&path);
    return is_acyclic;
}

bool executable_schedule(Graph *exec) {
    node_set_clear(&exec->schedule);
    return add_in_order(&exec->schedule, exec);
}

static CUresult make_executable(Graph *graph, Graph **made) {
    const Graph *earlier = object_find(KIND_GRAPH_EXEC, graph->executable);
    REQUIRE_OR(!graph->is_child && (!graph->has_tried_memory || !earlier || earlier->source != graph), NOT_SUPPORTED);
    Graph *exec = graph_copy(graph, KIND_GRAPH_EXEC);
    bool can_run = executable_schedule(exec);
    for (size_t i = 0; can_run && i < exec->schedule.count; i++)
        can_run = !exec->schedule.items[i]->action.work || work_has_its_memory(exec->schedule.items[i]->action.work);
    if (!can_run) {
        graph_destroy(exec);
        return CUDA_ERROR_INVALID_VALUE;
    }
    *made = exec;
    return CUDA_SUCCESS;
}

static void tie(Graph *graph, Graph *exec) {
    exec->source = graph;
    graph->executable = exec;
}

static CUresult instantiate_with_flags(Graph **exec, CUgraph handle, unsigned long long flags) {
    enum { ALL_FLAGS = 15 };
    Graph *graph = graph_find(handle);
    REQUIRE(flags <= ALL_FLAGS);
    TRY(gpu_admit());
    REQUIRE(graph);
    TRY(make_executable(graph, exec));
    (*exec)->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    tie(graph, *exec);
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

/* Nodes are paired by the order in which they were added. */
static CUgraphExecUpdateResult compare(const Graph *exec, const Graph *graph) {
    if (exec->nodes.count != graph->nodes.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < exec->nodes.count; i++) {
        const Node *old = exec->nodes.items[i];
        const Node *new = graph->nodes.items[i];
        if (old->dependencies.count != new->dependencies.count)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        for (size_t edge = 0; edge < old->dependencies.count; edge++)
            if (old->dependencies.items[edge]->place != new->dependencies.items[edge]->place)
                return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if (old->action.type != new->action.type)
            return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

/* Queued work may still use its memory. False if it has been destroyed meanwhile. */
static bool finish_launches(const Graph *exec) {
    if (exec->has_tried_memory)
        queue_finish(exec->last_context);
    return object_find(KIND_GRAPH_EXEC, exec);
}

static CUresult update(CUgraphExec exec_handle, CUgraph handle, CUgraphNode *error_node,
                       CUgraphExecUpdateResult *outcome) {
    Graph *exec = object_find(KIND_GRAPH_EXEC, exec_handle);
    REQUIRE(exec && finish_launches(exec));
    Graph *graph = graph_find(handle);
    REQUIRE(graph);
    *error_node = NULL;
    *outcome = compare(exec, graph);
    REQUIRE_OR(*outcome == CU_GRAPH_EXEC_UPDATE_SUCCESS, GRAPH_EXEC_UPDATE_FAILURE);
    Graph *fresh;
    exec->source = NULL;
    TRY(make_executable(graph, &fresh));
    for (size_t i = 0; i < exec->nodes.count; i++) {
        Action old = exec->nodes.items[i]->action;
        exec->nodes.items[i]->action = fresh->nodes.items[i]->action;
        fresh->nodes.items[i]->action = old;
    }
    user_objects_release(exec);
    user_objects_copy(exec, fresh);
    graph_destroy(fresh);
    executable_schedule(exec);
    tie(graph, exec);
    return CUDA_SUCCESS;
}

static CUresult update_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *outcome) {
    outcome->errorFromNode = NULL;
    return update(exec, graph, &outcome->errorNode, &outcome->result);
}

static CUresult destroy(CUgraphExec handle) {
    Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    REQUIRE(exec && finish_launches(exec));
    graph_destroy(exec);
    return CUDA_SUCCESS;
}

static CUresult upload(CUgraphExec handle) {
    const Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    REQUIRE(exec);
    return graph_memory_reserve(exec);
}

static void run(const Node *node) {
    const Action *action = &node->action;
    Event *event = action->event ? object_find(KIND_EVENT, action->event) : NULL;
    if (action->work && !node->is_disabled)
        queue_submit(action->work);
    if (event && action->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        event_record(event, queue_mark(now.context, now.stream));
    if (event && action->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        queue_wait_for(now.stream, event->marker);
}

static CUresult launch(CUgraphExec handle) {
    Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    REQUIRE(exec);
    TRY(graph_memory_begin_launch(exec));
    exec->last_context = now.context;
    queue_wait_for(now.stream, exec->last_launch);
    for (size_t i = 0; i < exec->schedule.count; i++)
        run(exec->schedule.items[i]);
    marker_release(exec->last_launch);
    exec->last_launch = queue_mark(now.context, now.stream);
    graph_memory_end_launch(exec);
    return CUDA_SUCCESS;
}

enum { INSTANTIATES = CHECKS_FIRST | NEEDS_CONTEXT | UNSAFE };

HANDLERS(HANDLER(cuGraphInstantiate, instantiate, INSTANTIATES, 1),
         HANDLER(cuGraphInstantiateWithFlags, instantiate_with_flags, INSTANTIATES, 1),
         HANDLER(cuGraphInstantiateWithParams, instantiate_with_parameters, INSTANTIATES, 1 | 4),
         HANDLER(cuGraphExecUpdate, update, 0, 4 | 8), HANDLER(cuGraphExecUpdate_v2, update_v2, 0, 4),
         HANDLER(cuGraphExecDestroy, destroy, UNSAFE, 0),
         HANDLER(cuGraphUpload, upload, NEEDS_CONTEXT | NOT_CAPTURABLE, 0),
         HANDLER(cuGraphLaunch, launch, NEEDS_CONTEXT | NOT_CAPTURABLE, 0));

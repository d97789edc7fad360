/* The steps of each graph, in the order in which they were captured or added. */
#include "core/common/heap.h"
#include "core/common/index.h"
#include "playback/steps.h"

#include <stdlib.h>

static struct { Index graphs, execs; } known;

void graphs_start(void) {
    known = (__typeof__(known)){0};
}

static Steps *steps_of(ApiKind kind, uint64_t handle) {
    return index_object(kind == KIND_GRAPH ? &known.graphs : &known.execs, handle, sizeof(Steps));
}

const Steps *graphs_steps_of(uint64_t exec) {
    return steps_of(KIND_GRAPH_EXEC, exec);
}

static void forget(ApiKind kind, uint64_t handle) {
    Steps *steps = as_pointer(index_take(kind == KIND_GRAPH ? &known.graphs : &known.execs, handle));
    if (steps)
        free(steps->items);
    free(steps);
}

/* A node of 0 leaves each step its own. */
static void append(Steps *steps, const Steps *more, uint64_t node) {
    for (size_t i = 0, count = more->count; i < count; i++) {
        Step step = more->items[i];
        step.node = node ? node : step.node;
        APPEND(steps->items, steps->count) = step;
    }
}

/* One that does nothing keeps its place, since it may be changed. */
static void append_node(Steps *steps, const Steps *more, uint64_t node) {
    append(steps, more->count ? more : &(Steps){&(Step){.type = STEP_NOTHING}, 1}, node);
}

typedef struct {
    uint64_t node;
    const Steps *steps;
} Replacement;

static void replace(Steps *steps, const Replacement *replacement) {
    Steps changed = {0};
    for (size_t i = 0; i < steps->count; i++) {
        if (steps->items[i].node != replacement->node)
            APPEND(changed.items, changed.count) = steps->items[i];
        else if (!i || steps->items[i - 1].node != replacement->node)
            append_node(&changed, replacement->steps, replacement->node);
    }
    free(steps->items);
    *steps = changed;
}

/* The program goes on naming the nodes of the graph that it instantiated. */
static void update(Steps *exec, const Steps *graph) {
    Steps updated = {0};
    append(&updated, graph, 0);
    for (size_t i = 0; i < exec->count && exec->count == updated.count; i++) {
        updated.items[i].node = exec->items[i].node;
        updated.items[i].is_disabled = exec->items[i].is_disabled;
    }
    free(exec->items);
    *exec = updated;
}

CapturedNode graphs_ask_capture(const Driver *driver, CUstream stream) {
    int status;
    uint64_t id;
    uint64_t graph = 0;
    const uint64_t *newest = NULL;
    size_t count = 0;
    Call ask = {api_variant_of_row(API_cuStreamGetCaptureInfo, 1),
                .args = {ARG(stream), ARG(&status), ARG(&id), ARG(&graph), ARG(&newest), ARG(&count)}};
    if (driver_invoke(driver, &ask) != CUDA_SUCCESS)
        return (CapturedNode){0};
    return (CapturedNode){graph, count ? *newest : 0};
}

static void follow_capture(const Call *call, CapturedNode captured, const Steps *steps) {
    /* The graph of a capture that failed is never destroyed by a call, and its handle can come again. */
    if (call->variant->call->id == API_cuStreamBeginCapture)
        forget(KIND_GRAPH, captured.graph);
    append(steps_of(KIND_GRAPH, captured.graph), steps, captured.node);
}

static void follow_node(const Call *call, const Steps *steps) {
    if (call->variant->call->node == NODE_CHILD)
        steps = steps_of(KIND_GRAPH, call_word(call, call->variant->node));
    Replacement replacement = {arg_node(call), steps};
    if (call_adds_node(call))
        append_node(steps_of(KIND_GRAPH, arg_graph(call)), steps, arg_node(call));
    else if (arg_exec(call))
        replace(steps_of(KIND_GRAPH_EXEC, arg_exec(call)), &replacement);
    else
        FOR_EACH_OBJECT (Steps, graph, &known.graphs)
            replace(graph, &replacement);
}

static void follow_change_of_node(const Call *call) {
    bool is_in_clone = call->variant->call->id == API_cuGraphNodeFindInClone;
    Steps *steps = is_in_clone ? steps_of(KIND_GRAPH, arg_graph(call)) : steps_of(KIND_GRAPH_EXEC, arg_exec(call));
    for (size_t i = 0; i < steps->count; i++) {
        if (is_in_clone && steps->items[i].node == arg_original(call))
            steps->items[i].node = arg_node(call);
        if (!is_in_clone && steps->items[i].node == arg_node(call))
            steps->items[i].is_disabled = !arg_enabled(call);
    }
}

void graphs_follow(const Call *call, CapturedNode captured, const Steps *steps) {
    const ApiCall *api = call->variant->call;
    if (captured.graph)
        follow_capture(call, captured, steps);
    else if (api->node)
        follow_node(call, steps);
    else if (api->ordering == ORDERING_CLONES_GRAPH)
        append(steps_of(KIND_GRAPH, arg_graph(call)), steps_of(KIND_GRAPH, arg_original(call)), 0);
    else if (api->ordering == ORDERING_INSTANTIATES_GRAPH || api->ordering == ORDERING_UPDATES_GRAPH)
        update(steps_of(KIND_GRAPH_EXEC, arg_exec(call)), steps_of(KIND_GRAPH, arg_graph(call)));
    else if (api->effect == API_RELEASES && (api->kind == KIND_GRAPH || api->kind == KIND_GRAPH_EXEC))
        forget(api->kind, call_subject(call));
    else if (api->effect == API_RELEASES && api->kind == KIND_NODE)
        FOR_EACH_OBJECT (Steps, graph, &known.graphs)
            replace(graph, &(Replacement){arg_node(call), &(Steps){0}});
    else if (api->id == API_cuGraphNodeFindInClone || api->id == API_cuGraphNodeSetEnabled)
        follow_change_of_node(call);
}

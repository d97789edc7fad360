#include "tool/analysis/check/walk.h"

#include <stdlib.h>

/* For a change that may have been of a whole child graph. */
enum { ANY_NUMBER = INT32_MAX };

typedef struct {
    MemoryUses uses;    /* It holds their memory. */
    uint64_t handle;    /* In a clone, that of the original until the program asks for its own. 0 if it is captured. */
    bool may_be_listed; /* It has a handle that the trace lacks. */
    bool is_child;      /* The nodes in it all have. */
    bool is_disabled;
    bool is_stand_in; /* For one of those, of which nothing is known but whether it is disabled. */
} GraphNode;

typedef struct {
    GraphNode *nodes;
    size_t node_count;
    Index places;                      /* From a handle to its node, counted from 1. */
    uint64_t changes[WORK_SORTS];      /* Of those nodes that may be listed. */
    uint64_t stray_before[WORK_SORTS]; /* The stray changes that were made before it was. */
    uint64_t made;                     /* By that call. An executable graph has that of its graph. */
    uint64_t kept_graph;               /* Of a capture that adds to one. */
    uint64_t last_launch;
} UsingGraph;

static void add_uses(GraphNode *node, const MemoryUses *uses) {
    for (size_t i = 0; i < uses->count; i++) {
        APPEND(node->uses.items, node->uses.count) = uses->items[i];
        resource_hold(uses->items[i].memory);
    }
}

static void empty_node(GraphNode *node) {
    for (size_t i = 0; i < node->uses.count; i++)
        resource_let_go(node->uses.items[i].memory);
    free(node->uses.items);
    node->uses = (MemoryUses){0};
}

static void end_graph(void *object) {
    UsingGraph *graph = object;
    for (size_t i = 0; i < graph->node_count; i++)
        empty_node(&graph->nodes[i]);
    free(graph->nodes);
    index_clear(&graph->places);
}

static void forget(Index *graphs, uint64_t key) {
    OWNED UsingGraph *graph = as_pointer(index_take(graphs, key));
    if (graph)
        end_graph(graph);
}

static UsingGraph *make_graph(const Walk *walk, Index *graphs, uint64_t key) {
    forget(graphs, key);
    UsingGraph *graph = index_object(graphs, key, sizeof *graph);
    graph->made = walk->row->seq;
    memcpy(graph->stray_before, walk->process->graph_uses.stray_changes, sizeof graph->stray_before);
    return graph;
}

/* A program can get a graph from calls that are not recorded, as it does that of a capture which is under way. */
static UsingGraph *graph_to_add_to(const Walk *walk, Index *graphs, uint64_t key) {
    UsingGraph *graph = index_find_object(graphs, key);
    return graph ? graph : make_graph(walk, graphs, key);
}

static GraphNode *find_node(const UsingGraph *graph, uint64_t handle) {
    uint64_t place = graph ? index_get(&graph->places, handle) : 0;
    return place ? &graph->nodes[place - 1] : NULL;
}

static GraphNode *add_node(UsingGraph *graph, uint64_t handle) {
    APPEND(graph->nodes, graph->node_count) = (GraphNode){.handle = handle, .may_be_listed = !handle};
    if (handle)
        index_put(&graph->places, handle, graph->node_count);
    return &graph->nodes[graph->node_count - 1];
}

static void count_change(uint64_t changes[WORK_SORTS], ApiWork work, uint64_t count) {
    changes[work] = saturating_add(changes[work], count);
}

static void inherit_changes(const GraphUses *graphs, UsingGraph *heir, const UsingGraph *from) {
    for (ApiWork work = WORK_KERNEL; work <= WORK_MEMSET; work++) {
        count_change(heir->changes, work, from->changes[work]);
        count_change(heir->changes, work, graphs->stray_changes[work] - from->stray_before[work]);
    }
}

typedef enum { SAME_HANDLES, NEW_HANDLES, NO_HANDLES } Handles;

static void copy_nodes(const GraphUses *graphs, UsingGraph *to, const UsingGraph *from, Handles handles) {
    for (size_t i = 0; i < from->node_count; i++) {
        const GraphNode *original = &from->nodes[i];
        GraphNode *node = add_node(to, handles == NO_HANDLES ? 0 : original->handle);
        node->may_be_listed = original->may_be_listed || handles != SAME_HANDLES;
        node->is_child = original->is_child;
        add_uses(node, &original->uses);
    }
    inherit_changes(graphs, to, from);
}

/* Later changes of a child that is moved into its parent show there. With the child forgotten, they count as stray. */
static void fill_with_child(Walk *walk, UsingGraph *parent, GraphNode *node) {
    GraphUses *graphs = &walk->process->graph_uses;
    uint64_t handle = call_word(walk->call, walk->call->variant->node);
    const UsingGraph *child = index_find_object(&graphs->of_graph, handle);
    node->is_child = true;
    if (!child || child == parent)
        return;
    for (size_t i = 0; i < child->node_count; i++)
        add_uses(node, &child->nodes[i].uses);
    inherit_changes(graphs, parent, child);
    if (arg_params_graph_ownership(walk->call))
        forget(&graphs->of_graph, handle);
}

static void fill_node(Walk *walk, UsingGraph *graph, GraphNode *node, const MemoryUses *named) {
    empty_node(node);
    add_uses(node, named);
    if (walk->api->node == NODE_CHILD)
        fill_with_child(walk, graph, node);
}

static void count_unplaced_change(const ApiCall *api, uint64_t changes[WORK_SORTS]) {
    bool may_be_of_child = !api->node || api->node == NODE_CHILD;
    for (ApiWork work = WORK_KERNEL; work <= WORK_MEMSET; work++)
        count_change(changes, work, may_be_of_child ? ANY_NUMBER : work == uses_work_of(api));
}

/* The call may also destroy the node. */
static void change_in_graph(Walk *walk, const MemoryUses *named) {
    GraphUses *graphs = &walk->process->graph_uses;
    const Resource *known = history_live(&walk->process->history, KIND_NODE, arg_node(walk->call), 1);
    UsingGraph *graph = known ? index_find_object(&graphs->of_graph, known->graph) : NULL;
    GraphNode *node = find_node(graph, arg_node(walk->call));
    if (node)
        fill_node(walk, graph, node, named);
    else
        count_unplaced_change(walk->api, graph ? graph->changes : graphs->stray_changes);
}

static void change_in_executable(Walk *walk, UsingGraph *exec, const MemoryUses *named) {
    GraphNode *node = find_node(exec, arg_node(walk->call));
    if (!node || node->is_stand_in)
        count_unplaced_change(walk->api, exec->changes);
    if (!node)
        node = add_node(exec, arg_node(walk->call));
    node->is_stand_in = false;
    fill_node(walk, exec, node, named);
}

static void set_enabled(UsingGraph *exec, uint64_t handle, bool is_enabled) {
    GraphNode *node = find_node(exec, handle);
    if (!node) {
        node = add_node(exec, handle);
        node->is_stand_in = true;
    }
    node->is_disabled = !is_enabled;
}

static void name_node_of_clone(UsingGraph *clone, const Call *call) {
    GraphNode *node = find_node(clone, arg_original(call));
    if (!node)
        return;
    node->handle = arg_node(call);
    node->may_be_listed = false;
    index_put(&clone->places, node->handle, index_get(&clone->places, arg_original(call)));
}

/* After an update, the handles are still those of the graph that was instantiated, and disabled nodes stay so. */
static void fill_executable(Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    const UsingGraph *graph = index_find_object(&graphs->of_graph, arg_graph(walk->call));
    OWNED UsingGraph *before = as_pointer(index_take(&graphs->of_executable, arg_exec(walk->call)));
    bool is_update = walk->api->ordering == ORDERING_UPDATES_GRAPH;
    if (graph && (before || !is_update)) {
        UsingGraph *exec = make_graph(walk, &graphs->of_executable, arg_exec(walk->call));
        exec->made = is_update ? before->made : graph->made;
        exec->last_launch = is_update ? before->last_launch : 0;
        copy_nodes(graphs, exec, graph, exec->made == graph->made ? SAME_HANDLES : NO_HANDLES);
        for (size_t i = 0; is_update && i < before->node_count; i++)
            if (before->nodes[i].is_disabled)
                set_enabled(exec, before->nodes[i].handle, false);
    }
    if (before)
        end_graph(before);
}

/* Nodes that were added while it went on are kept. Any others were those of an earlier graph with that handle. */
static void end_capture(Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    uint64_t handle = arg_graph(walk->call);
    const UsingGraph *capture = index_find_object(&graphs->of_capture, walk->target.capture);
    UsingGraph *graph = index_find_object(&graphs->of_graph, handle);
    if (!capture) {
        forget(&graphs->of_graph, handle);
        return;
    }
    if (!graph || (graph->made < capture->made && capture->kept_graph != handle))
        graph = make_graph(walk, &graphs->of_graph, handle);
    copy_nodes(graphs, graph, capture, SAME_HANDLES);
    forget(&graphs->of_capture, walk->target.capture);
}

static void clone_graph(Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    forget(&graphs->of_graph, arg_graph(walk->call));
    const UsingGraph *original = index_find_object(&graphs->of_graph, arg_original(walk->call));
    if (original)
        copy_nodes(graphs, make_graph(walk, &graphs->of_graph, arg_graph(walk->call)), original, NEW_HANDLES);
}

static void follow_node(Walk *walk, const MemoryUses *named) {
    GraphUses *graphs = &walk->process->graph_uses;
    const Call *call = walk->call;
    UsingGraph *exec = index_find_object(&graphs->of_executable, arg_exec(call));
    if (call_adds_node(call)) {
        UsingGraph *graph = graph_to_add_to(walk, &graphs->of_graph, arg_graph(call));
        fill_node(walk, graph, add_node(graph, arg_node(call)), named);
    } else if (!arg_exec(call)) {
        change_in_graph(walk, named);
    } else if (exec && walk->api->node) {
        change_in_executable(walk, exec, named);
    } else if (exec) {
        set_enabled(exec, arg_node(call), arg_enabled(call));
    }
}

/* A graph's memory may also be freed by a call that runs now. */
static void follow_graph_memory(const Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    uint64_t address = call_subject(walk->call);
    bool runs = uses_runs_now(walk);
    if (runs ? walk->api->effect == API_RELEASES && index_get(&graphs->freed_at, address)
             : walk->api->effect == API_ACQUIRES) {
        index_put(&graphs->freed_at, address, walk->row->seq);
        index_put(&graphs->gone_since, address, runs ? walk->row->seq : 0);
    }
}

void graph_uses_follow(Walk *walk, const MemoryUses *named) {
    GraphUses *graphs = &walk->process->graph_uses;
    const ApiCall *api = walk->api;
    const Call *call = walk->call;
    if (api->kind == KIND_MEMORY)
        follow_graph_memory(walk);
    if (api->ordering == ORDERING_BEGINS_CAPTURE)
        make_graph(walk, &graphs->of_capture, walk->row->seq)->kept_graph =
            api->id == API_cuStreamBeginCaptureToGraph ? arg_graph(call) : 0;
    else if (api->ordering == ORDERING_ENDS_CAPTURE)
        end_capture(walk);
    else if (api->ordering == ORDERING_CLONES_GRAPH)
        clone_graph(walk);
    else if (api->ordering == ORDERING_INSTANTIATES_GRAPH || api->ordering == ORDERING_UPDATES_GRAPH)
        fill_executable(walk);
    else if (api->id == API_cuGraphCreate)
        make_graph(walk, &graphs->of_graph, arg_graph(call));
    else if (api->effect == API_RELEASES && (api->kind == KIND_GRAPH || api->kind == KIND_GRAPH_EXEC))
        forget(api->kind == KIND_GRAPH ? &graphs->of_graph : &graphs->of_executable, call_subject(call));
    else if (api->id == API_cuGraphNodeFindInClone)
        name_node_of_clone(index_find_object(&graphs->of_graph, arg_graph(call)), call);
    else if (api->node || api->kind == KIND_NODE || api->id == API_cuGraphNodeSetEnabled)
        follow_node(walk, named);
    else if (walk->target.capture && named->count)
        add_uses(add_node(graph_to_add_to(walk, &graphs->of_capture, walk->target.capture), 0), named);
}

static void follow_memory_node(GraphUses *graphs, const MemoryUse *use, uint64_t launch) {
    if (use->kind == USE_FREES)
        index_put(&graphs->freed_at, use->address, launch);
    if (use->kind == USE_FREES || use->kind == USE_ALLOCATES)
        index_put(&graphs->gone_since, use->address, use->kind == USE_FREES ? launch : 0);
}

/* Earlier releases did not record the calls that change a kernel's node. */
static bool lacks_changes_of_kernels(const Walk *walk) {
    return strverscmp(facts_text(walk_facts(walk), FACT_CUFAULT), "0.3") < 0;
}

static uint64_t count_disabled_stand_ins(const UsingGraph *exec) {
    uint64_t count = 0;
    for (size_t i = 0; i < exec->node_count; i++)
        count += exec->nodes[i].is_stand_in && exec->nodes[i].is_disabled;
    return count;
}

void graph_uses_launch(Walk *walk, MemoryUses *list) {
    GraphUses *graphs = &walk->process->graph_uses;
    UsingGraph *exec = index_find_object(&graphs->of_executable, arg_exec(walk->call));
    bool is_old_trace = lacks_changes_of_kernels(walk);
    bool may_use_anything = !exec;
    uint64_t disabled = exec ? count_disabled_stand_ins(exec) : 0;
    for (size_t i = 0; exec && i < exec->node_count; i++) {
        const GraphNode *node = &exec->nodes[i];
        for (size_t j = 0; !node->is_disabled && j < node->uses.count; j++) {
            MemoryUse use = node->uses.items[j];
            bool is_in_doubt = use.work && (node->may_be_listed || node->is_child);
            use.changes = is_in_doubt ? saturating_add(exec->changes[use.work], disabled) : 0;
            use.may_have_changed = use.changes || (is_old_trace && use.work == WORK_KERNEL);
            use.is_unsure |= use.may_have_changed;
            may_use_anything |= use.may_have_changed;
            APPEND(list->items, list->count) = use;
            follow_memory_node(graphs, &use, walk->row->seq);
        }
    }
    if (may_use_anything)
        APPEND(list->items, list->count) = (MemoryUse){USE_UNKNOWN, .seq = walk->row->seq};
    if (exec)
        exec->last_launch = walk->row->seq;
}

uint64_t graph_uses_find_unfreed(const Walk *walk, uint64_t *last_launch) {
    const GraphUses *graphs = &walk->process->graph_uses;
    const UsingGraph *exec = index_find_object(&graphs->of_executable, arg_exec(walk->call));
    *last_launch = exec ? exec->last_launch : 0;
    for (size_t i = 0; exec && i < exec->node_count; i++) {
        const MemoryUses *uses = &exec->nodes[i].uses;
        for (size_t j = 0; j < uses->count; j++)
            if (uses->items[j].kind == USE_ALLOCATES &&
                index_get(&graphs->freed_at, uses->items[j].address) < exec->last_launch)
                return uses->items[j].seq;
    }
    return 0;
}

void graph_uses_list_copies(const Walk *walk, MemoryUses *list) {
    const GraphUses *graphs = &walk->process->graph_uses;
    const UsingGraph *graph = index_find_object(&graphs->of_graph, arg_graph(walk->call));
    if (!graph || graph->changes[WORK_COPY] || graphs->stray_changes[WORK_COPY] != graph->stray_before[WORK_COPY])
        return;
    for (size_t i = 0; i < graph->node_count; i++) {
        const MemoryUses *uses = &graph->nodes[i].uses;
        for (size_t j = 0; j < uses->count; j++)
            if (uses->items[j].work == WORK_COPY)
                APPEND(list->items, list->count) = uses->items[j];
    }
}

void graph_uses_clear(GraphUses *graphs) {
    index_free_objects(&graphs->of_capture, end_graph);
    index_free_objects(&graphs->of_graph, end_graph);
    index_free_objects(&graphs->of_executable, end_graph);
    index_clear(&graphs->freed_at);
    index_clear(&graphs->gone_since);
}

#include "tool/analysis/check/walk.h"

#include <stdlib.h>

static void add(Walk *walk, MemoryUse use) {
    use.seq = walk->row->seq;
    use.node = walk->api->node ? arg_node(walk->call) : 0;
    APPEND(walk->uses.items, walk->uses.count) = use;
}

/* A copy can run on from one mapping into the next. One with rows may pass some over. */
static void add_further_mappings(Walk *walk, uint64_t start) {
    const History *history = &walk->process->history;
    bool has_rows = walk->api->extent[0] && walk->api->extent[1];
    const Resource *mapping = has_rows ? NULL : history_live(history, KIND_MAPPING, start, 1);
    while (mapping && ledger_end(&mapping->entry) - start < walk_bytes(walk) &&
           (mapping = history_live(history, KIND_MAPPING, ledger_end(&mapping->entry), 1)))
        add(walk, (MemoryUse){USE_BY_COPY, .address = mapping->entry.start});
}

static bool add_end_of_copy(const ApiField *field, void *at, void *walk) {
    uint64_t address = api_is_address(field) ? field_load(field, at) : 0;
    if (address) {
        add(walk, (MemoryUse){USE_BY_COPY, .address = address});
        add_further_mappings(walk, address);
    }
    return true;
}

static void add_parameters(Walk *walk) {
    const History *history = &walk->process->history;
    KernelArguments arguments;
    bool are_known = trace_kernel_arguments(walk->trace, walk->row, &arguments);
    bool is_unread =
        !are_known || (arguments.count && arguments.pointers[arguments.count - 1].traits & POINTER_IS_UNREAD);
    if (is_unread || !arguments.is_complete)
        add(walk, (MemoryUse){.kind = USE_UNKNOWN, .is_unread = is_unread});
    if (are_known)
        arguments.count -= is_unread;
    for (size_t i = 0; are_known && i < arguments.count; i++) {
        const KernelPointer *pointer = &arguments.pointers[i];
        const Resource *before =
            i && pointer->traits & POINTER_MAY_BE_END ? history_live_at(history, pointer[-1].address) : NULL;
        add(walk, (MemoryUse){pointer->traits & POINTER_IS_PROVEN ? USE_BY_POINTER : USE_BY_WORD, pointer->address,
                              .parameter = pointer->parameter,
                              .is_unsure = before && ledger_end(&before->entry) == pointer->address});
    }
}

static MemoryUses *list_of(Index *lists, uint64_t key) {
    return index_object(lists, key, sizeof(MemoryUses));
}

static void end_list(void *list) {
    free(((MemoryUses *)list)->items);
}

static void forget(Index *lists, uint64_t key) {
    OWNED MemoryUses *list = as_pointer(index_take(lists, key));
    if (list)
        end_list(list);
}

static void append(MemoryUses *list, const MemoryUses *more) {
    for (size_t i = 0, count = more->count; i < count; i++) {
        MemoryUse use = more->items[i];
        APPEND(list->items, list->count) = use;
    }
}

/* The calls that change a kernel's node are not recorded. The runtime looks the kernel up for them, though. */
static void add_graph(Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    MemoryUses *launched = index_find_object(&graphs->of_executable, arg_exec(walk->call));
    if (!launched) {
        add(walk, (MemoryUse){.kind = USE_UNKNOWN});
        return;
    }
    append(&walk->uses, launched);
    bool may_have_changed = false;
    for (size_t i = 0; i < launched->count; i++) {
        MemoryUse *use = &walk->uses.items[i];
        bool is_of_kernel = use->kind == USE_BY_POINTER || use->kind == USE_BY_WORD;
        if (is_of_kernel && (use->node || graphs->last_lookup > launched->items[launched->count - 1].seq))
            use->is_unsure = may_have_changed = true;
    }
    if (may_have_changed)
        add(walk, (MemoryUse){.kind = USE_UNKNOWN});
    launched->last_launch = walk->row->seq;
}

/* A node that is not in the list was captured, so any captured use may be the one that has gone. */
static void drop_node(MemoryUses *list, uint64_t node) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].node != node)
            list->items[kept++] = list->items[i];
    for (size_t i = 0; kept == list->count && i < kept; i++)
        list->items[i].is_unsure = true;
    list->count = kept;
    APPEND(list->items, list->count) = (MemoryUse){USE_UNKNOWN, .node = node};
}

static void follow_node(Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    const Call *call = walk->call;
    uint64_t node = arg_node(call);
    if (walk->api->node == NODE_CHILD) {
        append(&walk->uses, list_of(&graphs->of_graph, call_word(call, call->variant->node)));
        for (size_t i = 0; i < walk->uses.count; i++)
            walk->uses.items[i].node = node;
    }
    if (call_adds_node(call)) {
        append(list_of(&graphs->of_graph, arg_graph(call)), &walk->uses);
    } else if (arg_exec(call)) {
        drop_node(list_of(&graphs->of_executable, arg_exec(call)), node);
        append(list_of(&graphs->of_executable, arg_exec(call)), &walk->uses);
    } else {
        FOR_EACH_OBJECT (MemoryUses, list, &graphs->of_graph)
            drop_node(list, node);
    }
}

static void follow_graphs(Walk *walk) {
    GraphUses *graphs = &walk->process->graph_uses;
    const ApiCall *api = walk->api;
    const Call *call = walk->call;
    if (api->ordering == ORDERING_ENDS_CAPTURE) {
        append(list_of(&graphs->of_graph, arg_graph(call)), list_of(&graphs->of_capture, walk->target.capture));
        forget(&graphs->of_capture, walk->target.capture);
    } else if (api->ordering == ORDERING_CLONES_GRAPH) {
        append(list_of(&graphs->of_graph, arg_graph(call)), list_of(&graphs->of_graph, arg_original(call)));
    } else if (api->ordering == ORDERING_INSTANTIATES_GRAPH || api->ordering == ORDERING_UPDATES_GRAPH) {
        list_of(&graphs->of_executable, arg_exec(call))->count = 0;
        append(list_of(&graphs->of_executable, arg_exec(call)), list_of(&graphs->of_graph, arg_graph(call)));
    } else if (api->effect == API_RELEASES && (api->kind == KIND_GRAPH || api->kind == KIND_GRAPH_EXEC)) {
        forget(api->kind == KIND_GRAPH ? &graphs->of_graph : &graphs->of_executable, call_subject(call));
    } else if (api->node || api->kind == KIND_NODE || api->id == API_cuGraphNodeSetEnabled) {
        follow_node(walk);
    } else if (walk->target.capture) {
        append(list_of(&graphs->of_capture, walk->target.capture), &walk->uses);
    }
}

static void follow_graph_memory(Walk *walk, bool runs) {
    Index *freed_at = &walk->process->graph_uses.freed_at;
    uint64_t address = call_subject(walk->call);
    bool allocates = walk->api->effect == API_ACQUIRES;
    if (!runs)
        add(walk, (MemoryUse){allocates ? USE_ALLOCATES : USE_FREES, .address = address});
    if (runs ? !allocates && index_get(freed_at, address) : allocates) {
        index_put(freed_at, address, walk->row->seq);
        index_put(&walk->process->graph_uses.gone_since, address, runs ? walk->row->seq : 0);
    }
}

static void follow_memory_node(GraphUses *graphs, const MemoryUse *use, uint64_t launch) {
    if (use->kind == USE_FREES)
        index_put(&graphs->freed_at, use->address, launch);
    if (use->kind == USE_FREES || use->kind == USE_ALLOCATES)
        index_put(&graphs->gone_since, use->address, use->kind == USE_FREES ? launch : 0);
}

void uses_find(Walk *walk) {
    const ApiCall *api = walk->api;
    bool runs = !api->node && !walk->target.capture;
    walk->uses.count = 0;
    if (api->id == API_cuKernelGetFunction)
        walk->process->graph_uses.last_lookup = walk->row->seq;
    if (api_moves_bytes(api))
        call_visit_inputs(walk->call, add_end_of_copy, walk);
    else if (api_runs_kernel(api))
        add_parameters(walk);
    else if (api->ordering == ORDERING_LAUNCHES_GRAPH)
        add_graph(walk);
    else if (api->kind == KIND_MEMORY && (api->effect == API_ACQUIRES || api->effect == API_RELEASES))
        follow_graph_memory(walk, runs);
    follow_graphs(walk);
    if (!runs)
        walk->uses.count = 0;
    for (size_t i = 0; i < walk->uses.count; i++)
        follow_memory_node(&walk->process->graph_uses, &walk->uses.items[i], walk->row->seq);
}

Resource *uses_memory_at(const Walk *walk, uint64_t address) {
    Resource *live = history_live_at(&walk->process->history, address);
    Resource *dead = live ? NULL : history_dead(&walk->process->history, KIND_MEMORY, address, 1);
    return dead && dead->is_of_graph ? dead : live;
}

char *uses_describe(const Walk *walk, const MemoryUse *use) {
    if (use->seq != walk->row->seq)
        return heap_format("%s runs a %s that", walk->api->name, use->kind == USE_BY_COPY ? "copy" : "kernel");
    if (use->kind == USE_BY_COPY)
        return heap_copy(walk->api->name);
    const char *kernel = trace_text(walk->trace, walk->row->kernel);
    return heap_format("parameter %u of %.120s", use->parameter + 1, *kernel ? kernel : "a kernel");
}

void uses_add_origin(const Walk *walk, const MemoryUse *use, Finding *finding) {
    if (use->seq != walk->row->seq)
        finding_detail(finding, use->seq, "that was put into the graph");
    if (use->is_unsure)
        finding_detail(finding, 0, "%s",
                       use->seq == walk->row->seq
                           ? "it may be only the end of the range that the parameter before begins"
                           : "its node may have been changed since, which a trace does not show");
}

uint64_t uses_find_unfreed(const Walk *walk, uint64_t *last_launch) {
    const GraphUses *graphs = &walk->process->graph_uses;
    const MemoryUses *launched = index_find_object(&graphs->of_executable, arg_exec(walk->call));
    for (size_t i = 0; launched && i < launched->count; i++) {
        const MemoryUse *use = &launched->items[i];
        *last_launch = launched->last_launch;
        if (use->kind == USE_ALLOCATES && index_get(&graphs->freed_at, use->address) < launched->last_launch)
            return use->seq;
    }
    return 0;
}

void graph_uses_clear(GraphUses *graphs) {
    index_free_objects(&graphs->of_capture, end_list);
    index_free_objects(&graphs->of_graph, end_list);
    index_free_objects(&graphs->of_executable, end_list);
    index_clear(&graphs->freed_at);
    index_clear(&graphs->gone_since);
}

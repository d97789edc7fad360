#include "tool/analysis/check/walk.h"

typedef struct {
    Walk *walk;
    MemoryUses *list;
} UseListing;

static void add(const UseListing *listing, MemoryUse use) {
    use.seq = listing->walk->row->seq;
    use.work = uses_work_of(listing->walk->api);
    APPEND(listing->list->items, listing->list->count) = use;
}

/* A copy can run on from one mapping into the next. One with rows may pass some over. */
static void add_further_mappings(const UseListing *listing, uint64_t start) {
    const Walk *walk = listing->walk;
    const History *history = &walk->process->history;
    const Resource *mapping = uses_has_rows(walk->api) ? NULL : history_live(history, KIND_MAPPING, start, 1);
    while (mapping && ledger_end(&mapping->entry) - start < walk_bytes(walk) &&
           (mapping = history_live(history, KIND_MAPPING, ledger_end(&mapping->entry), 1)))
        add(listing, (MemoryUse){USE_BY_COPY, .address = mapping->entry.start});
}

static bool add_end_of_copy(const ApiField *field, void *at, void *listing) {
    uint64_t address = api_is_address(field) ? field_load(field, at) : 0;
    if (address) {
        add(listing, (MemoryUse){USE_BY_COPY, .address = address});
        add_further_mappings(listing, address);
    }
    return true;
}

static void add_parameters(const UseListing *listing) {
    const Walk *walk = listing->walk;
    const History *history = &walk->process->history;
    KernelArguments arguments;
    bool are_known = trace_kernel_arguments(walk->trace, walk->row, &arguments);
    bool is_unread =
        !are_known || (arguments.count && arguments.pointers[arguments.count - 1].traits & POINTER_IS_UNREAD);
    if (is_unread || !arguments.is_complete)
        add(listing, (MemoryUse){.kind = USE_UNKNOWN, .is_unread = is_unread});
    if (!are_known)
        return;
    uint64_t context = kernel_contexts_find(walk);
    for (size_t i = 0; i < arguments.count - is_unread; i++) {
        const KernelPointer *pointer = &arguments.pointers[i];
        const Resource *before =
            i && pointer->traits & POINTER_MAY_BE_END ? history_live_at(history, pointer[-1].address) : NULL;
        add(listing, (MemoryUse){pointer->traits & POINTER_IS_PROVEN ? USE_BY_POINTER : USE_BY_WORD, pointer->address,
                                 .parameter = pointer->parameter, .context = context,
                                 .is_unsure = before && ledger_end(&before->entry) == pointer->address});
    }
}

bool uses_runs_now(const Walk *walk) {
    return !walk->api->node && !walk->target.capture;
}

void uses_list(Walk *walk, MemoryUses *list) {
    UseListing listing = {walk, list};
    const ApiCall *api = walk->api;
    bool allocates = api->effect == API_ACQUIRES;
    if (api_moves_bytes(api))
        call_visit_inputs(walk->call, add_end_of_copy, &listing);
    else if (api_runs_kernel(api))
        add_parameters(&listing);
    else if (api->kind == KIND_MEMORY && (allocates || api->effect == API_RELEASES) && !uses_runs_now(walk))
        add(&listing, (MemoryUse){allocates ? USE_ALLOCATES : USE_FREES, .address = call_subject(walk->call)});
}

/* Mappings come and go under a graph, so there it is the reservation. */
static Resource *memory_meant_by(const Walk *walk, const MemoryUse *use) {
    Resource *released = uses_released_at(walk, use);
    Resource *memory = released ? released : uses_memory_at(walk, use->address);
    bool is_mapping = memory && memory->entry.kind == KIND_MAPPING;
    return is_mapping ? history_live(&walk->process->history, KIND_RESERVATION, use->address, 1) : memory;
}

void uses_find(Walk *walk) {
    MemoryUses *uses = &walk->uses;
    uses->count = 0;
    kernel_contexts_follow(walk);
    uses_list(walk, uses);
    for (size_t i = 0; !uses_runs_now(walk) && i < uses->count; i++)
        if (use_is_proven(&uses->items[i]))
            uses->items[i].memory = memory_meant_by(walk, &uses->items[i]);
    if (walk->api->ordering == ORDERING_LAUNCHES_GRAPH)
        graph_uses_launch(walk, uses);
    graph_uses_follow(walk, uses);
    if (!uses_runs_now(walk))
        uses->count = 0;
}

ApiWork uses_work_of(const ApiCall *api) {
    static const ApiWork of_node[NODE_OTHER + 1] = {
        [NODE_KERNEL] = WORK_KERNEL, [NODE_COPY] = WORK_COPY, [NODE_MEMSET] = WORK_MEMSET};
    return api->node ? of_node[api->node] : api->work;
}

const char *uses_work_name(ApiWork work) {
    static const char *const names[WORK_SORTS] = {
        [WORK_NONE] = "node", [WORK_KERNEL] = "kernel", [WORK_COPY] = "copy", [WORK_MEMSET] = "memset"};
    return names[work];
}

Resource *uses_memory_at(const Walk *walk, uint64_t address) {
    Resource *live = history_live_at(&walk->process->history, address);
    Resource *dead = live ? NULL : history_dead(&walk->process->history, KIND_MEMORY, address, 1);
    return dead && dead->is_of_graph ? dead : live;
}

/* The driver takes a copy only if a pool still has the memory, or if the address has become the host's. */
Resource *uses_released_at(const Walk *walk, const MemoryUse *use) {
    const History *history = &walk->process->history;
    const Resource *live = use->address ? history_live_at(history, use->address) : NULL;
    if (!use->address || (live && live->entry.kind != KIND_RESERVATION))
        return NULL;
    Resource *dead = history_dead_at(history, use->address);
    if (!dead || dead->is_of_graph || (live && live->entry.seq > dead->released))
        return NULL;
    if (use->kind != USE_BY_COPY)
        return dead;
    bool was_there_for_graph = use->seq != walk->row->seq && (live || dead->released > use->seq);
    return dead->entry.memory == MEMORY_POOLED || (was_there_for_graph && dead->entry.memory != MEMORY_REGISTERED)
               ? dead
               : NULL;
}

char *uses_describe(const Walk *walk, const MemoryUse *use) {
    if (!walk->row->finished)
        return heap_format("%s did not return, and its graph has a %s that", walk->api->name,
                           uses_work_name(use->work));
    if (use->seq != walk->row->seq)
        return heap_format("%s runs a %s that", walk->api->name, uses_work_name(use->work));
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
                       use->may_have_changed ? "its node may have been changed since, which the trace does not show"
                                             : "it may be only the end of the range that the parameter before begins");
}

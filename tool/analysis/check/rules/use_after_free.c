/* A call on what was released; a kernel's pointer into freed memory; or a graph that has outlived memory which its
 * nodes were given. */
#include "tool/analysis/check/walk.h"

#include <stdlib.h>

static const char *released_thing(ApiKind kind) {
    static const char *const things[KIND_COUNT] = {
        [KIND_MEMORY] = "memory that was freed",       [KIND_RESERVATION] = "addresses that were freed",
        [KIND_MAPPING] = "memory that was unmapped",   [KIND_HANDLE] = "a memory handle that was released",
        [KIND_ARRAY] = "an array that was destroyed",  [KIND_MIPMAP] = "a mipmapped array that was destroyed",
        [KIND_POOL] = "a pool that was destroyed",     [KIND_CONTEXT] = "a context that was destroyed",
        [KIND_STREAM] = "a stream that was destroyed", [KIND_EVENT] = "an event that was destroyed",
        [KIND_MODULE] = "a module that was unloaded",  [KIND_LIBRARY] = "a library that was unloaded",
        [KIND_GRAPH] = "a graph that was destroyed",   [KIND_GRAPH_EXEC] = "an executable graph that was destroyed"};
    return things[kind] ? things[kind] : "what was released";
}

/* A query is a fair way to find out what an address is. */
static Finding *explain(Walk *walk) {
    if (walk->cause.kind != CAUSE_USE_AFTER_FREE || walk->api->call_class == CLASS_QUERY)
        return NULL;
    Finding *finding = walk_find(walk, SEVERITY_ERROR, 0);
    if (finding->count > 1)
        return finding;
    finding_say(finding, "%s uses %s already", walk->api->name, released_thing(walk->cause.resource));
    finding_add_life(finding, "released", walk->cause.released, walk->cause.acquired);
    finding_fix(finding, "release it only after its last use");
    return finding;
}

/* A program that asks for addresses by name, and gets them, has put something under its graph on purpose. */
static void follow_acquisition(Walk *walk, Resource *made) {
    if (made->entry.kind == KIND_RESERVATION && arg_hint(walk->call) == made->entry.start)
        *(bool *)RESOURCE_STATE(walk, made) = true;
}

static bool is_reserved_by_name(const Walk *walk, uint64_t address) {
    const Resource *reservation = history_live(&walk->process->history, KIND_RESERVATION, address, 1);
    return reservation && *(bool *)RESOURCE_STATE(walk, reservation);
}

/* Registered memory is at an address of the program's choice, and no call frees a module's variable. */
static bool has_outlived_its_memory(const Walk *walk, const MemoryUse *use) {
    const Resource *memory = use->memory;
    return memory && memory->released && !memory->is_of_graph && memory->entry.memory != MEMORY_REGISTERED &&
           memory->entry.memory != MEMORY_GLOBAL && !is_reserved_by_name(walk, use->address);
}

typedef struct {
    const Resource *memory;
    uint64_t seq; /* 0 if there is none. */
} Release;

/* A graph's memory lives again at each launch, and may live for only a part of one. */
static Release release_of_graph_memory(const Walk *walk, const MemoryUse *use) {
    const Index *gone_since = &walk->process->graph_uses.gone_since;
    const Resource *memory = gone_since->count ? uses_memory_at(walk, use->address) : NULL;
    uint64_t seq = memory && memory->is_of_graph ? index_get(gone_since, memory->entry.start) : 0;
    return (Release){memory, seq == walk->row->seq ? 0 : seq};
}

static Release release_before(const Walk *walk, const MemoryUse *use) {
    if (!use_is_proven(use))
        return (Release){0};
    const Resource *dead = has_outlived_its_memory(walk, use) ? use->memory : uses_released_at(walk, use);
    return dead ? (Release){dead, dead->released} : release_of_graph_memory(walk, use);
}

/* A kernel need not follow every pointer that it is given. */
static void report(Walk *walk, const MemoryUse *use, Release release) {
    Finding *finding = walk_find(walk, use->is_unsure ? SEVERITY_NOTE : SEVERITY_WARNING, 0);
    if (finding->count > 1)
        return;
    OWNED char *subject = uses_describe(walk, use);
    bool is_in_graph = use->seq != walk->row->seq;
    const Resource *successor = history_live_at(&walk->process->history, use->address);
    bool has_come_back = successor && successor->entry.seq > release.seq;
    const char *luck = has_come_back ? "; its address has been given out again, by chance" : "";
    if (use->kind == USE_BY_COPY && !is_in_graph)
        luck = "; it succeeded, because the pool still has the memory";
    finding_say(finding, "%s uses %s already%s", subject, released_thing(release.memory->entry.kind), luck);
    finding_add_life(finding, "released", release.seq, release.memory->entry.seq);
    uses_add_origin(walk, use, finding);
    if (has_come_back)
        finding_detail(finding, successor->entry.seq, "what is there now");
    finding_fix(finding, "%s",
                is_in_graph ? "a graph keeps the addresses that it was made with: keep that memory, or update the graph"
                            : "release it only after its last use");
}

/* Of the nodes that may have been changed. A node's uses are side by side. */
static void count_stale_nodes(const Walk *walk, uint64_t counts[WORK_SORTS]) {
    uint64_t counted = 0;
    for (size_t i = 0; i < walk->uses.count; i++) {
        const MemoryUse *use = &walk->uses.items[i];
        if (use->changes && use->seq != counted && release_before(walk, use).seq) {
            counts[use->work]++;
            counted = use->seq;
        }
    }
}

/* A program that has changed as many nodes as would be stale is taken to have changed those. */
static void follow(Walk *walk) {
    uint64_t stale_nodes[WORK_SORTS] = {0};
    if (!walk->uses.count || !walk_knows_history(walk))
        return;
    count_stale_nodes(walk, stale_nodes);
    for (size_t i = 0; i < walk->uses.count; i++) {
        const MemoryUse *use = &walk->uses.items[i];
        Release release = release_before(walk, use);
        if (release.seq && (!use->changes || stale_nodes[use->work] > use->changes))
            report(walk, use, release);
    }
}

/* The driver looks at a copy's memory when it instantiates the graph, and so may crash or hang before any launch. */
static void follow_unfinished(Walk *walk) {
    MemoryUses copies = {0};
    if (walk->api->ordering == ORDERING_INSTANTIATES_GRAPH && walk_knows_history(walk) && !walk_run(walk)->is_snapshot)
        graph_uses_list_copies(walk, &copies);
    for (size_t i = 0; i < copies.count; i++)
        if (has_outlived_its_memory(walk, &copies.items[i]))
            report(walk, &copies.items[i], (Release){copies.items[i].memory, copies.items[i].memory->released});
    free(copies.items);
}

const CheckRule use_after_free_rule = {
    "use-after-free",         .resource_size = sizeof(bool),          .explain_failure = explain,
    .follow_success = follow, .follow_unfinished = follow_unfinished, .follow_acquisition = follow_acquisition};

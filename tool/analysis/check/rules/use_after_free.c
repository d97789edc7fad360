/* A call on what was released; or a kernel's pointer, or a graph's copy, into freed memory. */
#include "tool/analysis/check/walk.h"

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

/* A copy that is made now can succeed only if a pool still has the memory, or if the address has become the host's. */
static const Resource *freed_memory_of(const Walk *walk, const MemoryUse *use) {
    const History *history = &walk->process->history;
    const Resource *live = use_is_proven(use) && use->address ? history_live_at(history, use->address) : NULL;
    if (!use_is_proven(use) || !use->address || (live && live->entry.kind != KIND_RESERVATION))
        return NULL;
    const Resource *dead = history_dead_at(history, use->address);
    if (!dead || dead->is_of_graph || (live && live->entry.seq > dead->released))
        return NULL;
    if (dead->entry.memory == MEMORY_REGISTERED && use->kind == USE_BY_COPY)
        return NULL;
    return use->kind == USE_BY_COPY && use->seq == walk->row->seq && dead->entry.memory != MEMORY_POOLED ? NULL : dead;
}

/* A graph's memory lives again at each launch, and may live for only a part of one. Returns the call that has freed
 * it, or 0. */
static uint64_t release_of_graph_memory(const Walk *walk, const MemoryUse *use, const Resource **memory) {
    const Index *gone_since = &walk->process->graph_uses.gone_since;
    if (!gone_since->count || !use_is_proven(use) || use->seq != walk->row->seq)
        return 0;
    *memory = uses_memory_at(walk, use->address);
    return *memory && (*memory)->is_of_graph ? index_get(gone_since, (*memory)->entry.start) : 0;
}

/* A kernel need not follow every pointer that it is given. */
static void check_use(Walk *walk, const MemoryUse *use) {
    const Resource *dead = freed_memory_of(walk, use);
    uint64_t released = dead ? dead->released : release_of_graph_memory(walk, use, &dead);
    Finding *finding = released ? walk_find(walk, use->is_unsure ? SEVERITY_NOTE : SEVERITY_WARNING, 0) : NULL;
    if (!finding || finding->count > 1)
        return;
    OWNED char *subject = uses_describe(walk, use);
    bool is_in_graph = use->seq != walk->row->seq;
    finding_say(finding, "%s uses %s already%s", subject, released_thing(dead->entry.kind),
                use->kind == USE_BY_COPY && !is_in_graph ? "; it succeeded, because the pool still has the memory"
                                                         : "");
    finding_add_life(finding, "released", released, dead->entry.seq);
    uses_add_origin(walk, use, finding);
    finding_fix(finding, "%s",
                is_in_graph ? "a graph keeps the addresses that it was made with: keep that memory, or update the graph"
                            : "release it only after its last use");
}

const CheckRule use_after_free_rule = {"use-after-free", .explain_failure = explain, .follow_use = check_use};

/* Stream-ordered memory that is used or freed in a stream which is not ordered after its allocation or its last uses;
 * and a mapping that is unmapped with work on it still queued.
 *
 * It keeps an order of its own, since here an allocation counts as work too. */
#include "tool/analysis/check/walk.h"

typedef struct {
    WorkId allocation; /* Its number is 0 for a mapping. */
    WorkId *uses;      /* The newest of each stream. */
    size_t use_count;
} Watched;

typedef struct {
    bool is_following; /* From when the process has a graph, or memory that can be raced on. */
    uint64_t last_gap;
    Order order;
    VectorClock called_back; /* What a host function has followed, and so may have told the host of. */
    Index watched;           /* By the seq that acquired it. */
} Races;

typedef enum { ORDERED, MAYBE_ORDERED, UNORDERED } Ordering;

static Ordering ordering_after(const Walk *walk, WorkId work, const VectorClock *ahead) {
    const Races *races = PROCESS_STATE(walk);
    if (!work.number || vector_clock_includes(ahead, work) || vector_clock_includes(&races->order.finished, work))
        return ORDERED;
    return vector_clock_includes(&races->called_back, work) ? MAYBE_ORDERED : UNORDERED;
}

/* NULL unless it is new. */
static Finding *find(Walk *walk, Ordering ordering, bool is_unsure, uint64_t variant) {
    bool is_sure = ordering == UNORDERED && !is_unsure;
    Finding *finding = walk_find(walk, is_sure ? SEVERITY_ERROR : SEVERITY_NOTE, variant);
    return finding->count == 1 ? finding : NULL;
}

static void add_doubt(Finding *finding, Ordering ordering) {
    if (ordering == MAYBE_ORDERED)
        finding_detail(finding, 0, "a host function came after that, and may have told this thread that it was done");
}

static Watched *watched_of(const Walk *walk, const Resource *resource) {
    return resource ? index_find_object(&((Races *)PROCESS_STATE(walk))->watched, resource->entry.seq) : NULL;
}

static void check_allocation(Walk *walk, const Watched *watched, const MemoryUse *use, const VectorClock *ahead) {
    Ordering ordering = ordering_after(walk, watched->allocation, ahead);
    Finding *finding = ordering == ORDERED ? NULL : find(walk, ordering, use && use->is_unsure, 0);
    if (!finding)
        return;
    OWNED char *subject = use ? uses_describe(walk, use) : heap_copy(walk->api->name);
    finding_say(finding, "%s %s memory that another stream allocates, and is not ordered after that", subject,
                use ? "uses" : "frees");
    finding_detail(finding, watched->allocation.number, "allocated");
    if (use)
        uses_add_origin(walk, use, finding);
    add_doubt(finding, ordering);
    finding_fix(finding, "record an event after the allocation, and make this stream wait for it");
}

/* True if any of them races with the release. */
static bool check_last_uses(Walk *walk, const Watched *watched, const VectorClock *ahead) {
    bool has_race = false;
    for (size_t i = 0; i < watched->use_count; i++) {
        Ordering ordering = ordering_after(walk, watched->uses[i], ahead);
        Finding *finding = ordering == ORDERED ? NULL : find(walk, ordering, false, 1);
        has_race |= ordering != ORDERED;
        if (!finding)
            continue;
        if (walk->target.stream) {
            finding_say(finding, "%s frees memory that another stream may still be using", walk->api->name);
            finding_fix(finding, "record an event after that use, and make this stream wait for it; or free the memory "
                                 "in the stream that used it last");
        } else {
            finding_say(finding, "%s gives back memory with work on it still queued, and does not wait for that",
                        walk->api->name);
            finding_fix(finding, "synchronize that stream, or an event after that use, first");
        }
        finding_detail(finding, watched->uses[i].number, "it is not ordered after this use");
        add_doubt(finding, ordering);
    }
    return has_race;
}

static void end_watch(void *watched) {
    free(((Watched *)watched)->uses);
}

static void release(Walk *walk, Resource *resource) {
    Races *races = PROCESS_STATE(walk);
    OWNED Watched *watched = resource ? as_pointer(index_take(&races->watched, resource->entry.seq)) : NULL;
    if (!watched)
        return;
    VectorClock ahead = {0};
    if (walk->target.stream)
        order_ahead_in_stream(&races->order, &walk->target, &ahead);
    if (!check_last_uses(walk, watched, &ahead))
        check_allocation(walk, watched, NULL, &ahead);
    vector_clock_clear(&ahead);
    end_watch(watched);
}

static void note_use(Watched *watched, WorkId work, const VectorClock *ahead, const VectorClock *finished) {
    size_t kept = 0;
    for (size_t i = 0; i < watched->use_count; i++)
        if (!vector_clock_includes(ahead, watched->uses[i]) && !vector_clock_includes(finished, watched->uses[i]))
            watched->uses[kept++] = watched->uses[i];
    watched->use_count = kept;
    APPEND(watched->uses, watched->use_count) = work;
}

static void watch(Walk *walk, const Resource *memory, WorkId allocation) {
    Watched *watched = index_object(&((Races *)PROCESS_STATE(walk))->watched, memory->entry.seq, sizeof *watched);
    watched->allocation = allocation;
    watched->use_count = 0;
}

/* The order has taken the call in, so a graph's waits for events count. */
static void follow_uses(Walk *walk, WorkId work) {
    Races *races = PROCESS_STATE(walk);
    VectorClock ahead = {0};
    order_ahead_in_stream(&races->order, &walk->target, &ahead);
    for (size_t i = 0; i < walk->uses.count; i++) {
        const MemoryUse *use = &walk->uses.items[i];
        Resource *memory = uses_memory_at(walk, use->address);
        if (memory && use->kind == USE_ALLOCATES)
            watch(walk, memory, work);
        if (use->kind == USE_FREES)
            release(walk, memory);
        Watched *watched = use_is_proven(use) ? watched_of(walk, memory) : NULL;
        if (!watched)
            continue;
        check_allocation(walk, watched, use, &ahead);
        if (!use->is_unsure)
            note_use(watched, work, &ahead, &races->order.finished);
    }
    vector_clock_clear(&ahead);
}

static void follow_wait(Walk *walk) {
    Order *order = &((Races *)PROCESS_STATE(walk))->order;
    VectorClock done = {0};
    order_ahead_of_wait(order, walk->call, &walk->target, walk->wait, &done);
    order_finish(order, &done);
    vector_clock_clear(&done);
}

static void forget(void *state) {
    Races *races = state;
    index_free_objects(&races->watched, end_watch);
    vector_clock_clear(&races->called_back);
    order_clear(&races->order);
    *races = (Races){0};
}

/* Calls that the trace lacks may have ordered anything. */
static bool is_following(const Walk *walk, bool begins) {
    Races *races = PROCESS_STATE(walk);
    if (races->last_gap != walk_run(walk)->last_gap || !walk_knows_history(walk))
        forget(races);
    races->last_gap = walk_run(walk)->last_gap;
    races->is_following |= begins && walk_knows_history(walk);
    return races->is_following;
}

/* A graph's event nodes may order memory that is allocated long after it was built. */
static void follow(Walk *walk) {
    const ApiCall *api = walk->api;
    Races *races = PROCESS_STATE(walk);
    if (!is_following(walk, api->node || api->ordering == ORDERING_BEGINS_CAPTURE))
        return;
    bool runs = !api->node && !walk->target.capture;
    if (runs && api->id == API_cuMemUnmap)
        visit_mappings(walk, release);
    else if (runs && api->effect == API_RELEASES && api->kind == KIND_MEMORY)
        release(walk, uses_memory_at(walk, call_subject(walk->call)));
    if (runs && walk->target.stream && arg_callback(walk->call))
        order_ahead_in_stream(&races->order, &walk->target, &races->called_back);
    WorkId work = runs && api->work ? order_add_work(&races->order, &walk->target, walk->row->seq) : (WorkId){0};
    order_follow(&races->order, walk->call, &walk->target);
    if (work.number && walk->uses.count)
        follow_uses(walk, work);
    if (walk->wait.scope)
        follow_wait(walk);
    uint64_t ended = tracker_context_ended_by(&walk->process->history.tracker, walk->call);
    if (ended)
        order_finish_context(&races->order, ended);
}

static void follow_failure(Walk *walk) {
    if (walk_has_waited(walk) && is_following(walk, false))
        follow_wait(walk);
}

static void follow_acquisition(Walk *walk, Resource *made) {
    bool is_pooled = made->entry.memory == MEMORY_POOLED && !made->is_of_graph;
    if ((!is_pooled && made->entry.kind != KIND_MAPPING) || !is_following(walk, true))
        return;
    Order *order = &((Races *)PROCESS_STATE(walk))->order;
    watch(walk, made, is_pooled ? order_add_work(order, &walk->target, walk->row->seq) : (WorkId){0});
}

const CheckRule stream_race_rule = {"stream-race",
                                    .process_size = sizeof(Races),
                                    .end_process = forget,
                                    .follow_failure = follow_failure,
                                    .follow_success = follow,
                                    .follow_acquisition = follow_acquisition};

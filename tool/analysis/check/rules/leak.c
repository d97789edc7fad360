/* What a thread acquired on the way to a failed call, and afterwards neither put to use nor gave back.
 *
 *     cuMemAlloc(&a, n);     unused, so at the failure below it becomes a suspect
 *     cuMemAlloc(&b, n);     fails
 *
 * What follows decides. If a call or a kernel names `a`, or it is freed, all is well. If the thread's next allocation
 * gets what `b` lacked, it went on with both. But if it allocates `a` anew and then tries `b` again, it has started
 * over and lost the first. Whatever is still a suspect at the end is a leak, unless a kernel may have found it through
 * a pointer. */
#include "core/place/leak.h"
#include "tool/analysis/check/walk.h"

enum { MOST_UNUSED = 64, MOST_SUSPECTS = 1024 };

typedef struct {
    Resource *resource;
    const Place *place;
    Failure failure;
    size_t step_depth; /* Without the callers that it shares with the failure: a retry may come from another line. */
    bool is_replaced;  /* The thread has acquired the same again... */
    bool is_lost;      /* ...and has then repeated the failed call. */
} Suspect;

typedef struct {
    Resource *unused[MOST_UNUSED];
    size_t unused_count;
    Suspect *suspects;
    size_t suspect_count;
} Holdings;

static bool is_settled(const Walk *walk, const Resource *resource) {
    return notes_of(walk, resource)->is_used || resource->released;
}

static bool is_before_blind_launch(const Walk *walk, const Resource *resource) {
    return walk->process->unseen.last_launch > resource->entry.seq;
}

static bool repeats_failure(const Walk *walk, const Suspect *suspect, RetryLeeway leeway) {
    Request request = request_of(walk->trace, walk->row);
    return request_repeats(&suspect->failure.request, &request, RETRY_FROM_ANY_LINE | leeway);
}

static void note_start_over(const Walk *walk) {
    const Holdings *thread = THREAD_STATE(walk);
    for (Suspect *suspect = thread->suspects; suspect && suspect < thread->suspects + thread->suspect_count; suspect++)
        suspect->is_lost |= suspect->is_replaced && repeats_failure(walk, suspect, RETRY_AS_IT_WAS);
}

/* The process's state is the seq of its last launch. */
static void follow(Walk *walk) {
    if (walk->api->call_class == CLASS_LAUNCH)
        *(uint64_t *)PROCESS_STATE(walk) = walk->row->seq;
    if (api_manages_memory(walk->api))
        note_start_over(walk);
}

static void drop_oldest(Holdings *thread) {
    resource_let_go(thread->unused[0]);
    memmove(thread->unused, thread->unused + 1, --thread->unused_count * sizeof(Resource *));
}

static bool is_cleared_by(const Walk *walk, Suspect *suspect, const Resource *made) {
    const Resource *resource = suspect->resource;
    suspect->is_replaced |= resource->entry.size == made->entry.size && !is_before_blind_launch(walk, resource) &&
                            places_begin_alike(suspect->place, walk_place(walk), suspect->step_depth);
    bool goes_on = !suspect->is_replaced && walk->thread->last_acquired < suspect->failure.seq &&
                   repeats_failure(walk, suspect, RETRY_SMALLER);
    return is_settled(walk, resource) ||
           (memory_is_plain(resource) && (goes_on || (!suspect->is_lost && is_before_blind_launch(walk, resource))));
}

static void follow_acquisition(Walk *walk, Resource *made) {
    Holdings *thread = THREAD_STATE(walk);
    if (!api_kind_is_memory(made->entry.kind) || made->entry.memory == MEMORY_GLOBAL || made->is_of_graph)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < thread->suspect_count; i++) {
        if (is_cleared_by(walk, &thread->suspects[i], made))
            resource_let_go(thread->suspects[i].resource);
        else
            thread->suspects[kept++] = thread->suspects[i];
    }
    thread->suspect_count = kept;
    while (thread->unused_count && (thread->unused_count == MOST_UNUSED || is_settled(walk, thread->unused[0])))
        drop_oldest(thread);
    thread->unused[thread->unused_count++] = resource_hold(made);
}

/* What came from the failed call's own place is from an earlier round, and not on the way to this one. Neither is
 * memory that a launch has come after. */
static void follow_failure(Walk *walk) {
    Holdings *thread = THREAD_STATE(walk);
    bool is_refused_step = (walk->api->effect == API_ACQUIRES || walk->api->call_class == CLASS_MAP) &&
                           (!cause_is_misuse(walk->cause.kind) || trace_call_injected(walk->row));
    note_start_over(walk);
    for (; thread->unused_count; drop_oldest(thread)) {
        Resource *resource = thread->unused[0];
        if (!is_refused_step || is_settled(walk, resource) || thread->suspect_count == MOST_SUSPECTS)
            continue;
        const Place *place = trace_place(walk->trace, notes_of(walk, resource)->stack);
        bool is_earlier_round = api_acquires(walk->api) && place->route == walk_place(walk)->route;
        bool is_of_set_up = memory_is_plain(resource) && *(uint64_t *)PROCESS_STATE(walk) > resource->entry.seq;
        if (!is_earlier_round && !is_of_set_up)
            APPEND(thread->suspects, thread->suspect_count) =
                (Suspect){resource_hold(resource), place, failure_in_hand(walk),
                          .step_depth = place_depth_apart(place, walk_place(walk))};
    }
}

static void report(Walk *walk, const Suspect *suspect) {
    const Resource *resource = suspect->resource;
    if (!leak_is_possible(suspect->place->owner, memory_is_plain(resource) ? LEAK_UNUSED : LEAK_HALF_MADE))
        return;
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, resource->entry.seq, notes_of(walk, resource)->stack,
                                    hash_word(resource->entry.kind, suspect->failure.request.api->id));
    if (finding->count > 1)
        return;
    finding_say(finding, "%s %s of %s was made on the way to a failed %s, and was then neither used nor given back",
                resource->entry.kind == KIND_MEMORY || resource->entry.kind == KIND_ARRAY ? "an" : "a",
                api_kind_noun(resource->entry.kind), size_rounded(resource->entry.size).text,
                suspect->failure.request.api->name);
    finding_detail(finding, suspect->failure.seq, "that returned %s", error_name(suspect->failure.result).text);
    finding_fix(finding, "when a step fails, undo the steps before it, in reverse order");
}

static void finish_thread(Walk *walk) {
    const Holdings *thread = THREAD_STATE(walk);
    for (const Suspect *suspect = thread->suspects; suspect && suspect < thread->suspects + thread->suspect_count;
         suspect++)
        if (walk->process->is_whole && !is_settled(walk, suspect->resource) &&
            (suspect->is_lost || !memory_may_be_in_use(&walk->process->unseen, suspect->resource)))
            report(walk, suspect);
}

static void end_thread(void *state) {
    Holdings *thread = state;
    while (thread->suspect_count)
        resource_let_go(thread->suspects[--thread->suspect_count].resource);
    while (thread->unused_count)
        drop_oldest(thread);
    free(thread->suspects);
}

const CheckRule leak_rule = {"leak",
                             .names_its_call = true,
                             .process_size = sizeof(uint64_t),
                             .thread_size = sizeof(Holdings),
                             .end_thread = end_thread,
                             .follow_failure = follow_failure,
                             .follow_success = follow,
                             .follow_acquisition = follow_acquisition,
                             .finish_thread = finish_thread};

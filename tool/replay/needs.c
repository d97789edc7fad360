#include "tool/replay/needs.h"

#include "core/common/heap.h"
#include "core/store/routine.h"
#include "replayer/whole_trace.h"

#include <inttypes.h>
#include <stdlib.h>

/* Places are counted from 1 here. A Resource's `last_use` is the place of the call that made it, and a mapping's
 * `counterpart` that of the last call that set its access. */
typedef struct {
    Needs *needs;
    uint64_t wanted;
    Index makers; /* From a process and a context to the call that first gave it out. Context 0 stands for cuInit. */
} NeedsSearch;

typedef struct {
    WalkedThread walked;
    ContextStack setters; /* For each of its contexts, the call that put it there. */
} Thread;

static void end_thread(void *thread) {
    context_stack_clear(&((Thread *)thread)->setters);
}

static void add(Needs *needs, uint64_t place, bool is_likely) {
    if (place && place < needs->count)
        APPEND(needs->needs, needs->need_count) = (Need){(uint32_t)(place - 1), is_likely};
}

static void add_seq(Needs *needs, uint64_t seq) {
    size_t place = needs->count;
    while (place && needs->calls[place - 1].seq > seq)
        place--;
    add(needs, seq ? place : 0, false);
}

static void follow_context(NeedsSearch *search, const TraceCall *row, const Walker *walker) {
    Needs *needs = search->needs;
    Thread *thread = walker->thread;
    const ApiCall *api = row->call.variant->call;
    uint64_t process = hash_word(1, (uint64_t)thread->walked.process->id);
    bool gives_context = api->kind == KIND_CONTEXT && api_acquires(api);
    bool moves_context = api->context_stack == CONTEXT_STACK_SETS || api->context_stack == CONTEXT_STACK_PUSHES;
    bool only_sets = (moves_context && !gives_context) || api->id == API_cuInit;
    add(needs, index_get(&search->makers, hash_word(process, 0)), true);
    if (!only_sets && walker->caller.context) {
        add(needs, context_stack_top(&thread->setters), true);
        add(needs, index_get(&search->makers, hash_word(process, walker->caller.context)), true);
    }
    if (!trace_call_succeeded(row))
        return;
    uint64_t made = hash_word(process, gives_context ? call_subject(&row->call) : 0);
    bool is_first = (api->id == API_cuInit || gives_context) && !index_get(&search->makers, made);
    if (is_first || (gives_context && api->effect == API_ACQUIRES))
        index_put(&search->makers, made, needs->count);
    unsigned depth = thread->walked.contexts.depth;
    if (depth < thread->setters.depth || api->context_stack == CONTEXT_STACK_SETS)
        context_stack_pop(&thread->setters);
    if (thread->setters.depth < depth)
        context_stack_push(&thread->setters, needs->count);
}

static void follow_resources(Needs *needs, const Step *step) {
    for (const Gap *gap = step->gaps; gap && gap < step->gaps + step->gap_count; gap++) {
        Resource *resource = gap->resource;
        if (!resource || gap->filling == FILL_HINT ||
            (gap->filling == FILL_NOTHING && resource->released && !step->outcome.had_failed))
            continue;
        add(needs, resource->last_use, step->is_helper || gap->filling != FILL_RESOURCE);
        if (step->outcome.call == API_cuMemSetAccess && !step->outcome.had_failed)
            resource->counterpart = resource->entry.kind == KIND_MAPPING ? needs->count : 0;
        else if (gap->filling == FILL_RESOURCE)
            add(needs, resource->counterpart, false);
    }
    for (size_t i = 0; i < step->made_count; i++)
        if (!step->made[i].resource->last_use)
            step->made[i].resource->last_use = needs->count;
}

static bool follow(const Step *step, const TraceCall *row, const Walker *walker, void *context) {
    NeedsSearch *search = context;
    Needs *needs = search->needs;
    if (!needs->count || needs->calls[needs->count - 1].seq != row->seq)
        APPEND(needs->calls, needs->count) = (Needer){row->seq, needs->need_count};
    follow_resources(needs, step);
    if (step->is_helper)
        return true;
    follow_context(search, row, walker);
    if (search->wanted ? row->seq < search->wanted : !step->outcome.had_failed)
        return needs->count < UINT32_MAX;
    needs->failure = step->outcome;
    add_seq(needs, step->outcome.cause.acquired);
    add_seq(needs, step->outcome.cause.released);
    return false;
}

/* Programs find out what a pointer is, and PyTorch whether it may have fabric handles, by failing. 0 if there is no
 * other. */
static uint64_t first_that_matters(Trace *trace) {
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row);)
        if (trace_call_went_wrong(trace, &row) && row.call.variant->call->call_class != CLASS_QUERY &&
            row.result != CUDA_ERROR_NOT_PERMITTED)
            return row.seq;
    return 0;
}

bool needs_find(Trace *trace, uint64_t seq, Needs *needs, Problem *problem) {
    NeedsSearch search = {.needs = needs, .wanted = seq ? seq : first_that_matters(trace)};
    *needs = (Needs){0};
    visit_steps(trace, sizeof(Thread), end_thread, follow, &search);
    index_clear(&search.makers);
    if (!trace_check(trace, problem))
        return false;
    if (seq && (needs->failure.seq != seq || !needs->failure.had_failed))
        return PROBLEM(problem, "call %" PRIu64 " is not a failure in this trace; cufault show --failures lists them",
                       seq);
    return needs->failure.had_failed ||
           PROBLEM(problem, "no call failed in this trace, so there is nothing to shrink it to");
}

void needs_free(Needs *needs) {
    free(needs->calls);
    free(needs->needs);
}

static size_t end_of_needs(const Needs *needs, size_t place) {
    return place + 1 < needs->count ? needs->calls[place + 1].first_need : needs->need_count;
}

void needs_complete(const Needs *needs, bool *is_kept, bool with_likely) {
    for (size_t place = needs->count; place-- > 0;)
        for (size_t i = needs->calls[place].first_need; is_kept[place] && i < end_of_needs(needs, place); i++)
            is_kept[needs->needs[i].place] |= with_likely || !needs->needs[i].is_likely;
}

void needs_prune(const Needs *needs, bool *is_kept, bool with_likely) {
    for (size_t place = 0; place < needs->count; place++)
        for (size_t i = needs->calls[place].first_need; is_kept[place] && i < end_of_needs(needs, place); i++)
            is_kept[place] = is_kept[needs->needs[i].place] || (!with_likely && needs->needs[i].is_likely);
}

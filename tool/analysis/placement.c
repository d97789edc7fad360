#include "tool/analysis/placement.h"

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/place/globs.h"
#include "core/store/routine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A failure, and what the calls like it turn out to be. */
typedef struct {
    Placement placement;
    int64_t process, thread, thread_number;
    bool is_shared; /* Other threads make calls like it. */
    bool others_lack_stacks, others_lack_sites;
    Index verdicts; /* From a stack to 1 + how many of the functions it has. */
    uint64_t counts[PLACEMENT_DEPTH + 1]
                   [2]; /* Up to the failure, by functions matched; of any thread, and of its own. */
} Candidate;

typedef struct {
    Trace *trace;
    Candidate *candidates;
    size_t count;
} PlacementSearch;

static void add_candidate(PlacementSearch *search, const TraceCall *row, const TraceThread *thread) {
    TraceProcess process = {.rank = -1};
    Candidate candidate = {.process = thread->process, .thread = thread->id, .thread_number = thread->number};
    Placement *placement = &candidate.placement;
    trace_process(search->trace, thread->process, &process);
    *placement = (Placement){
        .seq = row->seq, .times = 1, .api = row->call.variant->call, .error = row->result, .rank = process.rank};
    placement->has_size = call_bytes(&row->call, &placement->size) && placement->size <= INT64_MAX;
    snprintf(placement->thread_name, sizeof placement->thread_name, "%s", thread->name);
    placement->function_count =
        globs_for_stack(trace_stack(search->trace, row->stack), placement->functions, PLACEMENT_DEPTH);
    APPEND(search->candidates, search->count) = candidate;
}

static void gather(PlacementSearch *search, const Index *only, const Index *explained, Placements *found) {
    Index poisoned = {0};
    TraceThread thread;
    trace_seek(search->trace, 0);
    for (TraceCall row; trace_next_call(search->trace, &row) && trace_thread(search->trace, row.thread, &thread);) {
        bool is_chosen = only->count ? index_get(only, row.seq) : trace_call_went_wrong(search->trace, &row);
        if (!is_chosen || index_get(explained, row.seq))
            continue;
        if (index_get(&poisoned, (uint64_t)thread.process) == (uint64_t)row.result)
            found->consequences++;
        else if (search->count == MAX_PLACEMENTS || row.result < 0)
            found->left_over++;
        else
            add_candidate(search, &row, &thread);
        if (error_is_sticky(row.result) && api_is_meant_to_wait(row.call.variant->call))
            index_put(&poisoned, (uint64_t)thread.process, (uint64_t)row.result);
    }
    index_clear(&poisoned);
}

/* Most calls that succeed have only their caller in the trace, and under the CUDA runtime not even that. */
static size_t functions_matched(PlacementSearch *search, Candidate *candidate, int64_t id) {
    uint64_t verdict = index_get(&candidate->verdicts, (uint64_t)id);
    if (verdict)
        return verdict - 1;
    const Placement *placement = &candidate->placement;
    const Stack *stack = trace_stack(search->trace, id);
    size_t matched = 0;
    while (matched < placement->function_count && globs_fit_stack(placement->functions, matched + 1, stack))
        matched++;
    const Place *place = trace_place(search->trace, id);
    candidate->others_lack_stacks |= place->has_only_caller;
    candidate->others_lack_sites |= place->has_only_caller && !place->has_site;
    index_put(&candidate->verdicts, (uint64_t)id, matched + 1);
    return matched;
}

static void count_if_alike(PlacementSearch *search, Candidate *candidate, const TraceCall *row, int64_t process) {
    const Placement *placement = &candidate->placement;
    uint64_t size;
    if (row->call.variant->call != placement->api || process != candidate->process ||
        (placement->has_size && (!call_bytes(&row->call, &size) || size != placement->size)) ||
        (row->seq != placement->seq && trace_call_is_probe(search->trace, row)))
        return;
    size_t matched = functions_matched(search, candidate, row->stack);
    bool is_own = row->thread == candidate->thread;
    candidate->is_shared |= !is_own;
    for (size_t depth = 0; depth <= matched && row->seq <= placement->seq; depth++) {
        candidate->counts[depth][0] += trace_call_count(row);
        candidate->counts[depth][1] += is_own ? trace_call_count(row) : 0;
    }
}

/* Threads are numbered by their first call, which depends on timing, so a name of its own is better. */
static bool has_own_name(Trace *trace, const Candidate *candidate) {
    for (TraceThread other = {0}; trace_next_thread(trace, &other);)
        if (other.process == candidate->process && other.id != candidate->thread &&
            !strcmp(other.name, candidate->placement.thread_name))
            return false;
    return *candidate->placement.thread_name && !strpbrk(candidate->placement.thread_name, "*?[\\");
}

static Placement settle(Trace *trace, Candidate *candidate) {
    Placement placement = candidate->placement;
    placement.counted_functions = placement.function_count;
    if (candidate->others_lack_stacks)
        placement.counted_functions = placement.function_count && !candidate->others_lack_sites;
    placement.nth = candidate->counts[placement.counted_functions][candidate->is_shared];
    if (!candidate->is_shared || !has_own_name(trace, candidate)) {
        placement.thread_name[0] = '\0';
        placement.thread = candidate->is_shared ? candidate->thread_number : 0;
    }
    index_clear(&candidate->verdicts);
    return placement;
}

static void free_functions(const Placement *placement) {
    for (size_t i = 0; i < placement->function_count; i++)
        free(placement->functions[i]);
}

static bool is_alike(const Placement *a, const Placement *b) {
    bool alike = a->api == b->api && a->error == b->error && a->size == b->size && a->rank == b->rank &&
                 a->thread == b->thread && !strcmp(a->thread_name, b->thread_name) &&
                 a->function_count == b->function_count && a->counted_functions == b->counted_functions;
    for (size_t i = 0; alike && i < a->function_count; i++)
        alike = !strcmp(a->functions[i], b->functions[i]);
    return alike;
}

/* Failures in a row become one rule, as does the same failure in several processes. */
static void add_placement(Placements *found, Placement placement) {
    for (Placement *earlier = found->placements; earlier < found->placements + found->count; earlier++) {
        if (is_alike(earlier, &placement) && placement.nth >= earlier->nth &&
            placement.nth - earlier->nth <= earlier->times) {
            if (placement.nth - earlier->nth == earlier->times)
                earlier->times++;
            free_functions(&placement);
            return;
        }
    }
    APPEND(found->placements, found->count) = placement;
}

static bool check_chosen(Trace *trace, const uint64_t *only, size_t only_count, Problem *problem) {
    for (size_t i = 0; i < only_count; i++) {
        TraceCall row;
        trace_seek(trace, only[i]);
        if (!trace_next_call(trace, &row) || row.seq != only[i] || !trace_call_failed(&row))
            return trace_check(trace, problem) &&
                   PROBLEM(problem,
                           "call %" PRIu64 " of the trace is not a failure; cufault show --failures lists them",
                           only[i]);
    }
    return true;
}

static bool has_something(const Placements *found, Problem *problem) {
    if (found->count || found->limit_failures)
        return true;
    if (!found->left_out_count)
        return PROBLEM(problem, "no call in the trace failed, so there is nothing to inject");
    OWNED char *first = left_out_text(found->left_out);
    return PROBLEM(
        problem,
        "there is nothing to inject, since every failure in the trace is the program's own doing, such as %s; "
        "--only %" PRIu64 " forces it",
        first, found->left_out->seq);
}

bool placements_find(Trace *trace, const uint64_t *only, size_t only_count, Placements *found, Problem *problem) {
    Index chosen = {0};
    Index explained = {0};
    PlacementSearch search = {.trace = trace};
    TraceThread thread;
    *found = (Placements){0};
    if (!check_chosen(trace, only, only_count, problem))
        return false;
    for (size_t i = 0; i < only_count; i++)
        index_put(&chosen, only[i], true);
    find_full_card(trace, &chosen, found, &explained);
    if (!only_count)
        find_own_doing(trace, found, &explained);
    gather(&search, &chosen, &explained, found);
    trace_seek(trace, 0);
    for (TraceCall row; search.count && trace_next_call(trace, &row) && trace_thread(trace, row.thread, &thread);)
        for (size_t i = 0; i < search.count; i++)
            count_if_alike(&search, &search.candidates[i], &row, thread.process);
    for (size_t i = 0; i < search.count; i++)
        add_placement(found, settle(trace, &search.candidates[i]));
    free(search.candidates);
    index_clear(&chosen);
    index_clear(&explained);
    return trace_check(trace, problem) && has_something(found, problem);
}

void placements_free(Placements *found) {
    for (size_t i = 0; i < found->count; i++)
        free_functions(&found->placements[i]);
    free(found->placements);
}

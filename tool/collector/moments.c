#include "tool/collector/moments.h"

#include "core/common/heap.h"
#include "core/store/routine.h"

#include <stdlib.h>
#include <sys/param.h>

/* A program that fails in the same way at every step must leave room for its other failures. */
enum { MOST_FAILURES = 100, MOST_LIKE_FAILURES = 3, MOST_SLICES = 16 };

typedef struct {
    uint64_t held, seq;
} Peak;

static void add_span(Moments *moments, uint64_t first, uint64_t last) {
    APPEND(moments->spans, moments->span_count) = (Span){first, last};
}

static void follow_failure(Moments *moments, const TraceCall *row) {
    uint64_t likeness =
        hash_word(hash_word(hash_word(1, row->call.variant->call->id), (uint64_t)row->result), (uint64_t)row->stack);
    uint64_t earlier = index_get(&moments->like_failures, likeness);
    if (earlier == MOST_LIKE_FAILURES || moments->failure_count == MOST_FAILURES)
        return;
    index_put(&moments->like_failures, likeness, earlier + 1);
    moments->failure_count++;
    add_span(moments, saturating_subtract(row->seq, MOMENTS_CALLS_AROUND_FAILURE),
             row->seq + MOMENTS_CALLS_AROUND_FAILURE);
    if (row->remark && row->remark->origin)
        add_span(moments, row->remark->origin, row->remark->origin);
}

/* Slices double in length as the run goes on, so the peak of each is one that was kept for its halves. */
static uint64_t slice_of(Moments *moments, const TraceCall *row) {
    if (!moments->slice_ns) {
        uint64_t duration_ns = trace_last_start_ns(moments->trace);
        for (moments->slice_ns = 1; duration_ns / moments->slice_ns >= MOST_SLICES;)
            moments->slice_ns *= 2;
    }
    return MIN(row->start_ns / moments->slice_ns, MOST_SLICES);
}

static void follow_levels(Moments *moments, const Budget *budget, const TraceCall *row) {
    for (int account = 0; account < ACCOUNT_COUNT; account++) {
        uint64_t held = budget_held(budget, account);
        if (!held)
            continue;
        Peak *peak =
            index_object(&moments->peaks, slice_of(moments, row) * ACCOUNT_COUNT + (uint64_t)account, sizeof *peak);
        if (held > peak->held)
            *peak = (Peak){held, row->seq};
    }
}

void moments_follow(Moments *moments, Budget *budget, Caller caller, const TraceCall *row) {
    const ApiCall *api = row->call.variant->call;
    if (!row->finished || trace_call_went_wrong(moments->trace, row))
        follow_failure(moments, row);
    if (trace_call_failed(row) && !trace_call_injected(row))
        budget_apply_failure(budget, caller, &row->call);
    if (!trace_call_succeeded(row) || !(api->waits || budget_watches_now(budget, api)))
        return;
    budget_apply(budget, caller, &row->call, row->seq);
    if ((api_acquires(api) && api_kind_is_memory(api->kind)) || budget_maps_graph_memory(api))
        follow_levels(moments, budget, row);
}

static int earliest_first(const void *a, const void *b) {
    return compare_amounts(((const Span *)a)->first, ((const Span *)b)->first);
}

void moments_finish(Moments *moments, uint64_t first_of_end) {
    FOR_EACH_OBJECT (const Peak, peak, &moments->peaks)
        add_span(moments, peak->seq, peak->seq);
    add_span(moments, first_of_end, UINT64_MAX);
    qsort(moments->spans, moments->span_count, sizeof(Span), earliest_first);
    Span *joined = moments->spans;
    for (const Span *span = moments->spans; span < moments->spans + moments->span_count; span++) {
        if (span->first <= joined->last)
            joined->last = MAX(joined->last, span->last);
        else
            *++joined = *span;
    }
    moments->span_count = (size_t)(joined + 1 - moments->spans);
}

static int against_span(const void *key, const void *element) {
    const Span *wanted = key;
    const Span *span = element;
    if (wanted->last < span->first)
        return -1;
    return wanted->first > span->last;
}

bool moments_overlap(const Moments *moments, Span span) {
    return bsearch(&span, moments->spans, moments->span_count, sizeof span, against_span);
}

void moments_free(Moments *moments) {
    free(moments->spans);
    index_clear(&moments->like_failures);
    index_free_objects(&moments->peaks, NULL);
}

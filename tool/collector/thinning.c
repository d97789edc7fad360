#include "tool/collector/thinning.h"

#include "core/common/heap.h"
#include "core/store/routine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { CALLS_PER_BEAT = 4096 };

typedef struct {
    FoundedProcess founded;
    Budget budget;
} Process;

typedef struct {
    TraceWriter *writer;
    Session *session;
    Moments moments;
    CallGraph graph;
    uint64_t *failures; /* Their seqs. */
    size_t failure_count;
    Span *stretches; /* Of the calls that the trace has now. */
    size_t stretch_count;
} Pass;

static void begin_process(void *object, void *unused) {
    Process *process = object;
    (void)unused;
    foundations_begin_process(&process->founded);
    budget_begin(&process->budget);
    process->budget.settings.includes.managed = true;
}

static void end_process(void *object) {
    Process *process = object;
    foundations_end_process(&process->founded);
    budget_end(&process->budget);
}

static void survey(Pass *pass, const Living *living) {
    Trace *trace = pass->moments.trace;
    Walker walker;
    walker_begin(
        &walker, trace,
        (WalkerPlan){sizeof(Process), sizeof(FoundedThread), begin_process, end_process, foundations_end_thread}, NULL);
    for (TraceCall row; walker_next(&walker, &row);) {
        Process *process = walker.process;
        if (row.seq % CALLS_PER_BEAT == 0)
            pass->session->collector_beats++;
        if (row.dropped_before)
            pools_finish_frees(&process->budget.pools);
        if (row.dropped_before || !pass->stretches)
            APPEND(pass->stretches, pass->stretch_count) = (Span){row.seq, row.seq};
        pass->stretches[pass->stretch_count - 1].last = row.seq;
        if (trace_call_went_wrong(trace, &row))
            APPEND(pass->failures, pass->failure_count) = row.seq;
        moments_follow(&pass->moments, &process->budget, walker.caller, &row);
        foundations_follow(&pass->graph, &walker, &row);
    }
    foundations_finish(&pass->graph, &walker, living);
    walker_end(&walker);
}

static bool is_kept(const Pass *pass, const uint64_t *needed, size_t count, uint64_t seq) {
    return moments_overlap(&pass->moments, (Span){seq, seq}) ||
           (needed && bsearch(&seq, needed, count, sizeof seq, compare_rising));
}

/* Returns how many of its calls stay. `needed` is the next of those that the moments rest on. */
static uint64_t thin_stretch(const Pass *pass, Span stretch, const uint64_t **needed, const uint64_t *end_of_needed) {
    const Span *moment = pass->moments.spans;
    uint64_t kept = 0;
    for (uint64_t at = stretch.first; at <= stretch.last;) {
        while (moment->last < at)
            moment++;
        while (*needed < end_of_needed && **needed < at)
            ++*needed;
        uint64_t next_kept = MIN(MAX(moment->first, at), *needed < end_of_needed ? **needed : UINT64_MAX);
        if (next_kept > at) {
            writer_drop_calls(pass->writer, at, MIN(next_kept - 1, stretch.last));
            pass->session->collector_beats++;
            at = next_kept;
            continue;
        }
        uint64_t last_kept = moment->first <= at ? MIN(moment->last, stretch.last) : at;
        kept += last_kept + 1 - at;
        at = last_kept + 1;
    }
    return kept;
}

static void set_number(TraceWriter *writer, FactKey key, uint64_t number) {
    OWNED char *text = heap_format("%" PRIu64, number);
    if (number)
        writer_set_fact(writer, 1, key, text);
}

static uint64_t drop_calls(Pass *pass, uint64_t last_seq) {
    size_t count = 0;
    OWNED uint64_t *needed = call_graph_keep(&pass->graph, &pass->moments, &count);
    const uint64_t *next = needed;
    uint64_t kept = 0;
    for (size_t i = 0; i < pass->stretch_count; i++)
        kept += thin_stretch(pass, pass->stretches[i], &next, needed ? needed + count : NULL);
    Facts facts = {0};
    trace_facts(pass->moments.trace, 1, &facts);
    uint64_t failures = facts_number(&facts, FACT_DROPPED_FAILURES);
    facts_free(&facts);
    for (size_t i = 0; i < pass->failure_count; i++)
        failures += !is_kept(pass, needed, count, pass->failures[i]);
    set_number(pass->writer, FACT_DROPPED_CALLS, last_seq - kept);
    set_number(pass->writer, FACT_DROPPED_FAILURES, failures);
    return kept;
}

uint64_t thin_trace(TraceWriter *writer, Session *session, uint64_t keep_last, const Living *living) {
    uint64_t last_seq = writer_last_seq(writer);
    if (last_seq <= keep_last)
        return last_seq;
    Pass pass = {writer, session, .moments.trace = writer_trace(writer)};
    survey(&pass, living);
    moments_finish(&pass.moments, last_seq + 1 - keep_last);
    uint64_t kept = trace_check(pass.moments.trace, &(Problem){0}) ? drop_calls(&pass, last_seq) : last_seq;
    moments_free(&pass.moments);
    call_graph_free(&pass.graph);
    free(pass.failures);
    free(pass.stretches);
    return kept;
}

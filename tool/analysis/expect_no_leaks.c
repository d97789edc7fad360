/* expect.no_leaks: what is still held at exit, by own line. */
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/leak.h"
#include "core/store/walker.h"
#include "tool/analysis/expectations.h"
#include "tool/analysis/judgement.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_NAMED_LINES = 3 };

typedef struct {
    ApiKind kind;
    uint64_t first_seq, count, bytes;
    int64_t stack;
} Group;

typedef struct {
    Trace *trace;
    uint64_t since_ns, count;
    Index places; /* From a line and a kind to its group, counted from 1. */
    Group *groups;
    size_t group_count;
} Leaks;

static void add(Leaks *leaks, uint64_t seq) {
    TraceCall row;
    uint64_t bytes = 0;
    trace_seek(leaks->trace, seq);
    if (!trace_next_call(leaks->trace, &row) || row.start_ns < leaks->since_ns)
        return;
    const Place *place = trace_place(leaks->trace, row.stack);
    if (!leak_is_possible(place->owner, LEAK_AFTER_EMPTYING))
        return;
    ApiKind kind = call_gives_descriptor(&row.call) ? KIND_DESCRIPTOR : row.call.variant->call->kind;
    if (kind != KIND_DESCRIPTOR)
        call_bytes(&row.call, &bytes);
    uint64_t key = hash_word(place->lead_line, kind);
    if (!leaks->groups || !index_get(&leaks->places, key)) {
        APPEND(leaks->groups, leaks->group_count) = (Group){kind, seq, .stack = row.stack};
        index_put(&leaks->places, key, leaks->group_count);
    }
    Group *group = &leaks->groups[index_get(&leaks->places, key) - 1];
    group->count++;
    group->bytes = saturating_add(group->bytes, bytes);
    leaks->count++;
}

typedef struct {
    WalkedProcess walked;
    Tracker tracker;
    Index exports; /* From a descriptor to the last call that gave it out. */
} Process;

static void end_process(void *object) {
    Process *process = object;
    tracker_clear(&process->tracker);
    index_clear(&process->exports);
}

static void add_entry(LedgerEntry *entry, void *leaks) {
    if (entry->seq)
        add(leaks, entry->seq);
}

static void add_open_exports(Leaks *leaks, const Walker *walker, const char *list) {
    for (char *rest = (char *)list; *rest;) {
        const Process *process = index_find_object(&walker->processes, strtoull(rest, &rest, 10));
        uint64_t descriptor = *rest == ':' ? strtoull(rest + 1, &rest, 10) : UINT64_MAX;
        if (descriptor == UINT64_MAX)
            return;
        if (process && index_get(&process->exports, descriptor))
            add(leaks, index_get(&process->exports, descriptor));
    }
}

/* The trace has rows only for the lifetimes of memory, so the rest takes a pass over it. */
static void add_objects(Leaks *leaks, bool counts_streams, const char *open_exports) {
    Walker walker;
    walker_begin(&walker, leaks->trace, (WalkerPlan){.process_size = sizeof(Process), .end_process = end_process},
                 NULL);
    for (TraceCall row; walker_next(&walker, &row);) {
        Process *process = walker.process;
        if (!trace_call_succeeded(&row))
            continue;
        if (call_gives_descriptor(&row.call))
            index_put(&process->exports, arg_shared(&row.call), row.seq);
        tracker_apply(&process->tracker, walker.caller.context, &row.call, row.seq);
    }
    if (counts_streams)
        FOR_EACH_OBJECT (Process, process, &walker.processes) {
            ledger_visit(&process->tracker.ledger, KIND_STREAM, add_entry, leaks);
            ledger_visit(&process->tracker.ledger, KIND_EVENT, add_entry, leaks);
        }
    add_open_exports(leaks, &walker, open_exports);
    walker_end(&walker);
}

/* Addresses cost less than any memory does. */
static uint64_t weight_of(const Group *group) {
    return group->kind == KIND_RESERVATION ? 0 : group->bytes + group->count;
}

static int largest_first(const void *one, const void *other) {
    int by_weight = compare_amounts(weight_of(other), weight_of(one));
    return by_weight ? by_weight : compare_amounts(((const Group *)one)->first_seq, ((const Group *)other)->first_seq);
}

static Judgement judgement_of(const Leaks *leaks) {
    TextBuffer text;
    FILE *out = text_buffer_begin(&text);
    fprintf(out, "what %" PRIu64 " call%s acquired was still held at exit", leaks->count, text_plural(leaks->count));
    for (size_t i = 0; i < leaks->group_count && i < MOST_NAMED_LINES; i++) {
        const Group *group = &leaks->groups[i];
        OWNED char *line = trace_lead_text(leaks->trace, group->stack);
        fprintf(out, "%s %" PRIu64 " %s%s", i ? ";" : ":", group->count, api_kind_noun(group->kind),
                text_plural(group->count));
        if (group->bytes)
            fprintf(out, ", %s,", size_rounded(group->bytes).text);
        fprintf(out, " from %.70s", line);
    }
    if (leaks->group_count > MOST_NAMED_LINES)
        fprintf(out, "; and %zu more", leaks->group_count - MOST_NAMED_LINES);
    OWNED char *why = text_buffer_end(&text);
    Judgement judgement = unmet("%s", why);
    for (size_t i = 0; i < leaks->group_count; i++)
        judgement_cite(&judgement, leaks->groups[i].first_seq);
    return judgement;
}

static Judgement judge_since(const Expectation *expectation, Leaks *leaks, const char *open_exports) {
    for (uint64_t seq = 0; (seq = trace_next_unreleased(leaks->trace, seq));)
        add(leaks, seq);
    if (expectation->counts_streams || *open_exports)
        add_objects(leaks, expectation->counts_streams, open_exports);
    if (!leaks->groups)
        return (Judgement){.is_met = true};
    qsort(leaks->groups, leaks->group_count, sizeof *leaks->groups, largest_first);
    return judgement_of(leaks);
}

Judgement judge_leaks(const Expectation *expectation, Trace *trace) {
    const char *marker = expectation->subject;
    Facts facts = {0};
    FactKey key = fact_of(FACTS_OF_MARKERS, marker);
    trace_facts(trace, 1, &facts);
    Leaks leaks = {trace, .since_ns = *marker ? facts_number(&facts, key) : 0};
    Judgement judgement = *marker && !*facts_text(&facts, key)
                              ? unmet("the program never set that marker")
                              : judge_since(expectation, &leaks, facts_text(&facts, FACT_OPEN_EXPORTS));
    facts_free(&facts);
    index_clear(&leaks.places);
    free(leaks.groups);
    return judgement;
}

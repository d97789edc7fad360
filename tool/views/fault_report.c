#include "tool/views/fault_report.h"

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/views/call_text.h"

#include <inttypes.h>

/* "cuMemMap #3 in thread 1, …". The caller frees it. */
static char *examples_text(const Firing *examples, uint64_t total, bool shows_counts) {
    char *text = heap_copy("");
    for (size_t i = 0; i < TALLY_EXAMPLES && examples[i].count && examples[i].call < API_CALL_COUNT; i++) {
        OWNED char *earlier = text;
        OWNED char *count = shows_counts ? heap_format(" #%" PRIu64, (uint64_t)examples[i].count) : heap_copy("");
        text = heap_format("%s%s%s%s in thread %" PRIu32 "%s", earlier, i ? ", " : "", api_calls[examples[i].call].name,
                           count, examples[i].thread, i + 1 == TALLY_EXAMPLES && total > TALLY_EXAMPLES ? ", ..." : "");
    }
    return text;
}

static char *rule_text(const RuleLabel *label) {
    ErrorName error = error_name(label->error);
    switch (label->action) {
    case RULE_FAIL:
        return heap_format("%s from %.95s (%.127s)", error.text, label->calls, label->where);
    case RULE_DEFER:
        return heap_format("deferred %s after %.95s (%.127s)", error.text, label->calls, label->where);
    case RULE_LIMIT:
        return heap_format("%s from the limit (%.127s)", error.text, label->where);
    case RULE_ON:
        return heap_format("on %.95s (%.127s)", label->calls, label->where);
    case RULE_DELAY:
        return heap_format("delay of %.95s (%.127s)", label->calls, label->where);
    case RULE_STALL:
        return heap_format("stall of %.95s (%.127s)", label->calls, label->where);
    default:
        return heap_format("override of %.95s (%.127s)", label->calls, label->where);
    }
}

/* "size and stack". The caller frees it. */
static char *filters_text(uint32_t filters) {
    static const ApiConstant names[] = {{"size", FILTER_SIZE},     {"stack", FILTER_STACK | FILTER_CALLERS},
                                        {"at", FILTER_AT},         {"thread", FILTER_THREAD},
                                        {"device", FILTER_DEVICE}, {"site", FILTER_SITE},
                                        {"when", FILTER_WHEN},     {"after", FILTER_AFTER},
                                        {"rank", FILTER_RANK},     {"process", FILTER_PROCESS}};
    char *text = heap_copy("");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!(filters & names[i].value))
            continue;
        OWNED char *earlier = text;
        text = heap_format("%s%s'%s'", earlier, *earlier ? " and " : "", names[i].name);
    }
    return text;
}

/* The caller frees it. */
static char *miss_text(const NearestMiss *nearest) {
    OWNED char *filters = filters_text(nearest->missed);
    if (!nearest->thread || nearest->call >= API_CALL_COUNT)
        return heap_format("no process fitted its %s", filters);
    bool has_size = nearest->size != UINT64_MAX;
    return heap_format("the nearest call missed its %s: %s%s%s in thread %" PRIu32 "%s%.199s", filters,
                       api_calls[nearest->call].name, has_size ? " of " : "",
                       has_size ? size_exact(nearest->size).text : "", nearest->thread, *nearest->place ? ", in " : "",
                       nearest->place);
}

static void say_never_fired(const Tally *tally, const char *rule, uint64_t counted) {
    const char *verdict = tally->label.is_optional ? "did not fire" : "never fired";
    OWNED char *miss = miss_text(&tally->nearest);
    if (tally->label.action == RULE_LIMIT)
        say("%s: %s; the program stayed under it", verdict, rule);
    else if (tally->nearest.missed == FILTER_AT)
        say("%s: %s; %s", verdict, rule, miss);
    else if (!counted && tally->nearest.missed)
        say("%s: %s; no call matched; %s", verdict, rule, miss);
    else if (!counted)
        say("%s: %s; no call matched", verdict, rule);
    else if (counted < tally->label.nth)
        say("%s: %s; it waits for matching call %" PRIu64 ", and there %s only %" PRIu64, verdict, rule,
            tally->label.nth, counted == 1 ? "was" : "were", counted);
    else if (tally->label.action == RULE_STALL)
        say("%s: %s; it counted %" PRIu64 " call%s, but chose none, or only ones that wait for their work, fail, or "
            "are captured and never launched",
            verdict, rule, counted, text_plural(counted));
    else
        say("%s: %s; it counted %" PRIu64 " call%s, but chose none, or another rule or a real failure came first",
            verdict, rule, counted, text_plural(counted));
}

/* "" for a rule without `reach`. The caller frees it. */
static char *fates_text(const Tally *tally) {
    static const char *const of_one[FATE_COUNT] = {[FATE_UNKNOWN] = "whether it reached own code is unknown",
                                                   [FATE_REACHED_OWN_CODE] = "it reached own code",
                                                   [FATE_ABSORBED] = "a library absorbed it"};
    const _Atomic uint64_t *fates = tally->fates;
    uint64_t faults = fates[FATE_UNKNOWN] + fates[FATE_REACHED_OWN_CODE] + fates[FATE_ABSORBED];
    if (tally->label.only_follows && !fates[FATE_ABSORBED])
        return heap_copy("");
    for (Fate fate = 0; fate < FATE_COUNT; fate++)
        if (faults && fates[fate] == faults)
            return heap_format("; %s%s", of_one[fate], faults > 1 ? " each time" : "");
    if (!faults)
        return heap_copy("");
    return heap_format("; of %" PRIu64 " faults, %" PRIu64 " reached own code, a library absorbed %" PRIu64
                       ", and of %" PRIu64 " it is unknown",
                       faults, (uint64_t)fates[FATE_REACHED_OWN_CODE], (uint64_t)fates[FATE_ABSORBED],
                       (uint64_t)fates[FATE_UNKNOWN]);
}

static void say_tally(const Scoreboard *scoreboard, const Tally *tally) {
    uint64_t fired = tally->fired;
    OWNED char *rule = rule_text(&tally->label);
    OWNED char *firings = examples_text(tally->first_firings, fired, tally->label.action != RULE_LIMIT);
    OWNED char *deliveries = examples_text(tally->first_deliveries, tally->delivered, false);
    OWNED char *fates = fates_text(tally);
    OWNED char *dropped = filters_text(tally->dropped_filters);
    if (*dropped)
        say("no call fitted all the filters of %s, so it went without its %s", rule, dropped);
    if (!fired)
        say_never_fired(tally, rule, scoreboard_most_counted(scoreboard, tally));
    else if (!tally_was_delivered(tally))
        say("never delivered: %s; nothing waited for %s", rule, firings);
    else
        say("fired %" PRIu64 " time%s: %s: %s%s%s%s", fired, text_plural(fired), rule, firings,
            *deliveries ? "; came out of " : "", deliveries, fates);
}

void fault_report(const Scoreboard *scoreboard) {
    for (size_t i = 0, count = scoreboard_rule_count(scoreboard); i < count; i++) {
        const Tally *tally = &scoreboard->tallies[i];
        if (!tally->label.is_of_platform || (tally_was_delivered(tally) && tally->label.action != RULE_OVERRIDE))
            say_tally(scoreboard, tally);
    }
    uint64_t armed = scoreboard->armed_by_program;
    uint64_t fired = scoreboard->fired_by_program;
    if (armed)
        say("the program armed %" PRIu64 " rule%s itself, which fired %" PRIu64 " time%s", armed, text_plural(armed),
            fired, text_plural(fired));
}

static void print_evidence(Trace *trace, uint64_t seq) {
    TraceCall row;
    TraceThread thread;
    trace_seek(trace, seq);
    if (!trace_next_call(trace, &row) || row.seq != seq || !trace_thread(trace, row.thread, &thread))
        return;
    const char *site = trace_place_text(trace, row.stack);
    fprintf(stderr, "  call %" PRIu64 ", thread %" PRId64 ", in %s\n    ", seq, thread.number, site);
    print_call(stderr, &row.call);
    fputs(row.finished ? " = " : " never returned", stderr);
    if (row.finished)
        print_result(stderr, row.result);
    fputs(trace_call_injected(&row) ? " (injected)\n" : "\n", stderr);
}

/* "expect.retry cuMemMap". The caller frees it. */
static char *expectation_text(const Expectation *expectation) {
    static const char *const names[] = {[EXPECT_RETRY] = "retry ",
                                        [EXPECT_NO_LEAKS] = "no_leaks",
                                        [EXPECT_EXIT] = "exit ",
                                        [EXPECT_FIRED] = "fired",
                                        [EXPECT_THAT] = "that "};
    OWNED char *subject =
        expectation->kind == EXPECT_EXIT
            ? heap_format("%d", expectation->status)
            : heap_format("%s%s", expectation->kind == EXPECT_NO_LEAKS && *expectation->subject ? " since " : "",
                          expectation->subject);
    return heap_format("expect.%s%s", names[expectation->kind], subject);
}

json_t *json_expectation(const Expectation *expectation, const Judgement *judgement) {
    OWNED char *text = expectation_text(expectation);
    return json_pack("{so so sb so}", "expectation", json_text(text), "where", json_text(expectation->where), "held",
                     judgement->is_met, "reason", json_optional_text(judgement->is_met ? "" : judgement->why));
}

void expectation_report(const Expectation *expectation, const Judgement *judgement, Trace *trace) {
    OWNED char *text = expectation_text(expectation);
    bool explains = !judgement->is_met && *judgement->why;
    say("%s: %s (%s)%s%s", judgement->is_met ? "held" : "unmet", text, expectation->where, explains ? ": " : "",
        explains ? judgement->why : "");
    for (size_t i = 0; trace && i < judgement->evidence_count && !judgement->is_met; i++)
        print_evidence(trace, judgement->evidence[i]);
}

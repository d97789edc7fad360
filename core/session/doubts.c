#include "core/session/doubts.h"

#include "core/common/heap.h"
#include "core/common/problem.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SAID EFFECT_SAID
#define FINDING EFFECT_FINDING
#define FAILS EFFECT_FAILS_A_PASS
#define SPOILS_PASS EFFECT_SPOILS_A_PASS
#define SPOILS EFFECT_SPOILS_ANYTHING

/* The effects are in the order of Claim: ran, held, calls held, recovered, no findings, nothing.
 *
 * A sweep needs no effect for a run without calls or a fault that was not reached, since it counts its cases. */
static const struct {
    const char *name;
    DoubtEffect effects[CLAIM_COUNT];
    const char *words;
} kinds[DOUBT_KIND_COUNT] = {
    [DOUBT_NO_CALLS] = {"no-calls", {SAID, SPOILS, SPOILS, SAID, SPOILS, SAID}, "no CUDA call was seen"},
    [DOUBT_NO_RUNTIME] = {"no-runtime",
                          {SPOILS_PASS, SPOILS, SPOILS, SPOILS, SPOILS, SAID},
                          "the program could not start on the simulator, so nothing was tested"},
    [DOUBT_NOT_SIMULATED] = {"not-simulated",
                             {SAID, SPOILS, SPOILS, SPOILS, SPOILS, SAID},
                             "the program needed what the simulator lacks, so it was not tested to its end"},
    [DOUBT_LOST_CALLS] = {"lost-calls",
                          {SPOILS, SPOILS, SPOILS, SPOILS, SPOILS, SAID},
                          "some of the program's calls may not have been seen"},
    [DOUBT_NOT_INJECTED] = {"not-injected",
                            {SPOILS, SPOILS, SPOILS, SPOILS, SPOILS, SAID},
                            "cufault could not do all that the scripts asked for"},
    [DOUBT_ADAPTER] =
        {"adapter",
         {SAID, SAID, SAID, SPOILS, SAID, SAID},
         "cufault's adapter failed in a Python process, so tensors, handlers or values may have been missed"},
    [DOUBT_NOT_COMPUTED] = {"not-computed",
                            {SAID, SAID, SAID, FAILS, FAILS, SAID},
                            "on a GPU the program may take another path"},
    [DOUBT_CUT_TRACE] = {"cut-trace", {SPOILS, SPOILS, SPOILS, SPOILS, FINDING, SAID}, "the trace is cut"},
    [DOUBT_CAPPED_TRACE] = {"capped-trace", {SAID, SAID, SPOILS, SAID, FINDING, SAID}, "the trace is cut"},
    [DOUBT_DROPPED_CALLS] = {"dropped-calls", {SAID, SAID, SPOILS, SAID, SAID, SAID}, "--keep-last has dropped"},
    [DOUBT_NEVER_FIRED] = {"never-fired",
                           {FAILS, FAILS, FAILS, SAID, SAID, SAID},
                           "a fault was never delivered, so its recovery was not tested"},
    [DOUBT_NOT_PLACED] = {"not-placed",
                          {FAILS, FAILS, FAILS, SAID, SAID, SAID},
                          "failures of the recorded run were not placed"},
    [DOUBT_UNHOOKED_CALL] = {"unhooked-call", {SAID}, "the program was given a call that cufault cannot hook"},
    [DOUBT_LEFT_RUNNING] = {"left-running",
                            {SAID},
                            "the program left processes running; whatever they did with CUDA afterwards was not seen"},
    [DOUBT_UNKNOWN_END] = {"unknown-end", {SAID}, "how the program ended is unknown, because cufault was killed first"},
    [DOUBT_SNAPSHOT] = {"snapshot", {SAID}, "this is a snapshot, and the program ran on"},
    [DOUBT_LOST_RESULTS] = {"lost-results", {SAID}, "the trace lacks some of the GPU's results"},
    [DOUBT_RESULTS_MISFIT] = {"results-misfit",
                              {SPOILS, SPOILS, SPOILS, SPOILS, SPOILS, SAID},
                              "the recorded results do not fit this program"},
    [DOUBT_SKIPPED_WORK] = {"skipped-work",
                            {FAILS, FAILS, FAILS, SAID, FAILS, SAID},
                            "the program skipped work that a result needs"},
    [DOUBT_UNRECORDED_RESULTS] = {
        "unrecorded-results", {SAID}, "after a fault, the program needed results that the recording cannot vouch for"}};

static void add(Doubts *doubts, DoubtKind kind, int64_t run, const char *detail) {
    for (size_t i = 0; i < doubts->count; i++)
        if (doubts->items[i].kind == kind && doubts->items[i].run == run)
            return;
    APPEND(doubts->items, doubts->count) = (Doubt){kind, run, heap_copy(detail)};
}

void doubts_note(Doubts *doubts, DoubtKind kind, const char *detail) {
    add(doubts, kind, 1, detail);
}

void doubts_add_all(Doubts *doubts, const Doubts *more) {
    for (size_t i = 0; i < more->count; i++)
        add(doubts, more->items[i].kind, more->items[i].run, more->items[i].detail);
}

const Doubt *doubts_find(const Doubts *doubts, DoubtKind kind) {
    for (size_t i = 0; i < doubts->count; i++)
        if (doubts->items[i].kind == kind)
            return &doubts->items[i];
    return NULL;
}

void doubts_free(Doubts *doubts) {
    for (size_t i = 0; i < doubts->count; i++)
        free(doubts->items[i].detail);
    free(doubts->items);
    *doubts = (Doubts){0};
}

FactKey doubt_key(DoubtKind kind) {
    return fact_of(FACTS_OF_DOUBTS, doubt_name(kind));
}

void doubts_to_facts(const Doubts *doubts, Facts *facts) {
    for (size_t i = 0; i < doubts->count; i++)
        facts_set(facts, doubt_key(doubts->items[i].kind), "%s", doubts->items[i].detail);
}

static void add_cut(Doubts *doubts, const Facts *facts, int64_t run) {
    const char *reason = facts_text(facts, FACT_CUT_REASON);
    OWNED char *detail =
        heap_format("after call %.20s%s%s", facts_text(facts, FACT_CUT_AFTER), *reason ? ": " : "", reason);
    /* Lost calls cut the trace too, and have been told with the same reason. */
    if (!*reason || strcmp(reason, facts_text(facts, doubt_key(DOUBT_LOST_CALLS))) != 0)
        add(doubts, strcmp(reason, CAPPED_REASON) ? DOUBT_CUT_TRACE : DOUBT_CAPPED_TRACE, run, detail);
}

static void add_dropped(Doubts *doubts, const Facts *facts, int64_t run) {
    uint64_t failures = facts_number(facts, FACT_DROPPED_FAILURES);
    OWNED char *among = failures ? heap_format(", of which %" PRIu64 " failed", failures) : heap_copy("");
    OWNED char *detail =
        heap_format("%" PRIu64 " calls before the last %" PRIu64 "%s", facts_number(facts, FACT_DROPPED_CALLS),
                    facts_number(facts, FACT_KEEP_LAST), among);
    add(doubts, DOUBT_DROPPED_CALLS, run, detail);
}

void doubts_from_facts(Doubts *doubts, const Facts *facts, int64_t run) {
    for (size_t i = 0; i < facts->count; i++) {
        const Fact *fact = &facts->items[i];
        for (DoubtKind kind = 0; kind < DOUBT_KIND_COUNT && fact_name_in(FACTS_OF_DOUBTS, fact->key); kind++)
            if (!strcmp(fact_name_in(FACTS_OF_DOUBTS, fact->key), kinds[kind].name))
                add(doubts, kind, run, fact->value);
    }
    if (*facts_text(facts, FACT_CUT_AFTER))
        add_cut(doubts, facts, run);
    if (facts_number(facts, FACT_DROPPED_CALLS))
        add_dropped(doubts, facts, run);
    if (facts_number(facts, FACT_SNAPSHOT))
        add(doubts, DOUBT_SNAPSHOT, run, "");
    if (facts_number(facts, FACT_REPAIRED))
        add(doubts, DOUBT_UNKNOWN_END, run, "");
}

const char *doubt_name(DoubtKind kind) {
    return kinds[kind].name;
}

DoubtEffect doubt_effect(DoubtKind kind, Claim claim) {
    return kinds[kind].effects[claim];
}

char *doubt_text(const Doubt *doubt) {
    const char *words = kinds[doubt->kind].words;
    if (!*doubt->detail)
        return heap_copy(words);
    bool is_one_sentence =
        doubt->kind == DOUBT_CUT_TRACE || doubt->kind == DOUBT_CAPPED_TRACE || doubt->kind == DOUBT_DROPPED_CALLS;
    return heap_format("%s%s%s", words, is_one_sentence ? " " : ": ", doubt->detail);
}

static bool spoils(const Doubt *doubt, Claim claim, int status) {
    DoubtEffect effect = doubt_effect(doubt->kind, claim);
    return effect == EFFECT_SPOILS_ANYTHING || (effect == EFFECT_SPOILS_A_PASS && !status);
}

int doubts_status(const Doubts *doubts, Claim claim, int status) {
    bool fails = false;
    for (size_t i = 0; i < doubts->count; i++) {
        if (spoils(&doubts->items[i], claim, status))
            return STATUS_TROUBLE;
        fails |= doubt_effect(doubts->items[i].kind, claim) == EFFECT_FAILS_A_PASS;
    }
    return fails && !status ? STATUS_FINDING : status;
}

void doubt_say(const Doubt *doubt, Claim claim, int status, const char *subject) {
    OWNED char *text = doubt_text(doubt);
    say("%s: %s%s%s [%s]", spoils(doubt, claim, status) ? "error" : "warning", subject ? subject : "",
        subject ? ": " : "", text, doubt_name(doubt->kind));
}

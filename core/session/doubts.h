/* What makes a run doubtful: each reason why its status could say "passed" of something that was not tested.
 *
 * Whoever notices a doubt only notes it. It is kept in the trace as the fact "doubt.NAME", and the table in doubts.c
 * alone decides how it is worded and what it does to a command's status. docs/commands.md has the same table. */
#pragma once

#include "core/common/facts.h"

#include <stdbool.h>

/* The two reasons for which a trace can end early have no doubt fact: they are in "cut.after" and "cut.reason". */
#define CAPPED_REASON "it reached --max-size; after that it has only failures"

typedef enum {
    DOUBT_NO_CALLS,
    DOUBT_NO_RUNTIME,
    DOUBT_NOT_SIMULATED,
    DOUBT_LOST_CALLS,
    DOUBT_NOT_INJECTED,
    DOUBT_CUT_TRACE,
    DOUBT_CAPPED_TRACE,
    DOUBT_DROPPED_CALLS,
    DOUBT_NEVER_FIRED,
    DOUBT_NOT_PLACED,
    DOUBT_UNHOOKED_CALL,
    DOUBT_LEFT_RUNNING,
    DOUBT_UNKNOWN_END,
    DOUBT_SNAPSHOT,
    DOUBT_LOST_RESULTS,
    DOUBT_RESULTS_MISFIT,
    DOUBT_SKIPPED_WORK,
    DOUBT_UNRECORDED_RESULTS,
    DOUBT_ADAPTER,
    DOUBT_NOT_COMPUTED,
    DOUBT_KIND_COUNT
} DoubtKind;

/* What a command's status claims, which decides how much doubt it can bear. */
typedef enum {
    CLAIM_RAN,         /* The program ran, with the faults that were asked for. */
    CLAIM_HELD,        /* Expectations about its status or its faults held. */
    CLAIM_CALLS_HELD,  /* Expectations about its calls held. */
    CLAIM_RECOVERED,   /* A run of a sweep passed. */
    CLAIM_NO_FINDINGS, /* check found nothing in its trace. */
    CLAIM_NOTHING,     /* Its trace was only read. */
    CLAIM_COUNT
} Claim;

typedef enum {
    EFFECT_SAID,           /* The status stays. */
    EFFECT_FINDING,        /* check makes a warning of it, which can be suppressed. */
    EFFECT_FAILS_A_PASS,   /* A status of 0 becomes 1. */
    EFFECT_SPOILS_A_PASS,  /* A status of 0 becomes 125. */
    EFFECT_SPOILS_ANYTHING /* The status is 125. */
} DoubtEffect;

typedef struct {
    DoubtKind kind;
    int64_t run;  /* Of its trace; 1 unless that was merged. */
    char *detail; /* May be empty. */
} Doubt;

/* Starts zeroed. A run has each kind at most once, with the detail that was noted first. */
typedef struct {
    Doubt *items;
    size_t count;
} Doubts;

void doubts_note(Doubts *doubts, DoubtKind kind, const char *detail);
void doubts_add_all(Doubts *doubts, const Doubts *more);

/* The first of that kind, or NULL. */
const Doubt *doubts_find(const Doubts *doubts, DoubtKind kind);
void doubts_free(Doubts *doubts);

FactKey doubt_key(DoubtKind kind);
void doubts_to_facts(const Doubts *doubts, Facts *facts);

/* Adds those that the facts of a run show, whichever release wrote them. */
void doubts_from_facts(Doubts *doubts, const Facts *facts, int64_t run);

const char *doubt_name(DoubtKind kind);
DoubtEffect doubt_effect(DoubtKind kind, Claim claim);

/* A sentence for the user. The caller frees it. */
char *doubt_text(const Doubt *doubt);

/* The status of a command that would otherwise end with `status`. */
int doubts_status(const Doubts *doubts, Claim claim, int status);

/* Says it on standard error, as an error if it makes that status 125. `subject` is a file to name, or NULL. */
void doubt_say(const Doubt *doubt, Claim claim, int status, const char *subject);

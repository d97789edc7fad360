/* What each rule did, in a file that all processes of a run map. It is right even if they crash. */
#pragma once

#include "core/session/session.h"
#include "injector/lua/script.h"

enum { SCOREBOARD_MAX_RULES = 1024, SCOREBOARD_MAX_COUNTERS = 4096, TALLY_EXAMPLES = 4 };

typedef struct {
    _Atomic uint64_t count; /* Which of the calls that the rule counted; 0 while the example is unset. */
    uint32_t call;          /* An ApiCallId. */
    uint32_t thread;
} Firing;

/* Alone in its cache line: while no rule fires, it is all that threads write. */
typedef struct {
    _Alignas(64) _Atomic uint64_t calls;
    _Atomic uint64_t turns; /* Of a rule whose turns do not follow from `calls`. */
    uint64_t key;           /* Of its tally. */
} Counter;

/* What is known to have come of a fault. */
typedef enum { FATE_UNKNOWN, FATE_REACHED_OWN_CODE, FATE_ABSORBED, FATE_COUNT } Fate;

/* Of the calls that a rule passed over, the one that came nearest. Its filters are in the order of their weight, so
 * that is the one with the lowest number. */
typedef struct {
    _Atomic uint32_t missed; /* FilterBits; 0 while there is none. */
    uint32_t call, thread;   /* The thread is 0 if a whole process was passed over. */
    uint64_t size;           /* UINT64_MAX if it has none. */
    char place[200];
} NearestMiss;

typedef struct {
    Counter run_counter;
    _Atomic uint64_t key; /* 0 while the place is free. */
    _Atomic uint64_t fired, delivered;
    _Atomic uint64_t fates[FATE_COUNT]; /* Of the faults of a rule with `reach`. */
    RuleLabel label;
    NearestMiss nearest;
    uint32_t dropped_filters; /* Those that a `nearest` rule does without, in this repeat of the run. */
    Firing first_firings[TALLY_EXAMPLES], first_deliveries[TALLY_EXAMPLES];
} Tally;

typedef struct {
    _Atomic uint64_t last_link, counter_count;
    _Atomic uint64_t armed_by_program, fired_by_program; /* Its own rules have tallies of their own, with no key. */
    _Atomic bool used_chance;
    uint64_t expectations[SCOREBOARD_MAX_RULES]; /* A key for each that cufault will judge, and then zeros. */
    Tally tallies[SCOREBOARD_MAX_RULES];
    Counter counters[SCOREBOARD_MAX_COUNTERS];
} Scoreboard;

Scoreboard *scoreboard_create(const Session *session, Problem *problem);
Scoreboard *scoreboard_open(const Session *session, Problem *problem);
void scoreboard_close(Scoreboard *scoreboard);

/* Finds each rule's tally; `tallies` may be NULL. A script may make different rules in different processes, so they are
 * known by what they say and where they were made, not by their order. */
bool scoreboard_enter(Scoreboard *scoreboard, Rule *const *rules, size_t count, Tally **tallies, Problem *problem);

/* cufault enters its expectations, and each process makes sure that its run of the scripts has made no other. */
void scoreboard_enter_expectations(Scoreboard *scoreboard, const ScriptResult *made);
bool scoreboard_knows_expectations(const Scoreboard *scoreboard, const ScriptResult *made, Problem *problem);

/* A counter for one process. When the file has none left it is private, which costs only the report's detail. */
Counter *scoreboard_new_counter(Scoreboard *scoreboard, const Tally *tally);

size_t scoreboard_rule_count(const Scoreboard *scoreboard);

/* The most calls that any one counter of the rule counted. */
uint64_t scoreboard_most_counted(const Scoreboard *scoreboard, const Tally *tally);

bool scoreboard_has_fault(const Scoreboard *scoreboard);

/* Whether a `nearest` rule missed its turn, and so could be moved. */
bool scoreboard_can_come_nearer(const Scoreboard *scoreboard);

/* Sets up a repeat of the run: each such rule moves to the last call that it counted, or else drops the filters that
 * the nearest call missed. */
void scoreboard_come_nearer(Scoreboard *repeat, const Scoreboard *earlier);

void tally_count(_Atomic uint64_t *total, Firing examples[TALLY_EXAMPLES], ApiCallId call, uint32_t thread,
                 uint64_t count);

/* Whether the program ever met the rule's effect. */
static inline bool tally_was_delivered(const Tally *tally) {
    return tally->label.action == RULE_DEFER ? tally->delivered : tally->fired;
}

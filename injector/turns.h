/* Private to injector/: a script's rules in one process, and whose turn it is. */
#pragma once

#include "injector/filters.h"
#include "injector/scoreboard.h"

typedef struct {
    const Rule *rule;
    Tally *tally;
    Counter *counter;
    Filters filters;
    StackPattern at;
    uint64_t nth, stream;
    bool has_filters;
    bool is_plain; /* Its turns are `times` calls in a row. */
    _Atomic bool is_disarmed;
} ArmedRule;

/* Threads read a list without a lock, so a change makes a new one. */
typedef struct RuleList {
    const struct RuleList *earlier;
    size_t count;
    const ArmedRule *rules[];
} RuleList;

/* For each call, those that apply to this process; or NULL. */
extern const RuleList *_Atomic rules_of_call[API_CALL_COUNT], *_Atomic overrides_of_call[API_CALL_COUNT];

typedef struct {
    const ArmedRule *rule; /* NULL if it is no rule's turn. */
    uint64_t count;
    int error;
    bool goes_on; /* It has failed an earlier call, and `reach` carries it on. */
} Turn;

/* Arms the script's rules. Returns the limit's, or NULL. */
const ArmedRule *turns_arm(Script *script, Scoreboard *scoreboard, const ScriptHost *host, bool awaits_ready);

/* For one thread at a time. */
void turns_add(ArmedRule *armed, const Rule *rule, Tally *tally, Counter *counter);
void turns_remove(ArmedRule *armed);

/* Counts the call. Returns its count if it is the rule's turn, and otherwise 0. */
uint64_t turns_count(const ArmedRule *armed, const Attempt *attempt);

typedef struct {
    Turn turn;
    Turn stall;            /* It leaves the call's result alone, so it takes no other rule's turn away. */
    uint64_t filtered_out; /* A bit for each of the list's first 64 rules that did not count the call. */
    bool is_refusal;       /* Of a card that is full. */
} Choice;

/* Every rule counts the call, and the first that fires wins. A platform's rules come last. If the call goes on from an
 * `earlier` attempt, only the rules that did not count that one count it. */
void turns_choose(const RuleList *list, const Attempt *attempt, const Choice *earlier, Choice *choice);

void turns_note_firing(Turn turn, const Attempt *attempt);
void turns_note_delivery(Turn turn, const Attempt *attempt);

/* late_rules.c */
void late_rules_start(Script *script, Scoreboard *scoreboard);

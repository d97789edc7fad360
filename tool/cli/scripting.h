/* The scripts of a command's run: checked before it, and judged after it in the same way for every command. */
#pragma once

#include "tool/cli/commands.h"

/* `run` can be given to run_begin once it has a machine. Its plan is NULL if there are no scripts. */
typedef struct {
    Plan plan;
    Script *script;
    _Atomic bool used_chance;
    Doubts doubts;
    RunOptions run;
    bool needs_rules;      /* Scripts that make no rule and no expectation have then tested nothing. */
    Judgement *judgements; /* Of the run that was judged last: one for each expectation; or NULL. */
} Scripting;

/* The scripting must stay at its address. */
void scripting_begin(Scripting *scripting, const Arguments *arguments, uint64_t seed);

/* For a command that has no one run to hold them against, and says why. */
void scripting_refuse_expectations(const Scripting *scripting, const char *why);

/* Returns cufault's status, given the one that it would have without scripts. It says nothing unless it has to give up.
 */
int scripting_judge(Scripting *scripting, Run *run, int status);

/* After that: what the rules did, which expectations held, and the seed if it mattered. */
void scripting_report(const Scripting *scripting, const Run *run);
struct json_t *scripting_json(const Scripting *scripting);

void scripting_end(Scripting *scripting);

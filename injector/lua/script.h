/* A plan's scripts, run: the Lua state, and the rules and expectations that they made. */
#pragma once

#include "injector/expectation.h"
#include "injector/plan.h"

typedef struct Script Script;

/* The most processor time for one script or callback, and what is said of one that takes more. */
enum { SCRIPT_MOST_SECONDS = 10 };
#define SCRIPT_STUCK "still running after 10 s of processor time; does a pattern have too many ways to match?"

typedef struct {
    uint64_t free_bytes, total_bytes;
} MemoryState;

/* What a script needs from where it runs. */
typedef struct {
    /* Told of any error, with its file and line. It must not return: a script that went wrong has no result that a test
     * could trust. */
    void (*fail)(const char *message);
    uint64_t seed;
    _Atomic bool *used_chance;

    /* NULL in cufault itself, where there are no calls to ask about. `device` is -1 for the call's own. */
    Session *session;
    MemoryState (*memory)(const Call *call, int device);
    void (*change_limits)(const Limits *limits);
} ScriptHost;

typedef struct {
    Rule **rules;
    size_t rule_count;
    Expectation *expectations;
    size_t expectation_count;
    Rule *limit_rule; /* One of `rules`, or NULL. */
    Limits limits;
    bool guards_managed_memory, guards_registered_memory;
    uint64_t finish_work_ns; /* How long a call waits for its own work; or 0. */
} ScriptResult;

Script *script_run(const Plan *plan, const ScriptHost *host);
const ScriptResult *script_result(const Script *script);

/* Adds the rules of some more Lua, while the program runs. An error in it is no reason to end the run. */
bool script_run_late(Script *script, const char *text, Problem *problem);

/* A parameter from the command line that no script asked for is a mistake. */
bool script_check_parameters(Script *script, Problem *problem);

/* These run callbacks. Any thread may ask; they take turns. */
bool script_accepts(Script *script, Callback when, const Call *call, uint32_t thread);
int script_choose_error(Script *script, Callback callback, const Call *call, uint32_t thread); /* 0 for none. */
bool script_override(Script *script, Callback outputs, const Call *call, uint32_t thread);     /* True if it did. */

Judgement script_judge(Script *script, Callback predicate, PastCallReader *read, void *source);

void script_free(Script *script);

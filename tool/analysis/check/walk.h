/* Private to check: what its rules can see in its one pass over a trace, and how they report. They see the process as
 * it was before the call in hand. */
#pragma once

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/model/accounts.h"
#include "core/model/cause.h"
#include "core/model/timeline.h"
#include "core/store/walker.h"
#include "tool/analysis/attempts.h"
#include "tool/analysis/check/findings.h"
#include "tool/analysis/check/uses.h"

#include <inttypes.h>

enum { RECENT_FAILURES = 16, MOST_UNUSED = 64, MOST_SUSPECTS = 1024, MOST_DETAILS = 5 };

typedef struct {
    uint64_t seq, end_ns;
    int64_t thread;
    ApiCallId call;
    int result;
    uint64_t address, size; /* As far as it had them. */
} Failure;

/* Something that a thread acquired on the way to a failure. */
typedef struct {
    Resource *resource;
    Failure failure;
    size_t step_depth; /* Its stack, as far out as the function that went on to the failure... */
    uint64_t step;     /* ...and the hash of that much. */
    bool is_replaced;  /* The thread has acquired the same again... */
    bool is_lost;      /* ...and has then repeated the failed call. */
} Suspect;

/* An answer of cuMemGetInfo. */
typedef struct {
    uint64_t seq, free, total;
    int64_t stack;
} Reading;

/* An allocation that failed, and whose pointer a kernel may be given. */
typedef struct {
    Failure failure;
    uint64_t own_line, site;
    unsigned launches_left;
} Refused;

/* The first call of a process that made a context on one device. */
typedef struct {
    uint64_t seq;
    int64_t stack, thread;
    bool is_used;
} DeviceUse;

/* How a run ended. */
typedef enum {
    END_WELL,     /* With status 0; or nobody knows. */
    END_IN_ORDER, /* With a status that was allowed. */
    END_STOPPED,  /* After a signal that cufault sent or passed on. */
    END_BAD_EXIT,
    END_CRASH
} RunEnd;

typedef struct {
    WalkedProcess walked;
    RunEnd end;
    bool ended_badly, is_whole, has_managed_fault;
    History history;
    Timeline timeline;
    uint64_t last_launch; /* Of a kernel that may have touched any memory. */
    uint64_t last_any_launch;
    bool has_set_variable; /* A module's variable can hold an address for any later kernel. */
    uint64_t last_managed, gap_passed;
    Reading last_reading; /* Until it gets on with its work. */
    Failure recent[RECENT_FAILURES];
    size_t failure_count;
    Finding *broken_capture, *fault;
    int fault_result;
    Finding **survival_unknown; /* Those after which no call has yet shown whether the context still works. */
    size_t survival_unknown_count;
    uint64_t managed_work_seen, managed_work_seq;

    GraphUses graph_uses;
    struct Races *races;           /* NULL until it has a graph, or memory that can be raced on. */
    struct Opening *stale_imports; /* Their exporters have freed them since its last call. */
    size_t stale_import_count;
    Index growths, descriptor_routes;
    uint64_t last_unseen_use; /* The last call by which any memory, or any handle's, may have been used again. */
    uint64_t time, round, lap;
    bool counts_laps; /* From when a framework first holds something. */
    bool is_in_step;  /* It has launched since it last waited. */
    bool is_ending;   /* The call in hand ends a context, or releases something as the process shuts down. */
    bool is_freeing;  /* It is the second of those. */
    DeviceUse devices[BUDGET_DEVICES];
    Index optional_parameters;
    Finding *null_pointer; /* The latest. */
} Process;

/* The attempts of a thread at one request, from a failure on. */
typedef struct {
    Finding *finding; /* NULL once it is over. */
    uint64_t request, first_seq, last_seq, first_ns, attempts;
    uint64_t streak, streak_idle_ns; /* Attempts since the last pause, or since room was made. */
    int64_t stack;
    bool was_busy;
} Chain;

typedef struct {
    WalkedThread walked;
    Idleness idleness;
    Index chains;             /* By ApiCallId. */
    uint64_t oldest_released; /* What it has released since its last failure: the earliest seq, or 0. */
    uint64_t last_served_seq; /* When it last got or used memory, as it does in a fallback. */
    Failure unmet;            /* Its last failure that left it without something, until it gets one. */
    Finding *last_failure;    /* Until it gets on with its work. */
    Finding *refused_by_nvml; /* The same. */
    uint64_t stuck_since;     /* The first failure since it last did. */
    uint64_t last_failure_bytes, last_failure_seq, previous_seq, last_acquired;
    uint64_t own_line; /* Of its last call that had one, while its process counts laps. */
    Refused refusal;
    Resource *unused[MOST_UNUSED];
    size_t unused_count;
    Suspect *suspects;
    size_t suspect_count;
} Thread;

/* A finding that has yet to be told who held the memory. */
typedef struct {
    Finding *finding;
    size_t first_detail; /* Where that goes among its details. */
    int account;         /* ACCOUNT_NONE for the device that the failure's reading is of. */
} Shortage;

typedef struct {
    Trace *trace;
    CheckOptions options;
    const Index *fatal_seqs; /* The failures that their findings must lead with. */
    Findings *findings;
    Walker walker;
    Index groups, sites, own_lines, own_stacks, shutdown_stacks, suppressed_sites, site_names, stack_lines, held;
    Shortage *shortages; /* In the order of their calls. */
    size_t shortage_count;
    Index exported, exports;          /* From a token to the seq that acquired its memory, and from that on. */
    uint64_t ran_out[BUDGET_DEVICES]; /* The first call that each device refused by itself. */

    /* The call in hand. */
    const TraceCall *row;
    const Call *call;
    const ApiCall *api;
    Process *process;
    Thread *thread;
    CallPlace place;
    Wait wait;
    Cause cause;
    MemoryUses uses;    /* If it succeeded, and is run now. */
    uint64_t displaced; /* How many its finding stood for before it took the lead. */
} Walk;

/* The finding for a call, or for the one in hand. It is new, and has to be worded, if its count is 1. */
Finding *walk_find_at(Walk *walk, CheckRule rule, Severity severity, uint64_t seq, int64_t stack, uint64_t variant);
Finding *walk_find(Walk *walk, CheckRule rule, Severity severity, uint64_t variant);
uint64_t walk_bytes(const Walk *walk);

static inline const Process *process_of(const Thread *thread) {
    return (const Process *)thread->walked.process;
}

static inline const Facts *facts_of(const Process *process) {
    return &process->walked.run->facts;
}

/* Whether every call before the one in hand is in the trace. */
static inline bool walk_knows_history(const Walk *walk) {
    return walk->row->seq <= walk->process->walked.run->last_whole_seq;
}

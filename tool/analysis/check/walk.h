/* Private to check: its one pass over a trace, and the rules that watch it. Rules see the process as it was before the
 * call in hand. */
#pragma once

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/model/captures.h"
#include "core/model/cause.h"
#include "core/model/order.h"
#include "tool/analysis/attempts.h"
#include "tool/analysis/check/findings.h"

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

/* How a run ended. */
typedef enum {
    END_WELL,     /* With status 0; or nobody knows. */
    END_IN_ORDER, /* With a status that was allowed. */
    END_STOPPED,  /* After a signal that cufault sent or passed on. */
    END_BAD_EXIT,
    END_CRASH
} RunEnd;

typedef struct {
    TraceProcess row;
    RunEnd end;
    Facts facts;
    uint64_t last_whole_seq;
    bool ended_badly, is_whole, has_managed_fault;
    History history;
    Order order;
    Index streams; /* See streams.c. */
    Captures captures;
    uint64_t last_launch, last_managed;
    Failure recent[RECENT_FAILURES];
    size_t failure_count;
    Finding *broken_capture, *fault;
    int fault_result;
    Finding **survival_unknown; /* Those after which no call has yet shown whether the context still works. */
    size_t survival_unknown_count;
    uint64_t managed_work_seen, managed_work_seq;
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
    int64_t id, number;
    Process *process;
    ContextStack contexts;
    Idleness idleness;
    Index chains;             /* By ApiCallId. */
    uint64_t oldest_released; /* What it has released since its last failure: the earliest seq, or 0. */
    uint64_t last_served_seq; /* When it last got or used memory, as it does in a fallback. */
    Failure unmet;            /* Its last failure that left it without something, until it gets one. */
    Finding *last_failure;    /* Until it gets on with its work. */
    uint64_t last_failure_seq, previous_seq, last_acquired;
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
    const bool *allowed_statuses;
    Findings *findings;
    Index groups, sites, processes, threads;
    Shortage *shortages; /* In the order of their calls. */
    size_t shortage_count;

    /* The call in hand. */
    const TraceCall *row;
    const Call *call;
    const ApiCall *api;
    Process *process;
    Thread *thread;
    CallPlace place;
    Cause cause;
} Walk;

/* check.c. The finding for a call, or for the one in hand. It is new, and has to be worded, if its count is 1. */
Finding *walk_find_at(Walk *walk, CheckRule rule, Severity severity, uint64_t seq, int64_t stack, uint64_t variant);
Finding *walk_find(Walk *walk, CheckRule rule, Severity severity, uint64_t variant);
uint64_t walk_bytes(const Walk *walk);

/* Visits the arguments that the program passed in. */
void walk_inputs(const Walk *walk, FieldVisitor *visit, void *context);

/* streams.c */
CallPlace streams_place(const Walk *walk);
Wait streams_wait(const Walk *walk);
void streams_follow(Walk *walk);
void streams_follow_captures(const Walk *walk);

/* Each of these returns the finding, or NULL if the failure is not of its kind. They are asked in this order. */
Finding *ignored_explain(Walk *walk);
Finding *mappings_explain(Walk *walk);
Finding *misuse_explain(Walk *walk);
Finding *transient_explain(Walk *walk);
Finding *shortage_explain(Walk *walk);
Finding *preconditions_explain(Walk *walk);

/* These see every successful call. `made` is what it acquired, or NULL. */
void ignored_follow(Walk *walk);
void mappings_follow(Walk *walk);
void misuse_follow(Walk *walk);
void transient_follow(Walk *walk);
void retries_follow(Walk *walk);
void managed_follow(Walk *walk);
void leaks_follow(Walk *walk);
void leaks_acquire(Walk *walk, Resource *made);

/* These see every failure. */
void mappings_fail(Walk *walk);
void retries_fail(Walk *walk, Finding *finding);
void leaks_fail(Walk *walk, const Failure *failure);

/* At the end of the trace. */
void retries_finish(Thread *thread);
void leaks_finish(Walk *walk, Thread *thread);
void mappings_finish(Walk *walk);
void managed_finish(Walk *walk);
void shortage_finish(Walk *walk);
void transient_finish(const Findings *findings);

/* ending.c: crash, bad-exit and cut-trace. The second comes after every other rule. */
RunEnd ending_of(const Walk *walk, const Facts *facts);
void ending_finish(Walk *walk);

/* mappings.c. The handle is NULL if it has been released. */
void mappings_acquire(const Walk *walk, Resource *mapping);
Resource *mapping_handle(const History *history, const Resource *mapping);

/* shortage.c: how full the card was at the failure in hand. */
void shortage_describe(const Walk *walk, Finding *finding);

/* Private to check: the failures that a thread has not got over, and what came of each. */
#pragma once

#include "tool/analysis/check/findings.h"
#include "tool/analysis/retries.h"

enum { RECENT_FAILURES = 16 };

typedef struct {
    Request request;
    uint64_t seq, end_ns;
    int64_t thread;
    int result;
    uint64_t address; /* If it had one. */
} Failure;

typedef struct {
    Failure recent[RECENT_FAILURES];
    size_t count;
    Finding **survival_unknown; /* Those after which no call has yet shown whether the context still works. */
    size_t survival_unknown_count;
} ProcessFailures;

typedef struct {
    Failure last;
    Failure unmet;        /* Its last that left it without something, until it gets one. */
    Finding *stuck_on;    /* Of `last`, until it gets on with its work. */
    uint64_t stuck_since; /* Its first failure since it last did. */
    Index open;           /* OpenRequests by call. */
} ThreadFailures;

Failure failure_in_hand(const Walk *walk);

/* Each comes after the rules have seen the call. The third is for each thread at the end, and the last at a gap too. */
void failures_follow(Walk *walk, Finding *finding);
void failures_follow_success(Walk *walk);
void failures_finish_thread(Walk *walk);
void failures_forget(ThreadFailures *failures);

/* For a failure that the call did nothing to deserve. The first adds the other failures just before it, and the second
 * begins to watch whether the context survived, which the third settles. */
void failures_add_recent(const Walk *walk, Finding *finding);
void failures_watch_context(Walk *walk, Finding *finding);
void failures_settle_context(ProcessFailures *failures, uint64_t worked_seq, uint64_t failed_seq);

/* Adds how full the card was at the call in hand; and at the end, what came of retries and of the context. */
void failures_add_reading(const Walk *walk, Finding *finding);
void failures_add_aftermath(Finding *finding);

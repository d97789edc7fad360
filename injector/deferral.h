/* Private to injector/: errors that wait, as a GPU's do, for someone to wait on the work that caused them. */
#pragma once

#include "core/model/order.h"
#include "injector/turns.h"

#include <pthread.h>

typedef struct {
    Turn turn;
    uint64_t link;
} DeferredError;

typedef struct {
    DeferredError error;
    WorkId work;     /* Its number says how many errors had been deferred by then. */
    bool has_stream; /* If not, every wait in its context counts. */
    uint64_t context;
    uint64_t waits; /* How many have passed the rule's `deliver` filters. */
} PendingError;

typedef struct {
    pthread_mutex_t lock;
    Order order;           /* It is kept only while an error is pending: nothing earlier can come after that. */
    PendingError *pending; /* Oldest first. */
    size_t count;
    _Atomic uint64_t made;
    _Atomic bool any_pending;
} Deferrals;

/* What was pending when a call began. A wait that is already under way does not cover later work. */
typedef struct {
    uint64_t made;
    Wait wait;
} DeferralStart;

void deferrals_add(Deferrals *deferrals, DeferredError error, const CallTarget *target);

/* Takes in a call that is about to release a handle. */
void deferrals_follow_release(Deferrals *deferrals, const Call *call);

/* Takes in a call that did not fail. True, with `error` set, if it is to return a deferred error. */
bool deferrals_follow(Deferrals *deferrals, const Attempt *attempt, const CallTarget *target, DeferralStart start,
                      DeferredError *error);

/* Private to injector/: errors that wait, as a GPU's do, for someone to wait on the work that caused them. */
#pragma once

#include "core/model/downstream.h"
#include "injector/turns.h"

#include <pthread.h>

typedef struct {
    Turn turn;
    uint64_t link;
} DeferredError;

typedef struct {
    DeferredError error;
    uint64_t number;
    uint64_t waits; /* How many have passed the rule's `deliver` filters. */
    Downstream downstream;
} PendingError;

typedef struct {
    pthread_mutex_t lock;
    PendingError *pending; /* Oldest first. */
    size_t count;
    _Atomic uint64_t made;
    _Atomic bool any_pending;
} Deferrals;

void deferrals_add(Deferrals *deferrals, DeferredError error, const CallPlace *work);

/* Takes in a call that did not fail. True, with `error` set, if it waited for one of the first `made` errors: a wait
 * that was already under way does not cover later work. */
bool deferrals_follow(Deferrals *deferrals, const Attempt *attempt, const CallPlace *place, uint64_t made,
                      DeferredError *error);

/* The order of a recorded process's work. It finds in the history what a live process would ask its driver. Work is
 * numbered by its seq. Starts zeroed, and must then stay at its address. */
#pragma once

#include "core/model/captures.h"
#include "core/model/history.h"
#include "core/model/order.h"

typedef struct {
    Order order;
    Captures captures;
} Timeline;

/* In each of these the history has yet to take in the call. */
CallTarget timeline_target(const Timeline *timeline, const History *history, Caller caller, const Call *call);
Wait timeline_wait(const History *history, const Call *call);

/* Whether the call leaves work running when it returns. Whoever cares about that work adds it to the order, before
 * timeline_follow. */
bool timeline_starts_work(const Call *call, const CallTarget *target, Wait wait);

/* Takes in a successful call. */
void timeline_follow(Timeline *timeline, const History *history, const Call *call, const CallTarget *target, Wait wait,
                     uint64_t seq);

void timeline_clear(Timeline *timeline);

/* The clock that orders a run: the time-stamp counter where the kernel itself trusts it across cores, which costs less
 * than half as much as CLOCK_MONOTONIC, and CLOCK_MONOTONIC elsewhere. */
#pragma once

#include "core/common/branches.h"
#include "core/common/clock.h"
#include "core/session/session.h"

/* May be read a little early, so it times a call but never orders one. */
static inline uint64_t ticks_loose(bool uses_tsc) {
#ifdef __x86_64__
    if (USUALLY(uses_tsc))
        return __builtin_ia32_rdtsc();
#endif
    (void)uses_tsc;
    return clock_ns(CLOCK_MONOTONIC);
}

/* Read after everything before it has finished. */
static inline uint64_t ticks_ordered(bool uses_tsc) {
#ifdef __x86_64__
    unsigned processor;
    if (USUALLY(uses_tsc))
        return __builtin_ia32_rdtscp(&processor);
#endif
    return ticks_loose(uses_tsc);
}

/* Chooses the session's clock and marks time 0. */
void ticks_begin(Session *session);

/* Fixes the length of a tick, once. The longer since ticks_begin, the more exact it is. */
void ticks_calibrate(Session *session);

uint64_t ticks_to_ns(const Session *session, uint64_t ticks);

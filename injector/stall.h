/* Private to injector/: makes a call's work start late, by queueing a host function that sleeps just ahead of it. */
#pragma once

#include "injector/turns.h"

typedef struct {
    Turn turn;
    struct Sleeper *sleeper; /* NULL unless a host function was queued. */
    uint64_t capture;        /* The one that the call's stream is in; or 0. */
} Stall;

void stall_start(const Driver *driver);

/* Whether any work of this process is being held back. */
bool stall_is_on(void);

/* These two go around the program's call. `turn` has no rule unless a stall has chosen the call; a graph's launch may
 * still owe one to a call that was captured. The second is true if work is now held back, by the stall's `turn`. */
Stall stall_begin(const Attempt *attempt, Turn turn);
bool stall_end(const Stall *stall, const Call *call, CUresult result);

/* Whether a program's pauses between attempts shrink, judged so that a busy machine cannot make it seem so. */
#pragma once

#include "core/session/process.h"
#include "core/store/reader.h"

/* One thread's. Starts zeroed. */
typedef struct {
    uint64_t last_end_ns;
    uint64_t idle_ns; /* Outside CUDA, or waiting in it. Rolling back takes time too, but is no pause. */
} Idleness;

/* Takes in each call of the thread, and returns how long it has been idle before that. */
uint64_t idleness_until(Idleness *thread, const TraceCall *row);

/* What the trace and the scheduler show of one pause. */
typedef struct {
    uint64_t most_ns;  /* As the clock has it. A wait for a core only ever adds to this. */
    uint64_t least_ns; /* Without any such wait. */
    uint64_t slept_ns; /* If the thread slept just once between the attempts, the most that this can have been; or 0. */
} Pause;

/* `idle_ns` is the time between two attempts that was not spent in other CUDA calls. A reading may be NULL. */
Pause pause_between(uint64_t idle_ns, const SchedulerReading *before, const SchedulerReading *after);

/* The longest that the program can have meant `later` to be, if it paused in the same way as in `earlier`. */
uint64_t pause_at_most(const Pause *later, const Pause *earlier);

/* Of a thread's latest three pauses, the latest first. Those that it has not made yet are zeroed. */
bool pauses_shrink(const Pause pauses[3]);

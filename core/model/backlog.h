/* Steps that the GPU has been given, until the host knows that they are done. A wait costs by the steps that it ends,
 * and not by those that it leaves. */
#pragma once

#include "core/common/index.h"
#include "core/model/vector_clock.h"

#include <sys/queue.h>

/* It can be the first member of a larger struct. */
typedef struct BacklogStep {
    WorkId work;
    uint64_t number; /* From 1 up, and never lower than that of an earlier step. */
    STAILQ_ENTRY(BacklogStep) link;
} BacklogStep;

/* Starts zeroed. */
typedef struct {
    Index queues;     /* One for each stream that has steps. */
    VectorClock seen; /* No step is left of the work that this includes. */
    size_t count;
} Backlog;

/* What is done: some work wholly, and of one more piece perhaps the steps up to a number. */
typedef struct {
    const VectorClock *finished;
    WorkId begun;
    uint64_t last_step;
} DoneWork;

typedef struct {
    BacklogStep **items;
    size_t count;
} DoneSteps;

/* The step is not part of the work that is finished. */
void backlog_add(Backlog *backlog, BacklogStep *step, const VectorClock *finished);

/* Moves those that are done to the end of `taken`, in no order. */
void backlog_take(Backlog *backlog, DoneWork done, DoneSteps *taken);
void done_steps_sort(DoneSteps *steps);

/* Frees the steps that are left too. */
void backlog_free(Backlog *backlog);

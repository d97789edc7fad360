#include "core/model/backlog.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>

typedef STAILQ_HEAD(, BacklogStep) Queue;

/* Work that could not be placed in a stream has a queue of its own. */
static uint64_t key_of(WorkId work) {
    return work.number ? (uint64_t)work.slot + 1 : 0;
}

void backlog_add(Backlog *backlog, BacklogStep *step, const VectorClock *finished) {
    if (!backlog->count++)
        vector_clock_join(&backlog->seen, finished);
    Queue *queue = index_object(&backlog->queues, key_of(step->work), sizeof *queue);
    if (STAILQ_EMPTY(queue))
        STAILQ_INIT(queue);
    STAILQ_INSERT_TAIL(queue, step, link);
}

static bool is_done(const BacklogStep *step, DoneWork done) {
    return (step->work.number == done.begun.number && step->number <= done.last_step) ||
           vector_clock_includes(done.finished, step->work);
}

static void take_from_stream_of(WorkId work, Backlog *backlog, DoneWork done, DoneSteps *taken) {
    Queue *queue = index_find_object(&backlog->queues, key_of(work));
    if (!queue)
        return;
    while (!STAILQ_EMPTY(queue) && is_done(STAILQ_FIRST(queue), done)) {
        APPEND(taken->items, taken->count) = STAILQ_FIRST(queue);
        STAILQ_REMOVE_HEAD(queue, link);
        backlog->count--;
    }
    if (STAILQ_EMPTY(queue)) {
        index_take(&backlog->queues, key_of(work));
        free(queue);
    }
}

void backlog_take(Backlog *backlog, DoneWork done, DoneSteps *taken) {
    if (!backlog->count)
        return;
    take_from_stream_of((WorkId){0}, backlog, done, taken);
    take_from_stream_of(done.begun, backlog, done, taken);
    for (WorkId work = {0}; vector_clock_find_ahead(done.finished, &backlog->seen, work.slot, &work); work.slot++)
        take_from_stream_of(work, backlog, done, taken);
    vector_clock_join(&backlog->seen, done.finished);
}

static int oldest_first(const void *a, const void *b) {
    return compare_amounts((*(BacklogStep *const *)a)->number, (*(BacklogStep *const *)b)->number);
}

void done_steps_sort(DoneSteps *steps) {
    if (steps->items)
        qsort(steps->items, steps->count, sizeof(BacklogStep *), oldest_first);
}

static void free_steps(void *object) {
    Queue *queue = object;
    for (BacklogStep *step = STAILQ_FIRST(queue), *next; step; step = next) {
        next = STAILQ_NEXT(step, link);
        free(step);
    }
}

void backlog_free(Backlog *backlog) {
    index_free_objects(&backlog->queues, free_steps);
    vector_clock_clear(&backlog->seen);
    backlog->count = 0;
}

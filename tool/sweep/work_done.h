/* How much GPU work a run got through, to tell a recovery that does the work again from one that leaves it out.
 *
 * Launches alone would not do, since a smaller batch may take other kernels. So this also counts the visits to each
 * line. A visit ends when its thread goes on to another line or comes back to the same stack, and one that a fault
 * ends does not count. */
#pragma once

#include "core/store/reader.h"

/* Starts zeroed. */
typedef struct {
    uint64_t calls;
    Index lines;
} WorkDone;

void work_done_count(WorkDone *work, Trace *trace);
bool work_was_left_out(const WorkDone *clean, Trace *trace);
void work_done_clear(WorkDone *work);

/* Private to the collector: takes the calls of all lanes in the order of the run, as far as that order is settled. */
#pragma once

#include "tool/collector/foundations.h"
#include "tool/collector/intake.h"

#include <sched.h>

#define MERGER_LOST_LANE "files of the spool were deleted from the temporary folder while the program ran"

typedef struct {
    Intake *intake;
    struct MergedLane **lanes, **heap;
    size_t lane_count;
    Index known_lanes;
    bool met_damage, has_lost_lane;
} Merger;

/* Stores up to `most` calls, and returns how many. Unless `is_last`, holds back any that another lane may precede. */
size_t merger_advance(Merger *merger, size_t most, bool is_last);

/* merger_advance also holds back the very latest calls. After this, none that has returned by now is among them. */
void merger_await_margin(const Merger *merger);

/* Call the first before a commit and the second after it: spool files go only once their calls are safe. */
void merger_write_progress(Merger *merger);
void merger_trim_spool(Merger *merger);

/* The threads and processes of which more calls may come. */
void merger_find_living(const Merger *merger, Living *living);

/* The cores of the threads that have made calls since the last advance, as far as their lanes say. */
void merger_find_busy_cores(const Merger *merger, cpu_set_t *cores);

/* For a snapshot: gives another intake the calls that were in the driver at the last advance. */
void merger_add_calls_in_progress(const Merger *merger, Intake *intake);

/* As of the last advance: the pid of a process that can still write to the spool, or 0. */
uint32_t merger_live_pid(const Merger *merger);

void merger_free(Merger *merger);

/* A replay, as cufault sees it: runs cufault-replay and gathers what it found. */
#pragma once

#include "core/common/index.h"
#include "replayer/outcome.h"
#include "replayer/settings.h"
#include "tool/runner/run.h"

/* Starts zeroed. Its lists are in the order of the trace. */
typedef struct {
    uint64_t calls, skipped;
    Outcome *divergences, *failures; /* The failures are the recorded ones, however they went here. */
    size_t divergence_count, failure_count;
    Outcome hang; /* Its seq is 0 if nothing hung. */
    struct {
        uint64_t count, first_seq;
    } skips[API_CALL_COUNT][SKIP_REASON_COUNT];
} ReplayResult;

/* Returns 0 if the replay reached the end of the trace, or hung. Otherwise it has said why, and returns the status for
 * cufault. */
int replay_execute(Run *run, const char *trace_path, const ReplaySettings *settings, ReplayResult *result);

/* Leaves it zeroed. */
void replay_result_clear(ReplayResult *result);

/* Several replays of one trace. Starts zeroed. */
typedef struct {
    ReplayResult shown; /* The first that diverged or hung, or else the last. */
    uint64_t runs, diverged_runs;
    Index comebacks; /* From a recorded failure's seq to the runs in which it failed again. */
} ReplayTally;

/* Takes the result over. */
void replay_tally_add(ReplayTally *tally, ReplayResult *result);
void replay_tally_clear(ReplayTally *tally);

/* One run of the program in a sweep, and its verdict. */
#pragma once

#include "core/store/sweep_file.h"
#include "tool/sweep/capture.h"
#include "tool/sweep/settings.h"

/* What the clean run showed. */
typedef struct {
    uint64_t duration_ns, output_hash, trace_size;
    uint32_t crashes; /* A program may have workers that are meant to die. */
    bool uses_one_device;
    Facts description;
    Symbols *symbols; /* Cases inherit what it has read. */
} Baseline;

/* Runs the program untouched, and plans the cases. Returns 0, or else says why not and returns the status for cufault.
 */
int trial_clean(const SweepSettings *settings, Baseline *baseline, Sweep *sweep);

/* It has no pointers, because it goes from one process to another. */
typedef struct {
    CaseVerdict verdict; /* VERDICT_NOT_RUN if it was interrupted, or cufault could not do its job. */
    int status;
    uint64_t duration_ns;
    char reason[1024], trace[PATH_MAX], output[8 * CAPTURE_PART + 256];
} TrialResult;

void trial_run(const SweepSettings *settings, const Baseline *baseline, const SweepCase *item, TrialResult *result);

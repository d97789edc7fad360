/* A sweep from its clean run to its last case. Cases run in rounds, since the runs of one may show the next. */
#pragma once

#include "tool/sweep/accepted.h"
#include "tool/sweep/cards.h"
#include "tool/sweep/cases.h"
#include "tool/sweep/preload.h"
#include "tool/sweep/progress.h"
#include "tool/sweep/worker.h"

/* Set the first four, and leave the rest zeroed. */
typedef struct {
    const SweepSettings *settings;
    Accepted accepted;
    Preload preload;
    Sweep earlier; /* The results of a sweep that is being resumed. */

    Sweep sweep;
    Baseline baseline;
    Suite suite;
    Blocks blocks;
    CasePlanner sites;
    CardPlanner cards;
    uint64_t summary_of_sites, first_call_ns;
    uint64_t case_ns; /* How long the program takes in a case. */
    SweepWriter *writer;
    SweepProgress progress;
    bool has_changed_folder, lacks_lines;
} Sweeper;

/* Each returns 0, or else says why not and returns the status for cufault. */

/* Makes the clean run, and begins to plan the first round. If `preloads_by_default`, it notes what that run imports. */
int sweeper_plan(Sweeper *sweeper, bool preloads_by_default);

/* Has the cases forked from these modules, if the program then still makes the same calls. With NULL they are those
 * that the clean run imported, if that saves time. */
int sweeper_preload(Sweeper *sweeper, const char *modules);

/* Ends the planning of the first round. For a suite, that takes a run of each test. */
int sweeper_settle(Sweeper *sweeper);

int sweeper_run(Sweeper *sweeper, const char *results, bool replaces);

/* For a sweep that had finished: writes `earlier` again, with what is accepted now. */
int sweeper_judge_again(Sweeper *sweeper, const char *results);

/* No process is left. */
void sweeper_end(Sweeper *sweeper);

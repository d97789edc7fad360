/* Runs one case and judges it, in a process of its own. */
#pragma once

#include "tool/sweep/verdict.h"

void worker_run(const SweepSettings *settings, const Baseline *baseline, const SweepCase *item, CaseResult *result);

/* Whether the run of a case with this verdict can show more cases. Its trace is then kept until the sweep has ended, at
 * the path that the second gives, which the caller frees. */
bool case_leads_further(const SweepSettings *settings, const SweepCase *item, CaseVerdict verdict);
char *case_planning_trace(const SweepSettings *settings, const SweepCase *item);

typedef struct {
    bool has_passed, has_marked_reads;
    uint64_t summary_of_sites, calls, duration_ns, output_hash;
    char marked_reads[4096];
} Rehearsal;

int worker_try_without_fault(const SweepSettings *settings, const Baseline *baseline, Rehearsal *rehearsal);

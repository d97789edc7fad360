/* Runs a sweep's cases side by side, each from a process of its own. */
#pragma once

#include "tool/sweep/trial.h"

/* Gets each case when it has its verdict. False stops the sweep. */
typedef bool CaseListener(SweepCase *item, void *context);

/* Returns 0 if every case has run, and otherwise the status for cufault. No process is left. */
int pool_run(const SweepSettings *settings, const Baseline *baseline, Sweep *sweep, CaseListener *listen,
             void *context);

/* Tells the program and a server's commands which of the side-by-side runs they are. */
void pool_enter_slot(uint64_t slot);

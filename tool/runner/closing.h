/* Private to run.c: what came of a run, besides its calls. */
#pragma once

#include "tool/runner/run.h"

/* Fills in the run's doubts, but for those that only its trace can tell. */
void closing_find_doubts(Run *run, char *const *argv);

/* The closing facts of its trace. */
void closing_describe(Run *run, uint64_t end_ticks, Facts *facts);

/* Says what was noticed, and notes whether the run can be judged. */
void closing_say(Run *run);

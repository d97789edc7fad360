/* Whether a program's calls depend on values that the simulator did not compute.
 *
 * Those read as zeros. A loss that is only printed changes nothing, and one that ends the training does. To tell the
 * two apart the program runs again, with another filling in their place, and the two runs' calls are compared. */
#pragma once

#include "core/store/reader.h"
#include "tool/runner/run.h"

/* For a run that has a trace. It notes DOUBT_NOT_COMPUTED there, unless the run read no such value or its calls do not
 * depend on one. False if cufault was interrupted. */
bool second_run_find_doubt(Run *first, char *const *argv, WorkingFolder *folder);

/* The same for two runs in which that comparison would find no difference. */
uint64_t second_run_hash_calls(Trace *trace);

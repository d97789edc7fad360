/* From the command line to the scripts of a run. */
#pragma once

#include "injector/plan.h"
#include "tool/analysis/placement.h"
#include "tool/cli/arguments.h"

extern const Option lua_option, fail_option, from_trace_option, only_option, set_option, unsafe_option, platform_option;

#define PLATFORM_OPTIONS HEADING("platforms and scripts"), &platform_option, &set_option, &seed_option

/* Of whichever of those options the command has. It may have no script. Notes the failures of a trace that it lacks. */
Plan plan_or_refuse(const Arguments *arguments, Doubts *doubts);

/* The failures of a trace that --only chooses. */
Placements placements_or_refuse(const Arguments *arguments, const char *trace_path);
void doubt_left_over(const Placements *found, Doubts *doubts);

/* The scripts that cufault ships, which are used by name. Each opens with a comment that describes it. */
#pragma once

#include "core/common/problem.h"

#include <stdio.h>

#define SCENARIO_FOLDER "scripts/scenarios"
#define PLATFORM_FOLDER "scripts/platforms"

/* NULL if there is none of that name. The caller frees it. */
char *shipped_path(bool is_platform, const char *name, Problem *problem);

/* Each name, with its opening comment. */
void scenarios_print(FILE *out);

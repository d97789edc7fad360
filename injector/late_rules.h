/* Rules that the program arms and disarms itself, through cufault.h. Call these after injector_start. */
#pragma once

#include "core/common/problem.h"

/* A number from 1 for the rules that the Lua makes, or -1. */
long late_rules_arm(const char *lua, Problem *problem);

/* Each returns how many of their faults have been delivered, and 0 for a number that it does not know. */
long late_rules_fired(long number);
long late_rules_disarm(long number);

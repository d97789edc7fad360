/* The links in a run's folder, through which the program finds its libraries. */
#pragma once

#include "tool/runner/machine.h"

bool libraries_link(const char *folder, const Machine *machine, bool is_hooked, Problem *problem);

/* Joins the shards of one sweep. */
#pragma once

#include "core/store/sweep_file.h"

/* Says so if cases are missing. Free the sweep whatever this returns. */
bool sweeps_merge(const char *const *paths, size_t count, Sweep *merged, Problem *problem);

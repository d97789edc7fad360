/* New traces from old ones. The inputs are left as they are, and after a failure there is no output. */
#pragma once

#include "core/common/problem.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *const *inputs;
    size_t input_count;
    const char *output;
    bool replaces;
    const uint64_t *only; /* If not NULL, the calls of the one input to keep, in order. */
    size_t only_count;
    bool redacts; /* Drops the command lines, the environment, paths, and every name that is not CUDA's. */
} Rewrite;

/* Each input keeps its order, and they are interleaved by the wall clocks of their machines. */
bool rewrite_traces(const Rewrite *rewrite, Problem *problem);

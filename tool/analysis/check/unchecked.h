/* Finds a run that went on as if a failed allocation had succeeded, where no parameter is known to be a pointer.
 *
 *     cudaMalloc(&data, size);              // fails, and nothing looks
 *     kernel<<<1, 1>>>(View{data, count});  // a null pointer, inside a struct
 *
 * Such a run does all the work of the clean run, line for line, and lacks only that allocation. If a later launch then
 * has one word less that points into memory, that word is the null pointer. If its parameters cannot be read, nobody
 * knows. A run that skips work, or takes other memory, has noticed. Lines are compared and not addresses, since a
 * compiler may copy a launch into both arms of an `if` that only prints. */
#pragma once

#include "tool/analysis/check/lifetimes.h"

typedef struct {
    int64_t launch_stack; /* 0 if there is none. */
    bool is_seen;         /* It has a pointer less than in the clean run. Otherwise its parameters are not known. */
} UncheckedAllocation;

UncheckedAllocation unchecked_find(const Lifetimes *clean, const Lifetimes *run);

/* For the walk. */
void unchecked_follow_success(Walk *walk);
void unchecked_follow_failure(Walk *walk);

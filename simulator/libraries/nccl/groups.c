/* Within a group, a call is only checked, and its work waits for the end. */
#include "simulator/libraries/nccl/nccl.h"

#include <stdlib.h>

typedef struct {
    ncclResult_t (*run)(const void *argument);
    void *argument;
} Step;

static _Thread_local struct {
    unsigned depth;
    Step *steps;
    size_t step_count;
} group;

/* The steps after one that fails are dropped. */
static ncclResult_t run_steps(void) {
    ncclResult_t result = ncclSuccess;
    for (size_t i = 0; i < group.step_count && !result; i++)
        result = group.steps[i].run(group.steps[i].argument);
    for (size_t i = 0; i < group.step_count; i++)
        free(group.steps[i].argument);
    free(group.steps);
    group.steps = NULL;
    group.step_count = 0;
    return result;
}

ncclResult_t group_submit(ncclResult_t (*step)(const void *argument), void *argument) {
    APPEND(group.steps, group.step_count) = (Step){step, argument};
    return group.depth ? ncclSuccess : run_steps();
}

const void *group_argument(ncclResult_t (*step)(const void *argument), size_t *at) {
    while (*at < group.step_count)
        if (group.steps[(*at)++].run == step)
            return group.steps[*at - 1].argument;
    return NULL;
}

EXPORT ncclResult_t ncclGroupStart(void) {
    group.depth++;
    return ncclSuccess;
}

EXPORT ncclResult_t ncclGroupEnd(void) {
    REQUIRE_OR(group.depth, ncclInvalidUsage);
    return --group.depth ? ncclSuccess : run_steps();
}

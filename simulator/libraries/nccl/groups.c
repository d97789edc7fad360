/* Within a group, a call is only checked, and its work waits for the end. */
#include "simulator/libraries/nccl/nccl.h"

#include <stdlib.h>

typedef struct {
    ncclResult_t (*run)(const void *argument);
    void *argument;
    bool is_last;
} Step;

static _Thread_local struct {
    unsigned depth;
    Step *steps;
    size_t step_count;
} group;

/* The steps after one that fails are dropped. */
static ncclResult_t run_steps(void) {
    ncclResult_t result = ncclSuccess;
    for (int is_last = false; is_last <= true; is_last++)
        for (size_t i = 0; i < group.step_count && !result; i++)
            if (group.steps[i].is_last == is_last)
                result = group.steps[i].run(group.steps[i].argument);
    for (size_t i = 0; i < group.step_count; i++)
        free(group.steps[i].argument);
    free(group.steps);
    group.steps = NULL;
    group.step_count = 0;
    return result;
}

static ncclResult_t submit(Step step) {
    APPEND(group.steps, group.step_count) = step;
    return group.depth ? ncclSuccess : run_steps();
}

ncclResult_t group_submit(ncclResult_t (*step)(const void *argument), void *argument) {
    return submit((Step){step, argument, false});
}

ncclResult_t group_submit_last(ncclResult_t (*step)(const void *argument), void *argument) {
    return submit((Step){step, argument, true});
}

EXPORT ncclResult_t ncclGroupStart(void) {
    group.depth++;
    return ncclSuccess;
}

EXPORT ncclResult_t ncclGroupEnd(void) {
    REQUIRE_OR(group.depth, ncclInvalidUsage);
    return --group.depth ? ncclSuccess : run_steps();
}

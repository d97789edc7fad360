/* record --repeat: runs a program again and again, to catch a failure that comes and goes. */
#pragma once

#include "core/api/selection.h"
#include "tool/cli/scripting.h"

typedef struct {
    uint64_t most_runs;
    CallSet calls;
    int error; /* 0 to wait for a bad exit. */
    const TraceRequest *request;
    char *passing_path;
} Hunt;

Hunt hunt_or_refuse(const char *until, uint64_t most_runs, const TraceRequest *request);

/* Returns the status of the failing run, or else of the last, and frees the hunt. Each run has the next seed. */
int hunt_run(Hunt *hunt, Scripting *scripting, char *const *argv);

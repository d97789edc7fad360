/* What replay and shrink share. */
#pragma once

#include "tool/cli/faults.h"
#include "tool/cli/scripting.h"
#include "tool/replay/replay.h"

extern const Option pressure_option, device_map_option, concurrent_option, timing_option, kernel_time_option,
    timeout_option, replays_option;

#define REPLAY_OPTIONS                                                                                                 \
    HEADING("how to replay"), &pressure_option, &device_map_option, &concurrent_option, &timing_option,                \
        &replays_option, &kernel_time_option, &timeout_option, PLATFORM_OPTIONS, &lua_option, SIMULATOR_OPTIONS

/* It must stay at its address. */
typedef struct {
    const char *path;
    Trace *trace;
    Facts recorded;
    Machine machine;
    Scripting scripting;
    RunOptions run;
    ReplaySettings settings;
    uint64_t repeat;
} Replaying;

void replaying_begin(Replaying *replaying, const Arguments *arguments);
void replaying_end(Replaying *replaying);

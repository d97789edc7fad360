#pragma once

#include "core/store/reader.h"
#include "tool/replay/replay.h"
#include "tool/views/machine_text.h"

#include <stdio.h>

typedef struct {
    Trace *trace;
    const char *trace_path, *conditions;
    int recorded_signal; /* That the program died of, or 0. */
    const ReplaySettings *settings;
    const ReplayTally *tally;
    const MachineDifferences *machines;
    const Doubts *recorded_doubts, *own_doubts; /* The latter have been told when they arose. */
    struct json_t *expectations;
} ReplayReport;

/* The text leaves the machines out, since they are printed before the replay starts. */
void replay_report_text(FILE *out, const ReplayReport *report);
void replay_report_json(FILE *out, const ReplayReport *report);

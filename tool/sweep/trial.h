/* One run of the program in a sweep. */
#pragma once

#include "tool/sweep/capture.h"
#include "tool/sweep/notes.h"
#include "tool/sweep/settings.h"

typedef struct {
    Run run;
    Plan plan;
    Script *script;
    Capture capture;
    char *output;
    LastWords words;
    Notes notes;
    Index lines_seen;             /* Of a clean run. */
    uint64_t uncaught_exceptions; /* In its Python processes that used CUDA. */
    int status;
    uint64_t duration_ns;
} Trial;

/* Runs it with the scripts and these rules. Whatever keeps it from running has been said. `usual_lines` are those
 * that the clean run printed, or NULL if this is one. */
Trial *trial_execute(const SweepSettings *settings, RunOptions options, const char *rules, const Index *usual_lines);
void trial_end(Trial *trial);

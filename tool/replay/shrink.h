/* Cuts a trace down to the calls that one failure needs, by delta debugging. Every candidate is a trace of its own, and
 * is replayed. */
#pragma once

#include "core/store/reader.h"
#include "tool/replay/replay.h"

typedef struct {
    const char *input, *output;
    bool replaces;
    uint64_t failure; /* Its seq, or 0 for the first. */
    uint64_t repeat;  /* A candidate fails if any of this many replays does. */
    RunOptions run;
    ReplaySettings settings;
} Shrinking;

/* Says how it is getting on, and what went wrong. Returns the status for cufault. */
int shrink(const Shrinking *shrinking, Trace *trace);

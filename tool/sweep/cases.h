/* From the trace of the clean run to the cases. A site is one stack, and a case one error at one occurrence of it. */
#pragma once

#include "core/store/reader.h"
#include "core/store/sweep_file.h"
#include "tool/sweep/settings.h"

/* Adds this shard's cases, and the facts that tell shards of one sweep from others. */
bool cases_plan(Trace *clean, const SweepSettings *settings, Symbols *symbols, Sweep *sweep, Problem *problem);

/* The Lua that injects it. The caller frees it. */
char *case_rule(const SweepCase *item, const SweepSettings *settings);

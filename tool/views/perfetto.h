#pragma once

#include "core/store/reader.h"

#include <stdio.h>

/* The trace as Chrome's trace events, which Perfetto opens: a slice for each call, counters of memory, and a flow from
 * each deferred error's origin to its delivery. Memory does not grow with the calls. */
bool perfetto_export(FILE *out, Trace *trace, Problem *problem);

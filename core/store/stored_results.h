/* The GPU's results in a trace: the block of playback/format/results.h, compressed in pieces. */
#pragma once

#include "core/store/writer.h"

/* Returns how many bytes they take in the trace. */
uint64_t writer_add_results(TraceWriter *writer, const char *block, size_t length);

bool trace_has_results(Trace *trace);

/* The trace may come from anyone, so they are unpacked into a temporary file and not into memory, and checked. Returns
 * a mapping of that file, for munmap; or NULL. */
void *trace_map_results(Trace *trace, size_t *length, Problem *problem);

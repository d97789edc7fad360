/* What tells a repeated call from another, and a pause from none. */
#pragma once

#include "core/common/index.h"
#include "core/store/reader.h"

/* A stack's call site, as a number that is never 0. `sites` remembers the answers. */
uint64_t attempt_site(Trace *trace, Index *sites, int64_t stack);

/* The same for the line that stands for it, by which findings and holders are grouped. */
uint64_t own_line_of(Trace *trace, Index *lines, int64_t stack);

/* One thread's. Starts zeroed. */
typedef struct {
    uint64_t last_end_ns;
    uint64_t idle_ns; /* Outside CUDA, or waiting in it. Rolling back takes time too, but is no pause. */
} Idleness;

/* Takes in each call of the thread, and returns how long it has been idle before that. */
uint64_t idleness_until(Idleness *thread, const TraceCall *row);

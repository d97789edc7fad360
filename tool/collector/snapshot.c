/* A finished copy of a trace that is still being recorded. */
#include "core/common/heap.h"
#include "tool/collector/collector_private.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A program may make calls faster than they are stored. */
enum { MOST_ROUNDS_TO_CATCH_UP = 64 };

static bool finish_copy(const Collector *collector, TraceWriter *copy, Problem *problem) {
    Intake *intake = heap_zeroed(sizeof *intake);
    intake_begin(intake, collector->session, copy, 0, collector->intake.symbols);
    merger_add_calls_in_progress(&collector->merger, intake);
    if (collector->keep_last)
        collector_thin(collector, copy, collector->keep_last);
    intake_end(intake);
    free(intake);
    writer_compact(copy);
    Facts ending = {0};
    Doubts doubts = {0};
    session_doubts(collector->session, &doubts);
    doubts_to_facts(&doubts, &ending);
    facts_set(&ending, FACT_SNAPSHOT, "1");
    bool is_finished = collector_close_trace(copy, &ending, NULL, &doubts, problem);
    doubts_free(&doubts);
    facts_free(&ending);
    return is_finished;
}

bool collector_snapshot(Collector *collector, const char *path, Problem *problem) {
    merger_await_margin(&collector->merger);
    for (int round = 0; round < MOST_ROUNDS_TO_CATCH_UP && collector_store_some(collector, false); round++) {
    }
    if (collector->failed) {
        *problem = collector->failure;
        return false;
    }
    OWNED char *partial = heap_format("%s.%d.partial", path, getpid());
    TraceWriter *copy = writer_copy(collector->writer, partial, problem) ? writer_reopen(partial, problem) : NULL;
    bool is_written = copy && finish_copy(collector, copy, problem);
    if (copy)
        writer_close(copy);
    if (is_written && rename(partial, path) != 0)
        is_written = PROBLEM(problem, "cannot create %s: %m", path);
    unlink(partial);
    return is_written;
}

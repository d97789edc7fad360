#include "tool/sweep/work_done.h"

typedef struct {
    uint64_t key, calls, visits;
} LineWork;

typedef struct {
    LineWork *line; /* NULL between visits. */
    int64_t first_stack;
} Visit;

void work_done_count(WorkDone *work, Trace *trace) {
    Index visits = {0};
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row);) {
        bool is_fault = trace_call_injected(&row);
        if (!is_fault && !(row.call.variant->call->work && trace_call_succeeded(&row)))
            continue;
        uint64_t key = trace_place(trace, row.stack)->lead_line;
        Visit *visit = index_object(&visits, (uint64_t)row.thread, sizeof *visit);
        if (is_fault) {
            if (visit->line && visit->line->key == key)
                visit->line->visits--;
            visit->line = NULL;
            continue;
        }
        LineWork *line = index_object(&work->lines, key, sizeof *line);
        if (visit->line != line || visit->first_stack == row.stack) {
            *visit = (Visit){line, row.stack};
            line->visits++;
        }
        line->key = key;
        line->calls++;
        work->calls++;
    }
    index_free_objects(&visits, NULL);
}

/* Work at lines that the clean run lacks is a fallback, unless there is too little of it for that. */
bool work_was_left_out(const WorkDone *clean, Trace *trace) {
    WorkDone work = {0};
    uint64_t at_new_lines = 0;
    bool lacks_visit = false;
    if (clean->calls)
        work_done_count(&work, trace);
    FOR_EACH_OBJECT (const LineWork, line, &work.lines)
        at_new_lines += index_get(&clean->lines, line->key) ? 0 : line->calls;
    FOR_EACH_OBJECT (const LineWork, line, &clean->lines) {
        const LineWork *same = index_find_object(&work.lines, line->key);
        lacks_visit |= (same ? same->visits : 0) < line->visits;
    }
    bool is_left_out = lacks_visit && work.calls + at_new_lines < clean->calls;
    work_done_clear(&work);
    return is_left_out;
}

void work_done_clear(WorkDone *work) {
    index_free_objects(&work->lines, NULL);
}

#include "replayer/whole_trace.h"

#include "core/common/heap.h"

#include <stdlib.h>

typedef struct {
    StepVisitor *visit;
    void *context;
    Step step;
    TraceCall row;
    TraceThread thread;
    bool goes_on;
} Walk;

static Step *begin(void *walk) {
    return &((Walk *)walk)->step;
}

static void end(Step *step, void *context) {
    Walk *walk = context;
    walk->goes_on = walk->goes_on && walk->visit(step, &walk->row, &walk->thread, walk->context);
    step_clear(step);
}

static void end_planner(void *planner) {
    planner_end(planner);
}

void visit_steps(Trace *trace, StepVisitor *visit, void *context) {
    static const ReplaySettings as_recorded;
    OWNED SharedSizes *sizes = heap_zeroed(sizeof *sizes);
    Walk walk = {.visit = visit, .context = context, .goes_on = true};
    Index planners = {0};
    Index threads = {0};
    trace_seek(trace, 0);
    while (walk.goes_on && trace_next_call(trace, &walk.row) && trace_thread(trace, walk.row.thread, &walk.thread)) {
        bool is_new = !index_get(&planners, (uint64_t)walk.thread.process);
        Planner *planner = index_object(&planners, (uint64_t)walk.thread.process, sizeof *planner);
        if (is_new)
            planner_begin(planner, trace, walk.thread.process, &as_recorded, (StepSink){begin, end, &walk}, sizes);
        planner_take(planner, index_object(&threads, (uint64_t)walk.thread.id, sizeof(PlannedThread)), &walk.row);
    }
    step_free(&walk.step);
    index_free_objects(&planners, end_planner);
    index_free_objects(&threads, planned_thread_end);
}

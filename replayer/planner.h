/* Turns the calls of one recorded process into steps, in the recorded order. It needs no driver. */
#pragma once

#include "core/model/budget.h"
#include "core/store/reader.h"
#include "replayer/settings.h"
#include "replayer/step.h"

/* The CUDA runtime asks where a module's variable is, but not how long. It is taken to be at most this long, and so is
 * memory from a process that is not in the trace. */
enum { UNKNOWN_SIZE = 2 << 20, SHARED_SIZES = 1 << 16, REMEMBERED_RELEASES = 32 };

/* The sizes of exported allocations, by token. Processes that are planned in turn share one. Starts zeroed. */
typedef struct {
    uint64_t tokens[SHARED_SIZES], sizes[SHARED_SIZES];
} SharedSizes;

/* Starts zeroed. */
typedef struct {
    ContextStack contexts, budget_contexts;
    bool awaits_context; /* Its current context has not been retained yet. */
} PlannedThread;

static inline void planned_thread_end(void *thread) {
    context_stack_clear(&((PlannedThread *)thread)->contexts);
    context_stack_clear(&((PlannedThread *)thread)->budget_contexts);
}

/* A call may become several steps. Each is asked for, empty, and then handed back. */
typedef struct {
    Step *(*begin)(void *context);
    void (*end)(Step *step, void *context);
    void *context;
} StepSink;

typedef struct {
    Trace *trace;
    const ReplaySettings *settings;
    StepSink sink;
    SharedSizes *shared_sizes;
    uint64_t last_whole_seq;
    History history;
    Budget budget;
    struct {
        uint64_t capacity, total; /* What the process held plus what was free, when last known. */
        uint64_t least_capacity;  /* A reading can catch a release that stands later in the trace. */
    } cards[BUDGET_DEVICES];
    struct {
        uint64_t end_ns, bytes;
        int device;
    } releases[REMEMBERED_RELEASES];
    size_t release_count;
    Resource **early_variables; /* Their stand-ins wait for a context. */
    size_t early_variable_count;

    /* The call being planned. */
    const TraceCall *row;
    PlannedThread *thread;
} Planner;

/* The planner must stay at its address. */
void planner_begin(Planner *planner, Trace *trace, int64_t process, const ReplaySettings *settings, StepSink sink,
                   SharedSizes *shared_sizes);
void planner_take(Planner *planner, PlannedThread *thread, const TraceCall *row);
void planner_end(Planner *planner);

/* The rest is private to the planner's files. */
Resource *planner_context(const Planner *planner);
int planner_device(const Planner *planner);
int planner_device_here(const Planner *planner, int recorded);

/* gaps.c: finds the gaps in a step that is a copy of the recorded call. */
void gaps_find(Planner *planner, Step *step);

/* pressure.c: follows free memory, and says whether a failure came from a full card. */
void pressure_follow(Planner *planner, Step *step);

/* stand_ins.c: replaces what a trace does not hold, which is code and whatever belongs to other processes. The first
 * returns true if the step needs no more; the second sees what the call made. */
bool stand_in_replace(Planner *planner, Step *step);
void stand_in_adopt(Planner *planner, Step *step);
void stand_in_prepare(Planner *planner);

#define STAND_IN_NAME "stand_in"
extern const char stand_in_ptx[];

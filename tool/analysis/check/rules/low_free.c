/* A program that gave up on reading little free memory, on a GPU where that reading is too low. */
#include "tool/analysis/check/walk.h"

/* The process's last answer from cuMemGetInfo, until it gets on with its work. */
typedef struct {
    uint64_t seq, free, total;
    int64_t stack;
} Reading;

static void follow(Walk *walk) {
    Reading *last = PROCESS_STATE(walk);
    Reading reading = {.seq = walk->row->seq, .stack = walk->row->stack};
    if (api_is_progress(walk->api))
        last->seq = 0;
    else if (walk->api->id == API_cuMemGetInfo && trace_call_told_memory(walk->row, &reading.free, &reading.total))
        *last = reading;
}

static bool shares_memory_with_host(const Facts *facts) {
    return facts_number(facts, FACT_LIMIT_SHARED) ||
           !strcmp(facts_of_gpu(facts, 0, "CU_DEVICE_ATTRIBUTE_INTEGRATED"), "1");
}

static void blame_low_reading(Walk *walk) {
    const Reading *reading = PROCESS_STATE(walk);
    if (!reading->seq || !walk_ended_badly(walk) || !shares_memory_with_host(walk_facts(walk)) ||
        reading->free >= reading->total / 2 || reading->seq < walk_run(walk)->last_gap)
        return;
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, reading->seq, reading->stack, 0);
    finding_say(finding,
                "cuMemGetInfo read %s of %s free, and the program ended with status %" PRIu64
                " without trying to allocate",
                size_rounded(reading->free).text, size_rounded(reading->total).text, walk_run(walk)->exit_status);
    finding_fix(finding,
                "where CU_DEVICE_ATTRIBUTE_INTEGRATED is 1, the figure leaves out the host's page cache, which "
                "an allocation would get: try the allocation, or go by MemAvailable in /proc/meminfo");
}

static void explain_ending(Walk *walk) {
    if (!walk_has_explained(walk, NULL, END_BAD_EXIT))
        walk_each_process(walk, blame_low_reading);
}

const CheckRule low_free_rule = {"low-free", .explains_bad_exit = true, .process_size = sizeof(Reading),
                                 .follow_success = follow, .explain_ending = explain_ending};

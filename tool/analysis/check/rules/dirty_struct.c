/* Garbage in a field of a struct that the program did not set. */
#include "tool/analysis/check/walk.h"

static Finding *find(Walk *walk) {
    DirtyFields dirty;
    if (!cause_finds_garbage(&walk->process->history, walk->call, &dirty))
        return NULL;
    bool was_refused = trace_call_failed(walk->row);
    Finding *finding = walk_find(walk, was_refused ? SEVERITY_ERROR : SEVERITY_WARNING, 0);
    if (finding->count > 1)
        return finding;
    finding_say(finding, "%s was given a %s with garbage in %s; %s", walk->api->name, dirty.type, dirty.names,
                was_refused ? "the driver refused it" : "the driver accepted it this time, and refuses other garbage");
    finding_fix(finding, "zero the whole struct before setting its fields: %s prop = {0};", dirty.type);
    return finding;
}
static Finding *explain(Walk *walk) {
    return walk->row->result == CUDA_ERROR_OUT_OF_MEMORY ? NULL : find(walk);
}

static void follow(Walk *walk) {
    find(walk);
}

const CheckRule dirty_struct_rule = {"dirty-struct", .explain_failure = explain, .follow_success = follow};

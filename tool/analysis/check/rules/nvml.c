/* An NVML call that failed, which a program may have relied on. */
#include "tool/analysis/check/walk.h"

static Finding *explain(Walk *walk) {
    Finding *finding = walk_find(walk, SEVERITY_NOTE, 0);
    if (!trace_call_is_routine(walk->trace, walk->row))
        *(Finding **)THREAD_STATE(walk) = finding;
    finding_say(finding, "%s returned %s", walk->api->name, error_name(walk->row->result).text);
    finding_fix(finding, "treat NVML as optional, above all in a handler for out-of-memory: a Jetson or a MIG slice "
                         "does not tell about memory");
    return finding;
}

static void follow(Walk *walk) {
    if (api_is_progress(walk->api))
        *(Finding **)THREAD_STATE(walk) = NULL;
}

static void blame_refusal(Walk *walk) {
    Finding *finding = *(Finding **)THREAD_STATE(walk);
    if (!finding || !walk_ended_badly(walk) || finding->severity == SEVERITY_ERROR)
        return;
    finding->severity = SEVERITY_ERROR;
    finding_detail(finding, 0, "its thread did no more GPU work, and the program ended with status %" PRIu64,
                   walk_run(walk)->exit_status);
}

static void explain_ending(Walk *walk) {
    walk_each_thread(walk, blame_refusal);
}

const CheckRule nvml_rule = {"nvml",
                             .is_about_nvml = true,
                             .thread_size = sizeof(Finding *),
                             .explain_failure = explain,
                             .follow_success = follow,
                             .explain_ending = explain_ending};

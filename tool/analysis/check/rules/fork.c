/* CUDA in a child that was forked after it had started. */
#include "tool/analysis/check/walk.h"

static Finding *explain(Walk *walk) {
    if (walk->cause.kind != CAUSE_NOT_STARTED || !walk->process->walked.is_fork)
        return NULL;
    Finding *finding = walk_find(walk, SEVERITY_ERROR, 0);
    finding_say(finding,
                "%s failed in a child that was forked after process %" PRId64
                " had started CUDA, where CUDA cannot work",
                walk->api->name, walk->process->walked.parent_pid);
    finding_fix(
        finding,
        "fork before the first CUDA call, or start the worker with exec; in Python, use the \"spawn\" start method");
    return finding;
}

const CheckRule fork_rule = {"fork", .explain_failure = explain};

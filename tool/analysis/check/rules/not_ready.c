/* NOT_READY from a call that is no poll. */
#include "tool/analysis/check/walk.h"

static Finding *explain(Walk *walk) {
    if (walk->row->result != CUDA_ERROR_NOT_READY)
        return NULL;
    Finding *finding = walk_find(walk, SEVERITY_NOTE, 0);
    if (finding->count > 1)
        return finding;
    finding_say(finding,
                "%s returned NOT_READY, which only queries are documented to return; WSL2 is reported to do so, for a "
                "moment, near the end of memory",
                walk->api->name);
    failures_add_recent(walk, finding);
    failures_watch_context(walk, finding);
    finding_fix(finding, "undo the half-made allocation, pause for some milliseconds, and try again, a bounded number "
                         "of times; then treat it as out of memory");
    return finding;
}

/* When one thread ends a run, the others are stopped in the middle of whatever they were recovering from. */
static void explain_ending(Walk *walk) {
    bool is_explained = walk_has_explained(walk, NULL, END_BAD_EXIT);
    for (size_t i = 0; i < walk->findings->count; i++) {
        Finding *finding = walk->findings->items[i];
        if (finding->rule != walk->active->rule)
            continue;
        failures_add_aftermath(finding);
        if (finding->aftermath.is_fatal && !is_explained)
            finding->severity = SEVERITY_ERROR;
    }
}

const CheckRule not_ready_rule = {"not-ready", .is_about_failure = true, .explain_failure = explain,
                                  .explain_ending = explain_ending};

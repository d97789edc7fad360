/* The call that broke a stream capture. */
#include "tool/analysis/check/walk.h"

/* Once a capture is invalidated, everything in it fails. */
static Finding *explain(Walk *walk) {
    if (walk->cause.kind != CAUSE_CAPTURE)
        return NULL;
    Finding **broken = PROCESS_STATE(walk);
    bool is_consequence = walk->row->result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (is_consequence && *broken)
        return *broken;
    Finding *finding = *broken = walk_find(walk, SEVERITY_ERROR, 0);
    if (finding->count > 1)
        return finding;
    if (is_consequence)
        finding_say(finding, "%s found its capture invalidated, by a call that a trace does not hold", walk->api->name);
    else
        finding_say(finding, "%s broke a rule of stream capture, with %s, and so invalidated the capture",
                    walk->api->name, error_name(walk->row->result).text);
    if (walk->process->timeline.captures.latest)
        finding_detail(finding, walk->process->timeline.captures.latest, "the capture began");
    finding_fix(finding, "%s",
                walk->row->result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED
                    ? "make the capturing stream wait for every stream that it forked, before the capture ends"
                    : "allocate, free and wait before the capture or after it; inside it, use only asynchronous calls "
                      "on its own streams");
    return finding;
}

static void follow(Walk *walk) {
    if (walk->api->ordering == ORDERING_BEGINS_CAPTURE)
        *(Finding **)PROCESS_STATE(walk) = NULL;
}

const CheckRule capture_rule = {"capture", .process_size = sizeof(Finding *), .explain_failure = explain,
                                .follow_success = follow};

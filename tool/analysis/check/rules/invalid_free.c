/* A second free, a free from the middle, or one by the wrong call. */
#include "tool/analysis/check/walk.h"

static const char *right_release(const Resource *resource) {
    switch (resource ? resource->entry.memory : MEMORY_NONE) {
    case MEMORY_NONE:
        return "cuMemUnmap and cuMemAddressFree";
    case MEMORY_PINNED:
        return "cuMemFreeHost (cudaFreeHost)";
    case MEMORY_REGISTERED:
        return "cuMemHostUnregister (cudaHostUnregister)";
    case MEMORY_IMPORTED:
        return "cuIpcCloseMemHandle (cudaIpcCloseMemHandle)";
    case MEMORY_GLOBAL:
        return "its module";
    default:
        return "cuMemFree (cudaFree)";
    }
}

static Finding *explain(Walk *walk) {
    if (walk->api->effect != API_RELEASES || !cause_is_proven_misuse(walk->cause.kind))
        return NULL;
    Finding *finding = walk_find(walk, SEVERITY_ERROR, walk->cause.kind);
    const char *name = walk->api->name;
    const Resource *live = history_live_at(&walk->process->history, call_subject(walk->call));
    if (finding->count > 1)
        return finding;
    if (walk->cause.kind == CAUSE_DOUBLE_FREE) {
        finding_say(finding, "%s releases what was released already", name);
        finding_fix(finding, "give it one owner, and clear the variable when it is released");
    } else if (walk->cause.kind == CAUSE_INTERIOR_FREE && live) {
        finding_say(finding, "%s was given a pointer %" PRIu64 " bytes into an allocation of %s", name,
                    call_subject(walk->call) - live->entry.start, size_rounded(live->entry.size).text);
        finding_fix(finding, "free the pointer that the allocation returned");
    } else if (walk->cause.kind == CAUSE_WRONG_FREE) {
        finding_say(finding, "%s is the wrong call to free this kind of memory", name);
        finding_fix(finding, "release it with %s", right_release(live));
    } else if (walk->cause.kind == CAUSE_NOT_HELD) {
        finding_say(finding, "%s releases something that the process does not hold", name);
        finding_fix(
            finding,
            "look for an earlier release, which a larger --keep-last would show, or for a variable that was never set");
    } else {
        finding_say(finding, "%s releases something that CUDA never gave to this process", name);
        finding_fix(finding, "look for a variable that was never set, or for memory from malloc");
    }
    finding_add_life(finding, "first released", walk->cause.released, walk->cause.acquired);
    return finding;
}

const CheckRule invalid_free_rule = {"invalid-free", .explain_failure = explain};

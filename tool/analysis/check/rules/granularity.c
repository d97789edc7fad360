/* A size or an address that virtual memory management cannot take. */
#include "tool/analysis/check/walk.h"

static Finding *explain(Walk *walk) {
    if (walk->cause.kind != CAUSE_GRANULARITY)
        return NULL;
    Finding *finding = walk_find(walk, SEVERITY_ERROR, 0);
    uint64_t grain = history_granularity(&walk->process->history);
    uint64_t size = walk_bytes(walk);
    if (finding->count > 1)
        return finding;
    if (size % grain) {
        finding_say(finding, "%s was asked for %s; this device needs a multiple of %s", walk->api->name,
                    size_exact(size).text, size_exact(grain).text);
        finding_fix(finding, "round the size up to what cuMemGetAllocationGranularity returns: %s works",
                    size_exact(saturating_add(size, grain - size % grain)).text);
    } else {
        finding_say(finding, "%s was given an address that is not a multiple of %s, which this device needs",
                    walk->api->name, size_exact(grain).text);
        finding_fix(finding, "keep offsets to multiples of what cuMemGetAllocationGranularity returns");
    }
    return finding;
}

const CheckRule granularity_rule = {"granularity", .explain_failure = explain};

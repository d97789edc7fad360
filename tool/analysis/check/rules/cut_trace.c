/* A trace that ends before its run did. */
#include "tool/analysis/check/walk.h"

static void report_doubt(Walk *walk, const Doubt *doubt) {
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, 0, 0, (uint64_t)doubt->run);
    OWNED char *text = doubt_text(doubt);
    finding_say(finding, "%s, so not all of the run was checked", text);
    finding_fix(finding, "record it again, %s",
                doubt->kind == DOUBT_CAPPED_TRACE ? "with a larger --max-size or with none"
                                                  : "with room for all of it");
}

static void finish(Walk *walk) {
    const Doubts *doubts = &walk->findings->doubts;
    for (size_t i = 0; i < doubts->count; i++)
        if (doubt_effect(doubts->items[i].kind, CLAIM_NO_FINDINGS) == EFFECT_FINDING)
            report_doubt(walk, &doubts->items[i]);
}

const CheckRule cut_trace_rule = {"cut-trace", .is_about_whole_run = true, .finish = finish};

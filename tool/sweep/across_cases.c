#include "tool/sweep/across_cases.h"

#include "core/common/index.h"

static uint64_t site_of(const SweepCase *item) {
    return hash_text(hash_text(item->is_deferred, item->site), item->call);
}

void judge_unmet_sites(Sweep *sweep, VerdictListener *changed, void *context) {
    Index met = {0};
    for (const SweepCase *item = sweep->cases; item && item < sweep->cases + sweep->count; item++)
        if (item->reach != CASE_NO_FAULT || (item->verdict == VERDICT_NOT_REACHED && !case_is_unmet(item)) ||
            (case_is_stall(item) && item->verdict && !case_is_unmet(item)))
            index_put(&met, site_of(item), true);
    for (SweepCase *item = sweep->cases; item && item < sweep->cases + sweep->count; item++) {
        CaseVerdict verdict = index_get(&met, site_of(item)) ? VERDICT_NOT_REACHED : VERDICT_INCONCLUSIVE;
        if (!case_is_unmet(item) || item->verdict == verdict)
            continue;
        item->verdict = verdict;
        item->is_accepted = false;
        if (changed)
            changed(item, context);
    }
    index_clear(&met);
}

void judge_escapes(Sweep *sweep, VerdictListener *changed, void *context) {
    HandlerResults results = handler_results_find(sweep);
    for (const HandlerResult *result = results.all; result && result < results.all + results.count; result++) {
        for (const Meeting *meeting = result->meetings; meeting && meeting < result->meetings + result->count;
             meeting++) {
            SweepCase *item = &sweep->cases[meeting->item - sweep->cases];
            if (!meeting_is_escape(result, meeting) || item->ending == ENDING_ESCAPED)
                continue;
            item->ending = ENDING_ESCAPED;
            item->verdict = item->is_excused ? VERDICT_FAILED : item->verdict;
            item->is_excused = false;
            if (changed)
                changed(item, context);
        }
    }
    handler_results_free(&results);
}

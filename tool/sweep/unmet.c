#include "tool/sweep/unmet.h"

#include "core/common/index.h"

#include <string.h>

static bool is_unmet(const SweepCase *item) {
    return item->cause && !strcmp(item->cause, CAUSE_UNMET);
}

static uint64_t site_of(const SweepCase *item) {
    return hash_text(hash_text(item->is_deferred, item->site), item->call);
}

void judge_unmet_sites(Sweep *sweep, VerdictListener *changed, void *context) {
    Index met = {0};
    for (const SweepCase *item = sweep->cases; item && item < sweep->cases + sweep->count; item++)
        if (item->reach != CASE_NO_FAULT || (item->verdict == VERDICT_NOT_REACHED && !is_unmet(item)) ||
            (case_is_stall(item) && item->verdict && !is_unmet(item)))
            index_put(&met, site_of(item), true);
    for (SweepCase *item = sweep->cases; item && item < sweep->cases + sweep->count; item++) {
        CaseVerdict verdict = index_get(&met, site_of(item)) ? VERDICT_NOT_REACHED : VERDICT_INCONCLUSIVE;
        if (!is_unmet(item) || item->verdict == verdict)
            continue;
        item->verdict = verdict;
        item->is_accepted = false;
        if (changed)
            changed(item, context);
    }
    index_clear(&met);
}

#include "tool/sweep/few_values.h"

#include "core/common/heap.h"

static bool is_like_clean_run(const Rehearsal *rehearsal, const Baseline *baseline) {
    return rehearsal->has_passed && rehearsal->calls == baseline->calls;
}

static int try_fillings(const SweepSettings *settings, Baseline *baseline, bool *is_indifferent) {
    Rehearsal filled;
    baseline->filling = FILLING_OTHER;
    int status = pool_rehearse(settings, baseline, &filled);
    *is_indifferent = !status && is_like_clean_run(&filled, baseline);
    baseline->filling = FILLING_NAN;
    if (*is_indifferent && !(status = pool_rehearse(settings, baseline, &filled)))
        *is_indifferent = filled.has_passed;
    baseline->filling = FILLING_ZEROS;
    return status;
}

int few_values_rehearse(const SweepSettings *settings, Baseline *baseline, Rehearsal *rehearsal) {
    int status = pool_rehearse(settings, baseline, rehearsal);
    if (status || baseline->values != FEW_VALUES_UNTRIED)
        return status;
    bool is_indifferent = is_like_clean_run(rehearsal, baseline);
    if (is_indifferent && rehearsal->has_marked_reads && (status = try_fillings(settings, baseline, &is_indifferent)))
        return status;
    baseline->values = is_indifferent ? FEW_VALUES : SAME_VALUES;
    baseline->harmless_reads = heap_copy(rehearsal->marked_reads);
    return is_indifferent ? 0 : pool_rehearse(settings, baseline, rehearsal);
}

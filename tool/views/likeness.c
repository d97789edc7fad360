#include "tool/views/likeness.h"

#include "core/common/heap.h"
#include "tool/replay/verdict.h"

bool needs_verdict(const Outcome *failure) {
    return !failure->is_routine || failure->kind == OUTCOME_DIVERGED;
}

/* The same error of the same call under the same own line. A mistake, or a fault that was asked for, has a cause of its
 * own even there. */
static uint64_t kind_of(Trace *trace, const Outcome *failure, Blame blame) {
    uint64_t kind = hash_word(failure->call + 1, (uint64_t)failure->recorded);
    kind = hash_word(kind, trace_place(trace, failure->stack)->lead_line);
    kind = hash_word(kind, blame == BLAME_MISUSE ? failure->cause.kind + 1 : 0);
    return hash_word(hash_word(kind, failure->was_injected), needs_verdict(failure));
}

static bool is_firmer(Blame blame, Blame than) {
    static const int firmness[] = {
        [BLAME_INCONCLUSIVE] = 0, [BLAME_PLATFORM] = 1, [BLAME_PRESSURE] = 2, [BLAME_MISUSE] = 3};
    return firmness[blame] > firmness[than];
}

Likeness *like_failures(Trace *trace, const ReplayTally *tally) {
    const Outcome *failures = tally->shown.failures;
    size_t count = tally->shown.failure_count;
    OWNED uint64_t *kinds = heap_zeroed((count + 1) * sizeof *kinds);
    Index leaders = {0}; /* From a kind to one more than its leader's place. */
    for (size_t i = 0; i < count; i++) {
        Blame blame = verdict_of(&failures[i], tally).blame;
        kinds[i] = kind_of(trace, &failures[i], blame);
        uint64_t leader = index_get(&leaders, kinds[i]);
        if (!leader || is_firmer(blame, verdict_of(&failures[leader - 1], tally).blame))
            index_put(&leaders, kinds[i], i + 1);
    }
    Likeness *likes = heap_zeroed((count + 1) * sizeof *likes);
    for (size_t i = 0; i < count; i++) {
        likes[i].leader = index_get(&leaders, kinds[i]) - 1;
        likes[likes[i].leader].count++;
    }
    index_clear(&leaders);
    return likes;
}

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/place/leak.h"
#include "tool/sweep/evidence.h"

/* check needs no clean run, and so also sees into code that only the fault has led to. */
static bool was_left_by_fault(const Evidence *evidence, const Leftover *leftover) {
    for (size_t i = 0; i < evidence->findings.count; i++) {
        const Finding *finding = evidence->findings.items[i];
        if (finding->rule == &leak_rule && finding->seq == leftover->seq)
            return was_injected(evidence->trace, finding->details[0].seq) && finding_is_new(evidence, finding);
    }
    return false;
}

/* Why it is a leak, or NULL. */
static const char *proof_of_leak(const Evidence *evidence, const Leftover *leftover) {
    const Lifetimes *clean = &evidence->baseline->lifetimes;
    if (leftover->kind == KIND_RESERVATION && lifetimes_kept_as_many(clean, &evidence->lifetimes, leftover))
        return NULL;
    /* With expandable segments, PyTorch keeps the addresses of the pool through which the cache was bypassed. */
    if (leftover->kind == KIND_RESERVATION && evidence->item->bypasses_cache &&
        owner_is_cache(trace_place(evidence->trace, leftover->stack)->owner))
        return NULL;
    if (was_left_by_fault(evidence, leftover))
        return "was made on the way to the fault, and was then neither used nor given back";
    if (!lifetimes_gave_all_back(clean, leftover) ||
        !leak_is_possible(trace_place(evidence->trace, leftover->stack)->owner, LEAK_UNLIKE_CLEAN_RUN))
        return NULL;
    if (!leftover->may_have_been_used)
        return "was neither used nor given back, as it is in the clean run";
    if (lifetimes_went_past(clean, &evidence->lifetimes, leftover))
        return "was kept past the place where the clean run gives it back";
    return NULL;
}

/* Memory matters more than addresses, and the same mistake should be told by the same leak in every case. */
static uint64_t weight_of(const Leftover *leftover) {
    return leftover->kind == KIND_RESERVATION || leftover->kind == KIND_MAPPING ? 0 : leftover->size;
}

static bool finds_driver_leak(Evidence *evidence) {
    const Leftover *worst = NULL;
    const char *proof = NULL;
    for (size_t i = 0; i < evidence->lifetimes.leftover_count; i++) {
        const Leftover *leftover = &evidence->lifetimes.leftovers[i];
        const char *found = !worst || weight_of(leftover) > weight_of(worst) ? proof_of_leak(evidence, leftover) : NULL;
        if (found) {
            worst = leftover;
            proof = found;
        }
    }
    if (!worst)
        return false;
    const char *kind = api_kind_noun(worst->kind);
    OWNED char *what = heap_format("%s %s of %s", *kind == 'a' ? "an" : "a", kind, size_rounded(worst->size).text);
    blame_stack(evidence, worst->stack);
    WRITE(reason, "%s %s; it is from %s", what, proof, evidence->result->cause_place);
    WRITE(cause, "it leaks %s", what);
    return true;
}

static bool blame_tensors(Evidence *evidence, const LostTensors *lost, const char *how) {
    if (!lost->bytes)
        return false;
    because(evidence, VERDICT_LEAK, "%s of tensors %s%s%s", size_rounded(lost->bytes).text, how,
            *lost->lines ? "; they are from " : "", lost->lines);
    if (*lost->lines) {
        WRITE(cause_place, "%.*s", lost->first_length, lost->lines);
        evidence->result->cause_lead_length = lost->first_length;
    }
    WRITE(cause, "%s of tensors from %s %s", size_rounded(lost->bytes).text,
          *lost->lines ? lost->lines : "the failed attempt", how);
    return true;
}

bool finds_leak(Evidence *evidence) {
    return finds_driver_leak(evidence) ||
           blame_tensors(evidence, &evidence->story.left_over, "are neither used again nor freed, as in the clean run");
}

bool finds_held_tensors(Evidence *evidence) {
    return blame_tensors(
        evidence, &evidence->story.held,
        "stay alive during the retry, held by the exception's traceback; retry after the except block");
}

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/place/callers.h"
#include "core/place/leak.h"
#include "core/place/text.h"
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

/* Whether the top caller may not have been handed it yet, when the fault came. */
static bool may_be_of_failed_call(const Evidence *evidence, const Leftover *leftover) {
    Trace *trace = evidence->trace;
    size_t depth =
        place_depth_of_shared_call(trace_place(trace, evidence->fault.stack), trace_place(trace, leftover->stack));
    return depth != SIZE_MAX &&
           !(evidence->baseline->is_suite &&
             output_has_assertion_at(evidence->trial->output, trace_stack(trace, evidence->fault.stack), depth));
}

/* It surely has not, and the call has returned. What came before the last success at the fault's place, or has a site
 * that comes after that place, is from an earlier round of a loop, which may be the top caller's. */
static bool is_of_failed_call(const Evidence *evidence, const Leftover *leftover) {
    const Fault *fault = &evidence->fault;
    return !evidence->trial->run.has_exited_inside_call && leftover->thread == fault->thread &&
           fault->earlier_seq < leftover->seq && leftover->seq < fault->seq &&
           lifetimes_first_acquisition(&evidence->lifetimes, leftover) < fault->first_seq &&
           may_be_of_failed_call(evidence, leftover);
}

/* A framework, or one of NVIDIA's libraries, decides by itself when to give back a stream or an event. */
static bool is_programs_object(const Place *place) {
    return place->owner == OWNER_PROGRAM && place->site.origin != ORIGIN_NVIDIA_LIBRARY &&
           (place->is_own_call || !(place->leads_with_python || place->is_in_python_library));
}

static bool can_leak(const Evidence *evidence, const Leftover *leftover) {
    const Place *place = trace_place(evidence->trace, leftover->stack);
    if (api_kind_is_transient(leftover->kind))
        return is_programs_object(place);
    /* With expandable segments, PyTorch keeps the addresses of the pool through which the cache was bypassed. */
    return leftover->kind != KIND_RESERVATION ||
           !(lifetimes_kept_as_many(&evidence->baseline->clean.lifetimes, &evidence->lifetimes, leftover) ||
             (evidence->item->bypasses_cache && owner_is_cache(place->owner)));
}

/* Why it is a leak, or NULL. A program that gives up at once need not tidy up, and neither need a test that fails. But
 * the code under test must, since its caller could have gone on. */
static const char *proof_of_leak(const Evidence *evidence, const Leftover *leftover, bool has_gone_on) {
    const Lifetimes *clean = &evidence->baseline->clean.lifetimes;
    bool has_passed = evidence->ending.kind == END_WELL;
    bool is_suite = evidence->baseline->is_suite;
    if (!can_leak(evidence, leftover))
        return NULL;
    /* A test that is skipped passes too. */
    bool needs_no_use = has_passed && (!is_suite || may_be_of_failed_call(evidence, leftover));
    /* What the clean run never gives back may have gone into a cache, which a failed test does not get to use again. */
    bool is_lost_by_test = is_of_failed_call(evidence, leftover) && !lifetimes_kept_some(clean, leftover);
    if ((needs_no_use || (is_suite ? is_lost_by_test : has_gone_on)) && was_left_by_fault(evidence, leftover))
        return "was made on the way to the fault, and was then neither used nor given back";
    if (!lifetimes_gave_all_back(clean, leftover) ||
        !leak_is_possible(trace_place(evidence->trace, leftover->stack)->owner, LEAK_UNLIKE_CLEAN_RUN))
        return NULL;
    if (needs_no_use && !leftover->may_have_been_used && !api_kind_is_transient(leftover->kind))
        return "was neither used nor given back, as it is in the clean run";
    if ((is_suite || (!leftover->may_have_been_used && (has_passed || has_gone_on))) &&
        is_of_failed_call(evidence, leftover))
        return "was made in the call that failed, and was not given back, as it is in the clean run";
    if ((has_passed || !is_suite) && lifetimes_went_past(clean, &evidence->lifetimes, leftover))
        return "was kept past the place where the clean run gives it back";
    return NULL;
}

/* Memory matters more than addresses, and those more than objects. */
static uint64_t weight_of(const Leftover *leftover) {
    if (api_kind_is_transient(leftover->kind))
        return 0;
    return leftover->kind == KIND_RESERVATION || leftover->kind == KIND_MAPPING ? 1 : 1 + leftover->size;
}

/* The same mistake should be told by the same leak in every case. */
static bool outweighs(const Leftover *leftover, const Leftover *other) {
    uint64_t weight = weight_of(leftover), other_weight = weight_of(other);
    return weight > other_weight || (weight == other_weight && leftover->seq < other->seq);
}

static void print_kind(FILE *out, ApiKind kind) {
    fprintf(out, "%s %s", strchr("ae", *api_kind_noun(kind)) ? "an" : "a", api_kind_noun(kind));
}

/* "an allocation of 1 MiB, a stream and an event". `objects` has a bit for each kind. */
static char *leaked_text(const Leftover *worst, unsigned objects) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    print_kind(out, worst->kind);
    if (!api_kind_is_transient(worst->kind))
        fprintf(out, " of %s", size_rounded(worst->size).text);
    objects &= ~(1U << worst->kind);
    for (ApiKind kind = 0; kind < KIND_COUNT; kind++) {
        if (!(objects >> kind & 1))
            continue;
        fputs(objects >> kind == 1 ? " and " : ", ", out);
        print_kind(out, kind);
    }
    return text_buffer_end(&buffer);
}

/* In a library one line allocates for all others, so a suite's leak goes by the function that has lost it. */
static void blame_loser(Evidence *evidence, const Leftover *leftover) {
    Trace *trace = evidence->trace;
    size_t depth =
        place_depth_of_shared_call(trace_place(trace, leftover->stack), trace_place(trace, evidence->fault.stack));
    OWNED char *text = stack_frame_text(trace_stack(trace, leftover->stack), depth);
    WRITE(cause_place, "%s", text);
    evidence->result->cause_lead_length = (int)strlen(evidence->result->cause_place);
}

static bool finds_driver_leak(Evidence *evidence) {
    const Leftover *worst = NULL;
    const char *proof = NULL;
    unsigned objects = 0;
    bool has_gone_on =
        lifetimes_went_on(&evidence->baseline->clean.lifetimes, &evidence->lifetimes, evidence->fault.seq);
    for (size_t i = 0; i < evidence->lifetimes.leftover_count; i++) {
        const Leftover *leftover = &evidence->lifetimes.leftovers[i];
        unsigned object = (unsigned)api_kind_is_transient(leftover->kind) << leftover->kind;
        bool is_worse = !worst || outweighs(leftover, worst);
        const char *found = is_worse || object & ~objects ? proof_of_leak(evidence, leftover, has_gone_on) : NULL;
        objects |= found ? object : 0;
        if (found && is_worse) {
            worst = leftover;
            proof = found;
        }
    }
    if (!worst)
        return false;
    OWNED char *one = leaked_text(worst, 0);
    OWNED char *all = leaked_text(worst, objects);
    blame_stack(evidence, worst->stack);
    WRITE(reason, "%s %s; it is from %s", one, proof, evidence->result->cause_place);
    WRITE(cause, "it leaks %s", all);
    if (evidence->baseline->is_suite && is_of_failed_call(evidence, worst))
        blame_loser(evidence, worst);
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
    return (!evidence->ending.death && finds_driver_leak(evidence)) ||
           (evidence->ending.kind == END_WELL &&
            blame_tensors(evidence, &evidence->story.left_over,
                          "are neither used again nor freed, as in the clean run"));
}

bool finds_held_tensors(Evidence *evidence) {
    return blame_tensors(
        evidence, &evidence->story.held,
        "stay alive during the retry, held by the exception's traceback; retry after the except block");
}

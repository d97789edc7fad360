/* expect.retry. A chain is the attempts at one request, from an injected failure until it succeeds. */
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/store/routine.h"
#include "tool/analysis/expectations.h"
#include "tool/analysis/judgement.h"
#include "tool/analysis/pauses.h"
#include "tool/analysis/retries.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    Request request;
    uint64_t repeats;
    uint64_t attempts[MAX_EVIDENCE]; /* The first ones, and last of all the latest. */
    uint64_t last_seq, idle_at_last_attempt;
    Pause pauses[3];         /* The latest first. */
    uint64_t other_size_seq; /* The first later attempt that differs from it in its size alone, or 0. */
} Chain;

typedef struct {
    const Expectation *expected;
    Trace *trace;
    const Index *scheduler_readings;
    bool has_met_fault;
    Index threads, open; /* Idleness by thread, and OpenRequests by thread and call. */
    Judgement of_unsettled;
    uint64_t first_unsettled;
} Judge;

static Judgement citing(const Chain *chain, Judgement judgement) {
    for (uint64_t i = 0; i <= chain->repeats && i < MAX_EVIDENCE; i++)
        judgement_cite(&judgement, chain->attempts[i]);
    return judgement;
}

static const SchedulerReading *reading_at(const Judge *judge, uint64_t seq) {
    return as_pointer(index_get(judge->scheduler_readings, seq));
}

static Judgement judge_repeat(const Judge *judge, Chain *chain, uint64_t seq, uint64_t pause) {
    const Expectation *expected = judge->expected;
    Pause *pauses = chain->pauses;
    pauses[2] = pauses[1];
    pauses[1] = pauses[0];
    pauses[0] = pause_between(pause, reading_at(judge, chain->last_seq), reading_at(judge, seq));
    chain->repeats++;
    chain->attempts[chain->repeats < MAX_EVIDENCE ? chain->repeats : MAX_EVIDENCE - 1] = seq;
    if (chain->repeats > expected->within)
        return citing(chain, unmet("%s was repeated more than %" PRIu64 " time%s in a row", chain->request.api->name,
                                   expected->within, text_plural(expected->within)));
    if (pause < expected->pause_ns)
        return citing(chain, unmet("%s was repeated after a pause of %s, and %s is needed", chain->request.api->name,
                                   duration_rounded(pause).text, duration_rounded(expected->pause_ns).text));
    if (expected->pause_ns && pauses_shrink(pauses))
        return citing(chain, unmet("the pause before repeating %s shrank from %s to %s%s", chain->request.api->name,
                                   duration_rounded(pauses[1].least_ns).text,
                                   duration_rounded(pause_at_most(&pauses[0], &pauses[1])).text,
                                   reading_at(judge, seq) ? ""
                                                          : "; this kernel does not tell how long a thread waits for a "
                                                            "core, so load could be the cause"));
    return (Judgement){.is_met = true};
}

static Judgement never_repeated(const Chain *chain) {
    if (!chain->other_size_seq)
        return citing(chain,
                      unmet("%s failed, and its thread never made it again, from that line or with those arguments",
                            chain->request.api->name));
    Judgement judgement =
        citing(chain, unmet("%s failed, and its thread made it again only with another size; if that is "
                            "its way to retry, add any_size = true",
                            chain->request.api->name));
    judgement_cite(&judgement, chain->other_size_seq);
    return judgement;
}

/* The earliest chain that is left open decides. */
static void judge_unsettled(Judge *judge, const Chain *chain) {
    if ((chain->repeats && !judge->expected->must_succeed) ||
        (judge->first_unsettled && judge->first_unsettled < chain->attempts[0]))
        return;
    judge->first_unsettled = chain->attempts[0];
    judge->of_unsettled =
        !chain->repeats ? never_repeated(chain)
                        : citing(chain, unmet("%s was given up after %" PRIu64 " repeat%s", chain->request.api->name,
                                              chain->repeats, text_plural(chain->repeats)));
}

static Judgement judge_attempt(Judge *judge, const TraceCall *row, uint64_t idle) {
    Request request = request_of(judge->trace, row);
    OpenRequests *open =
        index_object(&judge->open, hash_word((uint64_t)row->thread << 16, request.api->id), sizeof *open);
    Chain *alike = open_requests_find(open, &request, RETRY_OF_ANY_SIZE);
    Chain *chain = judge->expected->allows_other_size ? alike : open_requests_find(open, &request, RETRY_AS_IT_WAS);
    Judgement judgement = {.is_met = true};
    if (alike && alike != chain && !alike->other_size_seq)
        alike->other_size_seq = row->seq;
    if (chain) {
        judgement = judge_repeat(judge, chain, row->seq, idle - chain->idle_at_last_attempt);
    } else if (trace_call_injected(row) && trace_call_failed(row)) {
        chain = heap_zeroed(sizeof *chain);
        *chain = (Chain){request, .attempts = {row->seq}};
        OWNED Chain *oldest = open_requests_add(open, &chain->request);
        if (oldest)
            judge_unsettled(judge, oldest);
        judge->has_met_fault = true;
    } else {
        return judgement;
    }
    chain->idle_at_last_attempt = idle;
    chain->last_seq = row->seq;
    if (row->finished && !trace_call_failed(row)) {
        open_requests_remove(open, &chain->request);
        free(chain);
    }
    return judgement;
}

Judgement judge_retry(const Expectation *expectation, const FinishedRun *run) {
    Judgement judgement = {.is_met = true};
    Judge judge = {expectation, run->trace, run->scheduler_readings, .of_unsettled = judgement};
    trace_seek(run->trace, 0);
    for (TraceCall row; judgement.is_met && trace_next_call(run->trace, &row);) {
        uint64_t idle = idleness_until(index_object(&judge.threads, (uint64_t)row.thread, sizeof(Idleness)), &row);
        if (expectation->calls.has[row.call.variant->call->id] && !trace_call_is_probe(run->trace, &row))
            judgement = judge_attempt(&judge, &row, idle);
    }
    FOR_EACH_OBJECT (const OpenRequests, open, &judge.open)
        for (size_t i = 0; i < open->count; i++)
            judge_unsettled(&judge, (const Chain *)open->items[i]);
    index_free_objects(&judge.open, open_requests_end);
    index_free_objects(&judge.threads, NULL);
    if (!judge.has_met_fault && !run->is_one_of_many)
        return unmet("no failure was injected into it, so no retry was tested");
    return judgement.is_met ? judge.of_unsettled : judgement;
}

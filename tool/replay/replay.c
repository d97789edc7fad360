#include "tool/replay/replay.h"

#include "core/common/files.h"
#include "core/common/heap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void take_in(ReplayResult *result, const Outcome *outcome) {
    __typeof__(&result->skips[0][0]) skips = &result->skips[outcome->call][outcome->reason];
    if (outcome->had_failed)
        APPEND(result->failures, result->failure_count) = *outcome;
    if (outcome->kind == OUTCOME_DIVERGED)
        APPEND(result->divergences, result->divergence_count) = *outcome;
    if (outcome->kind == OUTCOME_SKIPPED) {
        result->skipped++;
        if (!skips->count++ || outcome->seq < skips->first_seq)
            skips->first_seq = outcome->seq;
    }
    if (outcome->kind == OUTCOME_HUNG)
        result->hang = *outcome;
    if (outcome->kind == OUTCOME_CRASHED)
        say("error: the replay crashed in call %" PRIu64 ", %s: %s", outcome->seq, api_calls[outcome->call].name,
            strsignal(outcome->replayed));
}

static int by_seq(const void *a, const void *b) {
    uint64_t left = ((const Outcome *)a)->seq;
    uint64_t right = ((const Outcome *)b)->seq;
    return (left > right) - (left < right);
}

/* Returns the last. */
static Outcome read_outcomes(const char *path, ReplayResult *result) {
    FILE *file = fopen(path, "rbe");
    Outcome outcome = {0};
    while (file && fread(&outcome, sizeof outcome, 1, file) == 1 && outcome.call < API_CALL_COUNT &&
           outcome.reason < SKIP_REASON_COUNT && outcome.maker < MAKER_COUNT && outcome.cause.kind < CAUSE_COUNT)
        take_in(result, &outcome);
    if (file)
        fclose(file);
    if (result->failures)
        qsort(result->failures, result->failure_count, sizeof outcome, by_seq);
    if (result->divergences)
        qsort(result->divergences, result->divergence_count, sizeof outcome, by_seq);
    return outcome;
}

int replay_execute(Run *run, const char *trace_path, const ReplaySettings *settings, ReplayResult *result) {
    OWNED char *replayer = installed_path("cufault-replay");
    OWNED char *settings_path = session_path(run->session, "settings");
    OWNED char *outcomes_path = session_path(run->session, "outcomes");
    if (!file_write(settings_path, settings, sizeof *settings)) {
        say("error: cannot write %s: %s", settings_path, strerror(errno));
        return STATUS_TROUBLE;
    }
    int status = run_execute(run, (char *[]){replayer, (char *)trace_path, settings_path, outcomes_path, NULL});
    Outcome last = read_outcomes(outcomes_path, result);
    result->calls = last.seq;
    if (run->end.was_interrupted && status)
        return status;
    if (run->end.signal)
        say("error: the replayer was killed: %s", strsignal(run->end.signal));
    return result->hang.seq || (!status && last.kind == OUTCOME_FINISHED) ? 0 : STATUS_TROUBLE;
}

void replay_result_clear(ReplayResult *result) {
    free(result->divergences);
    free(result->failures);
    memset(result, 0, sizeof *result);
}

void replay_tally_add(ReplayTally *tally, ReplayResult *result) {
    for (const Outcome *failure = result->failures; failure && failure < result->failures + result->failure_count;
         failure++)
        if (failure->kind == OUTCOME_SAME)
            index_put(&tally->comebacks, failure->seq, index_get(&tally->comebacks, failure->seq) + 1);
    bool has_diverged = result->divergence_count || result->hang.seq;
    if (!tally->diverged_runs) {
        replay_result_clear(&tally->shown);
        tally->shown = *result;
        memset(result, 0, sizeof *result);
    }
    tally->runs++;
    tally->diverged_runs += has_diverged;
    replay_result_clear(result);
}

void replay_tally_clear(ReplayTally *tally) {
    replay_result_clear(&tally->shown);
    index_clear(&tally->comebacks);
}

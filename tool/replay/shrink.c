#include "tool/replay/shrink.h"

#include "core/api/errors.h"
#include "core/common/clock.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/collector/rewrite.h"
#include "tool/replay/needs.h"

#include <inttypes.h>

typedef struct {
    const Shrinking *request;
    Needs needs;
    bool *best, *candidate, *pinned; /* A flag for each call. */
    size_t best_count;
    uint64_t flaws; /* Calls of the best that diverge or are skipped. A candidate may not have more. */
    uint64_t replays, said_ns;
    Outcome last_try;
    ReplayResult result;
    int status; /* Not 0 once it has to stop. */
} Shrinker;

static size_t count_kept(const Shrinker *shrinker, const bool *is_kept) {
    size_t count = 0;
    for (size_t place = 0; place < shrinker->needs.count; place++)
        count += is_kept[place];
    return count;
}

static bool write_subset(Shrinker *shrinker, const bool *is_kept, const char *path, bool replaces) {
    OWNED uint64_t *seqs = NULL;
    Rewrite rewrite = {.inputs = &shrinker->request->input, .input_count = 1, .output = path, .replaces = replaces};
    Problem problem;
    for (size_t place = 0; place < shrinker->needs.count; place++)
        if (is_kept[place])
            APPEND(seqs, rewrite.only_count) = shrinker->needs.calls[place].seq;
    rewrite.only = seqs;
    if (rewrite_traces(&rewrite, &problem))
        return true;
    say("error: %s", problem.text);
    shrinker->status = STATUS_TROUBLE;
    return false;
}

static bool has_the_failure(Shrinker *shrinker, size_t count) {
    const ReplayResult *result = &shrinker->result;
    const Outcome *last = result->failure_count ? &result->failures[result->failure_count - 1] : NULL;
    if (!last || last->seq != count)
        return false;
    shrinker->last_try = *last;
    return last->kind == OUTCOME_SAME && last->cause.kind == shrinker->needs.failure.cause.kind &&
           result->divergence_count + result->skipped <= shrinker->flaws;
}

/* A candidate that crashes or hangs the driver merely does not have the failure. */
static bool replay_candidate(Shrinker *shrinker, size_t count) {
    Run run;
    Problem problem;
    RunOptions options = shrinker->request->run;
    options.is_quiet = true;
    options.seed += shrinker->replays++;
    replay_result_clear(&shrinker->result);
    if (!run_begin(&run, &options, &problem)) {
        say("error: %s", problem.text);
        shrinker->status = STATUS_TROUBLE;
    }
    OWNED char *path = shrinker->status ? NULL : session_path(run.session, "candidate.db");
    if (path && write_subset(shrinker, shrinker->candidate, path, false)) {
        int status = replay_execute(&run, path, &shrinker->request->settings, &shrinker->result);
        if (run.end.was_interrupted || run.is_troubled || run.is_spoilt)
            shrinker->status = status ? status : STATUS_TROUBLE;
    }
    run_end(&run);
    return !shrinker->status && has_the_failure(shrinker, count);
}

static void say_progress(Shrinker *shrinker) {
    if (clock_ns(CLOCK_MONOTONIC) - shrinker->said_ns < SECOND)
        return;
    shrinker->said_ns = clock_ns(CLOCK_MONOTONIC);
    say("shrinking: %zu calls left after %" PRIu64 " replay%s", shrinker->best_count, shrinker->replays,
        text_plural(shrinker->replays));
}

/* Makes the candidate the best, if it has the failure. */
static bool try_candidate(Shrinker *shrinker) {
    size_t count = count_kept(shrinker, shrinker->candidate);
    bool fails = false;
    if (!shrinker->candidate[shrinker->needs.count - 1] || count == shrinker->best_count)
        return false;
    for (uint64_t round = 0; round < shrinker->request->repeat && !fails && !shrinker->status; round++)
        fails = replay_candidate(shrinker, count);
    if (fails) {
        memcpy(shrinker->best, shrinker->candidate, shrinker->needs.count);
        shrinker->best_count = count;
        shrinker->flaws = shrinker->result.divergence_count + shrinker->result.skipped;
    }
    if (shrinker->best_count)
        say_progress(shrinker);
    return fails;
}

static void pin_what_the_failure_needs(Shrinker *shrinker, bool with_likely) {
    memset(shrinker->pinned, false, shrinker->needs.count);
    shrinker->pinned[shrinker->needs.count - 1] = true;
    needs_complete(&shrinker->needs, shrinker->pinned, with_likely);
}

/* Tries to do without each run of `chunk` calls in turn, and without whatever needs them. */
static bool remove_chunks(Shrinker *shrinker, size_t chunk, bool with_likely) {
    size_t total = shrinker->needs.count;
    size_t before = shrinker->best_count;
    pin_what_the_failure_needs(shrinker, with_likely);
    for (size_t place = 0; place < total && !shrinker->status;) {
        memcpy(shrinker->candidate, shrinker->best, total);
        for (size_t removed = 0; place < total && removed < chunk; place++) {
            if (shrinker->candidate[place] && !shrinker->pinned[place])
                removed++;
            shrinker->candidate[place] &= shrinker->pinned[place];
        }
        needs_prune(&shrinker->needs, shrinker->candidate, with_likely);
        try_candidate(shrinker);
    }
    return shrinker->best_count < before;
}

/* Most failures need only the calls that they name. If not, all that came before is the start. */
static bool find_start(Shrinker *shrinker) {
    pin_what_the_failure_needs(shrinker, true);
    memcpy(shrinker->candidate, shrinker->pinned, shrinker->needs.count);
    if (try_candidate(shrinker))
        return true;
    memset(shrinker->candidate, true, shrinker->needs.count);
    shrinker->flaws = UINT64_MAX;
    return try_candidate(shrinker);
}

static void say_it_does_not_occur(const Shrinker *shrinker) {
    const Outcome *failure = &shrinker->needs.failure;
    const Outcome *here = &shrinker->last_try;
    if (here->kind == OUTCOME_SKIPPED && here->reason != SKIP_DEPENDS_ON_DIVERGENCE &&
        here->reason != SKIP_DRIVER_TOO_OLD) {
        say("error: call %" PRIu64 ", %s, cannot be replayed on any machine, so it cannot be shrunk; cufault replay "
            "says why, and cufault check explains it",
            failure->seq, api_calls[failure->call].name);
        return;
    }
    OWNED char *instead = here->seq && here->kind == OUTCOME_DIVERGED
                              ? heap_format("returns %s", error_name(here->replayed).text)
                              : heap_copy("cannot be made");
    say("error: call %" PRIu64
        ", %s, failed with %s when it was recorded, but %s here. Shrink it on the machine where it fails%s",
        failure->seq, api_calls[failure->call].name, error_name(failure->recorded).text, instead,
        shrinker->request->repeat > 1 ? "" : "; if it comes and goes, add --repeat");
}

static void finish(Shrinker *shrinker) {
    const Shrinking *request = shrinker->request;
    const Outcome *failure = &shrinker->needs.failure;
    if (!write_subset(shrinker, shrinker->best, request->output, request->replaces))
        return;
    say("%s%s has %zu call%s, of %zu, and ends in %s = %s: %s", shrinker->status ? "stopped early; " : "",
        request->output, shrinker->best_count, text_plural(shrinker->best_count), shrinker->needs.count,
        api_calls[failure->call].name, error_name(failure->recorded).text, cause_text(failure->cause.kind));
    if (shrinker->flaws)
        say("warning: the failure also needs %" PRIu64 " call%s that went differently here", shrinker->flaws,
            text_plural(shrinker->flaws));
}

int shrink(const Shrinking *shrinking, Trace *trace) {
    OWNED Shrinker *shrinker = heap_zeroed(sizeof *shrinker);
    Problem problem;
    shrinker->request = shrinking;
    if (!needs_find(trace, shrinking->failure, &shrinker->needs, &problem)) {
        say("error: %s", problem.text);
        needs_free(&shrinker->needs);
        return STATUS_TROUBLE;
    }
    size_t total = shrinker->needs.count;
    OWNED bool *flags = heap_zeroed(3 * total);
    shrinker->best = flags;
    shrinker->candidate = flags + total;
    shrinker->pinned = flags + 2 * total;
    if (find_start(shrinker)) {
        for (size_t chunk = shrinker->best_count; chunk > 1 && !shrinker->status;)
            remove_chunks(shrinker, chunk = ((chunk < shrinker->best_count ? chunk : shrinker->best_count) + 1) / 2,
                          true);
        while (remove_chunks(shrinker, 1, false)) {
        }
        finish(shrinker);
    } else if (!shrinker->status) {
        say_it_does_not_occur(shrinker);
        shrinker->status = STATUS_TROUBLE;
    }
    replay_result_clear(&shrinker->result);
    needs_free(&shrinker->needs);
    return shrinker->status;
}

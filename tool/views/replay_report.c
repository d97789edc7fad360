#include "tool/views/replay_report.h"

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/replay/verdict.h"
#include "tool/views/call_text.h"
#include "tool/views/doubt_report.h"
#include "tool/views/json.h"

#include "tool/views/likeness.h"
#include <inttypes.h>

enum { MOST_LISTED = 20 };

static const char *const skip_reasons[SKIP_REASON_COUNT] = {
    [SKIP_DEPENDS_ON_DIVERGENCE] = "it depends on a call that went differently here",
    [SKIP_UNKNOWN_OBJECT] = "it uses memory or a handle that is not live in the trace",
    [SKIP_OTHER_PROCESS] = "it uses something shared by another process",
    [SKIP_NEEDS_CODE] = "it failed because of the program's kernel code, which a trace does not hold",
    [SKIP_NOT_CAPTURED] = "one of its arguments was unreadable, or too long to record",
    [SKIP_UNFINISHED] = "it never returned",
    [SKIP_AFTER_SHUTDOWN] = "it was made after the driver had shut down",
    [SKIP_DRIVER_TOO_OLD] = "this driver does not have it",
    [SKIP_TOO_LARGE] = "it needs more host memory than a replay sets aside",
    [SKIP_AFTER_CUT] = "it comes after the place where the trace was cut",
    [SKIP_SAME_DEVICE] = "its two devices are one here",
    [SKIP_ONLY_RECORDED] = "cufault records calls of its kind, but does not replay them"};

static void print_site(FILE *out, Trace *trace, int64_t stack_id) {
    const Place *place = trace_place(trace, stack_id);
    if (place->depth)
        fprintf(out, " %s %s", place_preposition(place), place->text);
}

static void print_both_results(FILE *out, const Outcome *outcome) {
    fprintf(out, "call %" PRIu64 ", %s: recorded %s%s, here %s%s", outcome->seq, api_calls[outcome->call].name,
            error_name(outcome->recorded).text, outcome->was_injected ? " (injected)" : "",
            error_name(outcome->replayed).text, outcome->maker == MADE_BY_WAIT ? ", from waiting for it" : "");
}

static void print_details(FILE *out, Trace *trace, const Outcome *outcome) {
    TraceCall row;
    trace_seek(trace, outcome->seq);
    if (!trace_next_call(trace, &row))
        return;
    fputs("\n  ", out);
    print_call(out, &row.call);
    fputc('\n', out);
    print_frames(out, trace_stack(trace, outcome->stack), FRAMES_FOLDED, "  ");
}

static void print_memory(FILE *out, const Outcome *outcome) {
    const MemoryReading *then = &outcome->memory;
    fprintf(out, "  the process held %s on device %d", size_rounded(then->held).text, then->device);
    if (then->total)
        fprintf(out, "; %s of %s was free then", size_rounded(then->free).text, size_rounded(then->total).text);
    if (outcome->total_here)
        fprintf(out, "; %s of %s is free here", size_rounded(outcome->free_here).text,
                size_rounded(outcome->total_here).text);
    fputc('\n', out);
}

static void print_divergences(FILE *out, Trace *trace, const ReplayResult *result) {
    for (size_t i = 0; i < result->divergence_count && i < MOST_LISTED; i++) {
        print_both_results(out, &result->divergences[i]);
        if (i) {
            print_site(out, trace, result->divergences[i].stack);
            fputc('\n', out);
        } else {
            print_details(out, trace, result->divergences);
            print_memory(out, result->divergences);
        }
    }
    if (result->divergence_count > MOST_LISTED)
        fprintf(out, "and %zu more divergences, which --json lists\n", result->divergence_count - MOST_LISTED);
}

/* Returns how many calls that were. Every program of the CUDA runtime makes some after the shutdown. */
static uint64_t print_skips(FILE *out, const ReplayResult *result) {
    uint64_t total = 0;
    for (size_t id = 0; id < API_CALL_COUNT; id++) {
        for (size_t reason = 0; reason < SKIP_REASON_COUNT; reason++) {
            uint64_t count = reason == SKIP_AFTER_SHUTDOWN ? 0 : result->skips[id][reason].count;
            total += count;
            if (count)
                fprintf(out, "skipped %s %" PRIu64 " time%s, from call %" PRIu64 ": %s\n", api_calls[id].name, count,
                        text_plural(count), result->skips[id][reason].first_seq, skip_reasons[reason]);
        }
    }
    return total;
}

static void print_verdict(FILE *out, const ReplayReport *report, const Outcome *failure, uint64_t count) {
    static const char *const blames[] = {"the program's misuse", "memory pressure", "the recording platform",
                                         "inconclusive"};
    Verdict verdict = verdict_of(failure, report->tally);
    OWNED char *next = verdict_next_command(verdict, failure, report->settings, report->trace_path, report->conditions);
    fprintf(out, "verdict on call %" PRIu64 ", %s = %s", failure->seq, api_calls[failure->call].name,
            error_name(failure->recorded).text);
    print_site(out, report->trace, failure->stack);
    if (count > 1)
        fprintf(out, ", and %" PRIu64 " more like it", count - 1);
    fprintf(out, ": %s\n  %s%s", blames[verdict.blame], failure->was_injected ? "it was injected, and " : "",
            verdict.evidence);
    if (report->tally->runs > 1)
        fprintf(out, " (back in %" PRIu64 " of %" PRIu64 " replays)", verdict.comebacks, report->tally->runs);
    bool needs_no_cause = failure->was_injected && failure->cause.kind == CAUSE_UNKNOWN;
    if (!needs_no_cause && (verdict.blame != BLAME_PLATFORM || !cause_is_misuse(failure->cause.kind)))
        fprintf(out, "; %s", cause_text(failure->cause.kind));
    if (failure->cause.acquired)
        fprintf(out, " (acquired by call %" PRIu64 "%s", failure->cause.acquired, failure->cause.released ? "" : ")");
    if (failure->cause.acquired && failure->cause.released)
        fprintf(out, ", released by call %" PRIu64 ")", failure->cause.released);
    if (failure->cause.kind == CAUSE_FULL_CARD || failure->cause.kind == CAUSE_NEARLY_FULL_CARD)
        fprintf(out, " (%s free)", size_rounded(failure->memory.free).text);
    if (failure->maker == MADE_BY_LIMIT)
        fputs("\n  --pressure none shows whether this card would have room", out);
    fputs("\n  next: ", out);
    text_print(out, next);
    fputc('\n', out);
}

static void print_verdicts(FILE *out, const ReplayReport *report) {
    const ReplayResult *result = &report->tally->shown;
    OWNED Likeness *likes = like_failures(report->trace, report->tally);
    size_t kinds = 0;
    for (size_t i = 0; i < result->failure_count; i++)
        if (likes[i].leader == i && needs_verdict(&result->failures[i]) && kinds++ < MOST_LISTED)
            print_verdict(out, report, &result->failures[i], likes[i].count);
    if (kinds > MOST_LISTED)
        fprintf(out, "and %zu more kinds of failure, which --json lists\n", kinds - MOST_LISTED);
}

void replay_report_text(FILE *out, const ReplayReport *report) {
    const ReplayTally *tally = report->tally;
    const ReplayResult *result = &tally->shown;
    print_doubts(out, report->recorded_doubts, NULL);
    print_divergences(out, report->trace, result);
    if (result->hang.seq) {
        fprintf(out, "call %" PRIu64 ", %s, had not returned after %s, so the replay ended there", result->hang.seq,
                api_calls[result->hang.call].name, duration_rounded(report->settings->timeout_ns).text);
        print_details(out, report->trace, &result->hang);
    }
    uint64_t skipped = print_skips(out, result);
    fprintf(out, "%" PRIu64 " call%s: %zu diverged, %" PRIu64 " skipped\n", result->calls, text_plural(result->calls),
            result->divergence_count, skipped);
    if (tally->runs > 1)
        fprintf(out, "%" PRIu64 " of %" PRIu64 " replays diverged%s\n", tally->diverged_runs, tally->runs,
                tally->diverged_runs ? "; the first of them is shown" : "");
    print_verdicts(out, report);
    if (report->recorded_signal)
        fprintf(
            out,
            "the recorded program died of a signal (%s), which a replay cannot show; cufault check may explain it\n",
            strsignal(report->recorded_signal));
}

static json_t *json_outcome(const Outcome *outcome) {
    static const char *const makers[MAKER_COUNT] = {"driver", "limit", "force", "wait"};
    return json_pack("{sI ss si so ss}", "seq", (json_int_t)outcome->seq, "name", api_calls[outcome->call].name,
                     "recorded", error_code(outcome->recorded), "replayed",
                     outcome->kind == OUTCOME_SAME || outcome->kind == OUTCOME_DIVERGED
                         ? json_integer(error_code(outcome->replayed))
                         : json_null(),
                     "made_by", makers[outcome->maker]);
}

static json_t *json_failure(const ReplayReport *report, const Outcome *failure, const Outcome *leader) {
    Verdict verdict = verdict_of(leader, report->tally);
    OWNED char *next = verdict_next_command(verdict, leader, report->settings, report->trace_path, report->conditions);
    json_t *object = json_outcome(failure);
    json_object_set_new(object, "verdict", json_string(blame_name(verdict.blame)));
    json_object_set_new(object, "cause", json_string(cause_text(failure->cause.kind)));
    json_object_set_new(object, "came_back", json_integer((json_int_t)verdict_of(failure, report->tally).comebacks));
    json_object_set_new(object, "next", json_text(next));
    return object;
}

static json_t *json_skips(const ReplayResult *result) {
    json_t *skips = json_array();
    for (size_t id = 0; id < API_CALL_COUNT; id++)
        for (size_t reason = 0; reason < SKIP_REASON_COUNT; reason++)
            if (result->skips[id][reason].count)
                json_array_append_new(skips, json_pack("{ss sI sI ss}", "name", api_calls[id].name, "count",
                                                       (json_int_t)result->skips[id][reason].count, "first_seq",
                                                       (json_int_t)result->skips[id][reason].first_seq, "reason",
                                                       skip_reasons[reason]));
    return skips;
}

void replay_report_json(FILE *out, const ReplayReport *report) {
    const ReplayResult *result = &report->tally->shown;
    json_t *divergences = json_array();
    json_t *failures = json_array();
    for (size_t i = 0; i < result->divergence_count; i++) {
        json_t *divergence = json_outcome(&result->divergences[i]);
        json_object_del(divergence, "made_by");
        json_array_append_new(divergences, divergence);
    }
    OWNED Likeness *likes = like_failures(report->trace, report->tally);
    for (size_t i = 0; i < result->failure_count; i++)
        json_array_append_new(failures, json_failure(report, &result->failures[i], &result->failures[likes[i].leader]));
    Doubts doubts = {0};
    doubts_add_all(&doubts, report->recorded_doubts);
    doubts_add_all(&doubts, report->own_doubts);
    json_print(out,
               json_pack("{sI sI sI so so so so sI sI so so sO}", "calls", (json_int_t)result->calls, "diverged",
                         (json_int_t)result->divergence_count, "skipped", (json_int_t)result->skipped, "divergences",
                         divergences, "skips", json_skips(result), "failures", failures, "hang",
                         result->hang.seq ? json_outcome(&result->hang) : json_null(), "runs",
                         (json_int_t)report->tally->runs, "diverged_runs", (json_int_t)report->tally->diverged_runs,
                         "machines", json_machine_differences(report->machines, "recorded", "here"), "doubts",
                         json_doubts(&doubts), "expectations", report->expectations));
    doubts_free(&doubts);
    fputc('\n', out);
}

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/common/text.h"
#include "tool/analysis/check/unchecked.h"
#include "tool/analysis/ending.h"
#include "tool/analysis/expectations.h"
#include "tool/sweep/evidence.h"
#include "tool/sweep/sites.h"

#include <inttypes.h>
#include <sys/param.h>

/* That of the case's own fault; or NULL if any of its faults did not come. Its own rules are the last, and one of them
 * is enough, since the first rank that fails may end the others. */
static const Tally *tally_of_fault(const Evidence *evidence) {
    const Scoreboard *scoreboard = evidence->trial->run.scoreboard;
    const Tally *own = NULL;
    for (size_t i = scoreboard_rule_count(scoreboard), seen = 0; i > 0; i--) {
        const Tally *tally = &scoreboard->tallies[i - 1];
        if (strcmp(tally->label.where, SWEEP_RULE_NAME) != 0)
            continue;
        bool is_own = ++seen <= evidence->item->rule_count;
        if (!is_own && !tally_was_delivered(tally))
            return NULL;
        if (is_own && tally_was_delivered(tally))
            own = tally;
    }
    return own;
}

static bool has_idle_fault(const Scoreboard *scoreboard) {
    for (size_t i = 0, count = scoreboard_rule_count(scoreboard); i < count; i++)
        if (!strcmp(scoreboard->tallies[i].label.where, SWEEP_RULE_NAME) && !scoreboard->tallies[i].fired)
            return true;
    return false;
}

static Fault find_fault(const Evidence *evidence) {
    const SweepCase *item = evidence->item;
    Index by_place = {0};
    Fault found = {0};
    trace_seek(evidence->trace, 0);
    for (TraceCall row; trace_next_call(evidence->trace, &row);) {
        Fault *here =
            index_object(&by_place, hash_word(hash_word(1, (uint64_t)row.stack), (uint64_t)row.thread), sizeof *here);
        here->first_seq = here->first_seq ? here->first_seq : row.seq;
        if (!trace_call_injected(&row)) {
            here->earlier_seq = row.seq;
            continue;
        }
        bool is_delivery = row.remark->injection == INJECTION_DELIVERED;
        bool is_its_kind =
            item->is_deferred ? is_delivery : !is_delivery && !strcmp(row.call.variant->call->name, item->call);
        /* A full card also refuses what a framework asks for in order to report the failure. */
        if (found.seq && item->has_full_card && evidence->baseline->is_suite &&
            !trace_place(evidence->trace, row.stack)->own.is_own)
            continue;
        if (case_is_card(item) || (is_its_kind && !strcmp(row.remark->rule, SWEEP_RULE_NAME)))
            found = (Fault){row.stack, row.thread, row.seq, here->first_seq, here->earlier_seq};
    }
    index_free_objects(&by_place, NULL);
    return found;
}

/* Only a rule with `reach` keeps fates. Any other's error has reached own code if the program saw it at all. */
static CaseReach reach_of(const Evidence *evidence, const Tally *tally, int64_t stack) {
    bool is_followed = tally->fates[FATE_UNKNOWN] || tally->fates[FATE_ABSORBED];
    if (tally->fates[FATE_REACHED_OWN_CODE] || trace_place(evidence->trace, stack)->is_own_call ||
        (!is_followed && evidence->story.has_reached_own_code))
        return CASE_REACHED;
    bool is_absorbed = is_followed ? !tally->fates[FATE_UNKNOWN] : evidence->story.last_part == PART_KEPT;
    return is_absorbed ? CASE_ABSORBED : CASE_REACH_UNKNOWN;
}

/* How the run ended has verdicts of its own, and an injected error is no mistake of the program's. */
static bool finds_misuse(Evidence *evidence) {
    for (size_t i = 0; i < evidence->findings.count; i++) {
        const Finding *finding = evidence->findings.items[i];
        bool is_about_ending = finding->rule->is_about_whole_run || finding->rule->is_about_failure;
        bool is_error =
            finding->severity == SEVERITY_ERROR ||
            (finding->rule == &ignored_error_rule &&
             lifetimes_missed_allocation(&evidence->baseline->clean.lifetimes, &evidence->lifetimes, finding->seq));
        if (!is_error || is_about_ending)
            continue;
        /* A stale error leads with the failure that left it, but the mistake is not to have cleared that. */
        bool is_the_fault = finding->rule != &stale_error_rule && was_injected(evidence->trace, finding->seq);
        if (is_the_fault || !finding_is_new(evidence, finding))
            continue;
        because(evidence, VERDICT_MISUSE, "%s [%s]", finding->message, finding->rule->name);
        blame_stack(evidence, finding->stack);
        return true;
    }
    return false;
}

static Judgement run_predicate(void *script, Callback predicate, PastCallReader *read, void *source) {
    return script_judge(script, predicate, read, source);
}

static bool has_met_its_fault(const Evidence *evidence) {
    return case_is_card(evidence->item) || tally_of_fault(evidence);
}

static bool finds_unmet_expectation(Evidence *evidence) {
    const Trial *trial = evidence->trial;
    const ScriptResult *made = script_result(trial->script);
    FinishedRun finished = {.run_predicate = run_predicate,
                            .script = trial->script,
                            .has_met_fault = scoreboard_has_fault(trial->run.scoreboard),
                            .is_one_of_many = true,
                            .trace = evidence->trace,
                            .scheduler_readings = &trial->run.recorded.scheduler_readings,
                            .status = trial->status};
    for (size_t i = 0; i < made->expectation_count; i++) {
        Judgement judgement = judge(&made->expectations[i], &finished);
        if (judgement.is_met)
            continue;
        because(evidence, VERDICT_FAILED, "the expectation at %s is unmet%s%s", made->expectations[i].where,
                *judgement.why ? ": " : "", judgement.why);
        return true;
    }
    return false;
}

/* The program's status says nothing of these, and neither does a way to give up that was allowed. */
static bool finds_dead_worker(Evidence *evidence) {
    const Trial *trial = evidence->trial;
    const Baseline *baseline = evidence->baseline;
    bool is_of_thread = reports_go_beyond(&trial->words.of_dead_threads, baseline->clean.dead_threads);
    bool is_of_process = trial->status ? evidence->last->is_passed_on && evidence->last->is_from_handler
                                       : trial->uncaught_exceptions > baseline->clean.uncaught_exceptions;
    if (!is_of_thread && !is_of_process)
        return false;
    if (is_of_thread)
        evidence->last = &trial->words.of_dead_threads.which;
    because(evidence, VERDICT_FAILED, "an exception ended one of its threads or workers");
    if (*evidence->last->type)
        blame_exception(evidence);
    WRITE(message, "%.500s", evidence->last->message);
    return true;
}

static bool suite_ended_in_order(const Evidence *evidence) {
    return evidence->baseline->is_suite && evidence->ending.kind == END_IN_ORDER;
}

/* Nothing else shows it: the program's calls are the clean run's, but for the allocation. */
static CaseVerdict judge_unchecked_allocation(Evidence *evidence) {
    UncheckedAllocation found = unchecked_find(&evidence->baseline->clean.lifetimes, &evidence->lifetimes);
    /* A test that fails has noticed something, and a later one may make the same launch. */
    if (!found.launch_stack || (!found.is_seen && suite_ended_in_order(evidence)))
        return VERDICT_RECOVERED;
    const char *launch = trace_place_text(evidence->trace, found.launch_stack);
    if (found.is_seen)
        return because(evidence, VERDICT_MISUSE,
                       "it goes on as if %s had not failed, and the kernel of %s lacks that memory [%s]",
                       evidence->item->call, launch, ignored_error_rule.name);
    return because(evidence, VERDICT_INCONCLUSIVE,
                   "it goes on as if %s had not failed, and launches a kernel whose parameters cannot be read, in %s",
                   evidence->item->call, launch);
}

static bool finds_left_context(Evidence *evidence) {
    const CleanRun *clean = &evidence->baseline->clean;
    LeftContext left =
        context_find_left(&clean->contexts, evidence->trace, &clean->sites, evidence->baseline->is_suite);
    if (!left.switch_stack)
        return false;
    if (left.device == left.usual_device || left.device < 0 || left.usual_device < 0)
        because(evidence, VERDICT_MISUSE,
                "a failed call leaves another context current, where the clean run goes back");
    else
        because(evidence, VERDICT_MISUSE,
                "a failed call leaves device %d current, where the clean run goes back to device %d", left.device,
                left.usual_device);
    blame_stack(evidence, left.switch_stack);
    return true;
}

static bool finds_same_attempts(Evidence *evidence) {
    if (!evidence->story.has_same_attempts)
        return false;
    because(evidence, VERDICT_MISUSE,
            "on a card that stays full, each retry asks for the same size, with nothing freed and no pause");
    return true;
}

/* It may have been swallowed further out, or have led to a status that is allowed. A test fails in order for want of a
 * result, but not because the code under test cannot go on after its own handler. */
static bool finds_mistake(Evidence *evidence) {
    const Story *story = &evidence->story;
    bool is_later = !*story->mistake && suite_ended_in_order(evidence);
    const char *mistake = is_later ? story->later_mistake : story->mistake;
    if (!*mistake || is_allowed_text(evidence->settings, mistake))
        return false;
    OWNED char *masked = secrets_masked(mistake);
    because(evidence, VERDICT_FAILED, "%s raises %.*s", is_later ? "it goes on after its handler, and" : "a handler",
            (int)strcspn(mistake, ":"), mistake);
    WRITE(message, "%.*s", (int)strcspn(masked, "\n"), masked);
    return true;
}

static CaseVerdict judge_run(Evidence *evidence) {
    const Trial *trial = evidence->trial;
    const char *who = trial->run.end.was_stopped ? "--drive" : "it";
    if (evidence->ending.kind == END_CRASH)
        return judge_crash(evidence);
    if (evidence->ending.kind == END_HANG)
        return judge_hang(evidence, who);
    if (finds_misuse(evidence) || finds_left_context(evidence) || finds_same_attempts(evidence))
        return VERDICT_MISUSE;
    if (finds_held_tensors(evidence))
        return VERDICT_LEAK;
    bool has_dead_worker = finds_dead_worker(evidence);
    if (has_dead_worker || evidence->ending.kind == END_BAD_EXIT) {
        evidence->result->ending = ending_for_memory(evidence);
        return has_dead_worker ? VERDICT_FAILED : judge_bad_status(evidence, who);
    }
    if (finds_mistake(evidence))
        return VERDICT_FAILED;
    bool gave_up = evidence->ending.kind == END_IN_ORDER;
    bool may_do_less = evidence->item->has_full_card || evidence->item->is_added;
    if (!gave_up && !may_do_less && evidence->settings->compares_output &&
        trial->capture.output_hash != evidence->baseline->clean.output_hash)
        return because(evidence, VERDICT_WRONG_OUTPUT, "its standard output differs from the clean run's");
    if (finds_leak(evidence))
        return VERDICT_LEAK;
    if (!may_do_less && has_met_its_fault(evidence) && finds_unmet_expectation(evidence))
        return VERDICT_FAILED;
    CaseVerdict by_launches = judge_unchecked_allocation(evidence);
    if (by_launches != VERDICT_RECOVERED)
        return by_launches;
    /* It is excused, unless other cases show that the error has escaped from a handler. */
    if (gave_up && evidence->baseline->is_suite && (evidence->result->ending = ending_for_memory(evidence)))
        return judge_bad_status(evidence, who);
    if (gave_up && evidence->baseline->is_suite)
        WRITE(reason, "a test failed in order");
    else if (gave_up)
        WRITE(reason, "%s gave up in a way that is allowed, with status %d", who, trial->status);
    else if (!may_do_less &&
             (evidence->result->leaves_work_out = work_was_left_out(&evidence->baseline->clean.work, evidence->trace)))
        WRITE(reason, "it recovered by leaving GPU work out");
    return VERDICT_RECOVERED;
}

static bool has_sanitizer_report(const Evidence *evidence) {
    return reports_go_beyond(&evidence->trial->words.of_sanitizers, evidence->baseline->clean.sanitizer_reports) ||
           evidence->ending.death == SANITIZER_KILLED;
}

static CaseVerdict blame_sanitizer(Evidence *evidence) {
    const char *report = evidence->trial->words.of_sanitizers.which.message;
    if (!*report)
        return because(evidence, VERDICT_CRASH, "a sanitizer ended one of its processes, and reported elsewhere");
    WRITE(message, "%.500s", report);
    return because(evidence, evidence->ending.kind == END_CRASH ? VERDICT_CRASH : VERDICT_FAILED,
                   "a sanitizer reports \"%.160s\"", report);
}

/* Bytes that were withheld or never recorded can lead to any ending, so they come before how the run ended. */
static CaseVerdict judge_with_playback(Evidence *evidence) {
    const Playback *playback = &evidence->trial->run.playback;
    if (has_sanitizer_report(evidence))
        return blame_sanitizer(evidence);
    if (playback->skipped)
        return because(evidence, VERDICT_FAILED, "it skips work: %s", playback->skipped);
    CaseVerdict verdict = judge_run(evidence);
    OWNED char *reason = heap_copy(evidence->result->reason);
    if (verdict_is_bad(verdict) && playback->unrecorded) {
        WRITE(reason, "%.300s, perhaps only for want of results: %s", reason, playback->unrecorded_tally);
        WRITE(cause, "it goes wrong without recorded results: %s", playback->unrecorded);
        return VERDICT_INCONCLUSIVE;
    }
    if (verdict_is_bad(verdict) && verdict != VERDICT_LEAK && verdict != VERDICT_MISUSE && playback->guess)
        return because(evidence, VERDICT_INCONCLUSIVE, "%.300s, perhaps only because %s", reason, playback->guess);
    bool has_passed = verdict == VERDICT_RECOVERED && !evidence->trial->status;
    if (has_passed && playback->dropped)
        return because(evidence, VERDICT_INCONCLUSIVE, "it passes, but %s", playback->dropped);
    if (has_passed && !playback->unrecorded && playback->has_played_after_fault &&
        playback->played < evidence->baseline->clean.played_results)
        return because(evidence, VERDICT_INCONCLUSIVE,
                       "it passes, but with fewer steps than the clean run, so it may have got the results of others");
    if (playback->unrecorded)
        WRITE(message, "%s", playback->unrecorded_tally);
    else if (verdict_is_bad(verdict) && playback->explanation)
        WRITE(reason, "%.300s; %s", reason, playback->explanation);
    return verdict;
}

/* No error comes out anywhere. The program goes wrong far from the work that it did not wait for, so that is named. */
static CaseVerdict judge_stall(Evidence *evidence) {
    CaseVerdict verdict = judge_with_playback(evidence);
    OWNED char *cause = heap_copy(evidence->result->cause);
    WRITE(cause, "with %.60s stalled, %.300s", evidence->item->call, cause);
    return verdict;
}

static CaseVerdict blame_doubt(Evidence *evidence) {
    const Doubt *doubt = evidence->trial->run.doubts.items;
    while (doubt_effect(doubt->kind, CLAIM_RECOVERED) == EFFECT_SAID)
        doubt++;
    OWNED char *text = doubt_text(doubt);
    return because(evidence, VERDICT_INCONCLUSIVE, "%.900s [%s]", text, doubt_name(doubt->kind));
}

/* The clean run passed with nothing injected, so even a way to give up that is allowed is a bad end here. */
static CaseVerdict judge_without_fault(Evidence *evidence) {
    const Trial *trial = evidence->trial;
    CaseVerdict verdict = judge_with_playback(evidence);
    if (!verdict_is_bad(verdict) && evidence->ending.kind != END_WELL)
        verdict = judge_bad_status(evidence, "it");
    evidence->result->has_missed_fault = has_idle_fault(trial->run.scoreboard);
    OWNED char *cause = heap_copy(evidence->result->cause);
    if (verdict_is_bad(verdict)) {
        WRITE(cause, "without meeting its fault, %.400s", cause);
        return verdict;
    }
    bool has_missed = evidence->result->has_missed_fault;
    WRITE(reason, "%s", has_missed ? "this run did not get there" : "nothing waited for that work");
    WRITE(cause, "%s", has_missed ? CAUSE_UNMET : "");
    return VERDICT_NOT_REACHED;
}

static CaseVerdict weigh(Evidence *evidence) {
    const Run *run = &evidence->trial->run;
    const Tally *tally = tally_of_fault(evidence);
    Problem problem;
    WRITE(cause_place, "%s", evidence->item->place);
    evidence->result->cause_lead_length = MIN(evidence->item->lead_length, (int)strlen(evidence->result->cause_place));
    if (run->is_spoilt)
        return has_sanitizer_report(evidence) ? blame_sanitizer(evidence) : blame_doubt(evidence);
    if (!(evidence->trace = trace_open(run->options.trace->path, &problem)) ||
        !check_calls(evidence->trace, &evidence->baseline->clean.sites, &evidence->findings, &evidence->lifetimes,
                     &problem))
        return because(evidence, VERDICT_INCONCLUSIVE, "%.1000s", problem.text);
    OwnCode own = {.globs = run->options.own_globs, .working_folder = run->session->working_folder};
    story_read(&evidence->story, &evidence->trial->notes, &evidence->baseline->clean.survivors, &own);
    own_code_forget(&own);
    if (!has_met_its_fault(evidence))
        return judge_without_fault(evidence);
    if (case_is_stall(evidence->item))
        return judge_stall(evidence);
    evidence->fault = find_fault(evidence);
    int64_t stack = evidence->fault.stack;
    if (stack)
        blame_stack(evidence, stack);
    if (tally && !case_is_card(evidence->item))
        evidence->result->reach = reach_of(evidence, tally, stack);
    return judge_with_playback(evidence);
}

/* Says which handler a bad verdict is about, and lets a run pass that may end for want of memory. */
static CaseVerdict settle_with_handlers(Evidence *evidence, CaseVerdict verdict) {
    CaseResult *result = evidence->result;
    Story *story = &evidence->story;
    if (verdict == VERDICT_INCONCLUSIVE || !verdict_is_bad(verdict))
        result->ending = ENDING_OTHER;
    result->is_excused = result->ending && (evidence->settings->allows_unhandled || evidence->item->has_full_card ||
                                            suite_ended_in_order(evidence));
    bool is_orderly =
        result->ending && !(result->ending == ENDING_GAVE_UP && story->last_part != PART_RAISED && !story->final);
    if (verdict_is_bad(verdict) && verdict != VERDICT_INCONCLUSIVE && !is_orderly && !result->is_excused)
        story_blame(story, verdict == VERDICT_LEAK || verdict == VERDICT_MISUSE);
    memcpy(result->encounters, story->encounters, sizeof result->encounters);
    result->encounter_count = story->count;
    if (verdict != VERDICT_RECOVERED && !result->is_excused)
        return verdict;
    return case_is_card(evidence->item) && evidence->trial->status ? VERDICT_GAVE_UP : VERDICT_RECOVERED;
}

CaseVerdict case_verdict_of(const SweepSettings *settings, const Baseline *baseline, const SweepCase *item,
                            const Trial *trial, CaseResult *result) {
    Evidence evidence = {settings,
                         baseline,
                         item,
                         trial,
                         result,
                         .last = &trial->words.ending,
                         .ending = trial_ending(settings, baseline, item, trial)};
    CaseVerdict verdict = weigh(&evidence);
    /* Of a run that passed, or that was stopped for its ranks, the last line says nothing of what went wrong. */
    bool is_launchers = trial->run.session && trial->run.session->has_mismatch && !evidence.last->own_line;
    if (verdict_is_bad(verdict) && !has_sanitizer_report(&evidence) && !*result->message && !is_launchers &&
        ((trial->status && !suite_ended_in_order(&evidence)) || verdict == VERDICT_CRASH ||
         verdict == VERDICT_WRONG_OUTPUT))
        snprintf(result->message, sizeof result->message, "%.500s", evidence.last->message);
    if (verdict == VERDICT_RECOVERED)
        result->cause[0] = result->cause_place[0] = '\0';
    verdict = settle_with_handlers(&evidence, verdict);
    findings_free(&evidence.findings);
    lifetimes_clear(&evidence.lifetimes);
    trace_close(evidence.trace);
    return verdict;
}

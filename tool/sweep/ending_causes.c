/* How a case's run ended, and the words for a bad end. */
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/sweep/evidence.h"

#include <inttypes.h>
#include <signal.h>

static bool is_traceback_at_blamed_line(const Evidence *evidence) {
    const Frame *own = evidence->blamed ? &evidence->blamed->own : &NO_FRAME;
    return own->line && own->line == evidence->last->own_line &&
           !strcmp(text_file_name(own->file), text_file_name(evidence->last->own_file));
}

bool is_allowed_text(const SweepSettings *settings, const char *text) {
    for (size_t i = 0; i < settings->allowed_output_count; i++)
        if (regexec(&settings->allowed_outputs[i], text, 0, NULL, 0) == 0)
            return true;
    return false;
}

static bool said_allowed_words(const SweepSettings *settings, const Trial *trial) {
    const LastWords *words = &trial->words;
    return is_allowed_text(settings, words->whole_ending) &&
           (!*words->complaint || is_allowed_text(settings, words->complaint));
}

/* Not with a status that is allowed, nor with one that a worker of the clean run has too. */
static int status_of_failed_worker(const SweepSettings *settings, const Baseline *baseline, const ProgramEnd *end) {
    for (int status = 1; status < (int)COUNT_OF(end->failed_workers.pids); status++)
        if (end->failed_workers.pids[status] && !baseline->clean.failed_workers.pids[status] &&
            !settings->run.allowed_statuses[status])
            return status;
    return 0;
}

/* With --allow-output, a signal is allowed only after those words; but nobody has chosen words for an added fault. */
Ending trial_ending(const SweepSettings *settings, const Baseline *baseline, const SweepCase *item,
                    const Trial *trial) {
    const ProgramEnd *end = &trial->run.end;
    const Session *session = trial->run.session;
    bool said_words = said_allowed_words(settings, trial);
    bool is_shells_report = ending_of(&(EndEvidence){.status = trial->status}).death;
    /* The others then wait for that rank, until a launcher that is slow to look ends them. */
    bool has_lost_rank = session->has_mismatch && trial->uncaught_exceptions > baseline->clean.uncaught_exceptions;
    /* Catch2 may exit with the number of failures, and no shell comes in between where a test was selected. */
    bool may_give_up = (item->is_added || baseline->is_suite) && (!is_shells_report || item->test_number);
    /* That is how C++ gives up at an error that it does not expect, and how a test's own thread fails. */
    const Throw *last = &trial->run.last_throw;
    bool may_abort = (item->is_added && (last->end == THROW_LEFT_MAIN || last->end == THROW_LEFT_THREAD)) ||
                     (baseline->is_suite && last->end == THROW_LEFT_THREAD && last->top_file &&
                      index_get(&baseline->top_files, last->top_file));
    return ending_of(&(EndEvidence){
        .status = trial->status,
        .signal = has_lost_rank ? 0 : end->signal,
        .worker_signal = end->crashes > baseline->clean.crashes ? (int)session->crash_signal : 0,
        .sanitized_pid = end->sanitizer_kills > baseline->clean.sanitizer_kills ? session->sanitized_pid : 0,
        .failed_status = said_words || may_give_up ? 0 : status_of_failed_worker(settings, baseline, end),
        .timed_out = end->timed_out || (session->has_mismatch && !has_lost_rank),
        .is_status_allowed =
            settings->run.allowed_statuses[trial->status & 255] || (said_words && !is_shells_report) || may_give_up,
        .allowed_signals =
            (said_words || item->is_added || !settings->allowed_output_count ? settings->allowed_signals : 0) |
            (uint64_t)may_abort << SIGABRT,
        .must_workers_live = true});
}

static int64_t process_of(Trace *trace, int64_t id) {
    TraceThread thread;
    return trace_thread(trace, id, &thread) ? thread.process : 0;
}

/* After the last fault, by its thread or by any of its process. */
static bool launched_after_fault(Trace *trace, bool in_any_thread) {
    int64_t thread = 0;
    int64_t process = 0;
    bool has_launched = false;
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row);) {
        if (trace_call_injected(&row)) {
            thread = row.thread;
            process = process_of(trace, thread);
            has_launched = false;
        } else if (!has_launched && row.call.variant->call->call_class == CLASS_LAUNCH && trace_call_succeeded(&row)) {
            has_launched = row.thread == thread || (in_any_thread && process_of(trace, row.thread) == process);
        }
    }
    return has_launched;
}

CaseEnding ending_for_memory(const Evidence *evidence) {
    const Story *story = &evidence->story;
    return story->has_raised ? story_ending(story, evidence->item, launched_after_fault(evidence->trace, true))
                             : ENDING_OTHER;
}

void blame_exception(Evidence *evidence) {
    const LastMessage *words = evidence->last;
    const char *error = strcmp(evidence->item->error, "OUT_OF_MEMORY") ? evidence->item->error : "out of memory";
    OWNED char *type = *words->code ? heap_format("%s (%s)", words->type, words->code) : heap_copy(words->type);
    if (case_is_stall(evidence->item))
        WRITE(cause, "it raises %s", type);
    else if (words->is_from_handler)
        WRITE(cause, "a handler raises %s", type);
    else if (strstr(words->type, "MemoryError") || strstr(words->type, "bad_alloc"))
        WRITE(cause, "nothing handles %s", type);
    else if (evidence->story.has_raised ? story_has_gone_on(&evidence->story)
                                        : launched_after_fault(evidence->trace, false))
        WRITE(cause, "it goes on after %s, and later raises %s", error, type);
    else
        WRITE(cause, "%s escapes as %s", error, type);
    if (!words->own_line || case_is_stall(evidence->item) || is_traceback_at_blamed_line(evidence))
        return;
    WRITE(cause_place, "%.390s:%" PRIu32 " in %s", words->own_file, words->own_line, words->own_function);
    evidence->result->cause_lead_length = (int)strlen(evidence->result->cause_place);
}

/* These two rules tell why a run ended as it did, even where they cannot be sure. */
static void blame_runtime(Evidence *evidence) {
    for (size_t i = 0; i < evidence->findings.count; i++) {
        const Finding *finding = evidence->findings.items[i];
        if ((finding->rule != &stale_error_rule && finding->rule != &shutdown_rule) || !finding->leads_with_fatal)
            continue;
        WRITE(cause, "%.100s; %s [%s]", evidence->result->reason, finding->message, finding->rule->name);
        return;
    }
}

/* A throw inside noexcept is one mistake, whichever line has led to it. */
static void blame_throw(Evidence *evidence) {
    const Throw *last = &evidence->trial->run.last_throw;
    const char *type = evidence->last->type;
    if (last->end == THROW_IN_NOEXCEPT) {
        WRITE(cause, "%s was thrown inside a noexcept function, such as a destructor", type);
        WRITE(cause_place, "%s", last->place);
        evidence->result->cause_lead_length = (int)strlen(last->place);
    } else if (last->end) {
        WRITE(cause, "nothing catches %s, so it leaves %s", type, last->end == THROW_LEFT_MAIN ? "main" : "its thread");
    } else {
        WRITE(cause, "%.300s, after %s was thrown", evidence->result->reason, type);
    }
}

CaseVerdict judge_crash(Evidence *evidence) {
    const char *who = evidence->ending.death == PROGRAM_DIED ? "it" : "one of its processes";
    CaseVerdict verdict =
        because(evidence, VERDICT_CRASH, "%s died of a signal: %s", who, signal_name(evidence->ending.signal));
    if (*evidence->last->type)
        blame_throw(evidence);
    blame_runtime(evidence);
    /* RMM's error has another name, and that of its base in its message. */
    if (evidence->ending.death == PROGRAM_DIED && evidence->ending.signal == SIGABRT && *evidence->last->type &&
        evidence->trial->run.last_throw.end != THROW_IN_NOEXCEPT &&
        (strstr(evidence->last->type, "bad_alloc") || strstr(evidence->trial->words.whole_ending, "std::bad_alloc")))
        evidence->result->ending = ENDING_UNHANDLED;
    return verdict;
}

CaseVerdict judge_bad_status(Evidence *evidence, const char *who) {
    int of_worker = evidence->ending.failed_status;
    CaseVerdict verdict =
        because(evidence, VERDICT_FAILED, "%s ended with status %d", of_worker ? "one of its ranks or workers" : who,
                of_worker ? of_worker : evidence->trial->status);
    if (*evidence->last->type)
        blame_exception(evidence);
    else if (*evidence->last->message)
        WRITE(cause, "%.100s, after \"%.160s\"", evidence->result->reason, evidence->last->message);
    blame_runtime(evidence);
    return verdict;
}

CaseVerdict judge_hang(Evidence *evidence, const char *who) {
    const Run *run = &evidence->trial->run;
    /* A full card goes on to other lines than the handler's. And a launcher may be slow to see that a rank has died. */
    bool may_have_died = (run->end.stood_still && evidence->item->has_full_card) || run->session->has_mismatch;
    if (may_have_died && ending_for_memory(evidence) == ENDING_UNHANDLED)
        evidence->result->ending = ENDING_UNHANDLED;
    bool has_dead_thread =
        reports_go_beyond(&evidence->trial->words.of_dead_threads, evidence->baseline->clean.dead_threads);
    if (has_dead_thread)
        evidence->last = &evidence->trial->words.of_dead_threads.which;
    if (run->session->has_mismatch)
        return because(evidence, VERDICT_HANG, "its ranks part ways: %.511s", run->session->mismatch);
    if (run->end.stood_still)
        return because(evidence, VERDICT_HANG, "all its threads wait for ever%s",
                       has_dead_thread ? ", since an exception has ended one" : "");
    return because(evidence, VERDICT_HANG, "%s was still running after %s%s", who,
                   duration_rounded(run->options.supervision.time_limit_ns).text,
                   run->end.paused_ns ? ", not counting its own pauses" : "");
}

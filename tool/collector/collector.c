#include "core/common/heap.h"
#include "core/store/routine.h"
#include "recorder/ticks.h"
#include "tool/collector/collector_private.h"
#include "tool/collector/cores.h"
#include "tool/collector/results.h"
#include "tool/collector/thinning.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A commit costs about as much as a thousand calls, and a full disk loses at most one of these. */
enum { CALLS_PER_COMMIT = 32768 };

/* With --keep-last, a thread may be ahead of the collector by about as many calls, or by this many words. */
enum { LEAST_BACKLOG = 1 << 20, WORDS_PER_CALL = 8 };

Collector *collector_create(Session *session, TraceWriter *writer, const CollectorOptions *options) {
    Collector *collector = heap_zeroed(sizeof *collector);
    collector->session = session;
    collector->writer = writer;
    collector->keep_last = options->keep_last;
    collector->own_symbols = options->symbols ? NULL : symbols_create(library_needs_lines);
    intake_begin(&collector->intake, session, writer, options->max_size,
                 options->symbols ? options->symbols : collector->own_symbols);
    collector->merger.intake = &collector->intake;
    return collector;
}

static void end_intake(Collector *collector) {
    merger_free(&collector->merger);
    intake_end(&collector->intake);
    if (collector->own_symbols)
        symbols_destroy(collector->own_symbols);
}

void collector_abandon(Collector *collector) {
    index_free_objects(&collector->intake.scheduler_readings, NULL);
    end_intake(collector);
    writer_close(collector->writer);
    free(collector);
}

Collector *collector_start(Session *session, const CollectorOptions *options, const Facts *facts, Problem *problem) {
    TraceWriter *writer = writer_create(options->path, options->replaces, problem);
    if (!writer)
        return NULL;
    ticks_begin(session);
    session->records = true;
    session->results_cap = options->results_cap;
    Facts recording = {0};
    facts_add_all(&recording, facts);
    facts_set(&recording, FACT_STATE, "recording");
    facts_set(&recording, FACT_STARTED_NS, "%" PRIu64, clock_ns(CLOCK_REALTIME));
    facts_set(&recording, FACT_SPOOL, "%s", session->folder);
    facts_set(&recording, FACT_SPOOL_ORIGIN, "%" PRIu64, session->origin_ticks);
    if (options->max_size)
        facts_set(&recording, FACT_MAX_SIZE, "%" PRIu64, options->max_size);
    if (options->keep_last) {
        facts_set(&recording, FACT_KEEP_LAST, "%" PRIu64, options->keep_last);
        session->most_backlog = MAX(LEAST_BACKLOG, options->keep_last * WORDS_PER_CALL);
    }
    writer_set_facts(writer, 1, &recording);
    facts_free(&recording);
    if (!writer_commit(writer, problem)) {
        writer_close(writer);
        unlink(options->path);
        return NULL;
    }
    if (options->is_temporary)
        writer_skip_sync(writer);
    return collector_create(session, writer, options);
}

uint64_t collector_thin(const Collector *collector, TraceWriter *writer, uint64_t keep_last) {
    Living living = {0};
    merger_find_living(&collector->merger, &living);
    uint64_t kept = thin_trace(writer, collector->session, keep_last, &living);
    index_clear(&living.processes);
    index_clear(&living.threads);
    return kept;
}

/* A pass reads all that is left, so as many calls again come first. The next of them may be a failure, which needs
 * those before it. */
static void thin_if_due(Collector *collector) {
    uint64_t last_seq = builder_last_seq(collector->intake.builder);
    if (!collector->keep_last || last_seq < MAX(collector->next_thinning, CALLS_PER_COMMIT))
        return;
    uint64_t kept =
        collector_thin(collector, collector->writer, MAX(collector->keep_last, MOMENTS_CALLS_AROUND_FAILURE));
    collector->next_thinning = last_seq + MAX(kept, CALLS_PER_COMMIT);
}

bool collector_store_some(Collector *collector, bool is_last) {
    ticks_calibrate(collector->session);
    size_t taken = merger_advance(&collector->merger, collector->failed ? 0 : CALLS_PER_COMMIT, is_last);
    if (collector->failed)
        return false;
    collector->session->collector_beats += taken > 0;
    merger_write_progress(&collector->merger);
    thin_if_due(collector);
    if (writer_commit(collector->writer, &collector->failure)) {
        merger_trim_spool(&collector->merger);
        return taken == CALLS_PER_COMMIT;
    }
    collector->failed = true;
    collector->session->keep = KEEP_NOTHING;
    return false;
}

bool collector_work(Collector *collector) {
    cpu_set_t busy;
    merger_find_busy_cores(&collector->merger, &busy);
    cores_leave(&busy);
    return collector_store_some(collector, false);
}

bool collector_close_trace(TraceWriter *writer, const Facts *ending, const char *loss, Doubts *doubts,
                           Problem *problem) {
    Facts stored = {0};
    Facts closing = {0};
    trace_facts(writer_trace(writer), 1, &stored);
    facts_add_all(&closing, ending);
    if (*facts_text(&stored, FACT_CUT_AFTER))
        facts_set(&closing, FACT_CUT_AFTER, "%s", facts_text(&stored, FACT_CUT_AFTER));
    else if (loss)
        facts_set(&closing, FACT_CUT_AFTER, "%" PRIu64, writer_last_seq(writer));
    bool is_cut = *facts_text(&closing, FACT_CUT_AFTER);
    if (is_cut)
        facts_set(&closing, FACT_CUT_REASON, "%s", loss ? loss : facts_text(&stored, FACT_CUT_REASON));
    facts_set(&closing, FACT_STATE, is_cut ? "cut" : "complete");
    writer_set_facts(writer, 1, &closing);
    writer_remove_fact(writer, 1, FACT_SPOOL);
    writer_remove_fact(writer, 1, FACT_SPOOL_ORIGIN);
    doubts_free(doubts);
    facts_add_all(&stored, &closing);
    doubts_from_facts(doubts, &stored, 1);
    facts_free(&stored);
    facts_free(&closing);
    return writer_finish(writer, problem);
}

static bool has_every_call(const Collector *collector, const Facts *ending, Problem *loss) {
    const Session *session = collector->session;
    const char *lost = facts_text(ending, doubt_key(DOUBT_LOST_CALLS));
    if (*lost)
        return PROBLEM(loss, "%s", lost);
    if (session->cut_errno)
        return PROBLEM(loss, "the spool in the temporary folder could not be written: %s",
                       strerror((int)session->cut_errno));
    if (collector->merger.has_lost_lane)
        return PROBLEM(loss, MERGER_LOST_LANE);
    return !collector->merger.met_damage ||
           PROBLEM(loss, "the spool was damaged, perhaps by a wild pointer in the program");
}

static uint64_t count_routine_failures(const Intake *intake, Trace *trace) {
    uint64_t count = 0;
    for (size_t i = 0; i < intake->unsure_count; i++) {
        TraceCall row;
        trace_seek(trace, intake->unsure_failures[i]);
        /* One that --keep-last has dropped was nearly always routine, or it would have stayed. */
        if (trace_next_call(trace, &row) && (row.dropped_before || trace_call_is_routine(trace, &row)))
            count++;
    }
    return count;
}

bool collector_finish(Collector *collector, const Facts *ending, CollectorSummary *summary, Problem *problem) {
    /* A process that outlives the run would keep this loop going for ever. */
    collector->session->keep = KEEP_NOTHING;
    while (collector_store_some(collector, true)) {
    }
    Problem loss;
    bool is_whole = has_every_call(collector, ending, &loss);
    const Intake *intake = &collector->intake;
    TraceWriter *writer = collector->writer;
    *summary = (CollectorSummary){.calls = intake->calls,
                                  .failures = intake->failures,
                                  .lacks_lines = line_survey_wants_lines(&intake->lines),
                                  .scheduler_readings = intake->scheduler_readings};
    if (collector->keep_last && !collector->failed)
        collector_thin(collector, writer, collector->keep_last);
    end_intake(collector);
    if (collector->keep_last && !collector->failed)
        writer_compact(writer);
    bool is_readable = true;
    Facts closing = {0};
    facts_add_all(&closing, ending);
    if (collector->session->results_cap && !collector->failed && writer_commit(writer, &collector->failure))
        collect_results(collector->session, writer, &closing);
    if (!collector->failed &&
        collector_close_trace(writer, &closing, is_whole ? NULL : loss.text, &summary->doubts, &collector->failure)) {
        summary->failures -= count_routine_failures(intake, writer_trace(writer));
        summary->results = facts_number(&closing, FACT_RESULTS_COUNT);
        summary->result_bytes = facts_number(&closing, FACT_RESULTS_BYTES);
    } else {
        summary->calls = 0;
        writer_abandon_uncommitted(writer);
        is_readable = collector_close_trace(writer, ending, collector->failure.text, &summary->doubts, problem);
    }
    facts_free(&closing);
    if (writer_file_is_gone(writer)) {
        is_readable = PROBLEM(problem, "the trace was deleted or moved while it was being written");
        summary->calls = 0;
    }
    writer_close(writer);
    free(collector);
    return is_readable;
}

void collector_summary_free(CollectorSummary *summary) {
    doubts_free(&summary->doubts);
    index_free_objects(&summary->scheduler_readings, NULL);
}

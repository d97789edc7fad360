/* Finishes a trace whose collector was killed. */
#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/collector/collector_private.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* The trace may be a stranger's, and the folder that it names is about to be deleted. */
static Session *open_own_spool(const Facts *facts) {
    const char *folder = facts_text(facts, FACT_SPOOL);
    struct stat status;
    if (!text_starts_with(text_file_name(folder), SESSION_FOLDER_PREFIX) || lstat(folder, &status) != 0 ||
        !S_ISDIR(status.st_mode) || (status.st_uid != geteuid() && geteuid() != 0))
        return NULL;
    Session *session = session_open(folder);
    if (session &&
        (strcmp(session->folder, folder) != 0 || session->origin_ticks != facts_number(facts, FACT_SPOOL_ORIGIN))) {
        session_close(session);
        return NULL;
    }
    return session;
}

static bool repair_without_spool(TraceWriter *writer, const Facts *facts, const Facts *ending, Problem *problem) {
    builder_finish(builder_create(writer));
    Doubts doubts = {0};
    if (collector_close_trace(writer, ending, "its recorder was killed, and its spool is gone", &doubts, problem))
        problem_describe(problem,
                         "the spool %s is gone, on another machine or from another cufault version; the trace can be "
                         "read, but is cut after call %" PRIu64,
                         facts_text(facts, FACT_SPOOL), writer_last_seq(writer));
    doubts_free(&doubts);
    writer_close(writer);
    return false;
}

/* The program's processes may have noted doubts that cufault did not live to see. */
static bool finish_repair(Collector *collector, const Facts *repaired, Problem *problem) {
    Doubts noted = {0};
    Facts ending = {0};
    CollectorSummary summary;
    session_doubts(collector->session, &noted);
    doubts_to_facts(&noted, &ending);
    facts_add_all(&ending, repaired);
    bool is_whole = collector_finish(collector, &ending, &summary, problem);
    const Doubt *cut = doubts_find(&summary.doubts, DOUBT_CUT_TRACE);
    if (is_whole && cut) {
        OWNED char *text = doubt_text(cut);
        is_whole = PROBLEM(problem, "%s", text);
    }
    collector_summary_free(&summary);
    doubts_free(&noted);
    facts_free(&ending);
    return is_whole;
}

static bool repair(TraceWriter *writer, const Facts *facts, const Facts *ending, Problem *problem) {
    Session *session = open_own_spool(facts);
    if (!session)
        return repair_without_spool(writer, facts, ending, problem);
    Collector *collector = collector_create(session, writer,
                                            &(CollectorOptions){.max_size = facts_number(facts, FACT_MAX_SIZE),
                                                                .keep_last = facts_number(facts, FACT_KEEP_LAST)});
    merger_advance(&collector->merger, 0, false);
    uint32_t live_pid = merger_live_pid(&collector->merger);
    if (!live_pid)
        live_pid = (uint32_t)session_live_member(session);
    while (!live_pid && collector_store_some(collector, true)) {
    }
    if (live_pid || collector->failed) { /* Everything stays as it is, for another try. */
        *problem = collector->failure;
        if (live_pid)
            problem_describe(problem,
                             "the program is still running, as process %" PRIu32 "; repair the trace when it has ended",
                             live_pid);
        collector_abandon(collector);
        session_close(session);
        return false;
    }
    bool whole = finish_repair(collector, ending, problem);
    session_destroy(session, false);
    return whole;
}

RepairOutcome collector_repair(const char *path, Problem *problem) {
    Trace *finished = trace_open(path, problem);
    if (finished) {
        trace_close(finished);
        return REPAIR_NOT_NEEDED;
    }
    TraceWriter *writer = writer_reopen(path, problem);
    if (!writer)
        return REPAIR_FAILED;
    Facts facts = {0};
    Facts ending = {0};
    trace_facts(writer_trace(writer), 1, &facts);
    facts_set(&ending, FACT_REPAIRED, "1");
    RepairOutcome outcome = trace_check(writer_trace(writer), problem) ? REPAIR_DONE : REPAIR_FAILED;
    if (outcome == REPAIR_FAILED || strcmp(facts_text(&facts, FACT_STATE), "recording") != 0)
        writer_close(writer);
    else if (!repair(writer, &facts, &ending, problem))
        outcome = REPAIR_FAILED;
    facts_free(&ending);
    facts_free(&facts);
    return outcome;
}

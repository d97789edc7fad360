/* Ranks whose operations on a communicator do not match. The simulated NCCL has seen that, and ended the run. */
#include "core/common/text.h"
#include "tool/analysis/check/walk.h"

typedef struct {
    bool has_looked, is_in_mismatch; /* Its run's facts are searched once, and not at each launch. */
    uint64_t operations, last_operation, last_failure;
} Rank;

static void follow_success(Walk *walk) {
    Rank *rank = PROCESS_STATE(walk);
    if (!rank->has_looked)
        rank->is_in_mismatch = *facts_text(&walk->process->walked.run->facts, FACT_COLLECTIVE_MISMATCH);
    rank->has_looked = true;
    if (!rank->is_in_mismatch || !walk->row->kernel || !walk->api->work ||
        !text_starts_with(trace_text(walk->trace, walk->row->kernel), "nccl"))
        return;
    rank->operations++;
    rank->last_operation = walk->row->seq;
}

static void follow_failure(Walk *walk) {
    if (trace_call_injected(walk->row) || walk->row->result == CUDA_ERROR_OUT_OF_MEMORY)
        ((Rank *)PROCESS_STATE(walk))->last_failure = walk->row->seq;
}

static void report(Walk *walk, const TraceRun *run) {
    const char *mismatch = facts_text(&run->facts, FACT_COLLECTIVE_MISMATCH);
    if (!*mismatch)
        return;
    Finding *finding = walk_find_for_run(walk, SEVERITY_ERROR, 0, 0, run);
    finding_say(finding, "%.511s", mismatch);
    FOR_EACH_OBJECT (const Process, process, &walk->walker.processes) {
        const Rank *rank = STATE_IN(walk, process);
        if (process->walked.run != run || !rank->operations)
            continue;
        finding_detail(finding, rank->last_operation, "the last of the %" PRIu64 " operations of process %" PRId64,
                       rank->operations, (int64_t)process->walked.pid);
        if (rank->last_failure)
            finding_detail(finding, rank->last_failure, "its last failure, which may have made the ranks part");
    }
    finding_fix(finding,
                "have all ranks make the same calls: to skip a batch, let them agree on that with an all-reduce");
}

const CheckRule collective_mismatch_rule = {"collective-mismatch",
                                            .is_about_whole_run = true,
                                            .process_size = sizeof(Rank),
                                            .follow_success = follow_success,
                                            .follow_failure = follow_failure,
                                            .explain_run = report};

/* For the rules that explain how a run ended. */
#include "tool/analysis/check/walk.h"

enum { MOST_THREADS = 8 };

Ending walk_ending(const Walk *walk, const TraceRun *run) {
    EndEvidence evidence = end_evidence_of(&run->facts);
    const bool *allowed = walk->options.allowed_statuses;
    evidence.is_status_allowed |= allowed && run->exit_status < 256 && allowed[run->exit_status];
    return ending_of(&evidence);
}

/* A program that the simulator could not serve has not failed by any fault of its own. */
void walk_each_run(Walk *walk, void (*visit)(Walk *walk, const TraceRun *run)) {
    const Doubts *doubts = &walk->findings->doubts;
    if (doubts_find(doubts, DOUBT_NO_RUNTIME) || doubts_find(doubts, DOUBT_NOT_SIMULATED) ||
        doubts_find(doubts, DOUBT_RESULTS_MISFIT))
        return;
    for (int64_t id = 0; (id = trace_next_run(walk->trace, id));)
        if (!walker_run(&walk->walker, id)->is_shrunk)
            visit(walk, walker_run(&walk->walker, id));
}

bool walk_has_explained(const Walk *walk, const TraceRun *run, EndKind kind) {
    for (size_t i = 0; i < walk->findings->count; i++) {
        const Finding *finding = walk->findings->items[i];
        bool is_error = finding->severity == SEVERITY_ERROR;
        bool explains = kind == END_CRASH ? is_error && finding->rule->explains_crash
                                          : is_error || finding->rule->explains_bad_exit;
        if (explains && !finding->is_suppressed && (!finding->run || (run && finding->run == run->id)))
            return true;
    }
    return false;
}

Finding *walk_find_for_run(Walk *walk, Severity severity, uint64_t seq, int64_t stack, const TraceRun *run) {
    Finding *finding = walk_find_at(walk, severity, seq, stack, (uint64_t)run->id);
    finding->run = run->id;
    return finding;
}

/* The threads of a run whose calls came last. */
typedef struct {
    int64_t run;
    uint64_t pid; /* 0 for any. */
    uint64_t seqs[MOST_THREADS];
    size_t count; /* Of all threads, so it may be more than there are seqs. */
} LastCalls;

static void add_last_call(void *object, void *context) {
    const Thread *thread = object;
    LastCalls *last = context;
    if (thread->walked.process->run->id != last->run ||
        (last->pid && (uint64_t)thread->walked.process->pid != last->pid))
        return;
    last->count++;
    uint64_t seq = thread->previous_seq;
    for (size_t i = 0; i < MOST_THREADS; i++) {
        if (seq > last->seqs[i]) {
            uint64_t earlier = last->seqs[i];
            last->seqs[i] = seq;
            seq = earlier;
        }
    }
}

Finding *walk_find_at_last_calls(Walk *walk, Severity severity, const TraceRun *run, uint64_t pid) {
    LastCalls last = {.run = run->id, .pid = pid};
    TraceCall row = {0};
    index_visit_objects(&walk->walker.threads, add_last_call, &last);
    trace_seek(walk->trace, last.seqs[0]);
    if (last.seqs[0])
        trace_next_call(walk->trace, &row);
    Finding *finding = walk_find_for_run(walk, severity, row.seq, row.stack, run);
    for (size_t i = 0; i < last.count && i < MOST_THREADS; i++)
        finding_detail(finding, last.seqs[i], "the last recorded call of %s thread", last.count > 1 ? "a" : "its");
    if (last.count > MOST_THREADS)
        finding_detail(finding, 0, "and %zu more threads, whose last calls were earlier", last.count - MOST_THREADS);
    return finding;
}

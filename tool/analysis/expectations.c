#include "tool/analysis/expectations.h"

#include "core/store/routine.h"
#include "tool/analysis/judgement.h"

typedef struct {
    Trace *trace;
    TraceCall row;
    uint64_t seq; /* Of the last row read. */
    int64_t process, pid;
} Source;

static bool read_past_call(void *context, uint64_t seq, const CallSet *wanted, PastCall *call) {
    Source *source = context;
    TraceCall *row = &source->row;
    TraceThread thread;
    TraceProcess process;
    if (seq != source->seq || !seq) /* Iterators can be nested. */
        trace_seek(source->trace, seq + 1);
    do {
        source->seq = 0;
        if (!trace_next_call(source->trace, row) || !trace_thread(source->trace, row->thread, &thread))
            return false;
    } while (!wanted->has[row->call.variant->call->id]);
    if (thread.process != source->process && trace_process(source->trace, thread.process, &process)) {
        source->process = process.id;
        source->pid = process.pid;
    }
    source->seq = row->seq;
    const Place *place = trace_place(source->trace, row->stack);
    bool is_routine = trace_call_is_routine(source->trace, row);
    *call = (PastCall){.call = &row->call,
                       .seq = row->seq,
                       .start_ns = row->start_ns,
                       .duration_ns = row->duration_ns,
                       .repeats = trace_call_count(row),
                       .process = thread.process,
                       .pid = source->pid,
                       .thread = thread.number,
                       .tid = thread.tid,
                       .stack = row->stack,
                       .line = place->site.line,
                       .kernel_name = trace_text(source->trace, row->kernel),
                       .driver_log = row->remark ? row->remark->log : "",
                       .function = place->site.function,
                       .file = place->site.file,
                       .own_function = place->own.function,
                       .own_file = place->own.file,
                       .own_line = place->own.line,
                       .result = row->result,
                       .finished = row->finished,
                       .failed = trace_call_failed(row),
                       .injected = trace_call_injected(row),
                       .routine = is_routine};
    return true;
}

static Judgement judge_predicate(const Expectation *expectation, const FinishedRun *run) {
    Source source = {.trace = run->trace};
    return run->run_predicate(run->script, expectation->predicate, read_past_call, &source);
}

Judgement judge(const Expectation *expectation, const FinishedRun *run) {
    const Judgement met = {.is_met = true};
    switch (expectation->kind) {
    case EXPECT_RETRY:
        return judge_retry(expectation, run);
    case EXPECT_NO_LEAKS:
        return judge_leaks(expectation, run->trace);
    case EXPECT_EXIT:
        return run->status == expectation->status ? met : unmet("the program ended with status %d", run->status);
    case EXPECT_FIRED:
        return run->has_met_fault ? met : unmet("no fault was delivered");
    default:
        return judge_predicate(expectation, run);
    }
}

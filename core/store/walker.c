#include "core/store/walker.h"

#include <sys/param.h>

void walker_begin(Walker *walker, Trace *trace, WalkerPlan plan, void *reader) {
    *walker = (Walker){.trace = trace, .plan = plan, .reader = reader};
    trace_seek(trace, 0);
}

const TraceRun *walker_run(Walker *walker, int64_t id) {
    TraceRun *run = index_find_object(&walker->runs, (uint64_t)id);
    if (run)
        return run;
    run = index_object(&walker->runs, (uint64_t)id, sizeof *run);
    const Facts *facts = &run->facts;
    trace_facts(walker->trace, id, &run->facts);
    run->id = id;
    run->last_whole_seq = *facts_text(facts, FACT_CUT_AFTER) ? facts_number(facts, FACT_CUT_AFTER) : UINT64_MAX;
    run->exit_status = facts_number(facts, FACT_EXIT_STATUS);
    run->signal = facts_number(facts, FACT_SIGNAL);
    run->granularity = facts_number(facts, fact_of(FACTS_OF_GPUS, "0.granularity"));
    run->cuda_version = facts_number(facts, FACT_DRIVER_CUDA);
    run->device_count = facts_number(facts, FACT_GPU_COUNT);
    run->is_shrunk = facts_number(facts, FACT_SHRUNK);
    run->is_snapshot = facts_number(facts, FACT_SNAPSHOT);
    run->is_thinned = facts_number(facts, run->is_shrunk ? FACT_KEEP_LAST : FACT_DROPPED_CALLS);
    return run;
}

static WalkedProcess *process_for(Walker *walker, int64_t id) {
    WalkedProcess *process = index_find_object(&walker->processes, (uint64_t)id);
    TraceProcess row;
    if (process || !trace_process(walker->trace, id, &row))
        return process;
    process = index_object(&walker->processes, (uint64_t)id, MAX(walker->plan.process_size, sizeof *process));
    *process = (WalkedProcess){id, row.pid, row.parent_pid, row.rank, row.is_fork, walker_run(walker, row.run)};
    if (walker->plan.begin_process)
        walker->plan.begin_process(process, walker->reader);
    return process;
}

static WalkedThread *thread_for(Walker *walker, int64_t id) {
    WalkedThread *thread = walker->thread;
    if (!thread || thread->id != id)
        thread = index_find_object(&walker->threads, (uint64_t)id);
    TraceThread row;
    if (thread || !trace_thread(walker->trace, id, &row))
        return thread;
    WalkedProcess *process = process_for(walker, row.process);
    if (!process)
        return NULL;
    thread = index_object(&walker->threads, (uint64_t)id, MAX(walker->plan.thread_size, sizeof *thread));
    *thread = (WalkedThread){.id = id, .number = row.number, .process = process};
    return thread;
}

bool walker_take(Walker *walker, const TraceCall *row) {
    WalkedThread *thread = thread_for(walker, row->thread);
    if (!thread)
        return false;
    walker->thread = thread;
    walker->process = thread->process;
    if (row->dropped_before)
        ((TraceRun *)thread->process->run)->last_gap = row->seq;
    walker->caller = (Caller){context_stack_top(&thread->contexts), (uint64_t)thread->id};
    if (row->call.variant->call->context_stack && trace_call_succeeded(row))
        context_stack_follow(&thread->contexts, &row->call);
    return true;
}

bool walker_next(Walker *walker, TraceCall *row) {
    return trace_next_call(walker->trace, row) && walker_take(walker, row);
}

static void end_run(void *run) {
    facts_free(&((TraceRun *)run)->facts);
}

void walker_end(Walker *walker) {
    FOR_EACH_OBJECT (WalkedThread, thread, &walker->threads)
        context_stack_clear(&thread->contexts);
    index_free_objects(&walker->threads, walker->plan.end_thread);
    index_free_objects(&walker->processes, walker->plan.end_process);
    index_free_objects(&walker->runs, end_run);
}

void history_begin_in_run(History *history, const TraceRun *run) {
    history_begin(history);
    history->granularity = run->granularity;
    history->cuda_version = run->cuda_version;
    history->device_count = run->device_count;
    history->has_gaps = run->is_thinned;
}

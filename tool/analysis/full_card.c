/* An OOM came from a full card if less was free than the call needed. A limit brings it back wherever the program next
 * gets that far, provided that the limit is above everything that the run did hold. */
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/model/budget.h"
#include "tool/analysis/placement.h"

#include <stdlib.h>

/* Other threads free and allocate between a failure and its reading. Once a card is known to have been full, a failure
 * with no more than this share of it to spare is put down to that too. */
enum { RACE_SHARE = 16 };

typedef struct {
    uint64_t seq;
    uint64_t had, wanted; /* What the process held plus what was free, and plus what it asked for. */
} Shortage;

typedef struct {
    Index budgets, threads;
    Index allocators; /* The threads that take or give back memory. */
    Shortage *shortages;
    size_t shortage_count;
    uint64_t peak;
} Survey;

static uint64_t held(const Budget *budget, int account) {
    return saturating_add(budget->held[account], round_up(budget->pooled[account], BUDGET_POOL_STEP));
}

static void note_shortage(Survey *survey, const Budget *budget, const TraceCall *row) {
    const TraceRemark *remark = row->remark;
    Demand demand = budget_demand(&(Budget){0}, &row->call, remark->device);
    if (demand.account != remark->device || demand.account < 0 || demand.account >= BUDGET_DEVICES)
        return;
    uint64_t holds = held(budget, demand.account);
    uint64_t wanted = saturating_add(holds, demand.bytes);
    if (demand.is_pooled)
        wanted =
            saturating_add(budget->held[demand.account],
                           round_up(saturating_add(budget->pooled[demand.account], demand.bytes), BUDGET_POOL_STEP));
    if (remark->free_bytes < wanted - holds + remark->total_bytes / RACE_SHARE)
        APPEND(survey->shortages, survey->shortage_count) =
            (Shortage){row->seq, saturating_add(holds, remark->free_bytes), wanted};
}

static void follow(Survey *survey, const TraceCall *row, int64_t process, const Index *only) {
    bool is_new = !index_get(&survey->budgets, (uint64_t)process);
    ContextStack *contexts = index_object(&survey->threads, (uint64_t)row->thread, sizeof *contexts);
    Budget *budget = index_object(&survey->budgets, (uint64_t)process, sizeof *budget);
    if (is_new)
        budget_begin(budget);
    if (api_kind_is_memory(row->call.variant->call->kind))
        index_put(&survey->allocators, (uint64_t)row->thread, true);
    if (trace_call_succeeded(row))
        budget_apply(budget, contexts, &row->call, row->seq);
    for (int account = 0; account < BUDGET_DEVICES && api_acquires(row->call.variant->call); account++)
        survey->peak = held(budget, account) > survey->peak ? held(budget, account) : survey->peak;
    if (row->result == CUDA_ERROR_OUT_OF_MEMORY && row->remark && row->remark->has_reading &&
        (!only->count || index_get(only, row->seq)))
        note_shortage(survey, budget, row);
}

static void end_budget(void *budget) {
    budget_end(budget);
}

void find_full_card(Trace *trace, const Index *only, Placements *found, Index *explained) {
    Survey survey = {0};
    TraceThread thread;
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row) && trace_thread(trace, row.thread, &thread);)
        follow(&survey, &row, thread.process, only);
    for (const Shortage *shortage = survey.shortages; shortage < survey.shortages + survey.shortage_count; shortage++) {
        uint64_t limit = found->limit_seq              ? found->device_limit
                         : shortage->had > survey.peak ? shortage->had
                                                       : survey.peak;
        if (limit >= shortage->wanted || shortage->had >= shortage->wanted || limit > INT64_MAX)
            continue;
        if (!found->limit_failures++)
            found->limit_seq = shortage->seq;
        found->device_limit = limit;
        index_put(explained, shortage->seq, true);
    }
    for (size_t i = 0; i < survey.shortage_count && found->limit_failures && survey.allocators.count > 1; i++) {
        found->limit_failures += !index_get(explained, survey.shortages[i].seq);
        index_put(explained, survey.shortages[i].seq, true);
    }
    index_free_objects(&survey.budgets, end_budget);
    index_free_objects(&survey.threads, context_stack_clear);
    index_clear(&survey.allocators);
    free(survey.shortages);
}

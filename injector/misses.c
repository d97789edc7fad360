#include "injector/misses.h"

#include "injector/stack_questions.h"

#include <string.h>

static bool takes_the_lead(NearestMiss *nearest, uint32_t missed) {
    for (uint32_t best = nearest->missed; !best || missed < best;)
        if (atomic_compare_exchange_weak(&nearest->missed, &best, missed))
            return true;
    return false;
}

static void note(const ArmedRule *armed, const Attempt *attempt, uint32_t missed) {
    NearestMiss *nearest = &armed->tally->nearest;
    StackAnswer answer = {0};
    if (!takes_the_lead(nearest, missed))
        return;
    nearest->call = attempt->call->variant->call->id;
    nearest->thread = attempt->thread;
    if (attempt->call->variant->size_arg < 0 || !call_bytes(attempt->call, &nearest->size))
        nearest->size = UINT64_MAX;
    if (armed->filters.stack.count || armed->at.count || armed->filters.site)
        stack_ask_cufault(attempt, &(StackPattern){0}, &answer);
    memcpy(nearest->place, answer.text, sizeof nearest->place);
}

static bool is_of_interest(const ArmedRule *armed) {
    return !armed->rule->label.is_optional && !armed->tally->fired;
}

void misses_note_call(const ArmedRule *armed, const Attempt *attempt) {
    if (is_of_interest(armed) && !armed->counter->calls)
        note(armed, attempt, filters_find_missed(&armed->filters, attempt, armed->tally->nearest.missed));
}

void misses_note_place(const ArmedRule *armed, const Attempt *attempt) {
    if (!is_of_interest(armed))
        return;
    if (armed->tally->nearest.missed != FILTER_AT) /* Any other miss was of a call that it did not even count. */
        armed->tally->nearest.missed = 0;
    note(armed, attempt, FILTER_AT);
}

void misses_note_process(const ArmedRule *armed) {
    bool fits_rank = filters_accept_process(&(Filters){.rank = armed->filters.rank});
    if (is_of_interest(armed))
        takes_the_lead(&armed->tally->nearest, fits_rank ? FILTER_PROCESS : FILTER_RANK);
}

#include "injector/turns.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "injector/misses.h"

const RuleList *_Atomic rules_of_call[API_CALL_COUNT], *_Atomic overrides_of_call[API_CALL_COUNT];

static struct {
    Script *script;
    Scoreboard *scoreboard;
    uint64_t seed, streams;
    bool awaits_ready;
    ArmedRule *rules;
    const RuleList *newest_list;
} turns;

/* Leaves out whatever has been disarmed. */
static void change_lists(const Rule *rule, const ArmedRule *added) {
    for (size_t id = 0; id < API_CALL_COUNT; id++) {
        if (!rule->calls.has[id])
            continue;
        const RuleList *_Atomic *place = &(rule->label.action == RULE_OVERRIDE ? overrides_of_call : rules_of_call)[id];
        const RuleList *old = *place;
        RuleList *list = heap_zeroed(sizeof *list + ((old ? old->count : 0) + 1) * sizeof(ArmedRule *));
        for (size_t i = 0; old && i < old->count; i++)
            if (!old->rules[i]->is_disarmed)
                list->rules[list->count++] = old->rules[i];
        if (added)
            list->rules[list->count++] = added;
        list->earlier = turns.newest_list;
        turns.newest_list = list;
        *place = list->count ? list : NULL;
    }
}

void turns_add(ArmedRule *armed, const Rule *rule, Tally *tally, Counter *counter) {
    *armed = (ArmedRule){.rule = rule,
                         .tally = tally,
                         .counter = counter,
                         .filters = filters_without(rule->filters, tally->dropped_filters),
                         .at = rule->at,
                         .stream = ++turns.streams,
                         .nth = rule->label.is_nearest && tally->label.nth ? tally->label.nth : rule->label.nth};
    if (tally->dropped_filters & (FILTER_AT | FILTER_CALLERS | FILTER_STACK))
        armed->at.count = 0;
    armed->filters.after_ready = turns.awaits_ready && tally->key && !rule->label.is_of_platform;
    armed->has_filters = filters_look_at_calls(&armed->filters);
    armed->is_plain = !rule->every && rule->probability < 0 && !armed->at.count && rule->reach != REACH_INSISTS;
    if (filters_accept_process(&armed->filters))
        change_lists(rule, armed);
    else
        misses_note_process(armed);
}

void turns_remove(ArmedRule *armed) {
    if (!atomic_exchange(&armed->is_disarmed, true))
        change_lists(armed->rule, NULL);
}

const ArmedRule *turns_arm(Script *script, Scoreboard *scoreboard, const ScriptHost *host, bool awaits_ready) {
    const ScriptResult *made = script_result(script);
    const ArmedRule *limit = NULL;
    OWNED Tally **tallies = heap_resize(NULL, made->rule_count, sizeof(Tally *));
    Problem problem;
    if (!scoreboard_enter(scoreboard, made->rules, made->rule_count, tallies, &problem))
        host->fail(problem.text);
    turns = (__typeof__(turns)){
        script, scoreboard, host->seed, 0, awaits_ready, heap_zeroed(made->rule_count * sizeof(ArmedRule)), NULL};
    for (size_t id = 0; id < API_CALL_COUNT; id++)
        rules_of_call[id] = overrides_of_call[id] = NULL;
    for (size_t i = 0; i < made->rule_count; i++) {
        const Rule *rule = made->rules[i];
        turns_add(&turns.rules[i], rule, tallies[i],
                  rule->counts_for_run ? &tallies[i]->run_counter : scoreboard_new_counter(scoreboard, tallies[i]));
        if (rule == made->limit_rule)
            limit = &turns.rules[i];
    }
    return limit;
}

/* Chance depends on the seed, the rule and the count alone, so threads cannot change each other's luck. */
static __attribute__((noinline)) bool takes_turn(const ArmedRule *armed, const Attempt *attempt, uint64_t count) {
    const Rule *rule = armed->rule;
    if (armed->counter->turns >= rule->times || (rule->every && (count - armed->nth) % rule->every) ||
        (rule->probability >= 0 && hash_chance(turns.seed, armed->stream, count) >= rule->probability))
        return false;
    if (filters_match_stack(&armed->at, attempt))
        return armed->counter->turns++ < rule->times;
    misses_note_place(armed, attempt);
    return false;
}

static inline bool passes_filters(const ArmedRule *armed, const Attempt *attempt) {
    return !armed->has_filters || filters_accept(&armed->filters, attempt);
}

static inline uint64_t count_call(const ArmedRule *armed, const Attempt *attempt) {
    uint64_t count = atomic_fetch_add_explicit(&armed->counter->calls, 1, memory_order_relaxed) + 1;
    if (count < armed->nth)
        return 0;
    return (armed->is_plain ? count - armed->nth < armed->rule->times : takes_turn(armed, attempt, count)) ? count : 0;
}

uint64_t turns_count(const ArmedRule *armed, const Attempt *attempt) {
    return passes_filters(armed, attempt) ? count_call(armed, attempt) : 0;
}

static __attribute__((noinline)) void offer_turn(Turn *chosen, const ArmedRule *armed, const Attempt *attempt,
                                                 uint64_t count) {
    const Rule *rule = armed->rule;
    int error = rule->label.error;
    if (rule->label.action == RULE_ON &&
        !(error = script_choose_error(turns.script, rule->callback, attempt->call, attempt->thread)))
        return;
    if (!chosen->rule || (chosen->rule->rule->label.is_of_platform && !rule->label.is_of_platform))
        *chosen = (Turn){armed, count, error, false};
}

void turns_choose(const RuleList *list, const Attempt *attempt, const Choice *earlier, Choice *choice) {
    *choice = (Choice){0};
    /* Only these two need the call to succeed. Any other rule has had its whole effect on the earlier attempt. */
    if (earlier && earlier->turn.rule && earlier->turn.rule->rule->label.action == RULE_DEFER)
        choice->turn = earlier->turn;
    if (earlier)
        choice->stall = earlier->stall;
    uint64_t bit = 1;
    for (size_t i = 0; i < list->count; i++, bit <<= 1) {
        const ArmedRule *armed = list->rules[i];
        if (earlier && !(earlier->filtered_out & bit))
            continue;
        if (!passes_filters(armed, attempt)) {
            choice->filtered_out |= bit;
            misses_note_call(armed, attempt);
            continue;
        }
        if (!armed->is_plain && armed->rule->reach == REACH_INSISTS && filters_is_refused_probe(attempt))
            continue;
        uint64_t count = count_call(armed, attempt);
        if (count)
            offer_turn(armed->rule->label.action == RULE_STALL ? &choice->stall : &choice->turn, armed, attempt, count);
    }
}

void turns_note_firing(Turn turn, const Attempt *attempt) {
    Tally *tally = turn.rule->tally;
    tally_count(&tally->fired, tally->first_firings, attempt->call->variant->call->id, attempt->thread, turn.count);
    if (!tally->key && tally->label.action != RULE_DEFER)
        turns.scoreboard->fired_by_program++;
}

void turns_note_delivery(Turn turn, const Attempt *attempt) {
    Tally *tally = turn.rule->tally;
    tally_count(&tally->delivered, tally->first_deliveries, attempt->call->variant->call->id, attempt->thread,
                turn.count);
    if (!tally->key)
        turns.scoreboard->fired_by_program++;
}

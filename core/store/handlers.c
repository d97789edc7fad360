#include "core/store/handlers.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/place/own_code.h"
#include "core/store/sweep_file.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const part_names[PART_COUNT] = {
    [PART_IDLE] = "idle",     [PART_AROUND] = "around", [PART_MISSED] = "missed",  [PART_RAISED] = "raised",
    [PART_EXITED] = "exited", [PART_KEPT] = "kept",     [PART_MISTAKE] = "mistake"};

const char *const handler_outcome_names[HANDLER_OUTCOME_COUNT] = {
    [HANDLER_BROKEN] = "broken",   [HANDLER_ESCAPED] = "escaped",     [HANDLER_UNTESTED] = "untested",
    [HANDLER_GAVE_UP] = "gave-up", [HANDLER_RECOVERED] = "recovered", [HANDLER_NOT_RUN] = "not-run"};

/* As much as is the same for a shard on another machine. */
static const char *lasting_path(const Handler *handler) {
    return package_in_path(handler->file) ? package_in_path(handler->file) : handler->file;
}

static uint64_t key_of(const Handler *handler) {
    return hash_word(hash_text(1, lasting_path(handler)), (uint64_t)handler->line);
}

bool handlers_are_same(const Handler *one, const Handler *other) {
    return key_of(one) == key_of(other);
}

char *handler_place(const Handler *handler) {
    return heap_format("%s:%" PRId64, lasting_path(handler), handler->line);
}

/* What else a handler has done over all its cases. */
typedef struct {
    bool has_kept, is_blamed, has_failed_by_raising, has_met_fault, was_planned;
} Record;

static uint64_t key_of_form(const Encounter *encounter) {
    return hash_text_without_numbers(1, encounter->form);
}

static Record sum_up(HandlerResult *result) {
    Record record = {0};
    for (const Meeting *meeting = result->meetings; meeting && meeting < result->meetings + result->count; meeting++) {
        const Encounter *encounter = meeting->encounter;
        const SweepCase *item = meeting->item;
        if (encounter->part == PART_KEPT)
            index_put(&result->kept_forms, key_of_form(encounter), true);
        result->has_caught |= encounter->part > PART_MISSED || encounter->has_kept;
        result->has_recovered |= encounter->has_kept && item->ending == ENDING_OTHER && !item->status;
        record.has_kept |= encounter->has_kept || encounter->part == PART_EXITED;
        record.is_blamed |= encounter->is_blamed;
        record.has_failed_by_raising |= encounter->part == PART_RAISED && item->ending && case_fails_sweep(item);
        record.has_met_fault |= item->reach != CASE_NO_FAULT || encounter->part > PART_AROUND;
        record.was_planned |= !item->is_deferred; /* Nothing may wait for that work. */
    }
    return record;
}

/* A handler that names the error and never gets it has the wrong class. One that only ever gives up promises nothing.
 */
bool meeting_is_escape(const HandlerResult *result, const Meeting *meeting) {
    const Encounter *encounter = meeting->encounter;
    if (meeting->item->ending == ENDING_OTHER || meeting->item->has_full_card ||
        (encounter->part != PART_MISSED && encounter->part != PART_RAISED))
        return false;
    if (encounter->part == PART_RAISED) /* After retries of its own, it may just have run out of them. */
        return result->has_recovered && !encounter->has_kept && !index_get(&result->kept_forms, key_of_form(encounter));
    return result->has_recovered || (!result->has_caught && result->handler->is_own && result->handler->names_memory);
}

/* False if it is not to be listed. */
static bool find_outcome(HandlerResult *result) {
    const Handler *handler = result->handler;
    Record record = sum_up(result);
    bool has_escape = false;
    for (size_t i = 0; i < result->count && !has_escape; i++)
        has_escape = meeting_is_escape(result, &result->meetings[i]);
    if (record.is_blamed)
        result->outcome = HANDLER_BROKEN;
    else if (has_escape)
        result->outcome = HANDLER_ESCAPED;
    else if (record.was_planned && !record.has_met_fault)
        result->outcome = HANDLER_UNTESTED;
    else if (!result->has_caught)
        result->outcome = HANDLER_NOT_RUN;
    else
        result->outcome = result->has_recovered && !record.has_failed_by_raising ? HANDLER_RECOVERED : HANDLER_GAVE_UP;
    if (result->outcome == HANDLER_NOT_RUN)
        return handler->is_own && handler->names_memory;
    return result->outcome != HANDLER_GAVE_UP || handler->is_own || record.has_kept;
}

static int worst_first(const void *a, const void *b) {
    const HandlerResult *left = a;
    const HandlerResult *right = b;
    int order = compare_amounts(left->outcome, right->outcome);
    if (!order)
        order = strcmp(lasting_path(left->handler), lasting_path(right->handler));
    return order ? order : compare_amounts((uint64_t)left->handler->line, (uint64_t)right->handler->line);
}

static HandlerResult *result_of(Index *results, const Handler *handler) {
    HandlerResult *result = index_object(results, key_of(handler), sizeof *result);
    result->handler = handler;
    return result;
}

static void end_result(HandlerResult *result) {
    free(result->meetings);
    index_clear(&result->kept_forms);
}

HandlerResults handler_results_find(const Sweep *sweep) {
    Index all = {0};
    HandlerResults listed = {0};
    for (size_t i = 0; i < sweep->handlers.count; i++)
        result_of(&all, &sweep->handlers.all[i].handler)->has_allocations = sweep->handlers.all[i].part != PART_IDLE;
    for (const SweepCase *item = sweep->cases; item && item < sweep->cases + sweep->count; item++) {
        for (size_t i = 0; i < item->handlers.count; i++) {
            if (!item->verdict && item->handlers.all[i].part != PART_AROUND) /* Its result was thrown away. */
                continue;
            HandlerResult *result = result_of(&all, &item->handlers.all[i].handler);
            APPEND(result->meetings, result->count) = (Meeting){item, &item->handlers.all[i]};
        }
    }
    FOR_EACH_OBJECT (HandlerResult, result, &all) {
        if (find_outcome(result))
            APPEND(listed.all, listed.count) = *result;
        else
            end_result(result);
    }
    index_free_objects(&all, NULL);
    if (listed.all)
        qsort(listed.all, listed.count, sizeof *listed.all, worst_first);
    return listed;
}

void handler_results_free(HandlerResults *results) {
    for (size_t i = 0; i < results->count; i++)
        end_result(&results->all[i]);
    free(results->all);
}

size_t handler_results_count(const HandlerResults *results, HandlerOutcome outcome) {
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++)
        count += results->all[i].outcome == outcome;
    return count;
}

Encounters encounters_copy(const Encounter *all, size_t count) {
    Encounters copy = {0};
    for (size_t i = 0; i < count; i++)
        APPEND(copy.all, copy.count) = all[i];
    return copy;
}

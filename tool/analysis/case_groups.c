#include "tool/analysis/case_groups.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/analysis/check/rules.h"

#include <stdlib.h>
#include <string.h>

bool case_has_no_handler(const SweepCase *item) {
    return item->ending == ENDING_UNHANDLED && item->verdict == VERDICT_FAILED;
}

static int largest_first(const void *a, const void *b) {
    const CaseGroup *left = a;
    const CaseGroup *right = b;
    if (case_has_no_handler(left->cases[0]) != case_has_no_handler(right->cases[0]))
        return case_has_no_handler(left->cases[0]) ? 1 : -1;
    if (left->count != right->count)
        return compare_amounts(right->count, left->count);
    return compare_amounts((uint64_t)left->cases[0]->number, (uint64_t)right->cases[0]->number);
}

bool case_blames_own_file(const SweepCase *item) {
    return *item->own_file && item->lead_length == item->cause_lead_length &&
           !strncmp(item->place, item->cause_place, (size_t)item->lead_length);
}

/* A cause that comes from a rule of check has that rule's name in brackets. */
bool case_ignores_added_fault(const SweepCase *item) {
    OWNED char *rule = heap_format("[%s]", ignored_error_rule.name);
    return item->is_added && item->verdict == VERDICT_MISUSE && strstr(item->cause, rule);
}

/* What one line leaks is one mistake whatever its size, and so is one unchecked call whatever comes of it. */
static uint64_t group_key(const SweepCase *item) {
    bool is_about_calls = item->verdict == VERDICT_LEAK || item->verdict == VERDICT_MISUSE;
    uint64_t key = hash_word(hash_word(1, item->verdict), is_about_calls ? 0 : (uint64_t)item->status);
    if (case_has_no_handler(item))
        return 0;
    if (case_ignores_added_fault(item))
        return hash_text(hash_text(hash_word(key, (uint64_t)item->own_line), item->own_file), item->call);
    OWNED char *lead = heap_format("%.*s", item->cause_lead_length, item->cause_place);
    key = hash_text(item->verdict == VERDICT_LEAK ? key : hash_text_without_numbers(key, item->cause), lead);
    return case_blames_own_file(item) ? hash_text(key, item->own_file) : key; /* A place has no folders. */
}

CaseGroups case_groups_find(const Sweep *sweep) {
    CaseGroups groups = {0};
    Index places = {0};
    for (size_t i = 0; i < sweep->count; i++) {
        const SweepCase *item = &sweep->cases[i];
        if (!case_fails_sweep(item))
            continue;
        uint64_t key = group_key(item);
        if (!groups.all || !index_get(&places, key)) {
            APPEND(groups.all, groups.count) = (CaseGroup){0};
            index_put(&places, key, groups.count);
        }
        CaseGroup *group = &groups.all[index_get(&places, key) - 1];
        APPEND(group->cases, group->count) = item;
    }
    index_clear(&places);
    if (groups.all)
        qsort(groups.all, groups.count, sizeof *groups.all, largest_first);
    return groups;
}

void case_groups_free(CaseGroups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        free(groups->all[i].cases);
    free(groups->all);
}

char *case_group_heading(const CaseGroup *group) {
    const SweepCase *first = group->cases[0];
    return heap_format("%s, %zu case%s: %s", verdict_names[first->verdict], group->count, text_plural(group->count),
                       case_has_no_handler(first) && group->count > 1 ? "no handler catches the error" : first->cause);
}

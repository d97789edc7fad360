#include "tool/analysis/like_sites.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int by_text(const SweepCase *left, const SweepCase *right) {
    int order = strcmp(left->place, right->place);
    order = order ? order : strcmp(left->call, right->call);
    return order ? order : strcmp(left->test ? left->test : "", right->test ? right->test : "");
}

static int by_text_and_stack(const void *a, const void *b) {
    const SweepCase *left = *(const SweepCase *const *)a;
    const SweepCase *right = *(const SweepCase *const *)b;
    int order = by_text(left, right);
    return order ? order : strcmp(left->folded_stack, right->folded_stack);
}

/* Where the first line of its stack begins that the other lacks; 0 if the two do not look alike. */
static size_t parting(const SweepCase *item, const SweepCase *other) {
    size_t line = 0;
    for (size_t i = 0;
         other && !by_text(item, other) && item->folded_stack[i] && item->folded_stack[i] == other->folded_stack[i];
         i++)
        line = item->folded_stack[i] == '\n' ? i + 1 : line;
    return line;
}

/* In the order of their stacks, a site shares most with one of its neighbours. */
LikeSites like_sites_find(const Sweep *sweep) {
    LikeSites sites = {0};
    OWNED const SweepCase **all = NULL;
    size_t count = 0;
    for (size_t i = 0; i < sweep->count; i++)
        if (!case_is_card(&sweep->cases[i]) && sweep->cases[i].folded_stack)
            APPEND(all, count) = &sweep->cases[i];
    if (all)
        qsort(all, count, sizeof(SweepCase *), by_text_and_stack);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !by_text_and_stack(&all[first], &all[end]))
            end++;
        size_t at =
            MAX(parting(all[first], first ? all[first - 1] : NULL), parting(all[first], end < count ? all[end] : NULL));
        const char *frame = at ? strstr(all[first]->folded_stack + at, FRAME_OPENING) : NULL;
        frame = frame ? frame + strlen(FRAME_OPENING) : "";
        OWNED char *caller = heap_format("%.*s", (int)strcspn(frame, "\n"), frame);
        for (size_t i = first; *caller && !text_starts_with(all[first]->place, caller) && i < end; i++)
            index_put(&sites.callers, (uint64_t)all[i]->number, (uintptr_t)heap_format(", called from %s", caller));
    }
    return sites;
}

const char *like_sites_caller(const LikeSites *sites, const SweepCase *item) {
    const char *caller = index_find_object(&sites->callers, (uint64_t)item->number);
    return caller ? caller : "";
}

void like_sites_free(LikeSites *sites) {
    index_free_objects(&sites->callers, NULL);
}

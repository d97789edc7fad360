#include "tool/sweep/tensor_sites.h"

#include "core/common/heap.h"
#include "core/place/globs.h"
#include "core/session/tensor_counts.h"

typedef struct {
    Site first, last;
    uint64_t first_turn;
} Line;

static const ApiCall *call_of(const Note *site) {
    return &api_calls[strcmp(note_text(site, 3), "cuMemCreate") ? API_cuMemAlloc : API_cuMemCreate];
}

static bool is_wanted(const SweepSettings *settings, const ApiCall *api, const Stack *stack) {
    bool fits = !settings->stacks.count;
    for (size_t i = 0; i < settings->stacks.count; i++)
        fits |= globs_fit_stack(&settings->stacks.globs[i], 1, stack);
    return fits && (!settings->names_calls || settings->calls.has[api->id]);
}

static void take_site(Index *lines, Site site, uint64_t first_nth, const TensorCount *counted) {
    Line *line = index_object(lines, site.cover.line, sizeof *line);
    site.count = counted->count;
    site.last_turn = counted->last_turn;
    if (!line->first_turn || counted->first_turn < line->first_turn) {
        line->first_turn = counted->first_turn;
        line->first = site;
        line->first.last_turn = counted->first_turn;
        line->first.succeeded = (Occurrences){first_nth, first_nth};
    }
    if (counted->last_turn > line->last.last_turn) {
        line->last = site;
        line->last.succeeded = (Occurrences){site.count, site.count};
    }
}

void tensor_sites_add(Sites *sites, const Session *clean, const Notes *notes, const Blocks *blocks, OwnCode *own,
                      const SweepSettings *settings) {
    TensorCounts *counts = tensor_counts_open(clean);
    Index lines = {0};
    Index tried_by_driver = {0};
    for (const Site *site = sites->all; site && site < sites->all + sites->count; site++)
        if (site->is_for_tensors && site->succeeded.first)
            index_put(&tried_by_driver, site->cover.line, true);
    FOR_EACH_NOTE (note, notes) {
        const TensorCount *counted = note_is(note, "site") ? tensor_counts_find(counts, note_number(note, 1)) : NULL;
        Stack stack;
        if (!counted)
            continue;
        note_stack(note, SITE_NOTE_FRAMES, own, &stack);
        Site site = {.api = call_of(note),
                     .name = counted->site,
                     .tensor = note,
                     .cover = blocks_cover(blocks, &stack),
                     .fails_at_once = true,
                     .is_for_tensors = true};
        for (size_t i = 0; i < site.cover.count; i++)
            site.cover.handlers[i]->has_allocations = true;
        if (site.cover.innermost && is_wanted(settings, site.api, &stack))
            take_site(&lines, site, note_number(note, 2), counted);
    }
    FOR_EACH_OBJECT (Line, line, &lines) {
        bool is_single = line->first.name == line->last.name && line->first.succeeded.first == line->last.count;
        bool is_tried = index_get(&tried_by_driver, line->first.cover.line);
        if (!is_single && !is_tried)
            APPEND(sites->all, sites->count) = line->first;
        line->last.fails_at_once = !is_single || !is_tried; /* It may still be where the card becomes full. */
        APPEND(sites->all, sites->count) = line->last;
    }
    index_free_objects(&lines, NULL);
    index_clear(&tried_by_driver);
    tensor_counts_close(counts);
}

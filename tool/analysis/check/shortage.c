/* out-of-memory: how full the card was, and who held it. */
#include "tool/analysis/check/walk.h"

#include <stdlib.h>

enum { NEARLY_FULL_SHARE = 16 };

typedef struct {
    uint64_t bytes, count, first_seq;
} Holder;

typedef struct {
    Walk *walk;
    int device; /* -1 for pinned memory. */
    Index places;
    Holder *holders;
    size_t count;
    uint64_t bytes;
} Census;

void shortage_describe(const Walk *walk, Finding *finding) {
    const TraceRemark *remark = walk->row->remark;
    if (!remark || !remark->has_reading)
        return;
    bool is_full = remark->free_bytes <= remark->total_bytes / NEARLY_FULL_SHARE;
    finding_detail(finding, 0, "device %d had %s of %s free%s", remark->device, size_rounded(remark->free_bytes).text,
                   size_rounded(remark->total_bytes).text, is_full ? ": it was nearly full" : "");
}

/* A handle that was released still counts, through its mapping. */
static void count_thing(LedgerEntry *entry, void *context) {
    Census *census = context;
    const Thing *thing = as_pointer(entry->value);
    bool is_addresses = census->walk->api->kind == KIND_RESERVATION;
    if (!thing || !entry->size || (entry->kind == KIND_RESERVATION) != is_addresses ||
        entry->memory == MEMORY_IMPORTED || (!is_addresses && entry->device != census->device) ||
        (entry->kind == KIND_MAPPING && mapping_handle(&census->walk->process->history, thing)))
        return;
    uint64_t site = attempt_site(census->walk->trace, &census->walk->sites, thing->stack);
    if (!census->holders || !index_get(&census->places, site)) {
        APPEND(census->holders, census->count) = (Holder){.first_seq = entry->seq};
        index_put(&census->places, site, census->count);
    }
    Holder *holder = &census->holders[index_get(&census->places, site) - 1];
    holder->bytes = saturating_add(holder->bytes, entry->size);
    holder->count++;
    holder->first_seq = entry->seq < holder->first_seq ? entry->seq : holder->first_seq;
    census->bytes = saturating_add(census->bytes, entry->size);
}

static int largest_first(const void *a, const void *b) {
    const Holder *left = a;
    const Holder *right = b;
    return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

static uint64_t add_holders(Walk *walk, Finding *finding, int device) {
    Census census = {.walk = walk, .device = device};
    for (ApiKind kind = KIND_MEMORY; api_kind_is_memory(kind); kind++)
        ledger_visit(&walk->process->history.tracker.ledger, kind, count_thing, &census);
    if (census.holders)
        qsort(census.holders, census.count, sizeof *census.holders, largest_first);
    for (size_t i = 0; i < census.count && i < MOST_DETAILS; i++)
        finding_detail(finding, census.holders[i].first_seq, "%s held in %" PRIu64 " allocation%s, from",
                       size_rounded(census.holders[i].bytes).text, census.holders[i].count,
                       text_plural(census.holders[i].count));
    index_clear(&census.places);
    free(census.holders);
    return census.bytes;
}

static void explain_device(Walk *walk, Finding *finding) {
    const TraceRemark *remark = walk->row->remark && walk->row->remark->has_reading ? walk->row->remark : NULL;
    shortage_describe(walk, finding);
    uint64_t held = add_holders(walk, finding, remark ? remark->device : 0);
    uint64_t used = remark && remark->total_bytes > remark->free_bytes ? remark->total_bytes - remark->free_bytes : 0;
    if (remark && used > held && used - held > remark->total_bytes / NEARLY_FULL_SHARE)
        finding_detail(finding, 0, "%s more was in use: by other processes, the context, or pools",
                       size_rounded(used - held).text);
    bool had_room = remark && !trace_call_injected(walk->row) &&
                    remark->free_bytes > saturating_add(walk_bytes(walk), remark->total_bytes / NEARLY_FULL_SHARE);
    if (had_room && walk->api->memory == MEMORY_POOLED)
        finding_detail(finding, 0, "if the pool has a maxSize, it may have reached that, and freeing its memory helps");
    finding_fix(
        finding, "%s",
        had_room ? "the card had room, so freeing memory may not help: try a smaller size or other flags, or "
                   "retry after a pause"
                 : "ask for less or hold less, or give back cached memory and try again if the program does not yet");
}

Finding *shortage_explain(Walk *walk) {
    if (walk->row->result != CUDA_ERROR_OUT_OF_MEMORY)
        return NULL;
    Finding *finding = walk_find(walk, CHECK_OUT_OF_MEMORY, SEVERITY_NOTE, 0);
    bool is_pinned = walk->api->memory == MEMORY_PINNED || walk->api->memory == MEMORY_REGISTERED;
    bool is_addresses = walk->api->kind == KIND_RESERVATION;
    if (finding->count > 1)
        return finding;
    finding_say(finding, "%s ran out of %s%s%s", walk->api->name,
                is_pinned      ? "pinned memory"
                : is_addresses ? "addresses"
                               : "memory",
                walk_bytes(walk) ? ", asking for " : "", walk_bytes(walk) ? size_rounded(walk_bytes(walk)).text : "");
    if (!is_pinned && !is_addresses) {
        explain_device(walk, finding);
        return finding;
    }
    add_holders(walk, finding, -1);
    finding_fix(finding, "%s",
                is_pinned ? "fall back to ordinary host memory; WSL2 has little that can be pinned"
                          : "reserve less, and halve the size until it succeeds; a Jetson has few addresses");
    return finding;
}

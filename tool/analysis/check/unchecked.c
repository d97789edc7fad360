#include "tool/analysis/check/unchecked.h"

#include "tool/analysis/check/walk.h"

/* The calls of one kind that allocate or start work, from one line through the same lines. */
typedef struct {
    uint64_t key, count, first_seq, last_seq;
    int64_t stack;
    uint64_t site;     /* Of its first call. */
    uint64_t pointers; /* How many words of its launches pointed into memory. */
    bool has_unread_parameters;
} WorkLine;

static uint64_t line_key(const Walk *walk) {
    return hash_word(walk_place(walk)->own_lines, walk->api->id);
}

void unchecked_follow_success(Walk *walk) {
    if (!walk->options.lifetimes || !(walk->api->work || walk->api->call_class == CLASS_ALLOC))
        return;
    uint64_t key = line_key(walk);
    WorkLine *line = index_object(&walk->options.lifetimes->work_lines, key, sizeof *line);
    if (!line->count++)
        *line = (WorkLine){key, 1, walk->row->seq, .stack = walk->row->stack, .site = lifetimes_site(walk)};
    line->last_seq = walk->row->seq;
    for (const MemoryUse *use = walk->uses.items; use && use < walk->uses.items + walk->uses.count; use++) {
        bool is_of_kernel = use->kind == USE_BY_POINTER || use->kind == USE_BY_WORD;
        line->pointers += is_of_kernel && history_live_at(&walk->process->history, use->address);
        line->has_unread_parameters |= use->is_unread;
    }
}

/* A library tells its caller by an exception or a status of its own, and the host can do without pinned memory. */
void unchecked_follow_failure(Walk *walk) {
    const ApiCall *api = walk->api;
    if (walk->options.lifetimes && trace_call_injected(walk->row) && api->call_class == CLASS_ALLOC &&
        api->kind == KIND_MEMORY && api->memory != MEMORY_PINNED && api->memory != MEMORY_REGISTERED &&
        walk_place(walk)->is_own_call) {
        walk->options.lifetimes->refused_line = line_key(walk);
        walk->options.lifetimes->refused_seq = walk->row->seq;
    }
}

UncheckedAllocation unchecked_find(const Lifetimes *clean, const Lifetimes *run) {
    const WorkLine *refused = index_find_object(&clean->work_lines, run->refused_line);
    UncheckedAllocation found = {0};
    size_t shared_lines = 0;
    if (!run->refused_seq || !refused)
        return found;
    FOR_EACH_OBJECT (const WorkLine, then, &clean->work_lines) {
        const WorkLine *now = index_find_object(&run->work_lines, then->key);
        uint64_t count = now ? now->count : 0;
        bool has_noticed = then == refused ? count >= then->count : count != then->count;
        if (has_noticed)
            return (UncheckedAllocation){0};
        shared_lines += now != NULL;
        if (!now || now->last_seq < run->refused_seq || found.is_seen)
            continue;
        bool had_memory =
            then->last_seq > refused->first_seq && lifetimes_held_after(clean, refused->site, then->first_seq);
        if (had_memory && (now->pointers < then->pointers || now->has_unread_parameters))
            found = (UncheckedAllocation){now->stack, now->pointers < then->pointers};
    }
    return run->work_lines.count > shared_lines ? (UncheckedAllocation){0} : found;
}

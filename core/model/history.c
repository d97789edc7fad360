#include "core/model/history.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>

/* So that memory does not grow with the length of a run. */
enum { MOST_GRAVES = 1 << 16 };

Thing *thing_hold(Thing *thing) {
    if (thing)
        thing->users++;
    return thing;
}

void thing_let_go(Thing *thing) {
    if (thing && --thing->users == 0)
        free(thing);
}

static void forget(History *history, Thing *thing) {
    ledger_remove(&history->dead, &thing->entry);
    TAILQ_REMOVE(&history->graves, thing, graves);
    history->grave_count--;
    thing_let_go(thing);
}

static void bury(const LedgerEntry *entry, void *listener) {
    History *history = listener;
    Thing *thing = as_pointer(entry->value);
    thing->released = history->seq;
    while (!ledger_insert(&history->dead, &thing->entry))
        forget(history,
               history_dead(history, entry->kind, entry->start, entry->kind <= KIND_MAPPING ? thing->entry.size : 1));
    TAILQ_INSERT_TAIL(&history->graves, thing, graves);
    if (++history->grave_count > MOST_GRAVES)
        forget(history, TAILQ_FIRST(&history->graves));
}

void history_begin(History *history) {
    *history = (History){.tracker = {.on_release = bury, .listener = history}};
    TAILQ_INIT(&history->graves);
}

void history_end(History *history) {
    tracker_clear(&history->tracker);
    index_clear(&history->accepted_streams);
    while (history->grave_count)
        forget(history, TAILQ_FIRST(&history->graves));
}

static Thing *thing_of(LedgerEntry *entry) {
    if (entry && !entry->value) {
        Thing *thing = heap_zeroed(sizeof *thing);
        thing->entry = *entry;
        entry->value = (uintptr_t)thing_hold(thing);
    }
    return entry ? as_pointer(entry->value) : NULL;
}

/* Where the GPU cannot use the host's addresses, as under WSL2, registered memory has a second one. */
static Thing *add_alias(History *history, const Call *call) {
    uint64_t alias = arg_device_ptr(call);
    uint64_t address = arg_ptr(call);
    const Thing *memory = history_live(history, KIND_MEMORY, address, 1);
    if (!memory || !alias || history_live(history, KIND_MEMORY, alias, 1))
        return NULL;
    LedgerEntry wanted = memory->entry;
    wanted.size -= address - wanted.start;
    wanted.start = alias;
    wanted.seq = history->seq;
    return thing_of(tracker_add(&history->tracker, wanted));
}

Thing *history_apply(History *history, ContextStack *thread, const Call *call, uint64_t seq) {
    const ApiVariant *variant = call->variant;
    history->seq = seq;
    if (call_stream(call))
        index_put(&history->accepted_streams, (uintptr_t)call_stream(call),
                  variant->call->kind == KIND_STREAM ? 1 : seq);
    LedgerEntry *acquired = tracker_apply(&history->tracker, thread, call, seq);
    if (api_acquires(variant->call))
        return acquired ? thing_of(acquired)
                        : history_live(history, variant->call->kind, call_arg_value(call, variant->subject_arg), 1);
    if (variant->call->id == API_cuMemHostGetDevicePointer)
        return add_alias(history, call);
    const ApiField *type = variant->arg_count && variant->args[0].passing == API_OUT ? call_arg_type(call, 0) : NULL;
    bool names_one = type && type->role == API_OBJECT && type->kind != KIND_DESCRIPTOR && call_arg_value(call, 0);
    return names_one ? thing_of(tracker_mention(&history->tracker, type->kind, call_arg_value(call, 0))) : NULL;
}

Thing *history_live(const History *history, ApiKind kind, uint64_t start, uint64_t size) {
    const LedgerEntry *entry = ledger_find_first(&history->tracker.ledger, kind, start, size);
    return entry ? as_pointer(entry->value) : NULL;
}

Thing *history_dead(const History *history, ApiKind kind, uint64_t start, uint64_t size) {
    return (Thing *)ledger_find_first(&history->dead, kind, start, size);
}

Thing *history_live_at(const History *history, uint64_t address) {
    Thing *thing = history_live(history, KIND_MEMORY, address, 1);
    if (!thing)
        thing = history_live(history, KIND_MAPPING, address, 1);
    return thing ? thing : history_live(history, KIND_RESERVATION, address, 1);
}

Thing *history_dead_at(const History *history, uint64_t address) {
    Thing *memory = history_dead(history, KIND_MEMORY, address, 1);
    Thing *mapping = history_dead(history, KIND_MAPPING, address, 1);
    return !memory || (mapping && mapping->released > memory->released) ? mapping : memory;
}

void history_set_size(History *history, Thing *thing, uint64_t size) {
    uint64_t start = thing->entry.start;
    const Thing *next = size > 1 && start < UINT64_MAX ? history_live(history, KIND_MEMORY, start + 1, size - 1) : NULL;
    thing->entry.size = next ? next->entry.start - start : size;
    ledger_find(&history->tracker.ledger, KIND_MEMORY, start)->size = thing->entry.size;
}

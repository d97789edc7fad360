#include "core/model/history.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>

/* So that memory does not grow with the length of a run. */
enum { MOST_RELEASED = 1 << 16 };

Resource *resource_hold(Resource *resource) {
    if (resource)
        resource->users++;
    return resource;
}

void resource_let_go(Resource *resource) {
    if (resource && --resource->users == 0)
        free(resource);
}

static void forget(History *history, Resource *resource) {
    ledger_remove(&history->dead, &resource->entry);
    TAILQ_REMOVE(&history->by_release, resource, by_release);
    history->released_count--;
    resource_let_go(resource);
}

static void remember_release(const LedgerEntry *entry, void *listener) {
    History *history = listener;
    Resource *resource = as_pointer(entry->value);
    resource->released = history->seq;
    while (!ledger_insert(&history->dead, &resource->entry))
        forget(history, history_dead(history, entry->kind, entry->start,
                                     entry->kind <= KIND_MAPPING ? resource->entry.size : 1));
    TAILQ_INSERT_TAIL(&history->by_release, resource, by_release);
    if (++history->released_count > MOST_RELEASED)
        forget(history, TAILQ_FIRST(&history->by_release));
}

void history_begin(History *history) {
    *history = (History){.tracker = {.on_release = remember_release, .listener = history}};
    TAILQ_INIT(&history->by_release);
}

void history_end(History *history) {
    tracker_clear(&history->tracker);
    index_clear(&history->accepted_streams);
    while (history->released_count)
        forget(history, TAILQ_FIRST(&history->by_release));
}

static Resource *resource_of(LedgerEntry *entry) {
    if (entry && !entry->value) {
        Resource *resource = heap_zeroed(sizeof *resource);
        resource->entry = *entry;
        entry->value = (uintptr_t)resource_hold(resource);
    }
    return entry ? as_pointer(entry->value) : NULL;
}

/* Where the GPU cannot use the host's addresses, as under WSL2, registered memory has a second one. */
static Resource *add_alias(History *history, const Call *call) {
    uint64_t alias = arg_device_ptr(call);
    uint64_t address = arg_ptr(call);
    const Resource *memory = history_live(history, KIND_MEMORY, address, 1);
    if (!memory || !alias || history_live(history, KIND_MEMORY, alias, 1))
        return NULL;
    LedgerEntry wanted = memory->entry;
    wanted.size -= address - wanted.start;
    wanted.start = alias;
    wanted.seq = history->seq;
    return resource_of(tracker_add(&history->tracker, wanted));
}

Resource *history_apply(History *history, ContextStack *thread, const Call *call, uint64_t seq) {
    const ApiVariant *variant = call->variant;
    history->seq = seq;
    if (call_stream(call))
        index_put(&history->accepted_streams, (uintptr_t)call_stream(call),
                  variant->call->kind == KIND_STREAM ? 1 : seq);
    LedgerEntry *acquired = tracker_apply(&history->tracker, thread, call, seq);
    if (api_acquires(variant->call))
        return acquired ? resource_of(acquired)
                        : history_live(history, variant->call->kind, call_arg_value(call, variant->subject_arg), 1);
    if (variant->call->id == API_cuMemHostGetDevicePointer)
        return add_alias(history, call);
    const ApiField *type = variant->arg_count && variant->args[0].passing == API_OUT ? call_arg_type(call, 0) : NULL;
    bool names_one = type && type->role == API_OBJECT && type->kind != KIND_DESCRIPTOR && call_arg_value(call, 0);
    return names_one ? resource_of(tracker_mention(&history->tracker, type->kind, call_arg_value(call, 0))) : NULL;
}

Resource *history_live(const History *history, ApiKind kind, uint64_t start, uint64_t size) {
    const LedgerEntry *entry = ledger_find_first(&history->tracker.ledger, kind, start, size);
    return entry ? as_pointer(entry->value) : NULL;
}

Resource *history_dead(const History *history, ApiKind kind, uint64_t start, uint64_t size) {
    return (Resource *)ledger_find_first(&history->dead, kind, start, size);
}

Resource *history_live_at(const History *history, uint64_t address) {
    Resource *resource = history_live(history, KIND_MEMORY, address, 1);
    if (!resource)
        resource = history_live(history, KIND_MAPPING, address, 1);
    return resource ? resource : history_live(history, KIND_RESERVATION, address, 1);
}

Resource *history_dead_at(const History *history, uint64_t address) {
    Resource *memory = history_dead(history, KIND_MEMORY, address, 1);
    Resource *mapping = history_dead(history, KIND_MAPPING, address, 1);
    return !memory || (mapping && mapping->released > memory->released) ? mapping : memory;
}

void history_set_size(History *history, Resource *resource, uint64_t size) {
    uint64_t start = resource->entry.start;
    const Resource *next =
        size > 1 && start < UINT64_MAX ? history_live(history, KIND_MEMORY, start + 1, size - 1) : NULL;
    resource->entry.size = next ? next->entry.start - start : size;
    ledger_find(&history->tracker.ledger, KIND_MEMORY, start)->size = resource->entry.size;
}

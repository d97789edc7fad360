#include "core/common/heap.h"
#include "simulator/driver/gpu.h"

#include <stdlib.h>

void *object_create(ApiKind kind, size_t size, const Context *owner) {
    LedgerEntry *entry = heap_zeroed(size);
    *entry = (LedgerEntry){.kind = kind,
                           .start = (uintptr_t)entry,
                           .context = (uintptr_t)owner,
                           .device = owner ? owner->entry.device : -1};
    ledger_insert(&gpu.ledger, entry);
    return entry;
}

void *object_find(ApiKind kind, const void *handle) {
    return ledger_find(&gpu.ledger, kind, (uintptr_t)handle);
}

void object_destroy(LedgerEntry *entry) {
    ledger_remove(&gpu.ledger, entry);
    free(entry);
}

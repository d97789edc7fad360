#include "interposer/tensor_uses.h"

#include "core/common/heap.h"
#include "core/model/ledger.h"

#include <pthread.h>
#include <stdlib.h>

_Atomic bool tensor_uses_are_watched;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ledger tensors;        /* An entry's value says whether it has been used. */
static bool may_all_be_used; /* A graph has been launched. */

void tensor_uses_watch(uint64_t address, uint64_t size) {
    LedgerEntry *entry = heap_zeroed(sizeof *entry);
    *entry = (LedgerEntry){.start = address, .size = size, .kind = KIND_MEMORY};
    pthread_mutex_lock(&lock);
    if (!ledger_insert(&tensors, entry))
        free(entry);
    pthread_mutex_unlock(&lock);
    tensor_uses_are_watched = true;
}

static void note_use(uint64_t address) {
    LedgerEntry *entry = ledger_find(&tensors, KIND_MEMORY, address);
    if (entry)
        entry->value = true;
}

static bool note_end_of_copy(const ApiField *field, void *at, void *unused) {
    (void)unused;
    if (api_is_address(field))
        note_use(field_load(field, at));
    return true;
}

void tensor_uses_follow(const Call *call, const KernelArguments *arguments) {
    pthread_mutex_lock(&lock);
    may_all_be_used |= call->variant->call->ordering == ORDERING_LAUNCHES_GRAPH;
    if (api_moves_bytes(call->variant->call))
        call_visit_inputs(call, note_end_of_copy, NULL);
    for (size_t i = 0; arguments && i < arguments->count; i++)
        note_use(arguments->pointers[i].address);
    pthread_mutex_unlock(&lock);
}

bool tensor_uses_has(uint64_t address) {
    pthread_mutex_lock(&lock);
    const LedgerEntry *entry = ledger_find(&tensors, KIND_MEMORY, address);
    bool is_used = !entry || entry->value || may_all_be_used;
    pthread_mutex_unlock(&lock);
    return is_used;
}

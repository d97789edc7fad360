#include "interposer/tensor_uses.h"

#include "core/common/heap.h"
#include "core/common/shelter.h"
#include "core/model/ledger.h"
#include "interposer/arguments.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

_Atomic bool tensor_uses_are_watched;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ledger tensors; /* An entry's value says whether it has been used. */
static uint64_t lowest = UINT64_MAX, highest;
static bool may_all_be_used; /* By a graph, or by a kernel of which nothing is known. */

void tensor_uses_watch(uint64_t address, uint64_t size) {
    LedgerEntry *entry = heap_zeroed(sizeof *entry);
    *entry = (LedgerEntry){.start = address, .size = size, .kind = KIND_MEMORY};
    pthread_mutex_lock(&lock);
    lowest = MIN(lowest, address);
    highest = MAX(highest, address + size);
    if (!ledger_insert(&tensors, entry))
        free(entry);
    pthread_mutex_unlock(&lock);
    tensor_uses_are_watched = true;
}

static void note_use(uint64_t address) {
    LedgerEntry *entry = address >= lowest && address < highest ? ledger_find(&tensors, KIND_MEMORY, address) : NULL;
    if (entry)
        entry->value = true;
}

static void note_argument(uint64_t word, const Parameter *parameter, void *unused) {
    (void)parameter, (void)unused;
    note_use(word);
}

static bool note_end_of_copy(const ApiField *field, void *at, void *unused) {
    (void)unused;
    if (api_is_address(field))
        note_use(field_load(field, at));
    return true;
}

static void follow(void *argument) {
    const Call *call = argument;
    const ApiCall *api = call->variant->call;
    pthread_mutex_lock(&lock);
    if (api_moves_bytes(api))
        call_visit_inputs(call, note_end_of_copy, NULL);
    else
        may_all_be_used |= !api_runs_kernel(api) || !arguments_visit_words(call, note_argument);
    pthread_mutex_unlock(&lock);
}

void tensor_uses_follow(const Call *call) {
    const ApiCall *api = call->variant->call;
    if (api_moves_bytes(api) || api_runs_kernel(api) || api->ordering == ORDERING_LAUNCHES_GRAPH)
        shelter_run(follow, (void *)call);
}

bool tensor_uses_has(uint64_t address) {
    pthread_mutex_lock(&lock);
    const LedgerEntry *entry = ledger_find(&tensors, KIND_MEMORY, address);
    bool is_used = !entry || entry->value || may_all_be_used;
    pthread_mutex_unlock(&lock);
    return is_used;
}

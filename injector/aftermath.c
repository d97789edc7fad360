#include "injector/aftermath.h"

enum { MOST_UNRAISED = 64 };

_Atomic bool aftermath_has_begun;

/* Each is the number of a thread, or 0. */
static _Atomic uint32_t unraised[MOST_UNRAISED];
static _Thread_local uint32_t faulted_thread;
static _Atomic uint64_t requested_bytes;

void aftermath_start(void) {
    aftermath_has_begun = false;
    faulted_thread = 0;
    for (size_t i = 0; i < MOST_UNRAISED; i++)
        unraised[i] = 0;
}

void aftermath_note_fault(const Attempt *attempt) {
    faulted_thread = attempt->thread;
    unraised[attempt->thread % MOST_UNRAISED] = attempt->thread;
    aftermath_has_begun = true;
}

static uint32_t take(uint32_t thread) {
    uint32_t expected = thread;
    return atomic_compare_exchange_strong(&unraised[thread % MOST_UNRAISED], &expected, 0) ? thread : 0;
}

void aftermath_follow(const Attempt *attempt) {
    const ApiCall *api = attempt->call->variant->call;
    uint64_t bytes;
    if (api_asks_for_device_memory(api) && call_bytes(attempt->call, &bytes))
        requested_bytes += bytes;
    if (api->work || api->call_class == CLASS_ALLOC)
        take(attempt->thread);
}

uint32_t aftermath_take_fault(bool of_any_thread) {
    uint32_t thread = take(faulted_thread);
    for (size_t i = 0; !thread && of_any_thread && i < MOST_UNRAISED; i++)
        thread = take(unraised[i]);
    return thread;
}

uint64_t aftermath_requested_bytes(void) {
    return requested_bytes;
}

#include "injector/full_card.h"

#include "core/common/index.h"
#include "injector/aftermath.h"
#include "injector/limiter.h"

/* Three tries in all are a common way to let garbage be collected, so a fourth is the first too many. The first attempt
 * was not followed from its start, and so equals no other. Halving gets from any size to 1 within the most attempts. */
enum { SAME_ATTEMPTS = 3, MOST_ATTEMPTS = 32 };

/* A loop that gets no exception, but an error code, must end too. */
enum { MOST_REFUSALS = 1024 };

/* No card is full to its last bytes, so a handler that has come down to this few gets them. */
enum { ALWAYS_FREE_BYTES = 512 };

_Atomic bool card_is_full;

static struct {
    Turn turn;
    int device;
    uint64_t first_bytes;
    _Atomic uint64_t ceiling, refused_bytes, refusals;
    /* Adapters hold the GIL. */
    uint64_t requested_bytes, last_attempt;
    unsigned attempts, same_attempts;
} card;

void full_card_start(void) {
    card_is_full = false;
    card.attempts = 0;
    card.refusals = 0;
}

static void add_entry(LedgerEntry *entry, void *bytes) {
    if (entry->device == card.device && entry->memory != MEMORY_PINNED && entry->memory != MEMORY_REGISTERED)
        *(uint64_t *)bytes += entry->size;
}

static void add_entries(const Ledger *ledger, void *bytes) {
    ledger_visit(ledger, KIND_MEMORY, add_entry, bytes);
    ledger_visit(ledger, KIND_HANDLE, add_entry, bytes);
}

/* By what was asked for. Room in a pool or a block would let the failed request through. */
static uint64_t bytes_in_use(void) {
    uint64_t bytes = 0;
    limiter_read_ledger(add_entries, &bytes);
    return bytes;
}

void full_card_begin(Turn turn, const Attempt *attempt, int device) {
    if (card.attempts)
        return;
    card.turn = turn;
    card.turn.goes_on = true;
    card.device = device;
    call_bytes(attempt->call, &card.first_bytes);
    full_card_refill();
    card_is_full = true;
}

void full_card_refill(void) {
    card.ceiling = bytes_in_use();
}

Turn full_card_turn(const Attempt *attempt, int device) {
    uint64_t bytes;
    if (device != card.device || !call_bytes(attempt->call, &bytes) ||
        (bytes < card.first_bytes && bytes <= ALWAYS_FREE_BYTES) ||
        saturating_add(bytes_in_use(), bytes) <= card.ceiling || filters_is_refused_probe(attempt))
        return (Turn){0};
    card.refused_bytes = bytes;
    if (++card.refusals == MOST_REFUSALS)
        card_is_full = false;
    return card.turn;
}

void full_card_adjust(const Call *call, int device) {
    uint64_t *free_bytes = call_pointer(call, FIELD_free);
    uint64_t room = saturating_subtract(card.ceiling, bytes_in_use());
    if (device == card.device && free_bytes && room < *free_bytes)
        *free_bytes = room;
}

uint64_t full_card_driver_attempt(void) {
    uint64_t before = card.requested_bytes;
    card.requested_bytes = aftermath_requested_bytes();
    return hash_word(hash_word(1, card.refused_bytes), card.requested_bytes - before);
}

bool full_card_note_attempt(uint64_t attempt, bool has_paused) {
    card.same_attempts = card.attempts++ && attempt == card.last_attempt ? card.same_attempts + 1 : 1;
    card.last_attempt = attempt;
    bool is_misuse = !has_paused && card.same_attempts == SAME_ATTEMPTS;
    if (has_paused || is_misuse || card.attempts == MOST_ATTEMPTS)
        card_is_full = false;
    return is_misuse;
}

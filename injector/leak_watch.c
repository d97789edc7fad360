#include "injector/leak_watch.h"

#include "core/common/heap.h"
#include "core/common/shelter.h"
#include "core/common/text.h"
#include "core/place/leak.h"
#include "injector/limiter.h"
#include "injector/stack_questions.h"

enum { MOST_NAMED = 4 };

typedef struct {
    const ApiCall *api;
    uint64_t seq; /* Of its entry in the ledger, which tells it from a later one at the same address. */
    long newest_watch;
    char place[sizeof((StackAnswer){0}).text];
} Acquisition;

_Atomic unsigned leak_watch_count;

/* The limiter's lock guards all of this. */
static struct {
    long last_number;
    Index open;
    Index acquisitions; /* By kind and start. */
} watches;

void leak_watch_start(void) {
    memset(&watches, 0, sizeof watches);
    leak_watch_count = 0;
}

static uint64_t key_of(const LedgerEntry *entry) {
    return hash_word(entry->kind, entry->start);
}

typedef struct {
    const Attempt *attempt;
    StackAnswer stack;
} Acquired;

static void keep_acquisition(const Ledger *ledger, void *context) {
    const Acquired *acquired = context;
    const Call *call = acquired->attempt->call;
    const LedgerEntry *entry = ledger_find_exact(ledger, call->variant->call->kind, call_subject(call));
    if (!entry || !leak_watch_count)
        return;
    Acquisition *kept = index_object(&watches.acquisitions, key_of(entry), sizeof *kept);
    *kept = (Acquisition){.api = call->variant->call, .seq = entry->seq, .newest_watch = watches.last_number};
    memcpy(kept->place, acquired->stack.text, sizeof kept->place - 1);
}

static void follow(void *argument) {
    Acquired acquired = {.attempt = argument};
    stack_ask_cufault(acquired.attempt, &(StackPattern){0}, &acquired.stack);
    if (leak_is_possible(acquired.stack.owner, LEAK_AFTER_EMPTYING))
        limiter_read_ledger(keep_acquisition, &acquired);
}

void leak_watch_follow(const Attempt *attempt) {
    const ApiCall *api = attempt->call->variant->call;
    if (api->effect == API_ACQUIRES && api_kind_is_memory(api->kind) && api->memory != MEMORY_GLOBAL)
        shelter_run(follow, (void *)attempt);
}

static void open_watch(const Ledger *ledger, void *number) {
    (void)ledger;
    index_put(&watches.open, (uint64_t)++watches.last_number, true);
    *(long *)number = watches.last_number;
    leak_watch_count++;
}

long leak_watch_begin(void) {
    long number;
    limiter_read_ledger(open_watch, &number);
    return number;
}

typedef struct {
    long number, count;
    FILE *out;
} Leaks;

static void add_if_leaked(LedgerEntry *entry, void *context) {
    Leaks *leaks = context;
    const Acquisition *acquisition = index_find_object(&watches.acquisitions, key_of(entry));
    if (!acquisition || acquisition->seq != entry->seq || acquisition->newest_watch < leaks->number)
        return;
    if (leaks->count++ < MOST_NAMED)
        fprintf(leaks->out, "%s%s from %s: %s", leaks->count > 1 ? "\n" : "", size_rounded(entry->size).text,
                acquisition->api->name, *acquisition->place ? acquisition->place : "an unknown place");
}

static void close_watch(const Ledger *ledger, void *context) {
    Leaks *leaks = context;
    if (!index_take(&watches.open, (uint64_t)leaks->number)) {
        leaks->count = -1;
        fprintf(leaks->out, "no watch for leaks with the number %ld is open", leaks->number);
        return;
    }
    for (ApiKind kind = 0; kind < KIND_COUNT; kind++)
        if (api_kind_is_memory(kind))
            ledger_visit(ledger, kind, add_if_leaked, leaks);
    if (leaks->count > MOST_NAMED)
        fprintf(leaks->out, "\nand %ld more", leaks->count - MOST_NAMED);
    if (!--leak_watch_count)
        index_free_objects(&watches.acquisitions, NULL);
}

long leak_watch_end(long number, Problem *problem) {
    TextBuffer buffer;
    Leaks leaks = {.number = number, .out = text_buffer_begin(&buffer)};
    limiter_read_ledger(close_watch, &leaks);
    OWNED char *text = text_buffer_end(&buffer);
    problem_describe(problem, "%s", text);
    return leaks.count;
}

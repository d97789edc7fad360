#include "tool/runner/managed_fault.h"

#include "core/api/api.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/place/resolve.h"
#include "injector/guard/managed_access.h"

#include <inttypes.h>
#include <string.h>

static const FactKey *const stack_keys[MANAGED_ACCESS_STACKS] = {
    &FACT_MANAGED_ACCESS_STACK, &FACT_MANAGED_ALLOCATION_STACK, &FACT_MANAGED_WORK_STACK};

void managed_fault_describe(const Session *session, Facts *facts) {
    OWNED char *path = session_path(session, MANAGED_ACCESS_FILE);
    size_t length = 0;
    OWNED ManagedAccess *access = (ManagedAccess *)file_read(path, sizeof *access, &length);
    if (!access || length != sizeof *access || access->work_call >= API_CALL_COUNT)
        return;
    facts_set(facts, FACT_MANAGED_PID, "%" PRIu64, access->pid);
    facts_set(facts, FACT_MANAGED_TID, "%" PRIu64, access->tid);
    facts_set(facts, FACT_MANAGED_ADDRESS, "%" PRIu64, access->address);
    facts_set(facts, FACT_MANAGED_BASE, "%" PRIu64, access->base);
    facts_set(facts, FACT_MANAGED_SIZE, "%" PRIu64, access->size);
    facts_set(facts, FACT_MANAGED_WORK, "%s", api_calls[access->work_call].name);
    facts_set(facts, FACT_MANAGED_WORK_THREAD, "%" PRIu64, access->work_thread);
    facts_set(facts, FACT_MANAGED_WORK_OCCURRENCE, "%" PRIu64, access->work_occurrence);
    Symbols *symbols = symbols_create(library_needs_lines);
    for (size_t i = 0; i < MANAGED_ACCESS_STACKS; i++)
        stack_describe(symbols, &access->stacks[i], session->own_globs, *stack_keys[i], facts);
    symbols_destroy(symbols);
}

static void say_stack(const Facts *facts, size_t which) {
    enum { MOST_FRAMES = 8 };
    OWNED char *lines = heap_copy(facts_text(facts, *stack_keys[which]));
    char *rest = *lines ? lines : NULL;
    for (int depth = 0; rest && depth < MOST_FRAMES; depth++)
        say("  at %s", strsep(&rest, "\n"));
}

void managed_fault_say(const Facts *facts) {
    uint64_t address = facts_number(facts, FACT_MANAGED_ADDRESS);
    if (!address)
        return;
    say("the host touched managed memory at %#" PRIx64
        " while the GPU was busy, which faults where concurrentManagedAccess is 0",
        address);
    say_stack(facts, STACK_OF_ACCESS);
    say("that is %" PRIu64 " bytes into %s, allocated", address - facts_number(facts, FACT_MANAGED_BASE),
        size_rounded(facts_number(facts, FACT_MANAGED_SIZE)).text);
    say_stack(facts, STACK_OF_ALLOCATION);
    say("nothing had waited for %s in thread %s", facts_text(facts, FACT_MANAGED_WORK),
        facts_text(facts, FACT_MANAGED_WORK_THREAD));
    say_stack(facts, STACK_OF_WORK);
}

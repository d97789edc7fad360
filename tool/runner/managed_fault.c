#include "tool/runner/managed_fault.h"

#include "core/api/api.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/stacks/symbols.h"
#include "injector/guard/managed_access.h"

#include <inttypes.h>
#include <string.h>

static const char *const stack_keys[MANAGED_ACCESS_STACKS] = {"managed.access_stack", "managed.allocation_stack",
                                                              "managed.work_stack"};

static void describe_stack(Symbols *symbols, SavedStack *saved, const char *key, Facts *facts) {
    CodeAddress addresses[STACK_MAX_FRAMES];
    Frame frames[STACK_MAX_SOURCE_FRAMES];
    size_t count = saved->count <= STACK_MAX_FRAMES ? saved->count : 0;
    for (size_t i = 0; i < count; i++) {
        saved->addresses[i].module[sizeof saved->addresses[i].module - 1] = '\0';
        addresses[i] = (CodeAddress){saved->addresses[i].module, saved->addresses[i].offset};
    }
    count = symbols_resolve_stack(symbols, addresses, count, frames);
    for (size_t i = stack_site(frames, count); i < count; i++) {
        OWNED char *earlier = heap_copy(facts_text(facts, key));
        OWNED char *frame = frame_text(&frames[i], true);
        facts_set(facts, key, "%s%s%s", earlier, *earlier ? "\n" : "", frame);
        if (!strcmp(frames[i].function, "main"))
            break;
    }
}

void managed_fault_describe(const Session *session, Facts *facts) {
    OWNED char *path = session_path(session, MANAGED_ACCESS_FILE);
    size_t length = 0;
    OWNED ManagedAccess *access = (ManagedAccess *)file_read(path, sizeof *access, &length);
    if (!access || length != sizeof *access || access->work_call >= API_CALL_COUNT)
        return;
    facts_set(facts, "managed.pid", "%" PRIu64, access->pid);
    facts_set(facts, "managed.tid", "%" PRIu64, access->tid);
    facts_set(facts, "managed.address", "%" PRIu64, access->address);
    facts_set(facts, "managed.base", "%" PRIu64, access->base);
    facts_set(facts, "managed.size", "%" PRIu64, access->size);
    facts_set(facts, "managed.work", "%s", api_calls[access->work_call].name);
    facts_set(facts, "managed.work_thread", "%" PRIu64, access->work_thread);
    facts_set(facts, "managed.work_occurrence", "%" PRIu64, access->work_occurrence);
    Symbols *symbols = symbols_create();
    for (size_t i = 0; i < MANAGED_ACCESS_STACKS; i++)
        describe_stack(symbols, &access->stacks[i], stack_keys[i], facts);
    symbols_destroy(symbols);
}

static void say_stack(const Facts *facts, size_t which) {
    enum { MOST_FRAMES = 8 };
    OWNED char *lines = heap_copy(facts_text(facts, stack_keys[which]));
    char *rest = *lines ? lines : NULL;
    for (int depth = 0; rest && depth < MOST_FRAMES; depth++)
        say("  at %s", strsep(&rest, "\n"));
}

void managed_fault_say(const Facts *facts) {
    uint64_t address = facts_number(facts, "managed.address");
    if (!address)
        return;
    say("the host touched managed memory at %#" PRIx64
        " while the GPU was busy, which faults where concurrentManagedAccess is 0",
        address);
    say_stack(facts, STACK_OF_ACCESS);
    say("that is %" PRIu64 " bytes into %s, allocated", address - facts_number(facts, "managed.base"),
        size_rounded(facts_number(facts, "managed.size")).text);
    say_stack(facts, STACK_OF_ALLOCATION);
    say("nothing had waited for %s in thread %s", facts_text(facts, "managed.work"),
        facts_text(facts, "managed.work_thread"));
    say_stack(facts, STACK_OF_WORK);
}

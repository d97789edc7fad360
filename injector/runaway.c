#include "injector/runaway.h"

#include "core/common/index.h"
#include "core/common/numbers.h"

#include <unistd.h>

/* This tells requests apart less finely than the judge does, so it leaves a wide margin. */
enum { MARGIN = 200 };

static Session *session;
static uint64_t most_failures[API_CALL_COUNT];

static _Thread_local struct { uint64_t request, failures; } streak;

void runaway_start(Session *started, const ScriptResult *script) {
    session = started;
    streak.failures = 0;
    for (size_t i = 0; i < script->expectation_count; i++) {
        const Expectation *expected = &script->expectations[i];
        for (size_t id = 0; id < API_CALL_COUNT; id++)
            if (expected->kind == EXPECT_RETRY && expected->calls.has[id] && expected->within != UINT64_MAX)
                most_failures[id] = saturating_add(expected->within, MARGIN);
    }
}

bool runaway_watches(ApiCallId id) {
    return most_failures[id];
}

void runaway_follow(const Attempt *attempt, bool was_failed) {
    const Call *call = attempt->call;
    const ApiCall *api = call->variant->call;
    uint64_t request =
        hash_word(hash_word((uintptr_t)attempt->caller, api->id), call_arg_value(call, call->variant->size_arg));
    if (was_failed || request == streak.request)
        streak.failures = was_failed ? (request == streak.request ? streak.failures : 0) + 1 : 0;
    if (was_failed)
        streak.request = request;
    if (was_failed && streak.failures > most_failures[api->id]) {
        session_notice(session, "stopped a process that would not stop retrying %s", api->name);
        _exit(STATUS_FINDING);
    }
}

#include "injector/first_attempts.h"

#include "core/common/index.h"
#include "core/place/libraries.h"
#include "core/stacks/capture.h"
#include "injector/call_target.h"
#include "injector/injector.h"

_Thread_local FirstAttempt first_attempt __attribute__((tls_model("initial-exec")));

static _Atomic bool has_runtime;

void injector_note_runtime(void) {
    has_runtime = true;
}

static uint64_t request_of(const Call *call) {
    uint64_t hash = call->variant->index + 1U;
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++)
        hash = hash_word(hash, call->args[arg]);
    return hash;
}

void first_attempt_keep(const Attempt *attempt, const RuleList *rules, const Choice *choice) {
    /* Opening a process's own IPC handle gets the same answer, and is not tried again. */
    if (attempt->call->variant->call->call_class == CLASS_SHARE)
        return;
    if (has_runtime || library_of(stack_module_name(attempt->caller))->is_runtime)
        first_attempt = (FirstAttempt){rules, *choice, request_of(attempt->call)};
}

bool first_attempt_resume(const Driver *driver, const Attempt *attempt, Choice *choice) {
    FirstAttempt first = first_attempt;
    bool is_same_request = first.request == request_of(attempt->call);
    if (is_same_request || !api_is_preparation(attempt->call->variant->call))
        first_attempt.rules = NULL;
    /* Without a context, the runtime has failed to make one, and this is the program's next call. */
    if (!is_same_request || !current_context(driver))
        return false;
    turns_choose(first.rules, attempt, &first.choice, choice);
    return true;
}

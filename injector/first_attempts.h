/* Private to injector/: counts a call of the program once, though the CUDA runtime may make it twice.
 *
 * cudaMallocAsync tries the driver first. Only if the thread turns out to have no context does the runtime make one
 * current, and try again. Nothing tells beforehand that an attempt will end so. It is therefore counted like any other,
 * and the second attempt takes over what was decided for the first. */
#pragma once

#include "injector/turns.h"

typedef struct {
    const RuleList *rules; /* NULL if the thread has no first attempt open. */
    Choice choice;
    uint64_t request; /* A hash of the call and its arguments. */
} FirstAttempt;

extern _Thread_local FirstAttempt first_attempt __attribute__((tls_model("initial-exec")));

static inline bool first_attempt_is_open(void) {
    return first_attempt.rules;
}

/* The driver has answered that the thread has no context. It counts as a first attempt if the runtime made it. */
void first_attempt_keep(const Attempt *attempt, const RuleList *rules, const Choice *choice);

/* True, with `choice` set, if this is the second attempt. */
bool first_attempt_resume(const Driver *driver, const Attempt *attempt, Choice *choice);

/* Private to injector/: decides which calls a rule counts. */
#pragma once

#include "core/api/driver.h"
#include "injector/lua/script.h"

/* The call in hand. */
typedef struct {
    const Call *call;
    void *caller;
    uint32_t thread;
} Attempt;

void filters_start(Session *session, const Driver *driver, Script *script);

/* The filters that are settled for a whole process. */
bool filters_accept_process(const Filters *filters);

/* Whether any of the others is set. */
bool filters_look_at_calls(const Filters *filters);

bool filters_accept(const Filters *filters, const Attempt *attempt);
bool filters_match_stack(const StackPattern *pattern, const Attempt *attempt);

/* Whether it asks for a fabric handle, and the machine has none. That is no request for memory: PyTorch would take
 * OUT_OF_MEMORY for a yes, and never allocate again. */
bool filters_is_refused_probe(const Attempt *attempt);

/* The FilterBits that a call missed which filters_accept has refused. It does not run `when` again, and may stop once
 * the answer is known to be no lower than `best`, unless that is 0. */
uint32_t filters_find_missed(const Filters *filters, const Attempt *attempt, uint32_t best);

Filters filters_without(Filters filters, uint32_t dropped);

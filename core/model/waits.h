/* Which calls hold the host back until earlier work is done. For copies, memsets and frees that depends on where their
 * memory lives, and not on their names. tests/conformance/waits.c measures it. */
#pragma once

#include "core/api/call.h"

typedef enum {
    LIVES_ON_DEVICE, /* Also arrays, and what cuMemMap has mapped. */
    LIVES_IN_POOL,   /* On a device, too. */
    LIVES_MANAGED,
    LIVES_PINNED, /* Also registered memory. */
    LIVES_PAGEABLE
} Residence;

/* Tells where an address lives. One that CUDA does not know is pageable. */
typedef Residence Locator(uint64_t address, const void *context);

typedef struct {
    ApiKind scope;      /* The call's stream, event or context; KIND_NONE if it returns at once. A poll counts. */
    bool reports_fault; /* It returns the error of the work that it waited for. */
} Wait;

/* Ask before the call is made, since it may free what `locate` is asked about. */
Wait wait_of_call(const Call *call, Locator *locate, const void *context);

/* Private to injector/: contexts after a sticky error, as a real driver leaves them (tests/conformance). */
#pragma once

#include "core/api/driver.h"
#include "injector/deferral.h"

void poison_start(const Driver *driver);
void poison_context(uint64_t context, DeferredError cause);

/* Whether the call must return an earlier sticky error, and which. */
bool poison_stops(const Call *call, uint32_t thread, DeferredError *cause);

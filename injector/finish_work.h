/* Private to injector/: the opposite of a stall. A call's work is done when the call returns, so that a missing wait
 * shows only where a stall is. */
#pragma once

#include "core/api/driver.h"

/* For a call that has queued work. It gives up after that long, since the work may be waiting for this thread. */
void finish_work(const Driver *driver, const Call *call, uint64_t patience_ns);

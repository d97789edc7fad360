/* Private to injector/: the opposite of a stall. A call's work is done when the call returns, so that a missing wait
 * shows only where a stall is. */
#pragma once

#include "core/api/driver.h"

/* A call gives up after `patience_ns`, since its work may be waiting for the host. With 0 no call waits. */
void finish_work_start(const Driver *driver, uint64_t patience_ns);
bool finish_work_watches(const ApiCall *api);

/* These two go around a call that it watches. The second is for one that has succeeded. */
void finish_work_begin(const Call *call);
void finish_work_end(const Call *call, bool is_stalled);

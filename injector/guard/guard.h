/* Private to injector/: managed memory as on a GPU without concurrentManagedAccess, where the host may not touch it
 * while work is running. */
#pragma once

#include "core/model/waits.h"
#include "injector/filters.h"
#include "injector/lua/script.h"

void guard_start(Session *session, const Driver *driver, const ScriptResult *made);

/* Makes the program's call. Without the guard, that is all. */
CUresult guard_invoke(const Attempt *attempt);

/* What the call will wait for. The driver alone cannot tell, since it takes guarded memory for pinned. */
Wait guard_wait_of(const Call *call);

/* From now on any copy may wait behind a host function that the guard does not see. */
void guard_expect_stalls(void);

bool guard_is_on(void);

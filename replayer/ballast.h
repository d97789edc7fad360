/* Memory that a replay takes only so that the driver has as little left as it had in the recording. */
#pragma once

#include "core/api/driver.h"

/* Takes or gives back until about that much is free on the current context's device. */
void ballast_leave_free(const Driver *driver, uint64_t bytes);

/* Gives back at least that much there, or all. False if there was none. */
bool ballast_shed(const Driver *driver, uint64_t bytes);

/* A sweep's handlers in words. */
#pragma once

#include "core/store/sweep_file.h"

#include <stdio.h>

/* Why it has that outcome, a line for each reason. The caller frees it. */
char *handler_result_text(const Sweep *sweep, const HandlerResult *result);

/* Prints nothing if there are none. */
void handler_report(FILE *out, const Sweep *sweep);

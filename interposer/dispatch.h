#pragma once

#include <stdbool.h>

/* Sets the process up, as its first hooked call would. Returns whether the injector runs in it. */
bool dispatch_start_injecting(void);

/* Whether this process has made a hooked call. */
bool dispatch_has_started(void);

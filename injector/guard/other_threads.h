/* Private to the guard: what the kernel says of the process's other threads. */
#pragma once

#include <stdbool.h>

/* With the caller, and with the driver's. 0 if it does not say. */
unsigned thread_count(void);

/* Whether any could get on while the caller stands still. One that waits for a lock, a condition or a thread, with no
 * time limit, cannot. Call it in the shelter. */
bool other_threads_can_move(void);

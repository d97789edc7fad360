/* Private to the guard: what the kernel says of the process's other threads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With the caller, and with the driver's. 0 if it does not say. */
unsigned thread_count(void);

/* Whether any could get on before that time of CLOCK_MONOTONIC, while the caller stands still. One cannot that waits
 * for a lock, a condition or a thread, with no time limit or a later one. Call it in the shelter. */
bool other_threads_can_move(uint64_t before_ns);

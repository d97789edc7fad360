/* Autograd's threads tidy up after `backward` has returned. With our kernels that takes the GIL, so they may be late:
 *
 * - At the exit, Python would end such a thread, and the C++ runtime then the process.
 * - After an error, the thread still holds the exception, and so the tensors that a retry needs the room of. */
#pragma once

/* Until they sleep, or for a second. Call it without the GIL. */
void autograd_await_rest(void);

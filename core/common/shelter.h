/* Where cufault does its heavier work inside someone else's thread.
 *
 * That thread may have a few KiB of stack, may have been asked to cancel, and may leave a signal handler by siglongjmp.
 * Work in the shelter runs on a large stack of its own, cannot be cancelled, and has signals held back, so it can take
 * locks and use the C library freely. It leaves errno as it was. A stack that is captured there still has the callers.
 * Entering costs two system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Work that is in the shelter may call this again. */
void shelter_run(void (*work)(void *argument), void *argument);

typedef struct {
    uintptr_t roomy_from, roomy_length; /* Where on the thread's own stack there is plenty left. */
    bool is_inside;
} ShelterThread;

extern _Thread_local ShelterThread shelter_thread __attribute__((tls_model("initial-exec")));

/* Finds out where this thread's stack is. Call it in the shelter. */
void shelter_measure_stack(void);

/* False on a small stack, on a coroutine's or a signal handler's, and until the stack has been measured. */
static inline bool shelter_stack_is_roomy(void) {
    char here;
    return (uintptr_t)&here - shelter_thread.roomy_from < shelter_thread.roomy_length;
}

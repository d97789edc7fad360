#include "interposer/used_stack.h"

#include "core/common/heap.h"

#include <signal.h>

/* A handler's stack can be an array in main, and the unwinder goes on from it to the frames that were interrupted. */
static bool is_on_stack_for_signals(void) {
    stack_t current;
    return sigaltstack(NULL, &current) != 0 || current.ss_flags & SS_ONSTACK;
}

bool used_stack_can_be_filled(const Lane *lane) {
    for (size_t i = 0; lane->has_whole_stack && i < COUNT_OF(lane->outermost_frames); i++)
        if (cufault_is_start_of_stack(lane->outermost_frames[i]))
            return shelter_stack_is_roomy() && !is_on_stack_for_signals();
    return false;
}

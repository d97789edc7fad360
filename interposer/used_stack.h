/* Under `check`, the stack that a call has used is filled with garbage again. The driver leaves many zeros there, which
 * is where the program's next function has its variables. */
#pragma once

#include "interposer/garbage/garbage.h"
#include "recorder/lane.h"

#pragma weak cufault_fill_stack
#pragma weak cufault_is_start_of_stack

enum { USED_STACK_BYTES = 32 * 1024 };

static inline bool process_has_garbage(void) {
    return cufault_fill_stack;
}

/* For the lane's call in progress: whether that much below it is surely unused. */
bool used_stack_can_be_filled(const Lane *lane);

/* The kernel that adapters/values/ registers for each of PyTorch's operators on the simulator.
 *
 * It is in C so that no Python frame lies between the program and its operator. Stacks, tracebacks and warnings are
 * then those of a GPU, and an exception keeps no argument alive. */
#pragma once

#include "interposer/adapter_questions.h"

/* Takes a tuple of three callables, and returns the kernel:
 *
 *     function, arguments, state = before(arguments, keywords, is_nested, outer_has_work)
 *     result = function(*arguments, **keywords)
 *     if state is not None: after(state, result)
 *
 * The third is Dynamo's set_eval_frame. Neither it nor a trace function gets to see the first two. */
void *operators_make_kernel(void *unused, void *arguments);

/* Takes a tuple with a callable, which is to run when the stream of the thread's operator has come that far. */
void *operators_defer(void *unused, void *arguments);

extern const AdapterQuestion value_questions[];

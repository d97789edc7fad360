/* A stack that belongs to no call, as a fact of a trace. In format 1 it has a line for each frame, "FUNCTION
 * (FILE:LINE)" or "FUNCTION (LIBRARY+OFFSET)": only own frames, if there are any. A redacted trace has no such facts.
 */
#pragma once

#include "core/place/own_code.h"

/* The caller frees it. */
char *stored_stack_write(const Stack *stack);

/* Its first frame, as "main (a.cu:7)"; or "an unknown place". The caller frees it. */
char *stored_stack_text(const char *fact);

/* Whether its first frame is at that own frame of a call. */
bool stored_stack_begins_at(const char *fact, const Frame *own);

/* Whether it shares an own function with a call's stack. `main` may have called exit, and so does not count. */
bool stored_stack_meets(const char *fact, const Stack *stack);

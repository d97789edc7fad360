/* The Python frames of the calling thread, inside the program.
 *
 * They are read from the interpreter's memory without the GIL, since taking it deadlocks PyTorch. That is safe because
 * a thread's frames do not change while it is in a call, and they keep their code objects alive. */
#pragma once

#include "core/place/own_code.h"
#include "core/stacks/packed.h"

/* Looks for an interpreter in this process. Returns NULL, unless there is one whose frames cannot be read: then its
 * description of its own version. */
const char *python_find(void);

bool python_is_present(void);

/* A hash that differs whenever the frames do, and is quick since it reads no names and no lines. 0 if there are none.
 */
uint64_t python_stack_key(void);

/* Adds the frames. Of a very deep stack's outer part it keeps only own frames, and each place once. */
void python_pack_frames(PackedStack *packed, const char *own_globs);

/* Has the main thread call this, with the GIL, at its next function call or loop. It returns 0, or -1 for an exception.
 */
bool python_call_soon(int (*call)(void *unused));

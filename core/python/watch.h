/* What becomes of a Python frame that is waiting for a call: the evidence that a fault has reached it. Nothing here
 * changes what the program can see. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *frame, *code, *outermost_code;
    int instruction;
    const char *handled; /* The exception that the thread was handling already, or NULL. */
} PythonWatch;

typedef enum { PYTHON_STILL_WAITING, PYTHON_MOVED_ON, PYTHON_GOT_EXCEPTION } PythonSight;

/* Watches the calling thread's Python frame that has `depth` others inside it. False if there is none. */
bool python_watch_begin(PythonWatch *watch, size_t depth);

/* In the same thread. With the GIL, it also sees an exception that has ended the program. */
PythonSight python_watch_look(const PythonWatch *watch, bool holds_gil);

/* With the GIL: whether an exception has come out of PyTorch's backward pass, and into own code. The pass runs on a
 * thread of its own, so there is no frame to watch. */
PythonSight python_look_after_backward(const char *own_globs);

/* Has the main thread call this, with the GIL, at its next function call or loop. It must return 0. */
bool python_call_soon(int (*call)(void *unused));

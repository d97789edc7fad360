/* A stack's Python frames by themselves, from the innermost: handlers are found by them, and tensors have no others. */
#pragma once

#include "core/place/own_code.h"

typedef struct {
    size_t count;
    Frame all[STACK_MAX_PYTHON_FRAMES];
} PythonFrames;

/* Either points into the other. */
void python_frames_of_stack(const Stack *stack, PythonFrames *python);
void python_frames_to_stack(const PythonFrames *python, OwnCode *own, Stack *stack);

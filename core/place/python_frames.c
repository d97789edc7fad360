#include "core/place/python_frames.h"

void python_frames_of_stack(const Stack *stack, PythonFrames *python) {
    python->count = 0;
    for (size_t i = 0; i < stack->count && python->count < STACK_MAX_PYTHON_FRAMES; i++)
        if (frame_is_python(&stack->frames[i]))
            python->all[python->count++] = stack->frames[i];
}

void python_frames_to_stack(const PythonFrames *python, OwnCode *own, Stack *stack) {
    stack->count = python->count;
    stack->site = 0;
    memcpy(stack->frames, python->all, python->count * sizeof *python->all);
    own_code_mark(own, stack);
}

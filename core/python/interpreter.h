/* Private to python/: the interpreter of this process, and a walk over the calling thread's frames. */
#pragma once

#include "core/python/layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const PythonLayout *layout; /* NULL unless there is an interpreter that is known. */
    const void *code_type;
    const char *(*thread_state)(void);
    int (*is_initialized)(void), (*is_finalizing)(void);
    int (*line_at)(const void *code, int instruction);
    int (*add_pending_call)(int (*call)(void *), void *argument);
} Interpreter;

extern Interpreter interpreter;

/* In PyObject and PyVarObject, which are part of the stable ABI. */
enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16 };

static inline const char *pointer_at(const char *object, size_t offset) {
    const char *pointer;
    memcpy(&pointer, object + offset, sizeof pointer);
    return pointer;
}

static inline int32_t int_at(const char *object, size_t offset) {
    int32_t number;
    memcpy(&number, object + offset, sizeof number);
    return number;
}

/* 3.14 keeps a tag in the lowest bits of a frame's pointer to its code. */
static inline const char *untagged(const char *pointer) {
    return (const char *)((uintptr_t)pointer & ~(uintptr_t)3);
}

typedef struct {
    const char *next;
    uint32_t entries; /* How many calls from native code have been passed. */

    /* The frame in hand. Those that one call of _PyEval_EvalFrameDefault runs have the same `evaluation`, from 1. */
    const char *frame, *code;
    int instruction;
    uint32_t evaluation;
} PythonWalk;

/* False if the thread is not one of Python's, or the interpreter is shutting down. Otherwise end the walk. */
bool python_walk_begin(PythonWalk *walk);
void python_walk_end(void);

static inline __attribute__((always_inline)) bool python_walk_step(const PythonLayout *layout, PythonWalk *walk) {
    while ((walk->frame = walk->next)) {
        const char *frame = walk->frame;
        walk->next = pointer_at(frame, layout->frame_previous);
        if (layout->frame_owner && (uint8_t)frame[layout->frame_owner] >= layout->entry_owner) {
            walk->entries++;
            continue;
        }
        walk->evaluation = walk->entries + 1;
        if (layout->instruction_size || (layout->frame_is_entry && frame[layout->frame_is_entry]))
            walk->entries++;
        walk->code = untagged(pointer_at(frame, layout->frame_code));
        if (!walk->code || pointer_at(walk->code, OBJECT_TYPE) != interpreter.code_type)
            continue;
        if (layout->instruction_size)
            walk->instruction = int_at(frame, layout->frame_instruction) * layout->instruction_size;
        else
            walk->instruction =
                (int)(pointer_at(frame, layout->frame_instruction) - (walk->code + layout->code_instructions));
        return true;
    }
    return false;
}

static inline bool python_walk_next(PythonWalk *walk) {
    return python_walk_step(interpreter.layout, walk);
}

/* Skips those that Python's own tracebacks leave out, and gives the line. 0 at the end. */
int python_walk_next_line(PythonWalk *walk);

/* A str as UTF-8, cut at the end of a character if there is no room. */
void python_copy_text(const char *text, char *to, size_t size);

/* A stack in source terms: native and Python frames, from the innermost outwards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    STACK_MAX_FRAMES = 64,         /* Return addresses. */
    STACK_MAX_SOURCE_FRAMES = 192, /* Their frames: an inlined function has one of its own. */
    STACK_WHOLE_PYTHON_FRAMES = 512,
    STACK_MAX_PYTHON_FRAMES = 640
};

#define FRAME_PYTHON_MODULE "<python>"

/* Unknown text is "", and an unknown line is 0. */
typedef struct {
    const char *module, *function, *file;
    uint64_t offset;
    uint32_t line;

    /* What it means. core/place/own_code.h fills these in. */
    const struct Library *library;
    unsigned origin, roles;
    bool is_in_own_file, is_own; /* A library's inline function is only the first. */
} Frame;

typedef struct {
    size_t count;
    size_t site; /* The first frame outside the CUDA runtime. */
    Frame frames[STACK_MAX_SOURCE_FRAMES + STACK_MAX_PYTHON_FRAMES];
} Stack;

#define NO_FRAME ((Frame){.module = "", .function = "", .file = ""})

static inline bool frame_is_python(const Frame *frame) {
    return !strcmp(frame->module, FRAME_PYTHON_MODULE);
}

static inline const char *frame_path(const Frame *frame) {
    return frame_is_python(frame) ? frame->file : frame->module;
}

uint64_t frame_hash(uint64_t hash, const Frame *frame);

/* The function without its parameters or a compiler's suffix, which is what survives a rebuild. The caller frees it. */
char *frame_bare_function(const Frame *frame);

/* For one whose texts are copies. */
void frame_end(Frame *frame);

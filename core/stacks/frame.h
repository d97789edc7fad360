/* One frame of a stack, in source terms. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Inlined functions are frames of their own, so there can be more of these than return addresses. */
enum { STACK_MAX_SOURCE_FRAMES = 192 };

/* Unknown text is "", and an unknown line is 0. */
typedef struct {
    const char *module, *function, *file;
    uint64_t offset;
    uint32_t line;
} Frame;

uint64_t frame_hash(uint64_t hash, const Frame *frame);

/* The function without its parameters or a compiler's suffix, which is what survives a rebuild. The caller frees it. */
char *frame_bare_function(const Frame *frame);

/* Whether the globs match a function, file or module each, in order from the innermost frame outwards. */
bool stack_matches(const Frame *frames, size_t count, char *const *globs, size_t glob_count);

bool frame_is_in_runtime(const Frame *frame);

/* The frame that users think of as the call site: the first one outside the CUDA runtime. */
size_t stack_site(const Frame *frames, size_t count);

/* "grow (pool.c:41)", or as much of that as is known. The caller frees it. Safe for a terminal. */
char *frame_text(const Frame *frame, bool whole_paths);

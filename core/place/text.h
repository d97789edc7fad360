/* Stacks for people to read. The caller frees each text, which is safe for a terminal. */
#pragma once

#include "core/place/place.h"

#define PLACE_THROUGH ", through "

/* "grow (pool.c:41)", or as much of that as is known. */
char *frame_text(const Frame *frame, bool whole_paths);

/* The same, for a frame of a stack. */
char *stack_frame_text(const Stack *stack, size_t depth);

/* Without a return type, template arguments or parameters. This one is not made safe. */
char *frame_plain_function(const Frame *frame);

/* For Place.text and Place.lead_length. */
char *stack_text(const Stack *stack, int *lead_length);

/* From the site outwards as far as main, a line for each frame. */
char *stack_innermost_lines(const Stack *stack, size_t most);

/* Where the run of library and interpreter frames that begins at `depth` ends; `depth` if it is not worth folding. */
size_t stack_fold_end(const Stack *stack, size_t depth);

/* "31 frames in torch and Python". */
char *stack_fold_text(const Stack *stack, size_t depth, size_t end);

typedef enum { FRAMES_FOLDED, FRAMES_ALL } FramesShown;

#define FRAME_OPENING "at "

/* From the site outwards, a line for each frame, or for each fold. Each begins with `indent`. */
char *stack_lines(const Stack *stack, FramesShown shown, bool whole_paths, const char *indent);

/* A stack in source terms: native and Python frames, from the innermost outwards. */
#pragma once

#include "core/stacks/origin.h"

typedef struct Stack {
    size_t count;
    size_t site; /* The first frame outside the CUDA runtime. */
    Frame frames[STACK_MAX_SOURCE_FRAMES + STACK_MAX_PYTHON_FRAMES];
} Stack;

/* In this order, once the frames are there. */
void stack_find_site(Stack *stack);
void stack_mark_own(Stack *stack, OwnCode *own);

/* NO_FRAME if the stack is empty. */
Frame stack_site_frame(const Stack *stack);

/* The innermost own frame that has a name, or else the innermost own frame; or NULL. */
const Frame *stack_own_frame(const Stack *stack);

/* The own frame that comes next, further out; or NULL. */
const Frame *stack_own_caller(const Stack *stack);

/* The frame that stands for the call wherever one is named or grouped: the own frame if there is one. NULL only if the
 * stack is empty. */
const Frame *stack_lead(const Stack *stack);

/* Whether that frame is the step of PyTorch's backward pass that made the call. */
bool stack_is_of_backward_pass(const Stack *stack);

/* Whether nothing lies between the call and own code but the CUDA runtime, or Python's way of calling C. */
bool stack_is_own_call(const Stack *stack);

/* Whether an installed library's Python code made the call, or PyTorch's backward pass did. */
bool stack_is_in_python_library(const Stack *stack);

/* Whether the memory went to a framework that keeps it for later, whatever the program frees. */
bool stack_is_of_caching_allocator(const Stack *stack);

/* The same, or to a handle of cuBLAS or its like that such a framework has made, and keeps for life. */
bool stack_is_kept_by_framework(const Stack *stack);

size_t stack_count_exits(const Stack *stack);

/* Whether an exit handler made the call, or a Python interpreter that is shutting down. */
bool stack_is_of_shutdown(const Stack *stack);

/* Whether the globs match a frame each, in order from the innermost outwards. */
bool stack_matches(const Stack *stack, char *const *globs, size_t glob_count);

/* Names for a stack that are the same in the program and in a trace, and wherever the working folder is. They need no
 * symbols. A `site` filter takes any of them, since stored commands have the first. None is ever 0 or 1. */
typedef struct {
    uint64_t innermost; /* A hash of its innermost 24 return addresses. */
    uint64_t whole;     /* Those as far as any interpreter, and every own frame however deep. */
    uint64_t exact;     /* The same, and the paths of their files. */
} SiteNames;

SiteNames stack_site_names(const Stack *stack, OwnCode *own, const char *working_folder);

/* Finds out whether "build it with -g" would help. Starts zeroed. */
typedef struct {
    bool has_bare_site, has_lines, is_python;
} LineSurvey;

void line_survey_add(LineSurvey *survey, const Stack *stack);

static inline bool line_survey_wants_lines(const LineSurvey *survey) {
    return survey->has_bare_site && !survey->has_lines && !survey->is_python;
}

bool stack_has_python_frames(const Stack *stack);

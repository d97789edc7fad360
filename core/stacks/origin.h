/* Who built a file of code, as far as its path tells. Advice about compiler flags is only for those who can use it. */
#pragma once

#include "core/stacks/frame.h"

typedef enum {
    ORIGIN_OWN,            /* As far as can be told, the user built it. */
    ORIGIN_INSTALLED,      /* It came with the system or the CUDA Toolkit. */
    ORIGIN_PYTHON,         /* The interpreter, or a package in its site-packages. */
    ORIGIN_NVIDIA_LIBRARY, /* cuBLAS and its like, which run kernels. */
    ORIGIN_NVIDIA_TOOL     /* A compiler or profiler, which a program can do without. */
} CodeOrigin;

CodeOrigin code_origin(const char *path);

/* Finds out whether "build it with -g" would help. Starts zeroed. */
typedef struct {
    bool has_bare_site, has_lines, is_python;
} LineSurvey;

void line_survey_add(LineSurvey *survey, const Frame *frames, size_t count, size_t site);

static inline bool line_survey_wants_lines(const LineSurvey *survey) {
    return survey->has_bare_site && !survey->has_lines && !survey->is_python;
}

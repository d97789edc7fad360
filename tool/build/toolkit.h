/* The static libraries of a CUDA Toolkit that have a shared twin which the simulator has. */
#pragma once

#include "core/common/problem.h"

/* Both take a file's name, without its folder. */
bool toolkit_is_static_library(const char *name);
bool toolkit_is_shared_runtime(const char *name);

/* The absolute path of the shared twin of such a static library, or NULL. The caller frees it. */
char *toolkit_shared_twin(const char *archive, Problem *problem);

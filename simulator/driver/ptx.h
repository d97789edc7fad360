/* The little that the simulator reads of PTX: its outline, and its declarations. */
#pragma once

#include "simulator/driver/gpu.h"

/* False only for what is surely no PTX: braces that do not pair, or something outside them that is no directive. */
bool ptx_has_outline(const char *ptx);

/* The size of a variable, or 0 for a kernel. NOT_FOUND if the name is not declared. */
CUresult ptx_size_of(const char *ptx, const char *name, uint64_t *size);
bool ptx_is_managed(const char *ptx, const char *name);

/* The PTX that a cubin has kept for its line tables, as Triton's do; or NULL. The caller frees it. */
char *ptx_kept_in(const char *image);

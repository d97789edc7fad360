/* Error codes by name. The names come from the CUDA headers of the build. */
#pragma once

#include "core/api/api.h"
#include "core/common/problem.h"

extern const ApiConstant *const api_driver_errors;
extern const ApiConstant *const api_runtime_errors;

typedef struct {
    char text[64];
} ErrorName;

/* "NOT_READY", or "error 1234" for a code without a name. */
ErrorName error_name(int code);

/* Accepts NOT_READY, OOM, CUDA_ERROR_NOT_READY, cudaErrorNotReady and 600, in any letter case. Refuses success. */
bool error_parse(const char *text, int *code, Problem *problem);

/* After one of these, cuda.h says, the process must be restarted to use CUDA again. */
bool error_is_sticky(int code);

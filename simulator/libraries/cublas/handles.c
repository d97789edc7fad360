/* A handle, the memory that it takes, and its settings. */
#include "simulator/libraries/cublas/cublas.h"

/* What cuBLAS 13.1 takes on an H200, in this order: see traces/torch-small-card.db. */
static const struct { size_t size, events; } blocks[HANDLE_BLOCKS] = {{KiB, 8}, {128 * KiB, 8}, {64 * MiB, 2}};

static CUresult acquire(cublasHandle_t handle) {
    for (size_t i = 0; i < HANDLE_BLOCKS; i++) {
        TRY(cuMemAlloc(&handle->blocks[i], blocks[i].size));
        for (size_t end = handle->event_count + blocks[i].events; handle->event_count < end; handle->event_count++)
            TRY(cuEventCreate(&handle->events[handle->event_count], CU_EVENT_DISABLE_TIMING));
    }
    return CUDA_SUCCESS;
}

static void release(cublasHandle_t handle) {
    for (size_t i = 0; i < handle->event_count; i++)
        cuEventDestroy(handle->events[i]);
    for (size_t i = 0; i < HANDLE_BLOCKS && handle->blocks[i]; i++)
        cuMemFree(handle->blocks[i]);
    object_destroy(handle);
}

EXPORT cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    REQUIRE(handle);
    *handle = NULL;
    REQUIRE_OR(!ensure_context() && !cuMemFree(0), CUBLAS_STATUS_NOT_INITIALIZED);
    cublasHandle_t made = object_create(KIND_HANDLE, sizeof *made);
    if (acquire(made)) {
        release(made);
        return CUBLAS_STATUS_ALLOC_FAILED;
    }
    *handle = made;
    return CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    REQUIRE_HANDLE(handle);
    release(handle);
    return CUBLAS_STATUS_SUCCESS;
}

/* No kernel here uses a workspace. */
EXPORT cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, UNUSED void *workspace, UNUSED size_t size) {
    REQUIRE_HANDLE(handle);
    return CUBLAS_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them.
#define SETTING(name, Type, field, is_valid)                                                                           \
    EXPORT cublasStatus_t cublasSet##name(cublasHandle_t handle, Type value) {                                         \
        REQUIRE_HANDLE(handle);                                                                                        \
        REQUIRE(is_valid);                                                                                             \
        handle->field = value;                                                                                         \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }                                                                                                                  \
    EXPORT cublasStatus_t cublasGet##name(cublasHandle_t handle, Type *value) {                                        \
        REQUIRE_HANDLE(handle);                                                                                        \
        REQUIRE(value);                                                                                                \
        *value = handle->field;                                                                                        \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

SETTING(Stream_v2, CUstream, stream, true)
SETTING(PointerMode_v2, cublasPointerMode_t, pointer_mode, (unsigned)value <= CUBLAS_POINTER_MODE_DEVICE)
SETTING(AtomicsMode, cublasAtomicsMode_t, atomics_mode, (unsigned)value <= CUBLAS_ATOMICS_ALLOWED)
SETTING(MathMode, cublasMath_t, math_mode, (unsigned)value < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
SETTING(SmCountTarget, int, sm_count_target, value >= 0)

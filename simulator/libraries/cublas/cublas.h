/* The simulated cuBLAS. A function checks its arguments, and launches one kernel that is named after it. */
#pragma once

#include "simulator/libraries/cublas/shared.h"

enum { KIND_HANDLE = 1, HANDLE_BLOCKS = 3, HANDLE_EVENTS = 18 };

struct cublasContext {
    CUstream stream;
    cublasPointerMode_t pointer_mode;
    cublasAtomicsMode_t atomics_mode;
    cublasMath_t math_mode;
    int sm_count_target;
    CUdeviceptr blocks[HANDLE_BLOCKS];
    CUevent events[HANDLE_EVENTS];
    size_t event_count;
};

#define REQUIRE_HANDLE(handle) REQUIRE_OR(object_is(KIND_HANDLE, handle), CUBLAS_STATUS_NOT_INITIALIZED)

/* Whether `ld` can be the leading dimension of a matrix with that many rows. */
static inline bool leads(int64_t ld, int64_t rows) {
    return ld >= MAX(1, rows);
}

/* Most functions come in four types, and again with sizes of 64 bits. `define` gets the type's letter, the type, the
 * suffix and the type of a size. */
#define FOR_EACH_WIDTH(define, letter, Type) define(letter, Type, , int) define(letter, Type, _64, int64_t)
#define FOR_EACH_REAL(define)                                                                                          \
    FOR_EACH_WIDTH(define, S, float)                                                                                   \
    FOR_EACH_WIDTH(define, D, double)
#define FOR_EACH_COMPLEX(define)                                                                                       \
    FOR_EACH_WIDTH(define, C, cuComplex)                                                                               \
    FOR_EACH_WIDTH(define, Z, cuDoubleComplex)
#define FOR_EACH_TYPE(define)                                                                                          \
    FOR_EACH_REAL(define)                                                                                              \
    FOR_EACH_COMPLEX(define)

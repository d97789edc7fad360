/* What cuBLAS and cuBLASLt have in common. */
#pragma once

#include "simulator/libraries/common/library.h"
#include "simulator/libraries/cublas/api.h"

#define REQUIRE(condition) REQUIRE_OR(condition, CUBLAS_STATUS_INVALID_VALUE)

/* Without a copy of the program's: the last release of CUDA 12's, and the one that CUDA 13.0 has. */
#define BLAS_VERSION(library)                                                                                          \
    (BLAS_MAJOR == 12 ? cufault_own_version(library##_12, 120900) : cufault_own_version(library##_13, 130100))

static inline cublasStatus_t status_of_launch(CUresult result) {
    return result ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

static inline bool is_operation(cublasOperation_t operation) {
    return (unsigned)operation <= CUBLAS_OP_C;
}

/* statuses.c */
const char *status_name(cublasStatus_t status);
const char *status_text(cublasStatus_t status);

/* types.c. The size is 0 for a type that no function takes. */
size_t size_of_type(cudaDataType type);
bool is_compute_type(cublasComputeType_t compute);

/* Whether there is a product of matrices of the types `a` and `b` that gives one of type `c`. */
cublasStatus_t check_product_types(cublasComputeType_t compute, cudaDataType a, cudaDataType b, cudaDataType c);

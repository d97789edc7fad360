/* Products with vectors, and the sums and scalings that go with them. */
#include "simulator/libraries/cublas/cublas.h"

typedef struct {
    cublasOperation_t trans;
    int64_t m, n;
    const void *alpha, *a;
    int64_t lda;
    const void *x, *y;
    int64_t batch;
} MatrixAndVectors;

static cublasStatus_t multiply(const char *name, cublasHandle_t handle, const MatrixAndVectors *with) {
    REQUIRE_HANDLE(handle);
    REQUIRE(is_operation(with->trans) && with->m >= 0 && with->n >= 0 && with->batch >= 0);
    REQUIRE(leads(with->lda, with->m));
    if (!with->m || !with->n || !with->batch)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(with->alpha);
    return status_of_launch(LAUNCH(name, handle->stream, with->a, with->x, with->y));
}

static cublasStatus_t update(const char *name, cublasHandle_t handle, int64_t n, const void *x, const void *y) {
    REQUIRE_HANDLE(handle);
    return n > 0 ? status_of_launch(LAUNCH(name, handle->stream, x, y)) : CUBLAS_STATUS_SUCCESS;
}

/* A result on the host is waited for. Nothing computes it, so it is 0. */
static cublasStatus_t reduce(const char *name, cublasHandle_t handle, const void *x, const void *y, void *result,
                             size_t size) {
    REQUIRE_HANDLE(handle);
    REQUIRE(result);
    REQUIRE_OR(size, CUBLAS_STATUS_NOT_SUPPORTED);
    if (handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        return status_of_launch(LAUNCH(name, handle->stream, x, y, result));
    memset(result, 0, size);
    TRY(status_of_launch(LAUNCH(name, handle->stream, x, y, NULL)));
    return status_of_launch(cuStreamSynchronize(handle->stream));
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them.
#define MULTIPLY(name, trans, batch)                                                                                   \
    multiply(name, handle, &(MatrixAndVectors){trans, m, n, alpha, a, lda, x, y, batch})

#define GEMV(letter, Type, suffix, Size)                                                                               \
    EXPORT cublasStatus_t cublas##letter##gemv_v2##suffix(                                                             \
        cublasHandle_t handle, cublasOperation_t trans, Size m, Size n, const Type *alpha, const Type *a, Size lda,    \
        const Type *x, UNUSED Size incx, UNUSED const Type *beta, Type *y, UNUSED Size incy) {                         \
        return MULTIPLY("cublas" #letter "gemv", trans, 1);                                                            \
    }                                                                                                                  \
    EXPORT cublasStatus_t cublas##letter##gemvBatched##suffix(                                                         \
        cublasHandle_t handle, cublasOperation_t trans, Size m, Size n, const Type *alpha, const Type *const a[],      \
        Size lda, const Type *const x[], UNUSED Size incx, UNUSED const Type *beta, Type *const y[], UNUSED Size incy, \
        Size batch) {                                                                                                  \
        return MULTIPLY("cublas" #letter "gemvBatched", trans, batch);                                                 \
    }                                                                                                                  \
    EXPORT cublasStatus_t cublas##letter##gemvStridedBatched##suffix(                                                  \
        cublasHandle_t handle, cublasOperation_t trans, Size m, Size n, const Type *alpha, const Type *a, Size lda,    \
        UNUSED long long a_stride, const Type *x, UNUSED Size incx, UNUSED long long x_stride,                         \
        UNUSED const Type *beta, Type *y, UNUSED Size incy, UNUSED long long y_stride, Size batch) {                   \
        return MULTIPLY("cublas" #letter "gemvStridedBatched", trans, batch);                                          \
    }

#define OUTER_AND_INNER(outer, inner, Type, suffix, Size, size)                                                        \
    EXPORT cublasStatus_t outer##_v2##suffix(cublasHandle_t handle, Size m, Size n, const Type *alpha, const Type *x,  \
                                             UNUSED Size incx, const Type *y, UNUSED Size incy, Type *a, Size lda) {   \
        return MULTIPLY(#outer, CUBLAS_OP_N, 1);                                                                       \
    }                                                                                                                  \
    EXPORT cublasStatus_t inner##_v2##suffix(cublasHandle_t handle, UNUSED Size n, const Type *x, UNUSED Size incx,    \
                                             const Type *y, UNUSED Size incy, Type *result) {                          \
        return reduce(#inner, handle, x, y, result, size);                                                             \
    }

#define REAL(letter, Type, suffix, Size)                                                                               \
    OUTER_AND_INNER(cublas##letter##ger, cublas##letter##dot, Type, suffix, Size, sizeof(Type))                        \
    EXPORT cublasStatus_t cublas##letter##nrm2_v2##suffix(cublasHandle_t handle, UNUSED Size n, const Type *x,         \
                                                          UNUSED Size incx, Type *result) {                            \
        return reduce("cublas" #letter "nrm2", handle, x, NULL, result, sizeof(Type));                                 \
    }

#define COMPLEX(letter, Type, suffix, Size)                                                                            \
    OUTER_AND_INNER(cublas##letter##geru, cublas##letter##dotu, Type, suffix, Size, sizeof(Type))                      \
    OUTER_AND_INNER(cublas##letter##gerc, cublas##letter##dotc, Type, suffix, Size, sizeof(Type))

#define UPDATES(letter, Type, suffix, Size)                                                                            \
    EXPORT cublasStatus_t cublas##letter##axpy_v2##suffix(cublasHandle_t handle, Size n, UNUSED const Type *alpha,     \
                                                          const Type *x, UNUSED Size incx, Type *y,                    \
                                                          UNUSED Size incy) {                                          \
        return update("cublas" #letter "axpy", handle, n, x, y);                                                       \
    }                                                                                                                  \
    EXPORT cublasStatus_t cublas##letter##scal_v2##suffix(cublasHandle_t handle, Size n, UNUSED const Type *alpha,     \
                                                          Type *x, UNUSED Size incx) {                                 \
        return update("cublas" #letter "scal", handle, n, x, NULL);                                                    \
    }

#define DOT_OF_ANY_TYPE(function, name, Size)                                                                          \
    EXPORT cublasStatus_t function(cublasHandle_t handle, UNUSED Size n, const void *x, cudaDataType x_type,           \
                                   UNUSED Size incx, const void *y, cudaDataType y_type, UNUSED Size incy,             \
                                   void *result, cudaDataType result_type, UNUSED cudaDataType execution_type) {       \
        return reduce(name, handle, x, y, result, x_type == y_type ? size_of_type(result_type) : 0);                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

FOR_EACH_TYPE(GEMV)
FOR_EACH_TYPE(UPDATES)
FOR_EACH_REAL(REAL)
FOR_EACH_COMPLEX(COMPLEX)
DOT_OF_ANY_TYPE(cublasDotEx, "cublasDotEx", int)
DOT_OF_ANY_TYPE(cublasDotEx_64, "cublasDotEx", int64_t)
DOT_OF_ANY_TYPE(cublasDotcEx, "cublasDotcEx", int)
DOT_OF_ANY_TYPE(cublasDotcEx_64, "cublasDotcEx", int64_t)

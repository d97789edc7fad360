/* What the library says of itself. Only this file differs between the major versions. */
#include "simulator/libraries/cublas/cublas.h"

EXPORT cublasStatus_t cublasGetVersion_v2(UNUSED cublasHandle_t handle, int *version) {
    REQUIRE(version);
    *version = BLAS_VERSION(SIMULATED_CUBLAS);
    return CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    REQUIRE(give_version_part(type, value, BLAS_VERSION(SIMULATED_CUBLAS)));
    return CUBLAS_STATUS_SUCCESS;
}

EXPORT size_t cublasGetCudartVersion(void) {
    return BLAS_MAJOR * 1000;
}

EXPORT const char *cublasGetStatusName(cublasStatus_t status) {
    return status_name(status);
}

EXPORT const char *cublasGetStatusString(cublasStatus_t status) {
    return status_text(status);
}

int cufault_not_simulated(const char *function) {
    session_of_library_lacks(function);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

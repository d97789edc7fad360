/* What the library says of itself. Only this file differs between the major versions. */
#include "simulator/libraries/cublas/shared.h"

EXPORT size_t cublasLtGetVersion(void) {
    return (size_t)BLAS_VERSION(SIMULATED_CUBLASLT);
}

EXPORT cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int *value) {
    REQUIRE(give_version_part(type, value, BLAS_VERSION(SIMULATED_CUBLASLT)));
    return CUBLAS_STATUS_SUCCESS;
}

EXPORT size_t cublasLtGetCudartVersion(void) {
    return BLAS_MAJOR * 1000;
}

EXPORT const char *cublasLtGetStatusName(cublasStatus_t status) {
    return status_name(status);
}

EXPORT const char *cublasLtGetStatusString(cublasStatus_t status) {
    return status_text(status);
}

int cufault_not_simulated(const char *function) {
    session_of_library_lacks(function);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

/* What the library says of itself. */
#include "simulator/libraries/cudnn/cudnn.h"

/* PyTorch refuses a cuDNN that is older than the one it was built with. 9.19 is the one that was measured. */
EXPORT size_t cudnnGetVersion(void) {
    return (size_t)cufault_own_version(SIMULATED_CUDNN, 91900);
}

EXPORT cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value) {
    REQUIRE_OR(give_version_part(type, value, (int)cudnnGetVersion()), CUDNN_STATUS_INVALID_VALUE);
    return CUDNN_STATUS_SUCCESS;
}

EXPORT size_t cudnnGetCudartVersion(void) {
    int version = 0;
    cuDriverGetVersion(&version);
    return (size_t)version;
}

/* The compute capability of the simulated card. */
EXPORT size_t cudnnGetMaxDeviceVersion(void) {
    return 900;
}

#define NAME(status)                                                                                                   \
    case status:                                                                                                       \
        return #status

EXPORT const char *cudnnGetErrorString(cudnnStatus_t status) {
    switch (status) {
        NAME(CUDNN_STATUS_SUCCESS);
        NAME(CUDNN_STATUS_NOT_INITIALIZED);
        NAME(CUDNN_STATUS_BAD_PARAM);
        NAME(CUDNN_STATUS_INVALID_VALUE);
        NAME(CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
        NAME(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
        NAME(CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT);
        NAME(CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH);
        NAME(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE);
        NAME(CUDNN_STATUS_NOT_SUPPORTED);
        NAME(CUDNN_STATUS_INTERNAL_ERROR);
        NAME(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
        NAME(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
        NAME(CUDNN_STATUS_EXECUTION_FAILED);
    default:
        return "CUDNN_UNKNOWN_STATUS";
    }
}

/* A status is all that is known of an error. */
EXPORT void cudnnGetLastErrorString(char *message, size_t room) {
    if (message && room)
        *message = '\0';
}

int cufault_not_simulated(const char *function) {
    session_of_library_lacks(function);
    return CUDNN_STATUS_NOT_SUPPORTED;
}

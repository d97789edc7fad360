/* What the library says of itself and of its errors. */
#include "simulator/libraries/nccl/nccl.h"

/* 2.28.9, which was measured. */
enum { USUAL_VERSION = 22809 };

static _Atomic CUresult last_failure;

ncclResult_t result_of_driver(CUresult result) {
    if (!result)
        return ncclSuccess;
    last_failure = result;
    return ncclUnhandledCudaError;
}

EXPORT ncclResult_t ncclGetVersion(int *version) {
    REQUIRE(version);
    *version = cufault_own_version(SIMULATED_NCCL, USUAL_VERSION);
    return ncclSuccess;
}

EXPORT const char *ncclGetLastError(UNUSED Communicator *communicator) {
    const char *text = "";
    if (last_failure)
        cuGetErrorString(last_failure, &text);
    return text ? text : "";
}

EXPORT const char *ncclGetErrorString(ncclResult_t result) {
    static const char texts[][32] = {[ncclSuccess] = "no error",
                                     [ncclUnhandledCudaError] = "unhandled cuda error",
                                     [ncclSystemError] = "unhandled system error",
                                     [ncclInternalError] = "internal error",
                                     [ncclInvalidArgument] = "invalid argument",
                                     [ncclInvalidUsage] = "invalid usage",
                                     [ncclRemoteError] = "remote error",
                                     [ncclInProgress] = "in progress"};
    return (size_t)result < COUNT_OF(texts) ? texts[result] : "unknown result";
}

/* NCCL has no NOT_SUPPORTED. This is what it gives for what a platform lacks. */
int cufault_not_simulated(const char *function) {
    session_of_library_lacks(function);
    return ncclInvalidUsage;
}

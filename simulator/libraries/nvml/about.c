/* What the library says of itself and of its errors. */
#include "core/common/heap.h"
#include "simulator/libraries/nvml/nvml.h"
#include "simulator/loader/loader.h"

#include <pthread.h>
#include <stdio.h>

static Session *session;

static void open_session(void) {
    session = session_of_library();
}

/* Not in a constructor: every process of a run loads this library, and few use it. */
Session *nvml_session(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_session);
    return session;
}

/* Real cards give this answer to many a query, and a monitor asks to the very end. So it is no doubt about the run. */
int cufault_not_simulated(const char *function) {
    if (nvml_session())
        session_name_not_simulated(nvml_session(), function);
    return NOT_SUPPORTED;
}

int give(unsigned *to, unsigned value) {
    REQUIRE(to);
    *to = value;
    return SUCCESS;
}

int give_text(char *to, unsigned room, const char *text) {
    REQUIRE(to);
    return (unsigned)snprintf(to, room, "%s", text) < room ? SUCCESS : INSUFFICIENT_SIZE;
}

NVML_EXPORT int nvmlInit_v2(void) {
    return SUCCESS;
}

NVML_EXPORT int nvmlInit(void) __attribute__((alias("nvmlInit_v2")));
NVML_EXPORT int nvmlInitWithFlags(void) __attribute__((alias("nvmlInit_v2")));
NVML_EXPORT int nvmlShutdown(void) __attribute__((alias("nvmlInit_v2")));

NVML_EXPORT int nvmlSystemGetCudaDriverVersion_v2(unsigned *version) {
    return give(version, SESSION_SIM_DRIVER_VERSION);
}

/* The first that came with the CUDA version that is simulated. */
NVML_EXPORT int nvmlSystemGetDriverVersion(char *text, unsigned length) {
    return give_text(text, length, "580.00");
}

NVML_EXPORT int nvmlSystemGetNVMLVersion(char *text, unsigned length) {
    return give_text(text, length, "13.580.00");
}

SAME_AS(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);

/* Programs print these and match on them, so they are what driver 580's library answers. */
NVML_EXPORT const char *nvmlErrorString(unsigned error) {
    static const char texts[][64] = {"Success",
                                     "Uninitialized",
                                     "Invalid Argument",
                                     "Not Supported",
                                     "Insufficient Permissions",
                                     "Already Initialized",
                                     "Not Found",
                                     "Insufficient Size",
                                     "Insufficient External Power",
                                     "Driver Not Loaded",
                                     "Timeout",
                                     "Interrupt Request Issue",
                                     "NVML Shared Library Not Found",
                                     "Function Not Found",
                                     "Corrupted infoROM",
                                     "GPU is lost",
                                     "GPU requires reset",
                                     "GPU access blocked by the operating system",
                                     "Driver/library version mismatch",
                                     "In use by another client",
                                     "Insufficient Memory",
                                     "No data",
                                     "vGPU ECC not supported",
                                     "Insufficient Resources",
                                     "Invalid Frequency",
                                     "Argument version mismatch",
                                     "Requested functionality has been deprecated",
                                     "System is not in ready state",
                                     "No supported GPUs were found",
                                     "Resource not in correct state to perform requested operation",
                                     "Reset type is not supported for given device"};
    return error < COUNT_OF(texts) ? texts[error] : "Unknown Error";
}

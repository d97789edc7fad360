/* libnvidia-ml.so.1, as far as PyTorch asks it: to count devices, and for its out-of-memory message. */
#include "core/session/session.h"

#include <stdio.h>

#define NVML_EXPORT __attribute__((visibility("default")))

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NOT_FOUND = 6, INSUFFICIENT_SIZE };

/* A device's handle is the address of its place here. */
static const char cards[SESSION_MAX_DEVICES];

static unsigned card_count(void) {
    Session *session = session_of_library();
    unsigned count = session ? session->sim_devices : 1;
    if (session)
        session_close(session);
    return count;
}

static int give(unsigned *to, unsigned value) {
    if (to)
        *to = value;
    return to ? SUCCESS : INVALID_ARGUMENT;
}

static bool is_card(const char *handle) {
    return (uintptr_t)handle - (uintptr_t)cards < card_count();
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

NVML_EXPORT int nvmlDeviceGetCount_v2(unsigned *count) {
    return give(count, card_count());
}

NVML_EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **handle) {
    if (!handle || index >= card_count())
        return INVALID_ARGUMENT;
    *handle = &cards[index];
    return SUCCESS;
}

NVML_EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char *text, const char **handle) {
    if (!text || !handle)
        return INVALID_ARGUMENT;
    return nvmlDeviceGetHandleByIndex_v2((unsigned)session_parse_bus_id(text), handle) ? NOT_FOUND : SUCCESS;
}

NVML_EXPORT int nvmlDeviceGetUUID(const char *handle, char *text, unsigned length) {
    if (!text || !is_card(handle))
        return INVALID_ARGUMENT;
    return snprintf(text, length, SESSION_CARD_UUID, (unsigned)(handle - cards)) < (int)length ? SUCCESS
                                                                                               : INSUFFICIENT_SIZE;
}

/* As in a container, which does not see who else uses the card. */
NVML_EXPORT int nvmlDeviceGetComputeRunningProcesses(const char *handle, unsigned *count) {
    return is_card(handle) ? give(count, 0) : INVALID_ARGUMENT;
}

/* The card has no NVLink. */
NVML_EXPORT int nvmlDeviceGetGpuFabricInfoV(void) {
    return NOT_SUPPORTED;
}

NVML_EXPORT int nvmlDeviceGetNvLinkRemoteDeviceType(void) __attribute__((alias("nvmlDeviceGetGpuFabricInfoV")));
NVML_EXPORT int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) __attribute__((alias("nvmlDeviceGetGpuFabricInfoV")));

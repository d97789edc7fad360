/* libnvidia-ml.so.1, as far as frameworks ask it: to count devices, and to learn who holds their memory. */
#include "core/session/session.h"

#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define NVML_EXPORT __attribute__((visibility("default")))

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NOT_FOUND = 6, INSUFFICIENT_SIZE, ARGUMENT_VERSION_MISMATCH = 25 };

/* A device's handle is the address of its place here. */
static const char cards[SESSION_MAX_DEVICES];

static Session *session;

__attribute__((constructor)) static void open_session(void) {
    session = session_of_library();
}

__attribute__((destructor)) static void close_session(void) {
    if (session)
        session_close(session);
    session = NULL;
}

static unsigned card_count(void) {
    return session ? session->sim_devices : 1;
}

static int give_text(char *to, unsigned room, const char *text) {
    if (!to)
        return INVALID_ARGUMENT;
    return snprintf(to, room, "%s", text) < (int)room ? SUCCESS : INSUFFICIENT_SIZE;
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

/* The first that came with the CUDA version that is simulated. */
NVML_EXPORT int nvmlSystemGetDriverVersion(char *text, unsigned length) {
    return give_text(text, length, "580.00");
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

NVML_EXPORT int nvmlDeviceGetHandleByUUID(const char *text, const char **handle) {
    if (!text || !handle)
        return INVALID_ARGUMENT;
    return nvmlDeviceGetHandleByIndex_v2((unsigned)session_parse_card(text), handle) ? NOT_FOUND : SUCCESS;
}

NVML_EXPORT int nvmlDeviceGetUUID(const char *handle, char *text, unsigned length) {
    if (!text || !is_card(handle))
        return INVALID_ARGUMENT;
    return snprintf(text, length, SESSION_CARD_UUID, (unsigned)(handle - cards)) < (int)length ? SUCCESS
                                                                                               : INSUFFICIENT_SIZE;
}

/* What a process held stays booked until another needs it. */
static uint64_t held_by(size_t place, const char *handle) {
    uint64_t bytes = session ? session->cards.held[place][handle - cards] : 0;
    return bytes && kill(session->cards.pids[place], 0) == 0 ? bytes : 0;
}

typedef struct {
    uint64_t total, free, used;
} Memory;

NVML_EXPORT int nvmlDeviceGetMemoryInfo(const char *handle, Memory *memory) {
    if (!is_card(handle) || !memory)
        return INVALID_ARGUMENT;
    *memory = (Memory){.total = session ? session->sim_memory : SESSION_DEFAULT_SIM_MEMORY};
    for (size_t place = 0; place < SESSION_CARD_USERS; place++)
        memory->used += held_by(place, handle);
    memory->free = memory->total - memory->used;
    return SUCCESS;
}

typedef struct {
    unsigned version;
    uint64_t total, reserved, free, used;
} MemoryV2;

NVML_EXPORT int nvmlDeviceGetMemoryInfo_v2(const char *handle, MemoryV2 *memory) {
    Memory plain;
    if (!memory || nvmlDeviceGetMemoryInfo(handle, &plain))
        return INVALID_ARGUMENT;
    if (memory->version != (2 << 24 | sizeof *memory))
        return ARGUMENT_VERSION_MISMATCH;
    *memory = (MemoryV2){memory->version, plain.total, 0, plain.free, plain.used};
    return SUCCESS;
}

/* The first version ends before the instances, which only MIG has. */
typedef struct {
    unsigned pid;
    uint64_t bytes;
    unsigned instances[2];
} Holder;

static int list_holders(const char *handle, unsigned *count, char *list, size_t size) {
    if (!is_card(handle) || !count)
        return INVALID_ARGUMENT;
    unsigned room = list ? *count : 0;
    *count = 0;
    for (size_t place = 0; place < SESSION_CARD_USERS; place++) {
        uint64_t bytes = held_by(place, handle);
        if (bytes && (*count)++ < room)
            memcpy(list + (*count - 1) * size, &(Holder){(unsigned)session->cards.pids[place], bytes, {~0U, ~0U}},
                   size);
    }
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

NVML_EXPORT int nvmlDeviceGetComputeRunningProcesses(const char *handle, unsigned *count, char *list) {
    return list_holders(handle, count, list, offsetof(Holder, instances));
}

NVML_EXPORT int nvmlDeviceGetComputeRunningProcesses_v3(const char *handle, unsigned *count, char *list) {
    return list_holders(handle, count, list, sizeof(Holder));
}

NVML_EXPORT int nvmlDeviceGetGraphicsRunningProcesses_v3(const char *handle, unsigned *count) {
    return is_card(handle) ? give(count, 0) : INVALID_ARGUMENT;
}

#define SAME_AS(name, newest) NVML_EXPORT __typeof__(newest)(name) __attribute__((alias(#newest)))

SAME_AS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);
SAME_AS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);
SAME_AS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);
SAME_AS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);
SAME_AS(nvmlDeviceGetGraphicsRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses_v3);
SAME_AS(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3);
SAME_AS(nvmlDeviceGetMPSComputeRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses_v3);
SAME_AS(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3);
SAME_AS(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses_v3);

/* The card has no NVLink. */
NVML_EXPORT int nvmlDeviceGetGpuFabricInfoV(void) {
    return NOT_SUPPORTED;
}

NVML_EXPORT int nvmlDeviceGetNvLinkRemoteDeviceType(void) __attribute__((alias("nvmlDeviceGetGpuFabricInfoV")));
NVML_EXPORT int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) __attribute__((alias("nvmlDeviceGetGpuFabricInfoV")));

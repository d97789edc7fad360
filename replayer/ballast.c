#include "replayer/ballast.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/session/session.h"

#include <pthread.h>

enum { GRAIN = 2 * MiB };

/* A handle where the driver has them, since that belongs to no context and its release waits for nothing. */
typedef struct {
    uint64_t handle, address, size;
} Weight;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct Load {
    Weight *weights;
    size_t count;
} loads[SESSION_MAX_DEVICES];

static uint64_t free_bytes(const Driver *driver) {
    uint64_t bytes = 0;
    uint64_t total;
    DRIVER_CALL(driver, cuMemGetInfo, ARG(&bytes), ARG(&total));
    return bytes;
}

static bool take(const Driver *driver, int device, uint64_t size) {
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    Weight weight = {.size = size};
    CUresult result = DRIVER_CALL(driver, cuMemCreate, ARG(&weight.handle), size, ARG(&prop));
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        result = DRIVER_CALL(driver, cuMemAlloc, ARG(&weight.address), size);
    if (result == CUDA_SUCCESS)
        APPEND(loads[device].weights, loads[device].count) = weight;
    return result == CUDA_SUCCESS;
}

static void settle(const Driver *driver, int device, uint64_t wanted) {
    struct Load *load = &loads[device];
    while (load->count && free_bytes(driver) + GRAIN <= wanted) {
        const Weight *weight = &load->weights[--load->count];
        if (weight->address)
            DRIVER_CALL(driver, cuMemFree, weight->address);
        else
            DRIVER_CALL(driver, cuMemRelease, weight->handle);
    }
    /* Half at a time, so that a later change moves little; and less after a refusal, since the driver keeps some back.
     */
    for (uint64_t most = UINT64_MAX, left;
         most >= GRAIN && (left = free_bytes(driver)) >= saturating_add(wanted, GRAIN);) {
        uint64_t size = round_up((left - wanted) / GRAIN * GRAIN / 2, GRAIN);
        size = size < most ? size : most / GRAIN * GRAIN;
        if (!take(driver, device, size))
            most = size / 2;
    }
}

static int current_device(const Driver *driver) {
    int device = -1;
    DRIVER_CALL(driver, cuCtxGetDevice, ARG(&device));
    return device < SESSION_MAX_DEVICES ? device : -1;
}

void ballast_leave_free(const Driver *driver, uint64_t bytes) {
    int device = current_device(driver);
    pthread_mutex_lock(&lock);
    if (device >= 0)
        settle(driver, device, bytes);
    pthread_mutex_unlock(&lock);
}

bool ballast_shed(const Driver *driver, uint64_t bytes) {
    int device = current_device(driver);
    pthread_mutex_lock(&lock);
    bool has_any = device >= 0 && loads[device].count;
    if (has_any)
        settle(driver, device, saturating_add(free_bytes(driver), bytes));
    pthread_mutex_unlock(&lock);
    return has_any;
}

#include "injector/poison.h"

#include "core/common/heap.h"
#include "injector/call_target.h"

#include <sys/param.h>

typedef struct {
    uint64_t context;
    int device;
    bool was_reset;
    DeferredError cause;
} Poisoned;

static struct {
    const Driver *driver;
    pthread_mutex_t lock;
    Poisoned *contexts;
    size_t count;
} poison;

void poison_start(const Driver *driver) {
    poison = (__typeof__(poison)){.driver = driver};
    pthread_mutex_init(&poison.lock, NULL);
}

void poison_context(uint64_t context, DeferredError cause) {
    int device = current_device(poison.driver);
    pthread_mutex_lock(&poison.lock);
    APPEND(poison.contexts, poison.count) = (Poisoned){context, MAX(device, 0), false, cause};
    pthread_mutex_unlock(&poison.lock);
}

/* A reset succeeds, but the process gets no working context on that device again. What it does with the one that it
 * still has is then the driver's to refuse. */
static bool stops(Poisoned *poisoned, const Call *call, uint64_t context) {
    const ApiCall *api = call->variant->call;
    bool is_its_device = call_find_arg(call, FIELD_device) >= 0 && arg_device(call) == poisoned->device;
    if (api->id == API_cuDevicePrimaryCtxReset && is_its_device)
        poisoned->was_reset = true;
    if (api->id == API_cuCtxCreate || api->id == API_cuDevicePrimaryCtxRetain)
        return is_its_device && (api->id == API_cuCtxCreate || poisoned->was_reset);
    return !api->survives_fault && !poisoned->was_reset && context == poisoned->context;
}

bool poison_stops(const Call *call, uint32_t thread, DeferredError *cause) {
    CallTarget target = call_target_of(poison.driver, call, thread);
    bool stopped = false;
    pthread_mutex_lock(&poison.lock);
    for (size_t i = 0; i < poison.count && !stopped; i++)
        if ((stopped = stops(&poison.contexts[i], call, target_home(&target))))
            *cause = poison.contexts[i].cause;
    pthread_mutex_unlock(&poison.lock);
    return stopped;
}

#include "simulator/driver/gpu.h"
#include "core/common/heap.h"

#include <pthread.h>
#include <stdlib.h>

Gpu gpu;
Moment now;
_Thread_local ContextStack thread_contexts;
_Thread_local OperatorCall *thread_operator;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

void gpu_lock(void) {
    pthread_mutex_lock(&lock);
}

void gpu_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void gpu_sleep(void) {
    Moment own = now;
    void *given_up = gpu.pending_computations ? gpu.values->before_wait() : NULL;
    pthread_cond_wait(&progress, &lock);
    if (given_up) {
        gpu_unlock();
        gpu.values->after_wait(given_up);
        gpu_lock();
    }
    now = own;
}

void gpu_wake(void) {
    pthread_cond_broadcast(&progress);
}

CUresult not_simulated(const char *what) {
    if (gpu.session)
        session_say_not_simulated(gpu.session, what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult gpu_run_due(Moment moment) {
    Moment outer = now;
    now = moment;
    now.is_due = true;
    CUresult result = call_invoke(now.call, gpu.handlers[now.call->variant->index]->function);
    now = outer;
    return result;
}

uint64_t gpu_new_id(void) {
    static uint64_t last;
    return ++last;
}

void *object_create(ApiKind kind, size_t size, const Context *owner) {
    LedgerEntry *entry = heap_zeroed(size);
    *entry = (LedgerEntry){.kind = kind,
                           .start = (uintptr_t)entry,
                           .context = (uintptr_t)owner,
                           .device = owner ? owner->entry.device : -1};
    ledger_insert(&gpu.ledger, entry);
    return entry;
}

void *object_find(ApiKind kind, const void *handle) {
    return ledger_find(&gpu.ledger, kind, (uintptr_t)handle);
}

void object_destroy(LedgerEntry *entry) {
    ledger_remove(&gpu.ledger, entry);
    free(entry);
}

CUresult context_find(CUcontext handle, Context **context) {
    uint64_t wanted = handle ? (uintptr_t)handle : context_stack_top(&thread_contexts);
    *context = object_find(KIND_CONTEXT, as_pointer(wanted));
    REQUIRE_OR(*context || (wanted && !handle), INVALID_CONTEXT);
    REQUIRE_OR(*context && (*context)->is_active, CONTEXT_IS_DESTROYED);
    if ((*context)->primary)
        *context = (*context)->primary;
    return CUDA_SUCCESS;
}

Context *green_context_find(CUcontext handle) {
    Context *context = object_find(KIND_CONTEXT, handle ? handle : as_pointer(context_stack_top(&thread_contexts)));
    return context && context->primary ? context : NULL;
}

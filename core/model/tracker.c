#include "core/model/tracker.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <stdlib.h>

uint64_t context_stack_top(const ContextStack *stack) {
    if (stack->depth > CONTEXT_STACK_USUAL_DEPTH)
        return stack->deeper[stack->depth - 1 - CONTEXT_STACK_USUAL_DEPTH];
    return stack->depth ? stack->contexts[stack->depth - 1] : 0;
}

void context_stack_push(ContextStack *stack, uint64_t context) {
    if (stack->depth < CONTEXT_STACK_USUAL_DEPTH) {
        stack->contexts[stack->depth] = context;
    } else {
        size_t deeper_count = stack->depth - CONTEXT_STACK_USUAL_DEPTH;
        APPEND(stack->deeper, deeper_count) = context;
    }
    stack->depth++;
}

void context_stack_pop(ContextStack *stack) {
    if (stack->depth && --stack->depth == CONTEXT_STACK_USUAL_DEPTH) {
        free(stack->deeper);
        stack->deeper = NULL;
    }
}

void context_stack_clear(void *stack) {
    free(((ContextStack *)stack)->deeper);
    *(ContextStack *)stack = (ContextStack){0};
}

void context_stack_set(ContextStack *stack, uint64_t context) {
    context_stack_pop(stack);
    if (context)
        context_stack_push(stack, context);
}

static void drop(LedgerEntry *entry, void *context) {
    Tracker *tracker = context;
    ledger_remove(&tracker->ledger, entry);
    if (tracker->on_release)
        tracker->on_release(entry, tracker->listener);
    free(entry);
}

static void drop_range(Tracker *tracker, ApiKind kind, uint64_t start, uint64_t size) {
    for (LedgerEntry *entry; (entry = ledger_find_first(&tracker->ledger, kind, start, size));)
        drop(entry, tracker);
}

LedgerEntry *tracker_add(Tracker *tracker, LedgerEntry wanted) {
    LedgerEntry *entry = heap_resize(NULL, 1, sizeof *entry);
    *entry = wanted;
    entry->references = 1;
    /* Whatever is in the way was released by a call that was not seen. */
    while (!ledger_insert(&tracker->ledger, entry))
        drop_range(tracker, entry->kind, entry->start, entry->kind <= KIND_MAPPING ? entry->size : 1);
    return entry;
}

LedgerEntry *tracker_mention(Tracker *tracker, ApiKind kind, uint64_t value) {
    LedgerEntry *entry = ledger_find(&tracker->ledger, kind, value);
    return entry ? entry : tracker_add(tracker, (LedgerEntry){.kind = kind, .start = value, .device = -1});
}

static bool ends_with_context(const ApiCall *api) {
    switch (api->kind) {
    case KIND_MEMORY:
        return api->memory != MEMORY_POOLED;
    case KIND_ARRAY:
    case KIND_MIPMAP:
    case KIND_STREAM:
    case KIND_EVENT:
    case KIND_MODULE:
        return true;
    default:
        return false;
    }
}

static int device_of(const Tracker *tracker, ApiKind kind, uint64_t start) {
    const LedgerEntry *entry = ledger_find(&tracker->ledger, kind, start);
    return entry ? entry->device : -1;
}

static int located_device(const Call *call, ApiFieldId type, ApiFieldId id) {
    return call_value(call, type) == CU_MEM_LOCATION_TYPE_DEVICE ? (int)call_value(call, id) : -1;
}

int tracker_device_of_memory(const Tracker *tracker, const Call *call, int device) {
    if (call->variant->call->memory != MEMORY_POOLED)
        return device;
    const LedgerEntry *pool = ledger_find(&tracker->ledger, KIND_POOL, arg_pool(call));
    if (pool && (pool->device >= 0 || pool->is_on_host))
        return pool->device;
    int of_stream = device_of(tracker, KIND_STREAM, (uintptr_t)call_stream(call));
    return of_stream >= 0 ? of_stream : device;
}

bool tracker_locates_pool(const ApiCall *api) {
    return api->id == API_cuMemPoolCreate || api->id == API_cuDeviceGetDefaultMemPool ||
           api->id == API_cuDeviceGetMemPool || api->id == API_cuMemGetDefaultMemPool || api->id == API_cuMemGetMemPool;
}

static void locate_pool(Tracker *tracker, const Call *call) {
    bool is_new = call->variant->call->id == API_cuMemPoolCreate;
    ApiFieldId type = is_new ? FIELD_props_location_type : FIELD_location_type;
    LedgerEntry *pool = tracker_mention(tracker, KIND_POOL, arg_pool(call));
    pool->is_on_host = call_value(call, type) > CU_MEM_LOCATION_TYPE_DEVICE;
    pool->device = call_find_arg(call, FIELD_device) >= 0
                       ? arg_device(call)
                       : located_device(call, type, is_new ? FIELD_props_location_id : FIELD_location_id);
}

static int acquired_device(const Tracker *tracker, const Call *call, uint64_t context) {
    const ApiCall *api = call->variant->call;
    if (api->id == API_cuMemCreate)
        return located_device(call, FIELD_prop_location_type, FIELD_prop_location_id);
    if (api->kind == KIND_MAPPING)
        return device_of(tracker, KIND_HANDLE, arg_handle(call));
    if (api->kind == KIND_CONTEXT)
        return arg_device(call);
    if (api->kind == KIND_RESERVATION || api->memory == MEMORY_PINNED || api->memory == MEMORY_REGISTERED)
        return -1;
    return tracker_device_of_memory(tracker, call, device_of(tracker, KIND_CONTEXT, context));
}

static uint64_t acquired_size(const Call *call) {
    uint64_t size = 0;
    if (call->variant->call->id == API_cuMemAllocPitch)
        return saturating_multiply(arg_pitch(call), arg_height(call));
    return call_bytes(call, &size) ? size : arg_length(call);
}

static LedgerEntry *acquire(Tracker *tracker, const Call *call, uint64_t context, uint64_t seq) {
    const ApiCall *api = call->variant->call;
    uint64_t start = call_arg_value(call, call->variant->subject_arg);
    if (!start)
        return NULL;
    LedgerEntry *held = api->effect == API_RETAINS ? ledger_find_exact(&tracker->ledger, api->kind, start) : NULL;
    if (held) {
        held->references++;
        return NULL;
    }
    return tracker_add(tracker, (LedgerEntry){.kind = api->kind,
                                              .memory = api->memory,
                                              .start = start,
                                              .size = acquired_size(call),
                                              .context = ends_with_context(api) ? context : 0,
                                              .device = acquired_device(tracker, call, context),
                                              .is_primary = api->id == API_cuDevicePrimaryCtxRetain,
                                              .seq = seq});
}

typedef struct {
    Tracker *tracker;
    uint64_t context;
} Ending;

static void drop_if_owned(LedgerEntry *entry, void *context) {
    const Ending *ending = context;
    if (entry->context == ending->context)
        drop(entry, ending->tracker);
}

static void empty_context(Tracker *tracker, uint64_t context) {
    for (ApiKind kind = 0; kind < KIND_COUNT; kind++)
        ledger_visit(&tracker->ledger, kind, drop_if_owned, &(Ending){.tracker = tracker, .context = context});
}

static LedgerEntry *primary_context_of(const Tracker *tracker, const Call *call) {
    int device = arg_device(call);
    LedgerEntry *entry = ledger_find_first(&tracker->ledger, KIND_CONTEXT, 0, UINT64_MAX);
    while (entry && !(entry->is_primary && entry->device == device))
        entry = entry->start < UINT64_MAX
                    ? ledger_find_first(&tracker->ledger, KIND_CONTEXT, entry->start + 1, UINT64_MAX)
                    : NULL;
    return entry;
}

uint64_t tracker_context_ended_by(const Tracker *tracker, const Call *call) {
    const ApiCall *api = call->variant->call;
    if (api->effect == API_RELEASES && api->kind == KIND_CONTEXT)
        return call_arg_value(call, call->variant->subject_arg);
    const LedgerEntry *primary = api->effect == API_ENDS_CONTEXT ? primary_context_of(tracker, call) : NULL;
    if (primary && (api->id == API_cuDevicePrimaryCtxReset || primary->references == 1))
        return primary->start;
    return 0;
}

/* A primary context keeps its handle when it is emptied, so its entry stays. */
static void release_primary_context(Tracker *tracker, const Call *call) {
    LedgerEntry *primary = primary_context_of(tracker, call);
    if (primary && primary->references)
        primary->references--;
}

static void release_mappings(Tracker *tracker, uint64_t start, uint64_t size, uint64_t seq) {
    uint64_t end = saturating_add(start, size);
    for (LedgerEntry *entry;
         start < end && (entry = ledger_find_first(&tracker->ledger, KIND_MAPPING, start, end - start));) {
        start = saturating_add(entry->start, entry->size ? entry->size : 1);
        if (entry->seq <= seq)
            drop(entry, tracker);
    }
}

static void release(Tracker *tracker, const Call *call, uint64_t seq) {
    ApiKind kind = call->variant->call->kind;
    uint64_t start = call->args[call->variant->subject_arg];
    if (kind == KIND_MAPPING) {
        release_mappings(tracker, start, call->args[call->variant->size_arg], seq);
        return;
    }
    LedgerEntry *entry = ledger_find_exact(&tracker->ledger, kind, start);
    if (entry && entry->seq <= seq && entry->references-- <= 1)
        drop(entry, tracker);
}

void context_stack_follow(ContextStack *thread, const Call *call) {
    switch (call->variant->call->id) {
    case API_cuCtxSetCurrent:
        context_stack_set(thread, arg_context(call));
        break;
    case API_cuCtxCreate:
    case API_cuCtxPushCurrent:
        context_stack_push(thread, call_arg_value(call, 0));
        break;
    case API_cuCtxDestroy:
        if (context_stack_top(thread) == arg_context(call))
            context_stack_pop(thread);
        break;
    case API_cuCtxPopCurrent:
        context_stack_pop(thread);
        break;
    default:
        break;
    }
}

LedgerEntry *tracker_apply(Tracker *tracker, ContextStack *thread, const Call *call, uint64_t seq) {
    const ApiCall *api = call->variant->call;
    context_stack_follow(thread, call);
    uint64_t ended_context = tracker_context_ended_by(tracker, call);
    if (ended_context)
        empty_context(tracker, ended_context);
    if (api->effect == API_RELEASES)
        release(tracker, call, seq);
    if (api->id == API_cuDevicePrimaryCtxRelease)
        release_primary_context(tracker, call);
    LedgerEntry *acquired = api_acquires(api) ? acquire(tracker, call, context_stack_top(thread), seq) : NULL;
    if (tracker_locates_pool(api) && arg_pool(call))
        locate_pool(tracker, call);
    return acquired;
}

void tracker_clear(Tracker *tracker) {
    for (ApiKind kind = 0; kind < KIND_COUNT; kind++)
        ledger_visit(&tracker->ledger, kind, drop, tracker);
}

/* Decides when the host may touch each region. */
#include "core/common/heap.h"
#include "injector/guard/guard_private.h"
#include "injector/guard/managed_access.h"
#include "injector/place.h"

#include <stdlib.h>

struct Guard guard;

void guard_start(Session *session, const Driver *driver, bool is_on) {
    guard = (struct Guard){.session = session,
                           .driver = driver,
                           .is_on = is_on,
                           .report_path = session_path(session, MANAGED_ACCESS_FILE)};
    pthread_mutex_init(&guard.lock, NULL);
    regions_start();
}

void guard_sight(Sighting *sighting, const Attempt *attempt) {
    CapturedStack stack;
    stack_capture(&stack, attempt->caller);
    *sighting = (Sighting){.call = attempt->call->variant->call->id, .thread = attempt->thread, .depth = stack.count};
    memcpy(sighting->stack, stack.addresses, stack.count * sizeof *stack.addresses);
}

static const Queue *forbidding_queue(const Region *region) {
    const Queue *queue = marks_busy_queue(&region->attaching);
    if (queue || region->attachment == CU_MEM_ATTACH_HOST)
        return queue;
    return activity_busy_queue(&guard.activity, region->attachment == CU_MEM_ATTACH_SINGLE ? region->stream : 0);
}

static void refresh_region(LedgerEntry *entry, void *any_protected) {
    Region *region = as_pointer(entry->value);
    const Queue *queue = forbidding_queue(region);
    region->has_queued_copy &= queue != NULL;
    bool protects =
        queue && !region->copies && !region->has_queued_copy && !region->is_in_graph && !guard.running_callbacks;
    if (protects) {
        region->work = as_pointer(index_get(&guard.work_of_stream, queue->place.stream));
        if (!*(bool *)any_protected)
            fault_watch(*(bool *)any_protected = true);
    }
    region_protect(region, protects);
}

void guard_refresh(void) {
    bool any_protected = false;
    ledger_visit(&guard.tracker.ledger, KIND_MEMORY, refresh_region, &any_protected);
    if (!any_protected)
        fault_watch(false);
}

/* A host callback runs when the work before it is done, and before the work after it starts. */
typedef struct {
    void (*function)(void);
    void *data;
    Marks ahead;
    bool is_captured; /* It runs at each launch of its graph, and so is never freed. */
} HostCallback;

static void enter_callback(const HostCallback *callback) {
    pthread_mutex_lock(&guard.lock);
    activity_finish(&guard.activity, &callback->ahead);
    guard.running_callbacks++;
    guard_refresh();
    pthread_mutex_unlock(&guard.lock);
}

static void leave_callback(HostCallback *callback, bool has_run) {
    pthread_mutex_lock(&guard.lock);
    guard.running_callbacks -= has_run;
    guard.queued_callbacks -= !callback->is_captured;
    guard_refresh();
    pthread_mutex_unlock(&guard.lock);
    if (!callback->is_captured || !has_run) {
        free(callback->ahead.marks);
        free(callback);
    }
}

static void run_host_function(HostCallback *callback) {
    enter_callback(callback);
    ((CUhostFn)callback->function)(callback->data);
    leave_callback(callback, true);
}

static void run_stream_callback(CUstream stream, CUresult status, HostCallback *callback) {
    enter_callback(callback);
    ((CUstreamCallback)callback->function)(stream, status, callback->data);
    leave_callback(callback, true);
}

static CUresult queue_callback(const Call *call, const CallPlace *place) {
    HostCallback *callback = heap_zeroed(sizeof *callback);
    *callback = (HostCallback){(void (*)(void))(uintptr_t)call->args[1], as_pointer(call->args[2]),
                               .is_captured = place->is_capturing};
    pthread_mutex_lock(&guard.lock);
    activity_ahead_of(&guard.activity, call, place, &callback->ahead);
    guard.queued_callbacks += !callback->is_captured;
    pthread_mutex_unlock(&guard.lock);
    Call wrapped = *call;
    wrapped.args[1] =
        call->variant->call->id == API_cuLaunchHostFunc ? (uintptr_t)run_host_function : (uintptr_t)run_stream_callback;
    wrapped.args[2] = ARG(callback);
    CUresult result = driver_invoke(guard.driver, &wrapped);
    if (result != CUDA_SUCCESS)
        leave_callback(callback, false);
    return result;
}

/* One call on its way through. */
typedef struct {
    const Attempt *attempt;
    CallPlace place;
    Marks ahead;
    uint64_t *copied; /* The regions that a copy names. */
    size_t copied_count;
} Passage;

/* A driver may make a copy with the processor: at once, later if it is behind a callback, or whenever a graph runs. */
static bool open_for_copy(const ApiField *field, void *at, void *context) {
    Passage *passage = context;
    Region *region = field->role == API_ADDRESS || field->role == API_POINTER ? region_at(field_load(field, at)) : NULL;
    if (region) {
        region->copies++;
        region->is_in_graph |= passage->place.is_capturing;
        region_protect(region, false);
        APPEND(passage->copied, passage->copied_count) = region->start;
    }
    return true;
}

static void before(Passage *passage) {
    const Call *call = passage->attempt->call;
    const ApiCall *api = call->variant->call;
    if (call_shows_completion(call) || api->id == API_cuStreamAttachMemAsync)
        activity_ahead_of(&guard.activity, call, &passage->place, &passage->ahead);
    for (unsigned arg = 0; api->call_class == CLASS_COPY && guard.region_count && arg < call->variant->arg_count; arg++)
        call_visit(call, arg, open_for_copy, passage);
}

static void attach(Passage *passage) {
    const Call *call = passage->attempt->call;
    Region *region = region_at(call_value(call, "ptr"));
    if (!region)
        return;
    if (region->attachment != CU_MEM_ATTACH_HOST) {
        Marks earlier = region->attaching;
        region->attaching = passage->ahead;
        passage->ahead = earlier;
    }
    region->attachment = (unsigned)call_value(call, "flags");
    region->stream = passage->place.stream;
}

static void detach_from(LedgerEntry *entry, void *stream) {
    Region *region = as_pointer(entry->value);
    if (region->attachment == CU_MEM_ATTACH_SINGLE && region->stream == ARG(stream))
        region->attachment = region->first_attachment;
}

static void after_success(Passage *passage, Sighting *work) {
    const Call *call = passage->attempt->call;
    ApiCallId id = call->variant->call->id;
    uint64_t key = (uint64_t)passage->attempt->thread * API_CALL_COUNT + id;
    index_put(&guard.occurrences, key, index_get(&guard.occurrences, key) + 1);
    if (work) {
        work->occurrence = index_get(&guard.occurrences, key);
        *(Sighting *)index_object(&guard.work_of_stream, passage->place.stream, sizeof *work) = *work;
        activity_add_work(&guard.activity, &passage->place, ++guard.seq);
    }
    if (call_shows_completion(call))
        activity_finish(&guard.activity, &passage->ahead);
    if (id == API_cuStreamAttachMemAsync)
        attach(passage);
    if (id == API_cuStreamDestroy)
        ledger_visit(&guard.tracker.ledger, KIND_MEMORY, detach_from, as_pointer(call->args[0]));
    activity_follow(&guard.activity, call, &passage->place);
}

static CUresult pass(const Attempt *attempt, CallPlace place) {
    const Call *call = attempt->call;
    Passage passage = {attempt, place, {0}, NULL, 0};
    pthread_mutex_lock(&guard.lock);
    before(&passage);
    bool is_behind_callback = guard.queued_callbacks;
    pthread_mutex_unlock(&guard.lock);

    CUresult result =
        call->variant->call->call_class == CLASS_COPY ? driver_invoke(guard.driver, call) : regions_invoke(attempt);
    bool is_work = result == CUDA_SUCCESS && !place.is_capturing &&
                   (call_computes(call) || (passage.copied_count && !call_shows_completion(call)));
    Sighting work;
    if (is_work)
        guard_sight(&work, attempt);

    pthread_mutex_lock(&guard.lock);
    if (result == CUDA_SUCCESS)
        after_success(&passage, is_work ? &work : NULL);
    for (size_t i = 0; i < passage.copied_count; i++) {
        Region *region = region_at(passage.copied[i]);
        if (region && region->copies) {
            region->copies--;
            region->has_queued_copy |= is_work && is_behind_callback;
        }
    }
    guard_refresh();
    pthread_mutex_unlock(&guard.lock);
    free(passage.ahead.marks);
    free(passage.copied);
    return result;
}

CUresult guard_invoke(const Attempt *attempt) {
    const Call *call = attempt->call;
    ApiCallId id = call->variant->call->id;
    if (!guard.is_on)
        return driver_invoke(guard.driver, call);
    if (id == API_cuDeviceGetAttribute) {
        CUresult result = driver_invoke(guard.driver, call);
        if (result == CUDA_SUCCESS && call_value(call, "attribute") == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)
            *(int *)as_pointer(call->args[0]) = 0;
        return result;
    }
    ApiClass call_class = call->variant->call->call_class;
    if (call_class == CLASS_QUERY || call_class == CLASS_LOAD)
        return regions_invoke(attempt);
    CallPlace place = call_class == CLASS_SETUP ? (CallPlace){0} : place_of(guard.driver, call, attempt->thread);
    bool is_callback = (id == API_cuLaunchHostFunc || id == API_cuStreamAddCallback) && call->args[1];
    return is_callback ? queue_callback(call, &place) : pass(attempt, place);
}

#include "core/common/numbers.h"
#include "replayer/plan.h"
#include "replayer/reach.h"

/* An address that CUDA does not know keeps its place within this much, so that it is as misaligned as it was. */
enum { KEPT_ALIGNMENT = 2 * MiB, PAGE = 4 * KiB };

typedef struct {
    const Planner *planner;
    const History *history;
    const ApiCall *api;
    Step *step;
} GapFinder;

static void skip(const GapFinder *walk, SkipReason reason) {
    walk->step->outcome.reason = reason;
}

/* A stand-in is not refused for the reasons for which the real one is. */
static void refer(const GapFinder *walk, Filling filling, void *at, Resource *resource, uint64_t offset) {
    step_add_gap(walk->step, filling, at, resource, offset);
    if (!resource->is_stand_in || filling != FILL_RESOURCE)
        return;
    walk->step->if_different = resource->entry.memory == MEMORY_GLOBAL ? SKIP_NEEDS_CODE : SKIP_OTHER_PROCESS;
    if (walk->step->outcome.had_failed && !api_moves_bytes(walk->api))
        skip(walk, walk->step->if_different);
}

/* Calls about ranges go by the reservation, so that one cuMemUnmap goes ahead even if a mapping is missing here. */
static Resource *range_at(const GapFinder *walk, uint64_t address) {
    bool is_of_range = walk->api->kind == KIND_RESERVATION || (walk->api->kind == KIND_MAPPING);
    Resource *reservation = is_of_range ? history_live(walk->history, KIND_RESERVATION, address, 1) : NULL;
    return reservation ? reservation : history_live_at(walk->history, address);
}

static Resource *unsized_before(const GapFinder *walk, uint64_t address) {
    Resource *nearest = NULL;
    for (uint64_t from = address - UNKNOWN_SIZE; from < address;) {
        Resource *next = history_live(walk->history, KIND_MEMORY, from, address - from);
        if (!next)
            break;
        nearest = next;
        from = ledger_end(&next->entry);
    }
    return nearest && nearest->is_stand_in && !nearest->entry.size ? nearest : NULL;
}

static void find_hint(const GapFinder *walk, void *at, uint64_t address) {
    Resource *resource = range_at(walk, address);
    if (!resource) /* A range that is meant to grow is asked for just past its end. */
        resource = range_at(walk, address - 1);
    if (resource)
        refer(walk, FILL_HINT, at, resource, address - resource->entry.start);
    else
        memcpy(at, &(uint64_t){address % KEPT_ALIGNMENT}, sizeof address);
}

static void find_unknown_address(const GapFinder *walk, const ApiField *field, void *at, uint64_t address) {
    Step *step = walk->step;
    bool had_failed = step->outcome.had_failed;
    Resource *dead = had_failed ? history_dead_at(walk->history, address) : NULL;
    if (walk->api->memory == MEMORY_REGISTERED) {
        Resource *overlap =
            had_failed ? history_live(walk->history, KIND_MEMORY, address, arg_size(&step->call)) : NULL;
        if (overlap && step->outcome.recorded == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
            refer(walk, FILL_RESOURCE, at, overlap, 0);
        else
            step_add_gap(step, FILL_NEW_HOST, at, NULL, address % PAGE);
    } else if (field->role == API_ADDRESS && !had_failed) {
        skip(walk, SKIP_UNKNOWN_OBJECT);
    } else if (dead && api_moves_bytes(walk->api)) {
        step_add_gap(step, FILL_UNMAPPED, at, dead, address - dead->entry.start);
    } else {
        step_add_gap(step, FILL_HOST, at, dead, address % KEPT_ALIGNMENT);
        step->reach = step->reach ? step->reach : call_reach(&walk->planner->row->call);
    }
}

/* A graph's memory is there again after each launch, although its address was given out only once. */
static Resource *freed_pool_memory_at(const GapFinder *walk, uint64_t address) {
    Resource *dead = history_dead_at(walk->history, address);
    bool may_be_back =
        dead && dead->entry.memory == MEMORY_POOLED && (dead->is_of_graph || !walk->step->outcome.had_failed);
    return may_be_back ? dead : NULL;
}

static void find_address(const GapFinder *walk, const ApiField *field, void *at, uint64_t address) {
    bool is_written_by_the_host = field->role == API_POINTER && walk->api->id == API_cuMemRangeGetAttribute;
    Resource *resource = is_written_by_the_host ? NULL : range_at(walk, address);
    if (!resource && !is_written_by_the_host)
        resource = freed_pool_memory_at(walk, address);
    if (!resource && field->role == API_ADDRESS && !walk->step->outcome.had_failed)
        resource = unsized_before(walk, address);
    if (!resource) {
        find_unknown_address(walk, field, at, address);
        return;
    }
    /* The driver copies a host pool's memory with the processor, and does not look where it ends. */
    const Call *call = &walk->step->call;
    if (field->role == API_POINTER && resource->entry.memory == MEMORY_POOLED && resource->entry.device < 0 &&
        call->variant->size_arg >= 0 && !ledger_covers(&resource->entry, address, arg_size(call)))
        skip(walk, SKIP_UNKNOWN_OBJECT);
    else
        refer(walk, FILL_RESOURCE, at, resource, address - resource->entry.start);
}

/* Where a function was refused, it matters which context it was loaded into. */
static void find_kernel(const GapFinder *walk, void *at, Resource *kernel) {
    bool was_refused = walk->step->outcome.recorded == CUDA_ERROR_INVALID_HANDLE;
    if (was_refused && kernel)
        step_add_gap(walk->step, FILL_RESOURCE, at, kernel, 0);
    else
        step_add_gap(walk->step, FILL_KERNEL, at, NULL, 0);
    if (was_refused)
        walk->step->if_different = SKIP_NEEDS_CODE;
}

/* A stale handle could crash the driver. For most kinds, NULL is refused in the same way. */
static void find_object(const GapFinder *walk, ApiKind kind, void *at, uint64_t value) {
    if (!value || (kind == KIND_STREAM && value <= (uintptr_t)CU_STREAM_PER_THREAD))
        return;
    Resource *resource = history_live(walk->history, kind, value, 1);
    if (kind == KIND_KERNEL && api_runs_kernel(walk->api)) {
        find_kernel(walk, at, resource);
        return;
    }
    bool null_is_refused =
        (kind != KIND_STREAM && kind != KIND_CONTEXT) || (walk->api->effect == API_RELEASES && walk->api->kind == kind);
    if (resource) {
        refer(walk, FILL_RESOURCE, at, resource, 0);
    } else if (walk->step->outcome.had_failed && null_is_refused) {
        step_add_gap(walk->step, FILL_NOTHING, at, history_dead(walk->history, kind, value, 1), 0);
        walk->step->if_different = SKIP_UNKNOWN_OBJECT;
    } else {
        skip(walk, SKIP_UNKNOWN_OBJECT);
    }
}

static bool is_device_of_location(const ApiField *field, const void *at) {
    if (field->role != API_INT || strcmp(field->name, "id") != 0)
        return false;
    const CUmemLocation *location = (const CUmemLocation *)((const char *)at - offsetof(CUmemLocation, id));
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE;
}

static bool find_in_field(const ApiField *field, void *at, void *context) {
    const GapFinder *walk = context;
    uint64_t value = field_load(field, at);
    if (field->role == API_DEVICE || is_device_of_location(field, at))
        field_store(field, at, (uint64_t)planner_device_here(walk->planner, (int)value));
    else if (field->role == API_TOKEN || (field->role == API_OBJECT && field->kind == KIND_DESCRIPTOR))
        skip(walk, SKIP_OTHER_PROCESS);
    else if (field->role == API_OBJECT)
        find_object(walk, field->kind, at, value);
    else if (field->role == API_OPAQUE_COUNT)
        field_store(field, at, 0);
    else if (value && api_is_address(field))
        find_address(walk, field, at, value);
    else if (value && field->role == API_HINT)
        find_hint(walk, at, value);
    else if (value && field->role == API_CALLBACK)
        step_add_gap(walk->step, FILL_CALLBACK, at, NULL, 0);
    else if (value && field->role == API_OPAQUE)
        step_add_gap(walk->step, FILL_ZEROS, at, NULL, 0);
    return !walk->step->outcome.reason;
}

static void find_in_argument(GapFinder *walk, unsigned arg) {
    Step *step = walk->step;
    Call *call = &step->call;
    const ApiField *field = &call->variant->args[arg];
    bool is_uncaptured = call->uncaptured >> arg & 1;
    if (field->passing == API_OUT)
        return;
    if (field->role == API_TEXT) {
        if (call->args[arg] || is_uncaptured)
            step_add_gap(step, FILL_KERNEL_NAME, &call->args[arg], NULL, 0);
    } else if (is_uncaptured) {
        skip(walk, SKIP_NOT_CAPTURED);
    } else if (field->role == API_OUTPUTS) {
        if (call->args[arg])
            step_add_gap(step, FILL_OUTPUTS, &call->args[arg], NULL, 0);
        step->reach = call_reach(&walk->planner->row->call);
        skip(walk, arg_count(call) > PACK_MAX_WORDS ? SKIP_TOO_LARGE : SKIP_NONE);
    } else if (field->role == API_CHOICE && field->passing == API_BY_VALUE) {
        skip(walk, SKIP_OTHER_PROCESS);
    } else {
        call_visit(call, arg, find_in_field, walk);
    }
}

/* The mappings, past and present, that a call about a range has to come after. */
static void find_mappings(const GapFinder *walk, Resource *(*first_in)(const History *, ApiKind, uint64_t, uint64_t)) {
    const Call *call = &walk->planner->row->call;
    uint64_t end = saturating_add(arg_ptr(call), arg_size(call));
    Resource *mapping;
    for (uint64_t at = arg_ptr(call); at < end && (mapping = first_in(walk->history, KIND_MAPPING, at, end - at));
         at = ledger_end(&mapping->entry))
        step_add_gap(walk->step, FILL_NOTHING, NULL, mapping, 0);
}

void gaps_find(Planner *planner, Step *step) {
    const ApiCall *api = step->call.variant->call;
    GapFinder walk = {planner, &planner->history, api, step};
    for (unsigned arg = 0; arg < step->call.variant->arg_count && !step->outcome.reason; arg++)
        find_in_argument(&walk, arg);
    if (api->id == API_cuMemUnmap || api->id == API_cuMemSetAccess)
        find_mappings(&walk, history_live);
    if (api->id == API_cuMemMap || api->id == API_cuMemAddressFree)
        find_mappings(&walk, history_dead);
}

/* Every module is replayed as the stand-in kernel's, and every launch as that kernel. A module's variable, and whatever
 * another process shared, becomes something local of its size. */
#include "core/api/driver.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "replayer/planner.h"

static bool failed_because_of_code(const TraceCall *row) {
    enum { FIRST_IMAGE_ERROR = 200, LAST_SOURCE_ERROR = 303 };
    int result = row->result;
    bool is_about_code =
        (result >= FIRST_IMAGE_ERROR && result <= LAST_SOURCE_ERROR && result != CUDA_ERROR_INVALID_CONTEXT) ||
        result == CUDA_ERROR_NOT_FOUND;
    ApiClass call_class = row->call.variant->call->call_class;
    return is_about_code && (call_class == CLASS_LOAD || call_class == CLASS_LAUNCH);
}

/* The recorded shape is kept only where it may be why the launch failed: the stand-in could refuse one that the real
 * kernel took. */
static void reshape_launch(Step *step) {
    Call *call = &step->call;
    int result = step->outcome.recorded;
    call->args[call_find_arg(call, FIELD_params)] = 0;
    if (call_find_arg(call, FIELD_extra) >= 0)
        call->args[call_find_arg(call, FIELD_extra)] = 0;
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
        step->if_different = SKIP_NEEDS_CODE;
    } else if (call->variant->call->id != API_cuLaunchKernelEx) {
        memcpy(&call->args[1], (uint64_t[]){1, 1, 1, 1, 1, 1, 0}, 7 * sizeof *call->args);
    } else if (call->args[0]) {
        CUlaunchConfig *config = as_pointer(call->args[0]);
        *config = (CUlaunchConfig){1, 1, 1, 1, 1, 1, .hStream = config->hStream};
    }
}

static uint64_t token_of(const Call *call) {
    const uint64_t *words = call_arg_storage(call, (unsigned)call_find_arg(call, FIELD_shared));
    uint64_t hash = 1;
    for (size_t i = 0; words && i < sizeof(ApiBytes64) / sizeof *words; i++)
        hash = hash_word(hash, words[i]);
    return hash;
}

/* 0 if it is not known. */
static uint64_t size_of_memory(const Planner *planner) {
    const Call *call = &planner->row->call;
    if (call->variant->call->memory == MEMORY_GLOBAL)
        return arg_length(call);
    uint64_t token = token_of(call);
    return planner->shared_sizes->tokens[token % SHARED_SIZES] == token
               ? planner->shared_sizes->sizes[token % SHARED_SIZES]
               : 0;
}

static CUmemLocation location_here(const Planner *planner) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE,
                           .id = planner_device_here(planner, planner_device(planner))};
}

static void become_handle(const Planner *planner, Step *step, uint64_t size) {
    CUmemAllocationProp *prop = (CUmemAllocationProp *)step_words(step, sizeof *prop / sizeof(uint64_t));
    *prop = (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location_here(planner)};
    STEP_BECOME(step, cuMemCreate, WANTED, size, ARG(prop));
}

static bool replace_acquisition(const Planner *planner, Step *step) {
    const Call *call = &planner->row->call;
    const ApiCall *api = call->variant->call;
    if (api->call_class != CLASS_SHARE && api->memory != MEMORY_GLOBAL)
        return false;
    if (!api_acquires(api) || api->id == API_cuMemRetainAllocationHandle)
        return false;
    uint64_t value = call_arg_value(call, call->variant->subject_arg);
    const Resource *held = history_live(&planner->history, api->kind, value, 1);
    if (step->outcome.had_failed) {
        step->outcome.reason = api->memory == MEMORY_GLOBAL ? SKIP_NEEDS_CODE : SKIP_OTHER_PROCESS;
    } else if (!value || (api->effect == API_RETAINS && held && held->entry.start == value)) {
        step->is_moot = true;
    } else if (api->kind == KIND_MEMORY) {
        step->is_moot = !planner_context(planner);
        STEP_BECOME(step, cuMemAlloc, WANTED, size_of_memory(planner) ? size_of_memory(planner) : UNKNOWN_SIZE);
    } else if (api->kind == KIND_HANDLE) {
        become_handle(planner, step, UNKNOWN_SIZE);
    } else if (api->kind == KIND_POOL) {
        CUmemPoolProps *props = (CUmemPoolProps *)step_words(step, sizeof *props / sizeof(uint64_t));
        *props = (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location_here(planner)};
        STEP_BECOME(step, cuMemPoolCreate, WANTED, ARG(props));
    } else {
        STEP_BECOME(step, cuEventCreate, WANTED, CU_EVENT_DISABLE_TIMING);
    }
    return step->is_stand_in = true;
}

/* What was imported twice is still one stand-in. */
static bool replace_release(const Planner *planner, Step *step) {
    const Call *call = &planner->row->call;
    const ApiCall *api = call->variant->call;
    const LedgerEntry *entry = api->effect == API_RELEASES && !step->outcome.had_failed
                                   ? ledger_find_exact(&planner->history.tracker.ledger, api->kind, call->args[0])
                                   : NULL;
    Resource *resource = entry ? as_pointer(entry->value) : NULL;
    if (!resource || !resource->is_stand_in)
        return false;
    step->is_moot = entry->references > 1;
    if (api->id != API_cuIpcCloseMemHandle)
        return step->is_moot;
    STEP_BECOME(step, cuMemFree, 0);
    step_add_gap(step, FILL_RESOURCE, &step->call.args[0], resource, 0);
    return step->is_stand_in = true;
}

bool stand_in_replace(Planner *planner, Step *step) {
    const ApiCall *api = step->call.variant->call;
    if (failed_because_of_code(planner->row)) {
        step->outcome.reason = SKIP_NEEDS_CODE;
        return true;
    }
    if (api->id == API_cuModuleLoad || api->id == API_cuLibraryLoadFromFile) {
        step_become(step, api->id == API_cuModuleLoad ? API_cuModuleLoadData : API_cuLibraryLoadData,
                    (uint64_t[API_MAX_ARGS]){step->call.args[0]});
        step_add_gap(step, FILL_IMAGE, &step->call.args[1], NULL, 0);
        return true;
    }
    if (api->call_class == CLASS_LAUNCH && api->id != API_cuGraphLaunch)
        reshape_launch(step);
    return replace_acquisition(planner, step) || replace_release(planner, step);
}

void stand_in_adopt(Planner *planner, Step *step) {
    const Call *call = &planner->row->call;
    ApiCallId id = call->variant->call->id;
    const Resource *exported = id == API_cuIpcGetMemHandle || id == API_cuMemPoolExportPointer
                                   ? history_live_at(&planner->history, call->args[1])
                                   : NULL;
    if (exported) {
        planner->shared_sizes->tokens[token_of(call) % SHARED_SIZES] = token_of(call);
        planner->shared_sizes->sizes[token_of(call) % SHARED_SIZES] = exported->entry.size;
    }
    Resource *made = step->is_stand_in && step->made && !step->made->is_stand_in ? step->made : NULL;
    if (!made || (step->is_moot && made->entry.seq != planner->row->seq))
        return;
    if (step->is_moot)
        APPEND(planner->early_variables, planner->early_variable_count) = resource_hold(made);
    made->is_stand_in = true;
    if (made->entry.memory == MEMORY_IMPORTED)
        history_set_size(&planner->history, made, size_of_memory(planner));
    else if (made->entry.kind == KIND_HANDLE)
        made->entry.size = UNKNOWN_SIZE;
}

/* A managed variable has an address before there is a context in which to allocate its stand-in. */
static void allocate_early_variables(Planner *planner) {
    while (planner->early_variable_count && planner_context(planner)) {
        Step *helper = planner->sink.begin(planner->sink.context);
        helper->is_helper = helper->is_stand_in = true;
        helper->made = planner->early_variables[--planner->early_variable_count];
        STEP_BECOME(helper, cuMemAlloc, WANTED, helper->made->entry.size ? helper->made->entry.size : UNKNOWN_SIZE);
        planner->sink.end(helper, planner->sink.context);
    }
}

/* How large an imported handle is only shows when it is mapped. */
static void resize_handle(Planner *planner) {
    const Call *call = &planner->row->call;
    bool maps = call->variant->call->id == API_cuMemMap && trace_call_succeeded(planner->row);
    Resource *handle = maps ? history_live(&planner->history, KIND_HANDLE, arg_handle(call), 1) : NULL;
    if (!handle || !handle->is_stand_in || handle->entry.size == arg_size(call))
        return;
    Step *helper = planner->sink.begin(planner->sink.context);
    helper->is_helper = true;
    STEP_BECOME(helper, cuMemRelease, 0);
    step_add_gap(helper, FILL_RESOURCE, &helper->call.args[0], handle, 0);
    planner->sink.end(helper, planner->sink.context);

    helper = planner->sink.begin(planner->sink.context);
    helper->is_helper = true;
    become_handle(planner, helper, handle->entry.size = arg_size(call));
    helper->made = resource_hold(handle);
    planner->sink.end(helper, planner->sink.context);
}

void stand_in_prepare(Planner *planner) {
    allocate_early_variables(planner);
    resize_handle(planner);
}

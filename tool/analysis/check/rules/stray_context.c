/* A thread made a context on a GPU that its process never uses. That takes memory from whoever does. */
#include "tool/analysis/check/walk.h"

/* The first call of a process that made a context on one device. */
typedef struct {
    uint64_t seq;
    int64_t stack, thread;
    bool is_used;
} DeviceUse;

/* The first call of any process that each device refused by itself. */
typedef uint64_t RanOut[BUDGET_DEVICES];

static DeviceUse *use_of(const Walk *walk, int device) {
    return (unsigned)device < BUDGET_DEVICES ? (DeviceUse *)PROCESS_STATE(walk) + device : NULL;
}

static DeviceUse *use_of_context(const Walk *walk, uint64_t context) {
    const Resource *known = history_live(&walk->process->history, KIND_CONTEXT, context, 1);
    return known ? use_of(walk, known->entry.device) : NULL;
}

static void mark_used(DeviceUse *use) {
    if (use)
        use->is_used = true;
}

static void note_context(const Walk *walk) {
    DeviceUse *use = use_of(walk, arg_device(walk->call));
    if (use && !use->seq)
        *use = (DeviceUse){walk->row->seq, walk->row->stack, walk->thread->walked.number, use->is_used};
}

/* A program that asks each GPU how much it has free, or makes it a peer, has made that context on purpose. */
static void follow(Walk *walk) {
    const ApiCall *api = walk->api;
    if (api->kind == KIND_CONTEXT && api_acquires(api))
        note_context(walk);
    if (api->work || api->id == API_cuMemGetInfo || api->id == API_cuCtxEnablePeerAccess)
        mark_used(use_of_context(walk, walk->target.context));
    if (api->id == API_cuCtxEnablePeerAccess)
        mark_used(use_of_context(walk, arg_peer(walk->call)));
}

static void follow_acquisition(Walk *walk, Resource *made) {
    if (api_kind_is_memory(made->entry.kind) && made->entry.memory != MEMORY_GLOBAL)
        mark_used(use_of(walk, made->entry.device));
}

static void follow_shortage(Walk *walk) {
    if (!walk_really_ran_out(walk))
        return;
    uint64_t *first_refused = TRACE_STATE(walk);
    const TraceRemark *remark = walk->row->remark;
    bool is_of_context = walk->api->kind == KIND_CONTEXT;
    int device = is_of_context ? arg_device(walk->call) : -1;
    if (is_of_context)
        note_context(walk);
    else if (remark && remark->has_reading)
        device = remark->device;
    if ((unsigned)device < BUDGET_DEVICES && !first_refused[device])
        first_refused[device] = walk->row->seq;
}

static void report(Walk *walk) {
    const uint64_t *first_refused = TRACE_STATE(walk);
    const DeviceUse *devices = PROCESS_STATE(walk);
    int used = -1;
    for (int device = BUDGET_DEVICES; device-- > 0;)
        used = devices[device].is_used ? device : used;
    bool has_all_calls = walk_run(walk)->last_whole_seq == UINT64_MAX && !walk_run(walk)->is_thinned;
    for (int device = 0; used >= 0 && has_all_calls && device < BUDGET_DEVICES; device++) {
        const DeviceUse *use = &devices[device];
        uint64_t ran_out = first_refused[device] >= use->seq ? first_refused[device] : 0;
        if (!use->seq || use->is_used)
            continue;
        Finding *finding =
            walk_find_at(walk, ran_out ? SEVERITY_WARNING : SEVERITY_NOTE, use->seq, use->stack, (uint64_t)device);
        if (finding->count > 1)
            continue;
        finding_say(finding,
                    "thread %" PRId64 " made a context on GPU %d, which its process never uses; it works on GPU %d",
                    use->thread, device, used);
        if (ran_out)
            finding_detail(finding, ran_out, "GPU %d ran out of memory", device);
        finding_fix(finding, "call cudaSetDevice in each thread before anything else, since a new thread starts on "
                             "device 0, and do not set that device again to restore it; or hide the other GPUs with "
                             "CUDA_VISIBLE_DEVICES");
    }
}

const CheckRule stray_context_rule = {
    "stray-context",          .state_size = sizeof(RanOut),      .process_size = sizeof(DeviceUse[BUDGET_DEVICES]),
    .follow_success = follow, .follow_failure = follow_shortage, .follow_acquisition = follow_acquisition,
    .finish_process = report};

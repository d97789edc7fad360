#include "recorder/recorder.h"

#include "core/common/branches.h"
#include "core/common/heap.h"
#include "core/common/secrets.h"
#include "core/python/python.h"
#include "core/session/process.h"
#include "core/stacks/capture.h"
#include "recorder/ticks.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static Session *session;
static StackPolicy stacks;
/* What each call needs of its row in the table, in one place: between a framework's calls the caches go cold. */
static struct {
    bool always_has_stack;
    bool stands_at_entry;
} habits[API_VARIANT_COUNT];
static SpoolProcess process;

static pthread_mutex_t idle_lock;
static Lane *idle_lanes;

void recorder_start(Session *started, uint32_t process_number, bool is_fork) {
    session = started;
    stacks = session->stacks;
    for (size_t i = 0; i < API_VARIANT_COUNT; i++) {
        const ApiCall *api = api_variants[i].call;
        habits[i].stands_at_entry = api_stands_at_entry(api);
        habits[i].always_has_stack = stacks == STACKS_ALL || session->has_whole_stack[api->id] ||
                                     (stacks == STACKS_DEFAULT && api_acquires(api) && api_kind_is_memory(api->kind));
    }
    process = (SpoolProcess){.number = process_number,
                             .pid = (uint32_t)getpid(),
                             .parent_pid = (uint32_t)getppid(),
                             .rank = process_rank(),
                             .is_fork = is_fork};
    OWNED char *command = process_command();
    OWNED char *masked = secrets_masked(command);
    snprintf(process.command, sizeof process.command, "%s", masked);
    pthread_mutex_init(&idle_lock, NULL);
    idle_lanes = NULL;
}

/* The thread is left without one if that fails. */
static void take_lane(void *argument) {
    RecorderThread *thread = argument;
    pthread_mutex_lock(&idle_lock);
    Lane *lane = idle_lanes;
    if (lane)
        idle_lanes = lane->next_idle;
    pthread_mutex_unlock(&idle_lock);

    if (!lane)
        lane = lane_open(session, &process);
    ThreadRecord *record = lane ? lane_reserve(lane, WORDS_IN(ThreadRecord)) : NULL;
    if (!record)
        return;
    *record = (ThreadRecord){{WORDS_IN(ThreadRecord), RECORD_THREAD, 0}, thread->number, (uint32_t)gettid(), ""};
    prctl(PR_GET_NAME, record->name);
    lane_commit(lane, &record->head);
    thread->lane = lane;
}

static void add_idle_lane(void *argument) {
    Lane *lane = argument;
    pthread_mutex_lock(&idle_lock);
    lane->next_idle = idle_lanes;
    idle_lanes = lane;
    pthread_mutex_unlock(&idle_lock);
}

void recorder_give_back(Lane *lane) {
    if (lane && lane->file->state == LANE_IDLE)
        shelter_run(add_idle_lane, lane);
}

static inline __attribute__((always_inline)) uint64_t whole_stack(Lane *lane, void *caller) {
    CapturedStack stack;
    stack_capture(&stack, caller);
    for (size_t i = 0; i < COUNT_OF(lane->outermost_frames); i++)
        lane->outermost_frames[i] = i < stack.count ? stack.addresses[stack.count - 1 - i] : NULL;
    return lane_stack(lane, stack.addresses, stack.count, python_stack_key());
}

static void set_state(LaneFile *file, LaneState state) {
    atomic_store_explicit(&file->state, state, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* The clock is read after this, not before. */
}

/* Says which call is in progress, in case it never returns. */
static void publish_call(Lane *lane, const ApiVariant *variant, const Call *call, bool stands_at_entry) {
    LaneFile *file = lane->file;
    file->record_position = UINT64_MAX;
    pack_values(call->args, variant->arg_count, 0, file->args);
    atomic_store_explicit(&file->variant, variant->index, memory_order_relaxed);
    uint64_t start = stands_at_entry ? ticks_ordered(lane->uses_tsc) : ticks_loose(lane->uses_tsc);
    atomic_store_explicit(&file->start, start, memory_order_relaxed);
    set_state(file, LANE_RUNNING);
}

static void commit_call(Lane *lane, CallRecord *record, RecordHead head, uint64_t end) {
    LaneFile *file = lane->file;
    *record = (CallRecord){head, atomic_load_explicit(&file->start, memory_order_relaxed), end, file->stack};
    file->record_position = lane->position;
    lane_commit(lane, &record->head);
}

Lane *recorder_enter(RecorderThread *thread, const Call *call, void *caller) {
    KeepPolicy keep = atomic_load_explicit(&session->keep, memory_order_relaxed);
    if (keep == KEEP_NOTHING)
        return NULL;
    if (!thread->lane)
        shelter_run(take_lane, thread);
    Lane *lane = thread->lane;
    if (!lane)
        return NULL;
    const ApiVariant *variant = call->variant;
    LaneFile *file = lane->file;
    set_state(file, LANE_ENTERING);
    lane_prefetch(lane);
    lane->only_failures = keep == KEEP_FAILURES;
    lane->has_whole_stack = habits[variant->index].always_has_stack && !lane->only_failures;
    if (lane->has_whole_stack)
        file->stack = whole_stack(lane, caller);
    else
        file->stack = lane->only_failures ? 0 : lane_site(lane, caller);
    if (variant->exchanged_arg >= 0)
        lane->exchanged_input = call_arg_value(call, variant->exchanged_arg);
    publish_call(lane, variant, call, habits[variant->index].stands_at_entry);
    return lane;
}

uint64_t recorder_returned(const Lane *lane) {
    set_state(lane->file, LANE_RETURNING);
    return ticks_ordered(lane->uses_tsc);
}

static size_t pack_as_entered(Lane *lane, const Call *call, CUresult result, uint64_t *words) {
    PackDepth depth = result == CUDA_SUCCESS ? PACK_ALL : PACK_INPUTS;
    int8_t exchanged = call->variant->exchanged_arg;
    if (exchanged < 0 || !call->args[exchanged])
        return call_pack(call, depth, words);
    Call entered = *call;
    entered.args[exchanged] = (uintptr_t)&lane->exchanged_input;
    return call_pack(&entered, depth, words);
}

static size_t write_remark(SpoolRemark *to, const Lane *lane) {
    const SpoolRemark *remark = &lane->remark;
    size_t words = (offsetof(SpoolRemark, log) + strlen(remark->log)) / sizeof(uint64_t) + 1;
    memcpy(to, remark, words * sizeof(uint64_t));
    to->words = (uint16_t)words;
    size_t argument_words = remark->has_arguments ? spool_words_of_arguments(lane->arguments.count) : 0;
    memcpy((uint64_t *)to + words, &lane->arguments, argument_words * sizeof(uint64_t));
    return words + argument_words;
}

void recorder_write(Lane *lane, const Call *call, void *caller, CUresult result, uint64_t end, bool has_remark) {
    const SpoolRemark *remark = has_remark ? &lane->remark : NULL;
    LaneFile *file = lane->file;
    bool notable =
        (result != CUDA_SUCCESS && api_is_failure(call->variant->call, result)) || (remark && remark->injection);
    bool is_stale = lane_forgets_stacks(lane, end, lane->has_whole_stack || notable) && file->stack;
    if (lane->has_whole_stack ? is_stale : notable && stacks != STACKS_NONE)
        file->stack = whole_stack(lane, caller);
    else if (is_stale)
        file->stack = lane_site(lane, caller);

    bool wanted = notable || !lane->only_failures;
    size_t most_words = WORDS_IN(CallRecord) + pack_most_words(call->variant) +
                        (remark ? WORDS_IN(SpoolRemark) + WORDS_IN(KernelArguments) : 0);
    CallRecord *record = wanted ? lane_reserve(lane, most_words) : NULL;
    if (record) {
        size_t words = WORDS_IN(CallRecord) + (remark ? write_remark((SpoolRemark *)(record + 1), lane) : 0);
        words += pack_as_entered(lane, call, result, (uint64_t *)record + words);
        uint16_t type = call->variant->index | (remark ? RECORD_HAS_REMARK : 0);
        commit_call(lane, record, (RecordHead){(uint16_t)words, type, (int32_t)result}, end);
    }
    set_state(file, LANE_IDLE);
}

bool recorder_is_plain(const ApiVariant *variant) {
    return !habits[variant->index].always_has_stack && !habits[variant->index].stands_at_entry &&
           variant->exchanged_arg < 0;
}

bool recorder_is_ready(const RecorderThread *thread) {
    return thread->lane && atomic_load_explicit(&thread->lane->session->keep, memory_order_relaxed) == KEEP_EVERYTHING;
}

void recorder_enter_plain(Lane *lane, const ApiVariant *variant, const Call *call, void *caller) {
    LaneFile *file = lane->file;
    set_state(file, LANE_ENTERING);
    lane_prefetch(lane);
    lane->only_failures = lane->has_whole_stack = false;
    file->stack = lane_site(lane, caller);
    publish_call(lane, variant, call, false);
}

void recorder_write_plain(Lane *lane, const ApiVariant *variant, const Call *call, void *caller, uint64_t end) {
    if (lane_forgets_stacks(lane, end, false))
        lane->file->stack = lane_site(lane, caller);
    CallRecord *record = lane_reserve(lane, WORDS_IN(CallRecord) + pack_most_words(variant));
    if (USUALLY(record)) {
        size_t words = WORDS_IN(CallRecord) + call_pack_as(variant, call, PACK_ALL, (uint64_t *)(record + 1));
        commit_call(lane, record, (RecordHead){(uint16_t)words, variant->index, CUDA_SUCCESS}, end);
    }
    set_state(lane->file, LANE_IDLE);
}

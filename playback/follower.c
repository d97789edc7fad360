/* Turns each call into steps, and hands them to a graph or to their thread's work. */
#include "playback/follower.h"

#include "core/common/heap.h"
#include "injector/call_target.h"
#include "injector/guard/guard.h"
#include "playback/host_regions.h"
#include "playback/thread_work.h"

#include <errno.h>
#include <stdlib.h>

static struct {
    const Driver *driver;
    const Side *side;
    CallMaker *make;
    _Atomic bool has_captured;
} follower;

typedef struct {
    Submission submission;
    Invocation invocation; /* Its kernel is NULL unless the call names one. */
    bool runs;
} FollowedCall;

bool follower_start(Session *session, const Driver *driver, uint32_t process, CallMaker *make) {
    if (!session->results_cap && !session->plays_results)
        return false;
    /* A forked child abandons its parent's state, which another thread may have been changing. */
    pthread_mutex_init(&results_lock, NULL);
    follower.driver = driver;
    follower.make = make;
    follower.side = session->plays_results ? player_start(session) : keeper_start(session, driver, process);
    kernels_start();
    host_regions_start();
    graphs_start();
    thread_work_start(follower.side, session->is_simulated);
    return follower.side;
}

static void add_launch(FollowedCall *followed) {
    Submission *submission = &followed->submission;
    const Invocation *invocation = &followed->invocation;
    const Side *side = follower.side;
    if (!invocation->kernel->is_prepared) {
        pthread_mutex_unlock(&results_lock);
        side->prepare_kernel(invocation->kernel, call_kernel(submission->call));
        pthread_mutex_lock(&results_lock);
    }
    if (side->see_parameters)
        side->see_parameters(invocation);
    KernelLaunch launch = {.kernel = invocation->kernel->id, .shape = invocation->shape};
    if (side->wants_hints(submission->thread_work))
        launch.scalars = kernels_hash_scalars(invocation, side->trusts_layouts);
    APPEND(submission->steps.items, submission->steps.count) = (Step){STEP_LAUNCH, .launch = launch};
}

static void add_graph(Submission *submission) {
    const Steps *steps = graphs_steps_of(arg_exec(submission->call));
    for (size_t i = 0; i < steps->count; i++)
        APPEND(submission->steps.items, submission->steps.count) = steps->items[i];
}

static bool has_step(const Submission *submission, StepType type) {
    for (size_t i = 0; i < submission->steps.count; i++)
        if (submission->steps.items[i].type == type)
            return true;
    return false;
}

static bool names_callback(const Call *call) {
    const ApiCall *api = call->variant->call;
    return api->node == NODE_HOST || (api->call_class == CLASS_ORDER && arg_callback(call));
}

/* PendingRequest the driver for the place of each launch would cost more than all the rest. */
static bool needs_place(const Submission *submission, bool launches_matter) {
    const ApiCall *api = submission->call->variant->call;
    if (api->call_class == CLASS_QUERY || api->call_class == CLASS_LOAD || api->node)
        return false;
    if (api->call_class == CLASS_SETUP)
        return api->waits;
    return launches_matter || follower.has_captured || api->ordering || api->call_class == CLASS_ORDER ||
           has_step(submission, STEP_DOWNLOAD) || has_step(submission, STEP_HOST_COPY);
}

static void decode(FollowedCall *followed, uint32_t thread) {
    Submission *submission = &followed->submission;
    const Call *call = submission->call;
    const ApiCall *api = call->variant->call;
    pthread_mutex_lock(&results_lock);
    submission->thread_work = thread_work_of_thread(thread);
    submission->is_of_library = kernels_caller_is_library(submission->caller);
    if (api_runs_kernel(api) && kernels_decode(call, submission->is_of_library, &followed->invocation))
        add_launch(followed);
    if (api->ordering == ORDERING_LAUNCHES_GRAPH)
        add_graph(submission);
    bool launches_matter = thread_work_need_places();
    pthread_mutex_unlock(&results_lock);

    if (api->work == WORK_COPY || api->node == NODE_COPY)
        transfers_decode(follower.driver, call, &submission->steps);
    if ((submission->has_place = needs_place(submission, launches_matter))) {
        submission->target = call_target_of(follower.driver, call, thread);
        submission->wait = wait_of_call(call, host_regions_locate, follower.driver);
    }
    followed->runs = !api->node && !submission->target.capture;
}

static void begin(FollowedCall *followed) {
    Submission *submission = &followed->submission;
    pthread_mutex_lock(&results_lock);
    host_regions_expect(submission->call);
    if (releases_handle(submission->call->variant->call))
        graphs_follow(submission->call, (CapturedNode){0}, &submission->steps);
    if (followed->runs && follower.side->expect_launch && has_step(submission, STEP_LAUNCH))
        follower.side->expect_launch(submission->thread_work,
                                     followed->invocation.kernel ? &followed->invocation : NULL);
    thread_work_begin(submission, followed->runs);
    pthread_mutex_unlock(&results_lock);
}

static bool has_concurrent_access(void) {
    int value = 0;
    DRIVER_CALL(follower.driver, cuDeviceGetAttribute, ARG(&value), CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                (uint64_t)current_device(follower.driver));
    return value && !guard_is_on();
}

/* What only the driver knows of a call that has succeeded. */
typedef struct {
    CapturedNode captured;
    uint64_t context;
    bool is_access_exclusive;
} Aftermath;

static Aftermath ask_aftermath(const Submission *submission) {
    const ApiCall *api = submission->call->variant->call;
    Aftermath aftermath = {0};
    if (api->id == API_cuGreenCtxCreate)
        call_target_expect_green_contexts();
    if (api->ordering == ORDERING_BEGINS_CAPTURE)
        follower.has_captured = true;
    if (api->ordering == ORDERING_BEGINS_CAPTURE || (submission->target.capture && submission->steps.count))
        aftermath.captured = graphs_ask_capture(follower.driver, call_stream(submission->call));
    if (api_makes_region(api))
        aftermath.context = current_context(follower.driver);
    aftermath.is_access_exclusive = api->memory == MEMORY_MANAGED && !has_concurrent_access();
    return aftermath;
}

static void follow_success(const Submission *submission, Aftermath aftermath) {
    const Call *call = submission->call;
    if (aftermath.is_access_exclusive)
        thread_work_expect_exclusive_access();
    uint64_t ended =
        host_regions_follow(call, aftermath.context, submission->thread_work->thread, submission->is_of_library);
    if (ended)
        thread_work_end_context(ended);
    kernels_follow(call);
    if (!releases_handle(call->variant->call))
        graphs_follow(call, aftermath.captured, &submission->steps);
}

static void end(FollowedCall *followed, CUresult result, Injection injection) {
    Submission *submission = &followed->submission;
    Aftermath aftermath = result == CUDA_SUCCESS ? ask_aftermath(submission) : (Aftermath){0};
    pthread_mutex_lock(&results_lock);
    if (follower.side->see_outcome)
        follower.side->see_outcome(submission, result, injection);
    if (result == CUDA_SUCCESS)
        follow_success(submission, aftermath);
    else if (injection != INJECTION_DELIVERED) /* Then the call was made, and what it freed is gone. */
        host_regions_withdraw(submission->call);
    thread_work_end(submission, followed->runs, result == CUDA_SUCCESS);
    pthread_mutex_unlock(&results_lock);
    free(submission->steps.items);
}

CUresult follower_call(const Call *call, void *caller, uint32_t thread, InjectorNote *note) {
    if (call->variant->call->library == LIBRARY_NVML)
        return follower.make(call, caller, note);
    FollowedCall followed = {.submission = {.call = call, .caller = caller}};
    WrappedCall wrapped;
    int saved_errno = errno;
    decode(&followed, thread);
    bool is_wrapped = names_callback(call) && thread_work_wrap_callback(&followed.submission, !followed.runs, &wrapped);
    begin(&followed);
    errno = saved_errno;
    CUresult result = follower.make(is_wrapped ? &wrapped.call : call, caller, note);
    saved_errno = errno;
    end(&followed, result, note->injection);
    errno = saved_errno;
    return result;
}

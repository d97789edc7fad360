#include "playback/thread_work.h"

#include "core/common/heap.h"
#include "injector/guard/guard.h"
#include "playback/format/digest.h"
#include "playback/host_regions.h"

#include <stdlib.h>
#include <sys/param.h>

/* Of each end of an upload. */
enum { SAMPLED_BYTES = 1024 };

typedef struct QueuedCopy {
    BacklogStep queued;
    uint64_t ticket;
    ThreadWork *thread_work;
    Step step;
    TAILQ_ENTRY(QueuedCopy) link;
} QueuedCopy;

/* What is done when a callback has its turn: all that is ahead in its stream, and the earlier steps of its graph. */
typedef struct Turn {
    VectorClock ahead;
    WorkId work;
    uint64_t last_copy, launch_count;
    ThreadWork *thread_work;
    STAILQ_ENTRY(Turn) link;
} Turn;

typedef struct StepCallback {
    HostCallback wrapper;
    bool is_in_graph; /* It runs at each launch of its graph, and so is never freed. */
    STAILQ_HEAD(, Turn) turns;
} StepCallback;

static struct {
    const Side *side;
    Order order;
    uint64_t work_count, copy_count;
    Index by_thread;
    LIST_HEAD(, ThreadWork) in_flight;
    LIST_HEAD(, Submission) in_progress; /* Those with work. */
    Backlog copies, managed_copies;
    bool is_simulated, is_access_exclusive;
} followed;

void thread_work_start(const Side *side, bool is_simulated) {
    followed = (__typeof__(followed)){.side = side, .is_simulated = is_simulated};
}

ThreadWork *thread_work_of_thread(uint32_t thread) {
    ThreadWork *thread_work = index_object(&followed.by_thread, thread, sizeof *thread_work);
    thread_work->thread = thread;
    if (TAILQ_EMPTY(&thread_work->copies))
        TAILQ_INIT(&thread_work->copies);
    return thread_work;
}

bool thread_work_need_places(void) {
    return followed.copies.count || followed.managed_copies.count || followed.side->wants_changes() || guard_is_on();
}

void thread_work_expect_exclusive_access(void) {
    followed.is_access_exclusive = true;
}

bool thread_work_may_touch_managed(void) {
    return !followed.is_access_exclusive ||
           (LIST_EMPTY(&followed.in_progress) && !order_find_unfinished(&followed.order, &(WorkId){0}));
}

uint64_t thread_work_oldest_ticket(const ThreadWork *thread_work) {
    return TAILQ_EMPTY(&thread_work->copies) ? 0 : TAILQ_FIRST(&thread_work->copies)->ticket;
}

static void take_launch(ThreadWork *thread_work, KernelLaunch launch, WorkId work) {
    if (launch.kernel != LIBRARY_KERNEL || !thread_work->ends_in_library) {
        launch.uploads = thread_work->uploads;
        thread_work->uploads = 0;
        thread_work->launch_count++;
        followed.side->take_launch(thread_work, launch);
    }
    thread_work->ends_in_library = launch.kernel == LIBRARY_KERNEL;
    if (!followed.side->wants_changes())
        return;
    if (!thread_work->flights.count)
        LIST_INSERT_HEAD(&followed.in_flight, thread_work, link);
    BacklogStep *flight = heap_zeroed(sizeof *flight);
    *flight = (BacklogStep){work, .number = thread_work->launch_count};
    backlog_add(&thread_work->flights, flight, &followed.order.finished);
}

static void hash_upload(ThreadWork *thread_work, const Step *upload) {
    static char sample[2][SAMPLED_BYTES];
    uint64_t size = rows_size(&upload->host);
    uint64_t length = MIN(size, SAMPLED_BYTES);
    if (!host_regions_read(upload, 0, sample[0], length) ||
        !host_regions_read(upload, size - length, sample[1], length))
        return;
    uint32_t hint = digest_as_hint(digest_of(sample[1], length, digest_of(sample[0], length, 0)));
    thread_work->uploads = thread_work->uploads << 16 | (uint16_t)hint;
}

static void take_copy(const Submission *submission, const Step *copy, WorkId work) {
    ThreadWork *thread_work = submission->thread_work;
    if (copy->type == STEP_UPLOAD && !submission->is_of_library && followed.side->wants_hints(thread_work))
        hash_upload(thread_work, copy);
    if (copy->type == STEP_DOWNLOAD)
        thread_work->ends_in_library = false;
    uint64_t ticket = followed.side->take_copy(thread_work, copy, submission->caller);
    if (!ticket)
        return;
    QueuedCopy *queued = heap_zeroed(sizeof *queued);
    *queued = (QueuedCopy){{work, .number = ++followed.copy_count}, ticket, thread_work, .step = *copy};
    TAILQ_INSERT_TAIL(&thread_work->copies, queued, link);
    backlog_add(copy->residence == LIVES_MANAGED ? &followed.managed_copies : &followed.copies, &queued->queued,
                &followed.order.finished);
}

static void take_callback(ThreadWork *thread_work, StepCallback *callback, const VectorClock *ahead, WorkId work) {
    Turn *turn = heap_zeroed(sizeof *turn);
    *turn = (Turn){.work = work,
                   .last_copy = followed.copy_count,
                   .launch_count = thread_work->launch_count,
                   .thread_work = thread_work};
    vector_clock_join(&turn->ahead, ahead);
    STAILQ_INSERT_TAIL(&callback->turns, turn, link);
    thread_work->ends_in_library = false;
}

static bool has_callback(const Submission *submission, const StepCallback *callback) {
    for (size_t i = 0; i < submission->steps.count; i++)
        if (submission->steps.items[i].callback && (!callback || submission->steps.items[i].callback == callback))
            return true;
    return false;
}

static void submit(Submission *submission) {
    const CallTarget *target = &submission->target;
    VectorClock before = {0};
    WorkId work = {0};
    submission->is_submitted = true;
    submission->thread_work->is_launching = false;
    if (target->stream && has_callback(submission, NULL))
        order_ahead_in_stream(&followed.order, target, &before);
    if (target->stream && submission->call->variant->call->work)
        work = order_add_work(&followed.order, target, ++followed.work_count);
    if (work.number && submission->wait.scope)
        vector_clock_add(&submission->ahead, work);
    for (size_t i = 0; i < submission->steps.count; i++) {
        const Step *step = &submission->steps.items[i];
        if (step->is_disabled)
            continue;
        if (step->type == STEP_LAUNCH)
            take_launch(submission->thread_work, step->launch, work);
        else if (step->type == STEP_CALLBACK)
            take_callback(submission->thread_work, step->callback, &before, work);
        else
            take_copy(submission, step, work);
    }
    vector_clock_clear(&before);
}

/* In the order of their calls, since two may have the same destination. */
static void finish_copies(const Turn *turn, bool may_touch_managed) {
    DoneWork done = {&followed.order.finished, turn ? turn->work : (WorkId){0}, turn ? turn->last_copy : 0};
    DoneSteps taken = {0};
    backlog_take(&followed.copies, done, &taken);
    if (may_touch_managed)
        backlog_take(&followed.managed_copies, done, &taken);
    done_steps_sort(&taken);
    for (size_t i = 0; i < taken.count; i++) {
        OWNED QueuedCopy *copy = (QueuedCopy *)taken.items[i];
        TAILQ_REMOVE(&copy->thread_work->copies, copy, link);
        followed.side->finish_copy(copy->ticket, &copy->step);
    }
    free(taken.items);
}

static void finish_flights(ThreadWork *thread_work, const Turn *turn, void *caller) {
    uint64_t finished = turn && turn->thread_work == thread_work && turn->work.number ? turn->launch_count : 0;
    DoneSteps taken = {0};
    backlog_take(&thread_work->flights, (DoneWork){.finished = &followed.order.finished}, &taken);
    for (size_t i = 0; i < taken.count; i++) {
        finished = MAX(finished, taken.items[i]->number);
        free(taken.items[i]);
    }
    free(taken.items);
    if (!thread_work->flights.count)
        LIST_REMOVE(thread_work, link);
    if (finished)
        followed.side->finish_launches(thread_work, finished, caller);
}

/* The guard leaves managed memory open to a callback, but a GPU may be busy with another stream. */
static void finish(const VectorClock *done, const Turn *turn, void *caller) {
    order_finish(&followed.order, done);
    bool may_touch_managed = thread_work_may_touch_managed() || (turn && followed.is_simulated);
    finish_copies(turn, may_touch_managed);
    if (!may_touch_managed)
        return;
    for (ThreadWork *thread_work = LIST_FIRST(&followed.in_flight), *next; thread_work; thread_work = next) {
        next = LIST_NEXT(thread_work, link);
        finish_flights(thread_work, turn, caller);
    }
}

/* A callback can have its turn before the call that queued it has returned. */
static void enter_callback(HostCallback *wrapper) {
    StepCallback *callback = (StepCallback *)wrapper;
    pthread_mutex_lock(&results_lock);
    for (Submission *each = LIST_FIRST(&followed.in_progress); each; each = LIST_NEXT(each, link))
        if (STAILQ_EMPTY(&callback->turns) && !each->is_submitted && has_callback(each, callback))
            submit(each);
    Turn *turn = STAILQ_FIRST(&callback->turns);
    if (turn) {
        STAILQ_REMOVE_HEAD(&callback->turns, link);
        finish(&turn->ahead, turn, NULL);
        vector_clock_clear(&turn->ahead);
        free(turn);
    }
    pthread_mutex_unlock(&results_lock);
}

static void leave_callback(HostCallback *wrapper) {
    if (!((StepCallback *)wrapper)->is_in_graph)
        free(wrapper);
}

bool thread_work_wrap_callback(Submission *submission, bool is_in_graph, WrappedCall *wrapped) {
    StepCallback *callback = heap_zeroed(sizeof *callback);
    *callback = (StepCallback){{.enter = enter_callback, .leave = leave_callback}, .is_in_graph = is_in_graph};
    STAILQ_INIT(&callback->turns);
    if (!host_callback_wrap(&callback->wrapper, submission->call, wrapped)) {
        free(callback);
        return false;
    }
    APPEND(submission->steps.items, submission->steps.count) = (Step){STEP_CALLBACK, .callback = callback};
    return true;
}

static bool gives_work(const Submission *submission, bool runs) {
    return runs && (submission->steps.count || submission->call->variant->call->work);
}

/* What is ahead is taken now, since other threads may add work while the call waits. */
void thread_work_begin(Submission *submission, bool runs) {
    if (submission->wait.scope)
        order_ahead_of_wait(&followed.order, submission->call, &submission->target, submission->wait,
                            &submission->ahead);
    if (releases_handle(submission->call->variant->call))
        order_follow(&followed.order, submission->call, &submission->target);
    if ((submission->thread_work->is_launching = gives_work(submission, runs)))
        LIST_INSERT_HEAD(&followed.in_progress, submission, link);
}

void thread_work_end(Submission *submission, bool runs, bool has_succeeded) {
    const ApiCall *api = submission->call->variant->call;
    if (gives_work(submission, runs))
        LIST_REMOVE(submission, link);
    if (has_succeeded && gives_work(submission, runs) && !submission->is_submitted)
        submit(submission);
    submission->thread_work->is_launching = false;
    if (has_succeeded && !releases_handle(api) && (submission->has_place || api->call_class == CLASS_SETUP))
        order_follow(&followed.order, submission->call, &submission->target);
    if (has_succeeded && submission->wait.scope)
        finish(&submission->ahead, NULL, submission->caller);
    if (api->call_class == CLASS_SYNC && !submission->is_of_library)
        submission->thread_work->ends_in_library = false;
    if (!has_succeeded && !submission->is_submitted && !api->work && submission->steps.count)
        free(submission->steps.items->callback);
    vector_clock_clear(&submission->ahead);
}

void thread_work_end_context(uint64_t context) {
    order_finish_context(&followed.order, context);
}

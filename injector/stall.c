#include "injector/stall.h"

#include "core/common/clock.h"
#include "core/common/heap.h"
#include "injector/call_target.h"
#include "injector/guard/guard.h"
#include "injector/stalled_graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

/* The call and the host function share it, and either may be done first. */
typedef struct Sleeper {
    _Atomic uint64_t deadline_ns;
    _Atomic unsigned users;
} Sleeper;

static struct {
    const Driver *driver;
    _Atomic bool is_exiting;
    _Atomic size_t sleepers;
} stalls;

void stall_start(const Driver *driver) {
    stalls.driver = driver;
    stalls.sleepers = 0; /* A forked child has none of its parent's. */
    stalled_graphs_start();
}

bool stall_is_on(void) {
    return stalls.sleepers;
}

static void release(Sleeper *sleeper) {
    if (--sleeper->users == 0)
        free(sleeper);
}

/* A driver may run a context's host functions one after another, so sleeps of a fixed length would add up. It naps
 * because the deadline can move, and a lock or a condition would have to be kept sound across fork and exit. */
static void sleep_until_deadline(void *data) {
    Sleeper *sleeper = data;
    while (!stalls.is_exiting) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        uint64_t deadline = sleeper->deadline_ns;
        if (now >= deadline)
            break;
        nanosleep(&(struct timespec){.tv_nsec = (long)MIN(deadline - now, (uint64_t)MILLISECOND)}, NULL);
    }
    stalls.sleepers--;
    release(sleeper);
}

static void end_all_sleeps(void) {
    stalls.is_exiting = true;
}

/* A driver that shuts down may wait for its host functions. This handler is newer than the driver's, so it runs first.
 */
static void prepare_for_exit(void) {
    atexit(end_all_sleeps);
}

static uint64_t deadline_of(Turn turn) {
    return clock_ns(CLOCK_MONOTONIC) + turn.rule->rule->delay_ns;
}

/* NULL if the driver refuses. */
static Sleeper *queue_sleeper(CUstream stream, Turn turn) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_exit);
    guard_expect_stalls();
    Sleeper *sleeper = heap_zeroed(sizeof *sleeper);
    sleeper->deadline_ns = deadline_of(turn);
    sleeper->users = 2;
    stalls.sleepers++;
    if (DRIVER_CALL(stalls.driver, cuLaunchHostFunc, ARG(stream), ARG(sleep_until_deadline), ARG(sleeper)) ==
        CUDA_SUCCESS)
        return sleeper;
    stalls.sleepers--;
    free(sleeper);
    return NULL;
}

Stall stall_begin(const Attempt *attempt, Turn turn) {
    const Call *call = attempt->call;
    CUstream stream = call_stream(call);
    Stall stall = {.turn = stalled_graphs_longest(call, turn)};
    if (call->variant->call->ordering == ORDERING_ENDS_CAPTURE && stalled_graphs_exist &&
        stream_can_be_asked(stalls.driver, stream))
        stall.capture = capture_of(stalls.driver, stream);
    if (!stall.turn.rule || stalls.is_exiting || !stream_can_be_asked(stalls.driver, stream))
        return stall;
    stall.capture = capture_of(stalls.driver, stream);
    if (!stall.capture && !guard_wait_of(call).scope)
        stall.sleeper = queue_sleeper(stream, stall.turn);
    return stall;
}

bool stall_end(const Stall *stall, const Call *call, CUresult result) {
    bool has_succeeded = result == CUDA_SUCCESS;
    if (has_succeeded)
        stalled_graphs_follow(call, stall->capture, stall->turn);
    if (!stall->sleeper)
        return false;
    /* The time counts from the call's return, since a first launch can spend all of it loading code. A call that failed
     * has no work to hold back. */
    stall->sleeper->deadline_ns = has_succeeded ? deadline_of(stall->turn) : 0;
    release(stall->sleeper);
    return has_succeeded;
}

#include "injector/finish_work.h"

#include "core/common/clock.h"
#include "core/common/index.h"
#include "injector/call_target.h"
#include "injector/stall.h"

#include <sched.h>
#include <sys/param.h>

/* A stream may be behind a stall through an event. Waiting long for that one would use the stall up. */
enum { HELD_STREAMS = 256, SHARE_OF_STALL = 20, MOST_DURING_STALL_NS = 10 * MILLISECOND };

static struct {
    const Driver *driver;
    uint64_t patience_ns;
    /* Those that were stalled or given up, and have not been idle since. One that loses its place costs a wait more. */
    _Atomic(CUstream) held[HELD_STREAMS];
} finishing;

void finish_work_start(const Driver *driver, uint64_t patience_ns) {
    finishing = (__typeof__(finishing)){.driver = driver, .patience_ns = patience_ns};
}

bool finish_work_watches(const ApiCall *api) {
    return finishing.patience_ns && api_queues_work(api);
}

static _Atomic(CUstream) *place_among_held(CUstream stream) {
    return &finishing.held[hash_word(1, ARG(stream)) % HELD_STREAMS];
}

static bool can_be_polled(CUstream stream) {
    return stream_can_be_asked(finishing.driver, stream) && !capture_of(finishing.driver, stream);
}

static bool is_busy(CUstream stream) {
    Call poll = {.variant = api_calls[API_cuStreamQuery].variants, .args = {ARG(stream)}};
    return driver_invoke_beside_captures(finishing.driver, &poll) == CUDA_ERROR_NOT_READY;
}

void finish_work_begin(const Call *call) {
    CUstream stream = call_stream(call);
    if (stream && *place_among_held(stream) == stream && can_be_polled(stream) && !is_busy(stream))
        *place_among_held(stream) = NULL;
}

static uint64_t patience_ns(void) {
    return stall_is_on() ? MIN(finishing.patience_ns / SHARE_OF_STALL, MOST_DURING_STALL_NS) : finishing.patience_ns;
}

void finish_work_end(const Call *call, bool is_stalled) {
    CUstream stream = call_stream(call);
    if ((stream && *place_among_held(stream) == stream) || !can_be_polled(stream))
        return;
    for (uint64_t began = clock_ns(CLOCK_MONOTONIC); is_busy(stream); sched_yield()) {
        if (is_stalled || clock_ns(CLOCK_MONOTONIC) - began > patience_ns()) {
            *place_among_held(stream) = stream;
            return;
        }
    }
}

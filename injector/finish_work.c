#include "injector/finish_work.h"

#include "core/common/clock.h"
#include "injector/place.h"
#include "injector/stall.h"

#include <sched.h>

void finish_work(const Driver *driver, const Call *call, uint64_t patience_ns) {
    CUstream stream = call_stream(call);
    if (stall_is_on() || !stream_can_be_asked(driver, stream) || capture_of(driver, stream))
        return;
    /* In any other mode, a poll would invalidate the captures of other streams. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER_CALL(driver, cuThreadExchangeStreamCaptureMode, ARG(&mode));
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + patience_ns;
    while (DRIVER_CALL(driver, cuStreamQuery, ARG(stream)) == CUDA_ERROR_NOT_READY && !stall_is_on() &&
           clock_ns(CLOCK_MONOTONIC) < deadline)
        sched_yield();
    DRIVER_CALL(driver, cuThreadExchangeStreamCaptureMode, ARG(&mode));
}

/* What the trace gets besides the call itself: the driver's log lines, how much memory is free, and how long the thread
 * has waited for a core. */
#pragma once

#include "interposer/real_driver.h"
#include "recorder/spool.h"

/* Call this once in a process. The simulator, and drivers before CUDA 12.9, have no log. */
void observations_start(const RealDriver *real);

/* Where the driver's log lines on this thread go, or NULL. */
extern _Thread_local SpoolRemark *log_listener __attribute__((tls_model("initial-exec")));

/* Reads the free memory after a failure, and when a context that was just made or retained is first current. Never
 * creates a context. */
void observe_memory(const Driver *driver, const Call *call, CUresult result, SpoolRemark *remark);

/* Whether observe_memory needs to see such a call even when it succeeds. */
static inline bool observes_success_of(const ApiCall *api) {
    return api->call_class == CLASS_SETUP;
}

void observe_scheduler(SpoolRemark *remark);

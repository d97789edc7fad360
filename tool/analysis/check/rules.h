/* The rules of check. Each is a file in rules/ that defines NAME_rule, and keeps what it learns to itself. */
#pragma once

#include "core/store/walker.h"

/* Where two rules could explain one failure, or one bad ending, the earlier has it. Nothing else depends on the order.
 */
// clang-format off
#define EACH_CHECK_RULE(X) \
    X(ignored_error) X(no_access) X(dirty_struct) X(unsupported_feature) X(granularity) X(capture) X(fork) \
    X(use_after_free) X(invalid_free) X(managed_access) X(stream_race) X(shared_lifetime) X(host_pointer) X(leak) \
    X(growth) X(stray_context) X(busy_retry) X(spill) X(deferred_error) X(not_ready) X(out_of_memory) X(failed_call) \
    X(low_free) X(nvml) X(stale_error) X(collective_mismatch) X(shutdown) X(crash) X(bad_exit) X(cut_trace)
// clang-format on

typedef struct Walk Walk;
struct Finding;
struct MemoryUse;

/* Only the name is needed. */
typedef struct {
    const char *name;
    bool is_about_whole_run; /* Its findings have no place, and their calls among their details. */
    bool is_about_failure;   /* It says why a call failed, and not what the program did wrong. */
    bool is_about_nvml;      /* It is asked about NVML's failures, and the others about the driver's. */
    bool names_its_call;     /* Its message does not. */
    bool explains_bad_exit;  /* Even with a finding that is no error. */
    bool explains_crash;

    /* The bytes that it keeps for the trace, and for each process, thread and resource. They start zeroed. A thread's
     * start again where --keep-last has dropped its calls. */
    size_t state_size, process_size, thread_size, resource_size;
    void (*end_process)(void *state), (*end_thread)(void *state);

    /* These see the process as it was before the call in hand. The first returns NULL for a failure of another kind. */
    struct Finding *(*explain_failure)(Walk *walk);
    void (*follow_failure)(Walk *walk); /* But for queries. */
    void (*follow_success)(Walk *walk);
    void (*follow_use)(Walk *walk, const struct MemoryUse *use); /* Before that, while no call is missing. */
    void (*follow_unfinished)(Walk *walk);
    void (*follow_acquisition)(Walk *walk, Resource *made);
    void (*follow_release)(Walk *walk, Resource *released);

    /* At the end of the trace. */
    void (*finish_thread)(Walk *walk), (*finish_process)(Walk *walk), (*finish)(Walk *walk);

    /* Once all rules have finished. The second is not for a run whose ending is none of the program's doing. */
    void (*explain_ending)(Walk *walk);
    void (*explain_run)(Walk *walk, const TraceRun *run);
} CheckRule;

#define DECLARE_CHECK_RULE(name) extern const CheckRule name##_rule;
EACH_CHECK_RULE(DECLARE_CHECK_RULE)

/* It ends with NULL. */
extern const CheckRule *const check_rules[];

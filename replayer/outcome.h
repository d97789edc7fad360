/* What cufault-replay tells cufault: a file of these records. */
#pragma once

#include "core/model/cause.h"

typedef enum {
    OUTCOME_SAME,
    OUTCOME_DIVERGED,
    OUTCOME_SKIPPED,
    OUTCOME_CRASHED,
    OUTCOME_HUNG,
    OUTCOME_FINISHED
} OutcomeKind;

typedef enum {
    SKIP_NONE,
    SKIP_DEPENDS_ON_DIVERGENCE,
    SKIP_UNKNOWN_OBJECT,
    SKIP_OTHER_PROCESS,
    SKIP_NEEDS_CODE,
    SKIP_NOT_CAPTURED,
    SKIP_UNFINISHED,
    SKIP_AFTER_SHUTDOWN,
    SKIP_DRIVER_TOO_OLD,
    SKIP_TOO_LARGE,
    SKIP_AFTER_CUT,
    SKIP_SAME_DEVICE,
    SKIP_ONLY_RECORDED,
    SKIP_REASON_COUNT
} SkipReason;

/* Where the replay's result came from. */
typedef enum { MADE_BY_DRIVER, MADE_BY_LIMIT, MADE_BY_FORCE, MADE_BY_WAIT, MAKER_COUNT } Maker;

/* Of the call's device, in the recording. `total` is 0 if nothing was read yet. */
typedef struct {
    uint64_t held, free, total;
    int device;
} MemoryReading;

/* A call that succeeded then and now has no record. OUTCOME_FINISHED comes last, and its `seq` is the number of calls.
 */
typedef struct {
    uint64_t seq;
    int32_t recorded, replayed; /* For a crash, `replayed` is the signal. */
    uint32_t call;              /* An ApiCallId. */
    uint8_t kind, reason, maker;
    bool had_failed, is_routine, was_injected;
    int64_t stack;
    Cause cause;
    MemoryReading memory;
    uint64_t free_here, total_here; /* Only for a process's first divergence. */
} Outcome;

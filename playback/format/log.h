/* The file in a run's folder to which one process appends its launches and results. It is a series of entries, each
 * followed by `length` bytes. */
#pragma once

#include "playback/format/results.h"

#define RESULTS_LOG_NAME "results-%u"

typedef enum {
    LOGGED_PROCESS, /* `value` is its rank. */
    LOGGED_KERNEL,  /* `key` is its id, and `value` its layout. Its name follows. */
    LOGGED_LAUNCH,  /* A KernelLaunch follows. */
    LOGGED_COPY,    /* `key` is how many launches of the thread come before it, and `value` is its size. */
    LOGGED_CHANGE,  /* The same `key`. */
    LOGGED_CONTENT  /* Of the result that `key` counts, from 1. `value` is its digest. It follows, unless it has before.
                     */
} LogEntryType;

typedef struct {
    uint32_t type, thread;
    uint64_t key, value, length;
} LogEntry;

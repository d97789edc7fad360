/* A sweep's handlers: what each did in each case, and what that comes to. */
#pragma once

#include "core/common/index.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An `except` clause, or a `with` that suppresses. It has no pointers, because it goes from one process to another. */
typedef struct {
    char file[512]; /* Relative, if it is in the working folder. */
    char function[128];
    int64_t line;
    bool is_own;
    bool names_memory; /* It names an out-of-memory error, or looks for one. */
} Handler;

bool handlers_are_same(const Handler *one, const Handler *other);

/* "train.py:12", or "accelerate/utils/memory.py:178". The caller frees it. */
char *handler_place(const Handler *handler);

typedef enum {
    PART_IDLE,   /* Only in the clean run: its block asked for no memory. */
    PART_AROUND, /* The fault was to come from its block. */
    PART_MISSED, /* The exception went past it. */
    PART_RAISED, /* It raised the error again, or another in its place. */
    PART_EXITED,
    PART_KEPT,
    PART_MISTAKE, /* An exception that it did not mean came out of it. */
    PART_COUNT
} HandlerPart;

extern const char *const part_names[PART_COUNT];

/* One handler in one run. */
typedef struct {
    Handler handler;
    HandlerPart part; /* With the last fault that it had to do with. */
    bool has_kept;    /* Any fault. */
    bool is_blamed;   /* For the case's bad verdict. */
    char form[160];   /* Of that fault: "RuntimeError (CUBLAS_STATUS_ALLOC_FAILED)". */
} Encounter;

typedef struct {
    Encounter *all;
    size_t count;
} Encounters;

Encounters encounters_copy(const Encounter *all, size_t count);

/* In the order in which they are shown. */
typedef enum {
    HANDLER_BROKEN,
    HANDLER_ESCAPED,
    HANDLER_UNTESTED,
    HANDLER_GAVE_UP,
    HANDLER_RECOVERED,
    HANDLER_NOT_RUN,
    HANDLER_OUTCOME_COUNT
} HandlerOutcome;

extern const char *const handler_outcome_names[HANDLER_OUTCOME_COUNT];

typedef struct {
    const struct SweepCase *item;
    const Encounter *encounter;
} Meeting;

typedef struct {
    const Handler *handler;
    HandlerOutcome outcome;
    bool has_allocations; /* In the clean run. */
    Meeting *meetings;
    size_t count;
    bool has_caught, has_recovered;
    Index kept_forms;
} HandlerResult;

typedef struct {
    HandlerResult *all; /* The worst first. They point into the sweep. */
    size_t count;
} HandlerResults;

struct Sweep;

/* Without those that have nothing to do with memory. */
HandlerResults handler_results_find(const struct Sweep *sweep);
size_t handler_results_count(const HandlerResults *results, HandlerOutcome outcome);
void handler_results_free(HandlerResults *results);

/* Whether the run died of a form of the error that this handler lets through, though it recovers from another. */
bool meeting_is_escape(const HandlerResult *result, const Meeting *meeting);

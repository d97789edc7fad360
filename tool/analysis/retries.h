/* Whether a call tries again what failed earlier in its thread. check, sweep and expect.retry all ask here.
 *
 * It has to be the same call, for the same size, and:
 *
 *     for (...) cuMemAlloc(&p, n);                           from the same line;
 *     if (cuMemsetD8(p, 0, n)) cuMemsetD8(p, 0, n);          or with the same arguments;
 *     if (cuStreamSynchronize(a)) cuStreamSynchronize(b);    or a wait, which asks for nothing in particular.
 *
 * The arguments of an allocation do not say what it is for, so cuMemAlloc(&p, n) and cuMemAlloc(&q, n) on the next line
 * are two requests. */
#pragma once

#include "core/store/reader.h"

typedef struct {
    const ApiCall *api;
    uint64_t bytes;
    uint64_t line;      /* 0 if any will do: the trace does not have it, or this is a wait. */
    uint64_t arguments; /* 0 for a call that acquires memory. */
} Request;

Request request_of(Trace *trace, const TraceCall *row);

/* What else a caller takes for a retry. */
typedef enum { RETRY_AS_IT_WAS = 0, RETRY_SMALLER = 1, RETRY_OF_ANY_SIZE = 2, RETRY_FROM_ANY_LINE = 4 } RetryLeeway;

bool request_repeats(const Request *failed, const Request *later, unsigned leeway);

/* One thread's failures of one call that have not been made good. Starts zeroed. Its items are on the heap, and are
 * structs of the caller's that begin with a Request. */
typedef struct {
    Request **items;
    size_t count;
} OpenRequests;

/* The latest that `later` repeats, or NULL. */
void *open_requests_find(const OpenRequests *open, const Request *later, unsigned leeway);

/* So that a search stays short, it gives up the oldest of very many, and returns that. */
void *open_requests_add(OpenRequests *open, Request *failed);
void open_requests_remove(OpenRequests *open, const Request *settled);

/* It frees the items too. */
void open_requests_end(void *open);

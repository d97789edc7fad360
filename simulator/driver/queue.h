/* The order of work. Work is done at once, on the calling thread, unless it is behind a host callback that has not
 * returned, or a kernel that waits for another rank. Then it waits in its stream, and the thread that runs callbacks
 * does it. */
#pragma once

#include "core/model/ranges.h"
#include "simulator/driver/gpu.h"
#include "simulator/kernel_body.h"

/* A point in a stream. Shared by whoever waits for it. */
typedef struct {
    unsigned users;
    uint64_t passed_ns; /* 0 until it is reached. */
} Marker;

/* Nodes of a graph; see graphs.h. */
typedef struct {
    struct Node **items;
    size_t count;
} NodeSet;

enum { HIGHEST_PRIORITY = -5 };

typedef struct Stream {
    LedgerEntry entry;
    Context *green; /* If it is a green context's. Its entry has the primary one. */
    unsigned flags;
    int priority;
    uint64_t id;
    bool is_default;   /* The program has no handle for it. */
    bool is_destroyed; /* It lasts until its work is done. */
    struct Task *first, *last;
    struct Stream *next_busy;

    struct Capture *capture;
    size_t place_in_capture;
    NodeSet last_nodes; /* What the next captured node depends on. */
} Stream;

typedef struct {
    LedgerEntry entry;
    unsigned flags;
    Marker *marker;      /* NULL if it was never recorded. */
    uint64_t capture_id; /* If it was last recorded in a capture. */
    NodeSet last_nodes;
} Event;

/* Device memory that a kernel leaves without computed values. */
typedef struct {
    Range addresses;
    bool keeps_bytes;
} Blank;

typedef struct {
    Blank *items;
    size_t count;
} Blanks;

void blanks_add(Blanks *blanks, Blank blank);
void blanks_apply(const Blanks *blanks);

/* A call, with copies of what it points to. Shared by graphs and queues. */
typedef struct {
    unsigned users;
    CUcontext context;
    void *staged; /* The source of a copy, as it was at the call; or NULL. */
    Treatment treatment;
    Blanks blanks;
    KernelBody *body; /* Or NULL. */
    Call call;
    uint64_t words[];
} Work;

/* The second keeps the call being handled. */
Work *work_keep(const Call *call, Context *context);
Work *work_keep_call(void);
void work_release(Work *work);
bool work_has_its_memory(const Work *work);

/* admission.c. For a handler that has checked its call: true if it is to do the work now, and false if that has been
 * captured or queued. */
bool work_is_due(void);

/* Whether the call is a launch that has been given one. */
bool kernel_has_body(void);

/* The same for a kernel with these outputs. If it is not due, its work takes them over. */
bool kernel_is_due(Blanks *outputs);

/* The same for a call that returns only when its work is done, unless it is captured. */
bool work_is_due_after_waiting(void);

/* Runs the work in the call's stream, now or later. */
void queue_submit(Work *work);

/* For SimValuesHooks. `stream` is NULL if it has been destroyed. */
void queue_compute(Stream *stream, void *computation);

/* For a host function that belongs to no stream. */
void queue_submit_after_all(Work *work);

/* A marker for what is in the stream now, or for the whole context if `stream` is NULL. The caller releases it. */
Marker *queue_mark(Context *context, Stream *stream);
void queue_wait_for(Stream *stream, Marker *marker);
void marker_release(Marker *marker);

/* Each gives up the lock meanwhile. `context` may be NULL. */
void marker_await(Marker *marker);
void queue_finish(Context *context);
void queue_finish_stream(Stream *stream);

/* As the process ends, without the lock, for at most 2 s. A GPU would have been quicker to give the other ranks what
 * they wait for. */
void queue_linger(void);

bool queue_is_in_callback(void);
bool queue_is_empty(void);

Stream *stream_create(Context *context, Context *green, unsigned flags, int priority);
Stream *stream_default(Context *context, bool is_per_thread);

/* The traits of a call that takes a batch, and its first check. */
enum { BATCH = NEEDS_CONTEXT | CHECKS_FIRST };
CUresult batch_find_stream(void);

/* streams.c and events.c */
void stream_destroy(LedgerEntry *entry);
void event_destroy(LedgerEntry *entry);

/* The event takes the marker over. */
void event_record(Event *event, Marker *marker);

/* The context may be a green one. */
static inline bool stream_is_in(const Stream *stream, const Context *context) {
    return stream->entry.context == (uintptr_t)context || stream->green == context;
}

static inline bool stream_is_legacy(const Stream *stream) {
    return stream == ((const Context *)as_pointer(stream->entry.context))->legacy_stream;
}

/* Whether work in one waits for earlier work in the other, as between the legacy stream and blocking ones. */
static inline bool streams_synchronize(const Stream *a, const Stream *b) {
    return a != b && a->entry.context == b->entry.context && !((a->flags | b->flags) & CU_STREAM_NON_BLOCKING) &&
           (stream_is_legacy(a) || stream_is_legacy(b));
}

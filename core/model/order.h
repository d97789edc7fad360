/* What comes after what on the GPU, in one process: through streams, events, contexts and graphs. It also knows what
 * the host has waited for. Work counts as unfinished until then, however long ago it really ended.
 *
 * Deferred errors, the guard and `check` each keep an Order, and tell it of the work that they care about. */
#pragma once

#include "core/common/index.h"
#include "core/model/vector_clock.h"
#include "core/model/waits.h"

#include <sys/queue.h>

/* Where a call runs. Whoever can ask the driver, or has followed the trace, fills this in. */
typedef struct {
    uint64_t context;
    uint64_t primary; /* 0 unless the context is a green one. */
    uint64_t stream;  /* 0 if the call has none. */
    uint64_t capture; /* 0 unless the stream is capturing. No two captures have the same. */
    bool is_legacy;
    bool is_blocking; /* It synchronizes with the legacy stream. */
} CallTarget;

/* The context whose memory the call uses, and which a fault in it ruins. */
static inline uint64_t target_home(const CallTarget *target) {
    return target->primary ? target->primary : target->context;
}

static inline bool stream_is_default(CUstream handle) {
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* A default stream is another in each context, and the per-thread one also in each thread. Handles are even. */
static inline uint64_t stream_id(CUstream handle, uint64_t context, uint64_t thread) {
    if (!stream_is_default(handle))
        return (uintptr_t)handle;
    return hash_word(context, handle == CU_STREAM_LEGACY ? 0 : thread) | 1;
}

/* Starts zeroed, and must then stay at its address. */
typedef struct {
    Index streams, contexts, events, captures, graphs, executable_graphs;
    VectorClock finished;
    LIST_HEAD(, Slot) by_newest_work;
    struct Slot *first_retired, *last_retired;
    struct Slot **slots;
    size_t slot_count;
} Order;

/* Adds work to the end of a stream. Its number must be greater than that of any work added before. Work that is
 * captured comes before whatever follows a launch of its graph. */
WorkId order_add_work(Order *order, const CallTarget *target, uint64_t number);

/* Takes in a successful call, for what it does to the order of later ones. */
void order_follow(Order *order, const Call *call, const CallTarget *target);

/* Inside a program such a call is followed before it is made, since another thread can be given the handle before it
 * has returned. */
static inline bool releases_handle(const ApiCall *api) {
    return api->effect == API_RELEASES && !api_kind_is_memory(api->kind);
}

/* Each joins into `ahead` the work that is done first: before the next call in a stream has its turn, and before a
 * call that waits returns. */
void order_ahead_in_stream(Order *order, const CallTarget *target, VectorClock *ahead);
void order_ahead_of_wait(Order *order, const Call *call, const CallTarget *target, Wait wait, VectorClock *ahead);

/* The host now knows that this work is done; or all of a context's, which has been destroyed or reset. */
void order_finish(Order *order, const VectorClock *done);
void order_finish_context(Order *order, uint64_t context);

/* Each is false if there is none. They find the newest unfinished work of all, and of one stream; and that of the first
 * stream, from `first_slot` on, which has any in `among`. */
bool order_find_unfinished(Order *order, WorkId *found);
bool order_find_unfinished_in_stream(const Order *order, uint64_t stream, WorkId *found);
bool order_find_unfinished_among(const Order *order, const VectorClock *among, uint32_t first_slot, WorkId *found);

/* Leaves it as if zeroed. */
void order_clear(Order *order);

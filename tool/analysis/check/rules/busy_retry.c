/* Attempts that follow one another with no pause, and with nothing freed in between. */
#include "core/common/clock.h"
#include "tool/analysis/check/walk.h"

enum { BUSY_ATTEMPTS = 5, PAUSE_NS = MILLISECOND };

/* A thread's failed attempts at one request, with no other call of that name between them. */
typedef struct {
    Request request;
    uint64_t first_seq, last_seq;
    int64_t stack;
    uint64_t streak, streak_idle_ns; /* Attempts since the last pause, or since room was made. */
    bool was_busy;
} Chain;

typedef struct {
    Index chains;             /* By call. */
    uint64_t oldest_released; /* What it has released since its last failure: the earliest seq, or 0. */
    uint64_t last_served_seq; /* When it last got or used memory, as it does in a fallback. */
} Retrier;

static void count_streak(Walk *walk, Chain *chain) {
    const Retrier *thread = THREAD_STATE(walk);
    bool made_room = thread->oldest_released && thread->oldest_released < chain->first_seq;
    /* Each attempt is then a request of its own, for the next piece of work. */
    bool was_answered = (walk->api->call_class == CLASS_ALLOC || walk->api->call_class == CLASS_MAP) &&
                        thread->last_served_seq > chain->last_seq;
    if (made_room || was_answered || !chain->streak ||
        walk->thread->idleness.idle_ns - chain->streak_idle_ns >= PAUSE_NS) {
        chain->streak = 0;
        chain->streak_idle_ns = walk->thread->idleness.idle_ns;
    }
    if (++chain->streak != BUSY_ATTEMPTS || chain->was_busy || walk_place(walk)->roles & ROLE_TRIES_ALGORITHMS)
        return;
    chain->was_busy = true;
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, chain->first_seq, chain->stack, walk->api->id);
    finding_say(finding,
                "%s was tried %d times in a row with less than 1 ms of pause in all, and with nothing freed in between",
                walk->api->name, BUSY_ATTEMPTS);
    finding_fix(finding, "pause before each retry, longer each time, and give up after a few");
}

static void follow_failure(Walk *walk) {
    Retrier *thread = THREAD_STATE(walk);
    Chain *chain = index_object(&thread->chains, walk->api->id, sizeof *chain);
    Request request = request_of(walk->trace, walk->row);
    if (!chain->first_seq || !request_repeats(&chain->request, &request, RETRY_AS_IT_WAS))
        *chain = (Chain){request, walk->row->seq, .stack = walk->row->stack};
    if (walk->row->result == CUDA_ERROR_OUT_OF_MEMORY || walk->row->result == CUDA_ERROR_NOT_READY)
        count_streak(walk, chain);
    chain->last_seq = walk->row->seq;
    thread->oldest_released = 0;
}

static void note_release(const Walk *walk, Retrier *thread) {
    uint64_t seq = 1; /* A trim makes room too, as if by releasing the oldest of all. */
    if (walk->api->effect == API_RELEASES) {
        const Resource *resource = history_live(&walk->process->history, walk->api->kind, call_subject(walk->call), 1);
        seq = resource ? resource->entry.seq : 0;
    }
    if (seq && (!thread->oldest_released || seq < thread->oldest_released))
        thread->oldest_released = seq;
}

/* Whether the thread has got memory that it can use, or is using some. A handle or a mapping is only a step on the way.
 */
static bool is_served(const ApiCall *api) {
    bool is_usable = api->kind == KIND_MEMORY || api->kind == KIND_ARRAY || api->kind == KIND_MIPMAP;
    return (api->effect == API_ACQUIRES && is_usable) || api->id == API_cuMemSetAccess ||
           api->call_class == CLASS_COPY || api->call_class == CLASS_LAUNCH;
}

static void follow(Walk *walk) {
    Retrier *thread = THREAD_STATE(walk);
    if (!thread->chains.count)
        return;
    if (is_served(walk->api))
        thread->last_served_seq = walk->row->seq;
    if (walk->api->call_class == CLASS_FREE)
        note_release(walk, thread);
    free(as_pointer(index_take(&thread->chains, walk->api->id)));
}

static void end_thread(void *state) {
    index_free_objects(&((Retrier *)state)->chains, NULL);
}

const CheckRule busy_retry_rule = {"busy-retry", .thread_size = sizeof(Retrier), .end_thread = end_thread,
                                   .follow_failure = follow_failure, .follow_success = follow};

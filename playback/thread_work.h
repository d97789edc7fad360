/* Private to results/: each thread's steps, from when the GPU is given them until the host knows that they are done.
 * The caller holds the lock. */
#pragma once

#include "core/model/backlog.h"
#include "core/model/order.h"
#include "core/session/session.h"
#include "injector/host_callback.h"
#include "injector/injector.h"
#include "playback/kernels.h"
#include "playback/steps.h"

/* It outlives its thread, since another may wait for its work. */
typedef struct ThreadWork {
    uint32_t thread;
    uint64_t launch_count;
    uint32_t uploads;     /* The hint for its next launch. */
    bool ends_in_library; /* Its last launch is a LIBRARY_KERNEL, which more of them only continue. */
    bool is_launching;    /* It is in a call that gives the GPU work. */
    Backlog flights;      /* Its launches, each numbered by the count so far. */
    TAILQ_HEAD(, QueuedCopy) copies;
    LIST_ENTRY(ThreadWork) link;
    void *state; /* For the side. */
} ThreadWork;

/* One call on its way through. */
typedef struct Submission {
    const Call *call;
    void *caller;
    ThreadWork *thread_work;
    CallTarget target;
    Steps steps;
    Wait wait;
    VectorClock ahead;
    bool has_place, is_of_library, is_submitted;
    LIST_ENTRY(Submission) link;
} Submission;

/* Keeping results and playing them back see the same steps at the same moments. A `caller` is NULL in a callback. */
typedef struct {
    bool trusts_layouts;
    bool (*wants_hints)(ThreadWork *thread_work);
    bool (*wants_changes)(void);

    /* Sets a kernel's layout. It is called without the lock, and takes it. */
    void (*prepare_kernel)(Kernel *kernel, uint64_t handle);

    /* A launch or a node has these parameters. The second comes before any step that may write mapped memory, with
     * NULL if that is no single launch. Both may be NULL. */
    void (*see_parameters)(const Invocation *invocation);
    void (*expect_launch)(ThreadWork *thread_work, const Invocation *invocation);

    void (*take_launch)(ThreadWork *thread_work, KernelLaunch launch);

    /* Any step of a copy. Returns a ticket for finish_copy, or 0 if there is nothing to do then. */
    uint64_t (*take_copy)(ThreadWork *thread_work, const Step *copy, void *caller);
    void (*finish_copy)(uint64_t ticket, const Step *copy);

    /* The first `count` launches of the thread are done, as far as the last of them tells. */
    void (*finish_launches)(ThreadWork *thread_work, uint64_t count, void *caller);

    /* Every call, before its steps are taken. May be NULL. */
    void (*see_outcome)(const Submission *submission, CUresult result, Injection injection);
} Side;

/* Each is NULL, with a doubt noted, if it cannot begin. */
const Side *keeper_start(Session *session, const Driver *driver, uint32_t process);
const Side *player_start(Session *session);

void thread_work_start(const Side *side, bool is_simulated);
ThreadWork *thread_work_of_thread(uint32_t thread);

/* Whether it matters where launches run. */
bool thread_work_need_places(void);

/* Wraps a host function, and adds its step. False if the call names none. */
bool thread_work_wrap_callback(Submission *submission, bool is_in_graph, WrappedCall *wrapped);

/* Around each call. `runs` is false if its steps only go into a graph. */
void thread_work_begin(Submission *submission, bool runs);
void thread_work_end(Submission *submission, bool runs, bool has_succeeded);

/* A context is gone, and its work with it. */
void thread_work_end_context(uint64_t context);

/* Where concurrentManagedAccess is 0, the host dies if it touches managed memory while the GPU is busy. */
void thread_work_expect_exclusive_access(void);
bool thread_work_may_touch_managed(void);

/* The ticket of the thread's oldest copy that is not known to be done, or 0. */
uint64_t thread_work_oldest_ticket(const ThreadWork *thread_work);

#include "injector/reach.h"

#include "core/common/shelter.h"
#include "core/python/python.h"
#include "injector/stack_questions.h"

#include <unistd.h>

/* An own frame may wait for hours, as in trainer.train(), so watching it has to end. A library that retries for ever
 * must end too, even under a rule that insists. */
enum { MOST_TRACKED = 64, MOST_CALLS_WATCHED = 256, MOST_INSISTED_FAILURES = 10000 };

typedef struct {
    Turn turn; /* It stays after the tracking, since its exception may still arrive. */
    uint32_t thread;
    pid_t tid;
    const ApiCall *api;
    uint64_t own_addresses;
    uint64_t routes[REACH_MOST_FAILURES];
    unsigned failures, calls_watched;
    bool is_tracked, is_failing; /* With only the first, it looks for evidence. */
    bool is_watched;             /* An adapter would have told if own code had got it. */
    bool is_refunded;            /* Its rule insists, and has got the turn back. */
    Fate fate;
} TrackedFault;

_Atomic unsigned reach_tracked_count;

static struct {
    pthread_mutex_t lock;
    TrackedFault tracked[MOST_TRACKED];
} reach = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Atomic WatchedThreads watched_threads;
static _Thread_local bool is_thread_watched;
static void (*tell_adapters)(void);

#define FOR_EACH_FAULT(name)                                                                                           \
    for (TrackedFault * (name) = reach.tracked; (name) < reach.tracked + MOST_TRACKED; (name)++)

void reach_start(void) {
    memset(&reach, 0, sizeof reach);
    pthread_mutex_init(&reach.lock, NULL);
    reach_tracked_count = 0;
}

void reach_watch(WatchedThreads which, void (*after_fault)(void)) {
    tell_adapters = after_fault;
    is_thread_watched = which != WATCH_NO_THREAD;
    watched_threads = which;
}

static bool insists(const TrackedFault *fault) {
    return fault->turn.rule->rule->reach == REACH_INSISTS;
}

/* The tally is always up to date, since the program may die at any time. */
static void settle(TrackedFault *fault, Fate fate, bool is_refunded) {
    const ArmedRule *armed = fault->turn.rule;
    armed->counter->turns += fault->is_refunded;
    armed->counter->turns -= fault->is_refunded = is_refunded;
    armed->tally->fates[fault->fate]--;
    armed->tally->fates[fault->fate = fate]++;
}

static void absorb(TrackedFault *fault) {
    fault->is_failing = false;
    settle(fault, FATE_ABSORBED, insists(fault));
}

static void stop_tracking(TrackedFault *fault) {
    reach_tracked_count -= fault->is_tracked;
    fault->is_tracked = false;
}

void reach_note_arrival(uint32_t thread, bool is_in_own_code) {
    pthread_mutex_lock(&reach.lock);
    FOR_EACH_FAULT (fault) {
        if (fault->thread != thread || fault->fate == FATE_REACHED_OWN_CODE)
            continue;
        settle(fault, is_in_own_code ? FATE_REACHED_OWN_CODE : FATE_ABSORBED, false);
        stop_tracking(fault);
    }
    pthread_mutex_unlock(&reach.lock);
}

void reach_note_own_frame_moved(void) {
    pthread_mutex_lock(&reach.lock);
    FOR_EACH_FAULT (fault)
        if (fault->tid == gettid())
            stop_tracking(fault);
    pthread_mutex_unlock(&reach.lock);
}

typedef struct {
    Turn turn;
    const Attempt *attempt;
} TurnAtCall;

static TrackedFault *slot_for(uint32_t thread) {
    TrackedFault *unused = NULL;
    FOR_EACH_FAULT (fault) {
        if (fault->thread == thread)
            return fault;
        if (!fault->is_tracked && (!unused || (unused->thread && !fault->thread)))
            unused = fault;
    }
    return unused;
}

static void begin(void *argument) {
    const TurnAtCall *step = argument;
    StackAnswer stack;
    bool is_known = stack_ask_cufault(step->attempt, &(StackPattern){0}, &stack);
    Fate fate = stack.is_own_call ? FATE_REACHED_OWN_CODE : FATE_UNKNOWN;
    step->turn.rule->tally->fates[fate]++;
    pthread_mutex_lock(&reach.lock);
    TrackedFault *fault = slot_for(step->attempt->thread);
    if (fault) {
        stop_tracking(fault);
        /* A thread without an own frame, such as that of a backward pass, hands its exception to another. */
        *fault = (TrackedFault){.turn = step->turn,
                                .thread = step->attempt->thread,
                                .tid = gettid(),
                                .api = step->attempt->call->variant->call,
                                .own_addresses = stack.own_addresses,
                                .routes = {stack.route},
                                .failures = 1,
                                .is_failing = step->turn.rule->rule->reach != REACH_FOLLOWS,
                                .is_watched = watched_threads == WATCH_ALL_THREADS ||
                                              (watched_threads && (is_thread_watched || !stack.own_addresses)),
                                .fate = fate};
        /* In a native program with no own frame, such as one in /usr/bin, the innermost frame serves as that. */
        fault->is_tracked = is_known && !stack.is_own_call && (stack.own_addresses || python_is_present());
        reach_tracked_count += fault->is_tracked;
        if (fault->is_tracked && fault->is_watched && fault->tid == getpid())
            tell_adapters();
    }
    pthread_mutex_unlock(&reach.lock);
}

void reach_begin(Turn turn, const Attempt *attempt) {
    shelter_run(begin, &(TurnAtCall){turn, attempt});
}

typedef enum { NEEDS_NOTHING, NEEDS_DEVICE_MEMORY, NEEDS_PINNED_MEMORY, NEEDS_ADDRESSES } Need;

static Need need_of(const ApiCall *api) {
    if (api->call_class != CLASS_ALLOC)
        return NEEDS_NOTHING;
    if (api_asks_for_device_memory(api))
        return NEEDS_DEVICE_MEMORY;
    return api->kind == KIND_RESERVATION ? NEEDS_ADDRESSES : NEEDS_PINNED_MEMORY;
}

/* Only what is short is refused: on its way to a second cuMemCreate, PyTorch reserves addresses again. */
static bool is_another_attempt(const TrackedFault *fault, const ApiCall *api) {
    Need shortage = need_of(fault->api);
    if (!shortage && fault->turn.error == CUDA_ERROR_OUT_OF_MEMORY)
        shortage = NEEDS_DEVICE_MEMORY;
    return api == fault->api || (shortage && need_of(api) == shortage);
}

static bool has_failed_before(const TrackedFault *fault, uint64_t route) {
    for (unsigned i = 0; i < fault->failures && i < REACH_MOST_FAILURES; i++)
        if (fault->routes[i] == route)
            return true;
    return false;
}

static bool fails_again(TrackedFault *fault, uint64_t route) {
    bool is_repeat = has_failed_before(fault, route);
    /* It may be the program's own retry. */
    if (is_repeat && !fault->is_watched) {
        settle(fault, FATE_UNKNOWN, false);
        stop_tracking(fault);
        return false;
    }
    if (insists(fault) && fault->failures == MOST_INSISTED_FAILURES)
        fault->is_failing = false;
    else if (!insists(fault) && (!fault->is_failing || is_repeat || fault->failures == REACH_MOST_FAILURES))
        absorb(fault);
    if (!fault->is_failing)
        return false;
    if (fault->failures < REACH_MOST_FAILURES)
        fault->routes[fault->failures] = route;
    fault->failures++;
    return true;
}

static bool goes_on_with(TrackedFault *fault, const ApiCall *api, const StackAnswer *stack) {
    if (fault->turn.rule->is_disarmed || stack->own_addresses != fault->own_addresses ||
        (!fault->is_failing && ++fault->calls_watched == MOST_CALLS_WATCHED)) {
        stop_tracking(fault);
        return false;
    }
    if (is_another_attempt(fault, api))
        return fails_again(fault, stack->route);
    if (api->work && fault->fate == FATE_UNKNOWN)
        absorb(fault);
    return false;
}

static bool concerns(const TrackedFault *fault, const Attempt *attempt) {
    const ApiCall *api = attempt->call->variant->call;
    if (!fault->is_tracked)
        return false;
    bool is_progress = api->work || api->call_class == CLASS_ALLOC;
    if (fault->thread != attempt->thread)
        return !fault->own_addresses && is_progress;
    return is_progress || api == fault->api || api->call_class == CLASS_FREE;
}

static void follow(void *argument) {
    TurnAtCall *step = argument;
    const Attempt *attempt = step->attempt;
    bool is_concerned = false;
    pthread_mutex_lock(&reach.lock);
    FOR_EACH_FAULT (fault)
        is_concerned |= concerns(fault, attempt);
    pthread_mutex_unlock(&reach.lock);
    StackAnswer stack;
    if (!is_concerned || !stack_ask_cufault(attempt, &(StackPattern){0}, &stack))
        return;
    pthread_mutex_lock(&reach.lock);
    FOR_EACH_FAULT (fault) {
        if (!concerns(fault, attempt))
            continue;
        if (fault->thread == attempt->thread && goes_on_with(fault, attempt->call->variant->call, &stack))
            step->turn = fault->turn;
        /* Own code runs again, so it is no longer waiting for the library's thread. */
        if (fault->thread != attempt->thread && stack.own_addresses)
            stop_tracking(fault);
    }
    pthread_mutex_unlock(&reach.lock);
}

Turn reach_follow(const Attempt *attempt) {
    TurnAtCall step = {.attempt = attempt};
    shelter_run(follow, &step);
    step.turn.goes_on = true;
    return step.turn;
}

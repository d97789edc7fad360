#include "injector/reach.h"

#include "core/common/shelter.h"
#include "core/python/python.h"
#include "core/python/watch.h"
#include "injector/stack_questions.h"

#include <unistd.h>

/* An own frame may wait for hours, as in trainer.train(), so watching it has to end. The interpreter runs up to 32
 * polls at each of its checks. A library that retries for ever must end too, even under a rule that insists. */
enum { MOST_TRACKED = 64, MOST_CALLS_WATCHED = 256, MOST_POLLS = 200000, MOST_INSISTED_FAILURES = 10000 };

typedef struct {
    Turn turn; /* Its rule is NULL while the slot is free. */
    uint32_t thread;
    const ApiCall *api;
    uint64_t own_addresses;
    uint64_t routes[REACH_MOST_FAILURES];
    unsigned failures, calls_watched, polls;
    bool is_failing; /* After that it only looks for evidence. */
    Fate fate;
    bool has_watch;
    bool is_polled; /* The interpreter calls `poll_python` before a frame can come back to where it was. */
    PythonWatch watch;
} TrackedFault;

_Atomic unsigned reach_tracked_count;

static struct {
    pthread_mutex_t lock;
    const char *own_globs;
    bool is_poll_pending;
    TrackedFault tracked[MOST_TRACKED];
} reach;

void reach_start(const Session *session) {
    memset(&reach, 0, sizeof reach);
    pthread_mutex_init(&reach.lock, NULL);
    reach.own_globs = session->own_globs;
    reach_tracked_count = 0;
}

static bool insists(const TrackedFault *fault) {
    return fault->turn.rule->rule->reach == REACH_INSISTS;
}

/* The tally is always up to date, since the program may die at any time. */
static void settle(TrackedFault *fault, Fate fate) {
    const ArmedRule *armed = fault->turn.rule;
    if (insists(fault) && fate == FATE_ABSORBED)
        armed->counter->turns--;
    if (insists(fault) && fault->fate == FATE_ABSORBED)
        armed->counter->turns++;
    armed->tally->fates[fault->fate]--;
    armed->tally->fates[fate]++;
    fault->fate = fate;
}

static void stop_tracking(TrackedFault *fault) {
    fault->turn.rule = NULL;
    reach_tracked_count--;
}

static void take_sight(TrackedFault *fault, PythonSight sight) {
    if (sight == PYTHON_GOT_EXCEPTION)
        settle(fault, FATE_REACHED_OWN_CODE);
    if (sight != PYTHON_STILL_WAITING)
        stop_tracking(fault);
}

/* Without an own frame, only an exception proves anything: the main thread may have had nothing to do with the call. */
static void poll_fault(TrackedFault *fault) {
    PythonSight sight =
        fault->has_watch ? python_watch_look(&fault->watch, true) : python_look_after_backward(reach.own_globs);
    if (fault->has_watch || (sight == PYTHON_GOT_EXCEPTION && fault->fate != FATE_ABSORBED))
        take_sight(fault, sight);
    else if (sight != PYTHON_STILL_WAITING)
        fault->is_polled = false;
    if (++fault->polls == MOST_POLLS)
        fault->is_polled = false;
}

/* The interpreter calls this in its main thread. It does not wait for the lock, which a fork may have left held. */
static int poll_python(void *unused) {
    static unsigned refusals;
    (void)unused;
    if (gettid() != getpid())
        return 0;
    if (pthread_mutex_trylock(&reach.lock) != 0) {
        if (++refusals < MOST_POLLS)
            python_call_soon(poll_python);
        return 0;
    }
    bool goes_on = false;
    for (TrackedFault *fault = reach.tracked; fault < reach.tracked + MOST_TRACKED; fault++) {
        if (fault->turn.rule && fault->is_polled)
            poll_fault(fault);
        goes_on |= fault->turn.rule && fault->is_polled;
    }
    reach.is_poll_pending = goes_on && python_call_soon(poll_python);
    pthread_mutex_unlock(&reach.lock);
    return 0;
}

static void ask_for_polls(TrackedFault *fault) {
    if (fault->has_watch ? gettid() != getpid() : fault->own_addresses)
        return;
    if (!reach.is_poll_pending)
        reach.is_poll_pending = python_call_soon(poll_python);
    fault->is_polled = reach.is_poll_pending;
}

typedef struct {
    Turn turn;
    const Attempt *attempt;
} TurnAtCall;

static TrackedFault *slot_for(uint32_t thread) {
    TrackedFault *unused = NULL;
    for (TrackedFault *fault = reach.tracked; fault < reach.tracked + MOST_TRACKED; fault++) {
        if (fault->turn.rule && fault->thread == thread)
            stop_tracking(fault);
        if (!fault->turn.rule && !unused)
            unused = fault;
    }
    return unused;
}

static void begin(void *argument) {
    const TurnAtCall *step = argument;
    StackAnswer stack;
    bool is_known = stack_ask_cufault(step->attempt, &(StackPattern){0}, &stack);
    step->turn.rule->tally->fates[stack.is_own_call ? FATE_REACHED_OWN_CODE : FATE_UNKNOWN]++;
    /* In a native program with no own frame, such as one in /usr/bin, the innermost frame serves as that. */
    if (!is_known || stack.is_own_call || (!stack.own_addresses && !python_is_present()))
        return;
    pthread_mutex_lock(&reach.lock);
    TrackedFault *fault = slot_for(step->attempt->thread);
    if (fault) {
        *fault = (TrackedFault){.turn = step->turn,
                                .thread = step->attempt->thread,
                                .api = step->attempt->call->variant->call,
                                .own_addresses = stack.own_addresses,
                                .routes = {stack.route},
                                .failures = 1,
                                .is_failing = true};
        fault->has_watch = stack.python_depth >= 0 && python_watch_begin(&fault->watch, (size_t)stack.python_depth);
        ask_for_polls(fault);
        reach_tracked_count++;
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
    if (api->kind == KIND_RESERVATION)
        return NEEDS_ADDRESSES;
    return api->memory == MEMORY_PINNED || api->memory == MEMORY_REGISTERED ? NEEDS_PINNED_MEMORY : NEEDS_DEVICE_MEMORY;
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

/* Whether it is certain that the own frame has been waiting ever since the fault. Otherwise a stack that comes back may
 * be its own retry. */
static bool has_never_moved(const TrackedFault *fault) {
    return fault->has_watch && fault->is_polled;
}

static bool fails_again(TrackedFault *fault, uint64_t route) {
    bool is_repeat = has_failed_before(fault, route);
    if (is_repeat && !has_never_moved(fault)) {
        settle(fault, FATE_UNKNOWN);
        stop_tracking(fault);
        return false;
    }
    if (insists(fault) ? fault->failures == MOST_INSISTED_FAILURES
                       : is_repeat || fault->failures == REACH_MOST_FAILURES) {
        if (fault->is_failing && !insists(fault))
            settle(fault, FATE_ABSORBED);
        fault->is_failing = false;
    }
    if (!fault->is_failing)
        return false;
    if (fault->failures < REACH_MOST_FAILURES)
        fault->routes[fault->failures] = route;
    fault->failures++;
    if (!fault->has_watch)
        ask_for_polls(fault);
    return true;
}

static bool goes_on_with(TrackedFault *fault, const ApiCall *api, const StackAnswer *stack) {
    if (fault->has_watch)
        take_sight(fault, python_watch_look(&fault->watch, false));
    if (!fault->turn.rule)
        return false;
    if (fault->turn.rule->is_disarmed || stack->own_addresses != fault->own_addresses ||
        (!fault->is_failing && ++fault->calls_watched == MOST_CALLS_WATCHED)) {
        stop_tracking(fault);
        return false;
    }
    if (is_another_attempt(fault, api))
        return fails_again(fault, stack->route);
    if (api->work && fault->is_failing) {
        fault->is_failing = false;
        settle(fault, FATE_ABSORBED);
    }
    return false;
}

static bool concerns(const TrackedFault *fault, const Attempt *attempt) {
    const ApiCall *api = attempt->call->variant->call;
    if (!fault->turn.rule)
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
    for (TrackedFault *fault = reach.tracked; fault < reach.tracked + MOST_TRACKED; fault++)
        is_concerned |= concerns(fault, attempt);
    pthread_mutex_unlock(&reach.lock);
    StackAnswer stack;
    if (!is_concerned || !stack_ask_cufault(attempt, &(StackPattern){0}, &stack))
        return;
    pthread_mutex_lock(&reach.lock);
    for (TrackedFault *fault = reach.tracked; fault < reach.tracked + MOST_TRACKED; fault++) {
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

#include "injector/filters.h"

#include "core/session/process.h"
#include "injector/aims.h"
#include "injector/call_target.h"
#include "injector/stack_questions.h"

#include <fnmatch.h>
#include <sys/prctl.h>

static struct {
    Session *session;
    const Driver *driver;
    Script *script;
    char *command;
    int rank;
} filtering;

void filters_start(Session *session, const Driver *driver, Script *script) {
    filtering = (__typeof__(filtering)){session, driver, script, process_command(), process_rank()};
    stack_questions_start(session);
}

bool filters_accept_process(const Filters *filters) {
    return (!filters->rank || filters->rank == (uint64_t)filtering.rank + 1) &&
           (!filters->process || fnmatch(filters->process, filtering.command, 0) == 0);
}

bool filters_look_at_calls(const Filters *filters) {
    return filters->device || filters->thread || filters->size || filters->thread_name || filters->stack.count ||
           filters->when || filters->site || filters->aim || filters->after || filters->after_ready;
}

bool filters_match_stack(const StackPattern *pattern, const Attempt *attempt) {
    StackAnswer answer;
    return !pattern->count || (stack_ask_cufault(attempt, pattern, &answer) && answer.matches);
}

static bool is_at_site(uint64_t site, const Attempt *attempt) {
    SiteNames names = stack_ask_names(attempt);
    return site == names.whole || site == names.exact;
}

static bool thread_is_named(const char *glob) {
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    return fnmatch(glob, name, 0) == 0;
}

/* Those that are quick to look at. */
static uint32_t missed_by_call(const Filters *filters, const Attempt *attempt) {
    const Call *call = attempt->call;
    uint64_t size;
    uint32_t missed = 0;
    if ((filters->after_ready && !session_marker(filtering.session, SESSION_READY_MARKER)) ||
        (filters->after && !session_marker(filtering.session, filters->after)))
        return FILTER_AFTER;
    if (filters->size && !(call_bytes(call, &size) && filters->size == size + 1))
        missed |= FILTER_SIZE;
    if ((filters->thread && filters->thread != (uint64_t)attempt->thread + 1) ||
        (filters->thread_name && !thread_is_named(filters->thread_name)))
        missed |= FILTER_THREAD;
    if (filters->device && filters->device != (uint64_t)device_of_call(filtering.driver, call) + 1)
        missed |= FILTER_DEVICE;
    return missed;
}

/* Not a handle that cuBLAS makes on the same line. */
static bool is_for_tensor(unsigned aim, const Attempt *attempt) {
    StackAnswer answer;
    return aim_is_open(aim) && stack_ask_cufault(attempt, &(StackPattern){0}, &answer) &&
           owner_is_cache(answer.owner) && !filters_is_refused_probe(attempt);
}

bool filters_accept(const Filters *filters, const Attempt *attempt) {
    if (filters->aim && !is_for_tensor((unsigned)filters->aim - 1, attempt))
        return false;
    return !missed_by_call(filters, attempt) && (!filters->site || is_at_site(filters->site, attempt)) &&
           filters_match_stack(&filters->stack, attempt) &&
           (!filters->when || script_accepts(filtering.script, filters->when, attempt->call, attempt->thread));
}

bool filters_is_refused_probe(const Attempt *attempt) {
    if (!call_asks_for_fabric(attempt->call))
        return false;
    CUmemGenericAllocationHandle handle;
    Call trial = *attempt->call;
    trial.args[trial.variant->subject.arg] = ARG(&handle);
    CUresult result = driver_invoke(filtering.driver, &trial);
    if (result == CUDA_SUCCESS)
        DRIVER_CALL(filtering.driver, cuMemRelease, handle);
    return result == CUDA_ERROR_NOT_PERMITTED || result == CUDA_ERROR_NOT_SUPPORTED;
}

uint32_t filters_find_missed(const Filters *filters, const Attempt *attempt, uint32_t best) {
    uint32_t missed = missed_by_call(filters, attempt);
    if (missed == FILTER_AFTER || (best && missed >= best))
        return missed;
    if (filters->aim || (filters->site && !is_at_site(filters->site, attempt)))
        missed |= FILTER_SITE;
    if (!filters_match_stack(&filters->stack, attempt))
        missed |=
            filters_match_stack(&(StackPattern){filters->stack.globs, 1}, attempt) ? FILTER_CALLERS : FILTER_STACK;
    return missed ? missed : FILTER_WHEN;
}

Filters filters_without(Filters filters, uint32_t dropped) {
    if (dropped & FILTER_SIZE)
        filters.size = 0;
    if (dropped & FILTER_CALLERS)
        filters.stack.count = 1;
    if (dropped & FILTER_STACK)
        filters.stack.count = 0;
    if (dropped & FILTER_THREAD) {
        filters.thread = 0;
        filters.thread_name = NULL;
    }
    if (dropped & FILTER_DEVICE)
        filters.device = 0;
    if (dropped & FILTER_RANK)
        filters.rank = 0;
    if (dropped & FILTER_PROCESS)
        filters.process = NULL;
    return filters;
}

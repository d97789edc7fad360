#include "core/common/clock.h"
#include "core/model/budget.h"
#include "tool/analysis/check/walk.h"

enum { JUST_BEFORE_NS = 100 * MILLISECOND };

/* A thread's attempts at one request, from a failure on. */
typedef struct {
    Request request;
    Finding *finding;
    uint64_t first_ns, count;
    uint64_t last_seq;
} Attempts;

typedef struct {
    OpenRequests open;
    uint64_t last_seq; /* Of the thread's last call of that name. */
} AttemptsAtCall;

Failure failure_in_hand(const Walk *walk) {
    const TraceCall *row = walk->row;
    return (Failure){request_of(walk->trace, row),
                     row->seq,
                     saturating_add(row->start_ns, row->duration_ns),
                     row->thread,
                     row->result,
                     arg_ptr(walk->call)};
}

static void abandon(Attempts *attempts) {
    if (attempts)
        ++*(attempts->count > 1 ? &attempts->finding->aftermath.given_up : &attempts->finding->aftermath.not_repeated);
}

static void count_attempt(Walk *walk, const Request *request, Finding *finding) {
    AttemptsAtCall *at_call = index_object(&walk->thread->failures.open, walk->api->id, sizeof *at_call);
    Attempts *attempts = open_requests_find(&at_call->open, request, RETRY_AS_IT_WAS);
    if (!attempts) {
        attempts = heap_zeroed(sizeof *attempts);
        *attempts = (Attempts){*request, finding, .first_ns = walk->row->start_ns};
        OWNED Attempts *oldest = open_requests_add(&at_call->open, &attempts->request);
        abandon(oldest);
    }
    attempts->count++;
    attempts->last_seq = at_call->last_seq = walk->row->seq;
}

void failures_follow(Walk *walk, Finding *finding) {
    ThreadFailures *thread = &walk->thread->failures;
    Failure failure = failure_in_hand(walk);
    walk->process->failures.recent[walk->process->failures.count++ % RECENT_FAILURES] = failure;
    if (walk->api->call_class == CLASS_QUERY)
        return;
    if (walk->api->effect == API_ACQUIRES || walk->api->id == API_cuMemSetAccess)
        thread->unmet = failure;
    if (!thread->stuck_on)
        thread->stuck_since = failure.seq;
    thread->stuck_on = finding;
    thread->last = failure;
    count_attempt(walk, &failure.request, finding);
}

static void follow_retry(const Walk *walk, AttemptsAtCall *at_call) {
    Request request = request_of(walk->trace, walk->row);
    OWNED Attempts *attempts = open_requests_find(&at_call->open, &request, RETRY_AS_IT_WAS);
    at_call->last_seq = walk->row->seq;
    if (!attempts)
        return;
    Aftermath *aftermath = &attempts->finding->aftermath;
    aftermath->recovered++;
    aftermath->most_repeats = MAX(aftermath->most_repeats, attempts->count);
    aftermath->longest_ns = MAX(aftermath->longest_ns, saturating_subtract(walk->row->start_ns, attempts->first_ns));
    open_requests_remove(&at_call->open, &attempts->request);
}

static bool needs_a_working_context(const ApiCall *api) {
    bool uses_gpu =
        api_manages_memory(api) || api->work || api->call_class == CLASS_SYNC || api->call_class == CLASS_POLL;
    return !api->survives_fault && (uses_gpu || api->id == API_cuMemGetInfo);
}

void failures_follow_success(Walk *walk) {
    ThreadFailures *thread = &walk->thread->failures;
    ApiClass call_class = walk->api->call_class;
    AttemptsAtCall *at_call = thread->open.count ? index_find_object(&thread->open, walk->api->id) : NULL;
    if (at_call && at_call->open.count)
        follow_retry(walk, at_call);
    if (walk->process->failures.survival_unknown_count && needs_a_working_context(walk->api))
        failures_settle_context(&walk->process->failures, walk->row->seq, 0);
    if (walk->api == thread->unmet.request.api)
        thread->unmet = (Failure){0};
    if (call_class == CLASS_ALLOC || call_class == CLASS_COPY || call_class == CLASS_LAUNCH)
        thread->stuck_on = NULL;
}

/* The run cannot have ended on a request after which the thread went on to another. */
static void finish_attempts(const AttemptsAtCall *at_call, const Walk *walk) {
    for (size_t i = 0; i < at_call->open.count; i++) {
        Attempts *attempts = (Attempts *)at_call->open.items[i];
        bool is_last = attempts->last_seq == at_call->last_seq;
        abandon(attempts);
        attempts->finding->aftermath.is_fatal |= is_last && walk_ended_badly(walk);
        attempts->finding->aftermath.excused += is_last && walk->process->ending.kind == END_IN_ORDER &&
                                                walk->thread->failures.stuck_on == attempts->finding;
    }
}

/* Attempts at one request are told best from the first of them. */
void failures_finish_thread(Walk *walk) {
    const ThreadFailures *thread = &walk->thread->failures;
    Finding *finding = thread->stuck_on;
    FOR_EACH_OBJECT (const AttemptsAtCall, at_call, &thread->open)
        finish_attempts(at_call, walk);
    if (!finding || !walk_ended_badly(walk))
        return;
    bool is_same_request = finding->seq >= thread->stuck_since && finding->bytes == thread->last.request.bytes;
    finding->leads_with_fatal |= is_same_request && finding->thread == walk->thread->walked.id;
    if (thread->last.seq > MAX(finding->seq, finding->fatal_seq))
        finding->fatal_seq = thread->last.seq;
}

void failures_forget(ThreadFailures *failures) {
    index_free_objects(&failures->open, open_requests_end);
    *failures = (ThreadFailures){.last = failures->last};
}

void failures_add_recent(const Walk *walk, Finding *finding) {
    const ProcessFailures *process = &walk->process->failures;
    size_t told = 0;
    for (size_t back = 1; back <= RECENT_FAILURES && back <= process->count && told < 3; back++) {
        const Failure *failure = &process->recent[(process->count - back) % RECENT_FAILURES];
        uint64_t before = saturating_subtract(walk->row->start_ns, failure->end_ns);
        if (before > JUST_BEFORE_NS || failure->request.api->call_class == CLASS_QUERY)
            continue;
        finding_detail(
            finding, failure->seq, "possible cause: %s in %s thread, %s earlier", error_name(failure->result).text,
            failure->thread == walk->thread->walked.id ? "the same" : "another", duration_rounded(before).text);
        told++;
    }
}

void failures_watch_context(Walk *walk, Finding *finding) {
    failures_add_reading(walk, finding);
    APPEND(walk->process->failures.survival_unknown, walk->process->failures.survival_unknown_count) = finding;
}

void failures_settle_context(ProcessFailures *failures, uint64_t worked_seq, uint64_t failed_seq) {
    for (size_t i = 0; i < failures->survival_unknown_count; i++) {
        Aftermath *aftermath = &failures->survival_unknown[i]->aftermath;
        aftermath->worked_seq = worked_seq;
        aftermath->failed_seq = failed_seq;
    }
    failures->survival_unknown_count = 0;
}

void failures_add_reading(const Walk *walk, Finding *finding) {
    const TraceRemark *remark = walk->row->remark;
    if (!remark || !remark->has_reading)
        return;
    bool is_full = !card_had_room(0, remark->free_bytes, remark->total_bytes);
    finding_detail(finding, 0, "device %d had %s of %s free%s", remark->device, size_rounded(remark->free_bytes).text,
                   size_rounded(remark->total_bytes).text, is_full ? ": it was nearly full" : "");
}

static void describe_retries(Finding *finding) {
    const Aftermath *aftermath = &finding->aftermath;
    if (aftermath->recovered)
        finding_detail(finding, 0, "retrying worked %" PRIu64 " time%s, within %" PRIu64 " repeat%s and %s",
                       aftermath->recovered, text_plural(aftermath->recovered), aftermath->most_repeats,
                       text_plural(aftermath->most_repeats), duration_rounded(aftermath->longest_ns).text);
    if (aftermath->given_up)
        finding_detail(finding, 0, "retrying was given up %" PRIu64 " time%s", aftermath->given_up,
                       text_plural(aftermath->given_up));
    if (aftermath->not_repeated)
        finding_detail(finding, 0, "it was not retried%s",
                       aftermath->recovered || aftermath->given_up ? " every time" : "");
}

void failures_add_aftermath(Finding *finding) {
    const Aftermath *aftermath = &finding->aftermath;
    if (!aftermath->is_sticky)
        describe_retries(finding);
    if (aftermath->worked_seq)
        finding_detail(finding, aftermath->worked_seq, "%s",
                       aftermath->is_sticky ? "a context worked again" : "the context survived, since this succeeded");
    else if (aftermath->is_sticky)
        finding_detail(finding, aftermath->failed_seq, "the context did not survive%s",
                       aftermath->failed_seq ? ", and failed this too" : "");
    else if (aftermath->recovered)
        finding_detail(finding, 0, "the context survived, as far as the retry shows");
    else
        finding_detail(finding, 0, "no later call shows whether the context survived");
}

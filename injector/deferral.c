#include "injector/deferral.h"

#include "core/api/errors.h"
#include "core/common/heap.h"

/* Work in one stream fails once: a second error behind the first, with no wait between them, would never be seen. */
static bool is_hidden(Deferrals *deferrals, const DeferredError *error, const CallTarget *target) {
    VectorClock ahead = {0};
    if (target->stream)
        order_ahead_in_stream(&deferrals->order, target, &ahead);
    bool hidden = false;
    for (size_t i = 0; i < deferrals->count && !hidden; i++) {
        const PendingError *earlier = &deferrals->pending[i];
        if (earlier->error.turn.rule != error->turn.rule)
            continue;
        if (earlier->has_stream)
            hidden = vector_clock_includes(&ahead, earlier->work);
        else
            hidden = !target->stream && earlier->context == target_home(target);
    }
    vector_clock_clear(&ahead);
    return hidden;
}

void deferrals_add(Deferrals *deferrals, DeferredError error, const CallTarget *target) {
    pthread_mutex_lock(&deferrals->lock);
    if (!is_hidden(deferrals, &error, target)) {
        WorkId work = {.number = ++deferrals->made};
        if (target->stream)
            work = order_add_work(&deferrals->order, target, work.number);
        APPEND(deferrals->pending, deferrals->count) =
            (PendingError){.error = error, .work = work, .has_stream = target->stream, .context = target_home(target)};
    }
    deferrals->any_pending = true;
    pthread_mutex_unlock(&deferrals->lock);
}

static bool is_awaited(const PendingError *pending, const CallTarget *target, const VectorClock *awaited) {
    if (pending->has_stream)
        return vector_clock_includes(awaited, pending->work);
    return !target->capture && (pending->context == target_home(target) || !pending->context);
}

/* A free has happened by the time that it would return the error, and a program that tried it again would free twice.
 * Only after a sticky error does that make no difference. */
static bool can_return(const ApiCall *api, const DeferredError *error) {
    return api->effect != API_RELEASES || error_is_sticky(error->turn.error);
}

static bool is_chosen_wait(PendingError *pending, const Attempt *attempt) {
    const ApiCall *api = attempt->call->variant->call;
    const Delivery *delivery = &pending->error.turn.rule->rule->delivery;
    return can_return(api, &pending->error) && delivery->calls.has[api->id] &&
           filters_accept_process(&delivery->filters) && filters_accept(&delivery->filters, attempt) &&
           ++pending->waits >= delivery->nth;
}

void deferrals_follow_release(Deferrals *deferrals, const Call *call) {
    pthread_mutex_lock(&deferrals->lock);
    if (deferrals->count)
        order_follow(&deferrals->order, call, &(CallTarget){0});
    pthread_mutex_unlock(&deferrals->lock);
}

bool deferrals_follow(Deferrals *deferrals, const Attempt *attempt, const CallTarget *target, DeferralStart start,
                      DeferredError *error) {
    bool delivers = false;
    size_t kept = 0;
    VectorClock awaited = {0};
    pthread_mutex_lock(&deferrals->lock);
    order_ahead_of_wait(&deferrals->order, attempt->call, target, start.wait, &awaited);
    for (size_t i = 0; i < deferrals->count; i++) {
        PendingError *pending = &deferrals->pending[i];
        if (pending->error.turn.rule->is_disarmed)
            continue;
        if (!delivers && start.wait.reports_fault && pending->work.number <= start.made &&
            is_awaited(pending, target, &awaited) && is_chosen_wait(pending, attempt)) {
            delivers = true;
            *error = pending->error;
        } else {
            deferrals->pending[kept++] = *pending;
        }
    }
    vector_clock_clear(&awaited);
    if (!kept)
        order_clear(&deferrals->order);
    else if (!releases_handle(attempt->call->variant->call))
        order_follow(&deferrals->order, attempt->call, target);
    deferrals->count = kept;
    deferrals->any_pending = kept > 0;
    pthread_mutex_unlock(&deferrals->lock);
    return delivers;
}

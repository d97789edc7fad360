#include "injector/deferral.h"

#include "core/common/heap.h"

/* Work in one stream fails once: a second error behind the first, with no wait between them, would never be seen. */
static bool is_hidden(const Deferrals *deferrals, const DeferredError *error, const Downstream *work) {
    for (const PendingError *earlier = deferrals->pending; earlier < deferrals->pending + deferrals->count; earlier++)
        if (earlier->error.turn.rule == error->turn.rule && downstream_contains(&earlier->downstream, work))
            return true;
    return false;
}

void deferrals_add(Deferrals *deferrals, DeferredError error, const CallPlace *work) {
    Downstream downstream = downstream_of(work);
    pthread_mutex_lock(&deferrals->lock);
    if (is_hidden(deferrals, &error, &downstream))
        downstream_free(&downstream);
    else
        APPEND(deferrals->pending, deferrals->count) = (PendingError){error, ++deferrals->made, 0, downstream};
    deferrals->any_pending = true;
    pthread_mutex_unlock(&deferrals->lock);
}

static bool is_chosen_wait(PendingError *pending, const Attempt *attempt) {
    const Delivery *delivery = &pending->error.turn.rule->rule->delivery;
    return delivery->calls.has[attempt->call->variant->call->id] && filters_accept_process(&delivery->filters) &&
           filters_accept(&delivery->filters, attempt) && ++pending->waits >= delivery->nth;
}

bool deferrals_follow(Deferrals *deferrals, const Attempt *attempt, const CallPlace *place, uint64_t made,
                      DeferredError *error) {
    const Call *call = attempt->call;
    bool delivers = false;
    size_t kept = 0;
    pthread_mutex_lock(&deferrals->lock);
    for (size_t i = 0; i < deferrals->count; i++) {
        PendingError *pending = &deferrals->pending[i];
        if (pending->error.turn.rule->is_disarmed) {
            downstream_free(&pending->downstream);
        } else if (!delivers && pending->number <= made && downstream_is_awaited(&pending->downstream, call, place) &&
                   is_chosen_wait(pending, attempt)) {
            delivers = true;
            *error = pending->error;
            downstream_free(&pending->downstream);
        } else {
            downstream_follow(&pending->downstream, call, place);
            deferrals->pending[kept++] = *pending;
        }
    }
    deferrals->count = kept;
    deferrals->any_pending = kept > 0;
    pthread_mutex_unlock(&deferrals->lock);
    return delivers;
}

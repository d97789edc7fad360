#include "core/model/activity.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <stdlib.h>

bool call_computes(const Call *call) {
    const ApiCall *api = call->variant->call;
    return api->call_class == CLASS_LAUNCH ||
           (api->call_class == CLASS_COPY && text_starts_with(api->name, "cuMemset"));
}

/* A blocking copy that stays on the device returns at once. cuMemFree waits for the whole context. */
bool call_shows_completion(const Call *call) {
    switch (call->variant->call->id) {
    case API_cuMemcpyDtoD:
    case API_cuMemcpyPeer:
    case API_cuMemcpy3DPeer:
    case API_cuMemcpyDtoA:
    case API_cuMemcpyAtoD:
    case API_cuMemcpyAtoA:
        return false;
    case API_cuMemFree:
        return call->args[0];
    default:
        return call->variant->call->waits;
    }
}

static bool is_unfinished(Mark mark) {
    return mark.number > mark.queue->finished;
}

static void add_mark(Marks *marks, Mark mark) {
    for (size_t i = 0; i < marks->count; i++) {
        if (marks->marks[i].queue == mark.queue) {
            marks->marks[i].number = mark.number > marks->marks[i].number ? mark.number : marks->marks[i].number;
            return;
        }
    }
    if (is_unfinished(mark))
        APPEND(marks->marks, marks->count) = mark;
}

static void add_marks(Marks *marks, const Marks *more) {
    for (size_t i = 0; more && more != marks && i < more->count; i++)
        add_mark(marks, more->marks[i]);
}

static void add_context(const Activity *activity, uint64_t context, Marks *marks) {
    for (size_t i = 0; i < activity->active_count; i++)
        if (!context || activity->active[i]->place.context == context)
            add_marks(marks, &activity->active[i]->ahead);
}

static void add_stream(const Activity *activity, const CallPlace *place, bool adds_work, Marks *marks) {
    for (size_t i = 0; i < activity->active_count; i++) {
        const CallPlace *other = &activity->active[i]->place;
        if (other->stream == place->stream || place_is_implicitly_after(place, other, adds_work))
            add_marks(marks, &activity->active[i]->ahead);
    }
}

static void enqueue(Activity *activity, const CallPlace *place, uint64_t number, const Marks *awaited) {
    Queue *queue = index_object(&activity->queues, place->stream, sizeof *queue);
    bool was_active = queue->ahead.count;
    queue->place = *place;
    add_stream(activity, place, true, &queue->ahead);
    add_marks(&queue->ahead, awaited);
    if (number)
        add_mark(&queue->ahead, (Mark){queue, queue->newest = number});
    if (!was_active && queue->ahead.count)
        APPEND(activity->active, activity->active_count) = queue;
}

void activity_add_work(Activity *activity, const CallPlace *place, uint64_t number) {
    if (place->stream && !place->is_capturing)
        enqueue(activity, place, number, NULL);
}

static Marks *event_of(Activity *activity, const Call *call) {
    return index_object(&activity->events, call_value(call, "event"), sizeof(Marks));
}

void activity_follow(Activity *activity, const Call *call, const CallPlace *place) {
    const ApiCall *api = call->variant->call;
    bool records =
        api->id == API_cuEventRecord || api->id == API_cuEventRecordWithFlags || api->id == API_cuCtxRecordEvent;
    if (api->id == API_cuStreamWaitEvent && place->stream && !place->is_capturing) {
        enqueue(activity, place, 0, event_of(activity, call));
    } else if ((records && !place->is_capturing) || api->id == API_cuEventDestroy) {
        Marks *event = event_of(activity, call);
        event->count = 0;
        if (records && place->stream)
            add_stream(activity, place, true, event);
        else if (records)
            add_context(activity, place->context, event);
    } else if (api->id == API_cuCtxDestroy || api->effect == API_ENDS_CONTEXT) {
        Marks ended = {0};
        add_context(activity, api->id == API_cuCtxDestroy ? call->args[0] : 0, &ended);
        activity_finish(activity, &ended);
        free(ended.marks);
    }
}

void activity_ahead_of(Activity *activity, const Call *call, const CallPlace *place, Marks *marks) {
    const ApiCall *api = call->variant->call;
    if (place->is_capturing)
        return;
    if (api->waits == KIND_EVENT)
        add_marks(marks, event_of(activity, call));
    else if (place->stream)
        add_stream(activity, place, api->call_class != CLASS_SYNC && api->call_class != CLASS_POLL, marks);
    else
        add_context(activity, place->context, marks);
}

void activity_finish(Activity *activity, const Marks *marks) {
    for (size_t i = 0; i < marks->count; i++)
        if (is_unfinished(marks->marks[i]))
            marks->marks[i].queue->finished = marks->marks[i].number;
    for (size_t i = marks->count ? activity->active_count : 0; i-- > 0;) {
        Marks *ahead = &activity->active[i]->ahead;
        for (size_t j = ahead->count; j-- > 0;)
            if (!is_unfinished(ahead->marks[j]))
                ahead->marks[j] = ahead->marks[--ahead->count];
        if (!ahead->count)
            activity->active[i] = activity->active[--activity->active_count];
    }
}

const Queue *activity_busy_queue(const Activity *activity, uint64_t stream) {
    const Queue *newest = NULL;
    for (size_t i = 0; i < activity->active_count; i++) {
        const Queue *queue = activity->active[i];
        if ((!stream || queue->place.stream == stream) && queue->newest > queue->finished &&
            (!newest || queue->newest > newest->newest))
            newest = queue;
    }
    return newest;
}

const Queue *marks_busy_queue(const Marks *marks) {
    for (size_t i = 0; i < marks->count; i++)
        if (is_unfinished(marks->marks[i]))
            return marks->marks[i].queue;
    return NULL;
}

static void end_queue(void *queue) {
    free(((Queue *)queue)->ahead.marks);
}

static void end_event(void *event) {
    free(((Marks *)event)->marks);
}

void activity_clear(Activity *activity) {
    index_free_objects(&activity->queues, end_queue);
    index_free_objects(&activity->events, end_event);
    free(activity->active);
    *activity = (Activity){0};
}

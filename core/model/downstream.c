#include "core/model/downstream.h"

#include "core/common/heap.h"

#include <stdlib.h>

static Follower *find(const Downstream *downstream, ApiKind kind, uint64_t id) {
    for (size_t i = 0; i < downstream->count; i++)
        if (downstream->followers[i].kind == kind && downstream->followers[i].id == id)
            return &downstream->followers[i];
    return NULL;
}

static void set_following(Downstream *downstream, Follower follower, bool follows) {
    Follower *known = find(downstream, follower.kind, follower.id);
    if (follows && !known)
        APPEND(downstream->followers, downstream->count) = follower;
    if (!follows && known)
        *known = downstream->followers[--downstream->count];
}

static void add_stream(Downstream *downstream, const CallPlace *place) {
    set_following(downstream, (Follower){KIND_STREAM, place->stream, *place}, true);
}

Downstream downstream_of(const CallPlace *work) {
    Downstream downstream = {.context = work->context, .whole_context = !work->stream, .captured = work->is_capturing};
    if (work->stream)
        add_stream(&downstream, work);
    return downstream;
}

static bool context_follows(const Downstream *downstream, uint64_t context) {
    for (size_t i = 0; i < downstream->count; i++)
        if (downstream->followers[i].place.context == context)
            return true;
    return context == downstream->context;
}

static bool stream_follows(const Downstream *downstream, const CallPlace *place, bool adds_work) {
    for (size_t i = 0; i < downstream->count; i++) {
        const CallPlace *other = &downstream->followers[i].place;
        if (downstream->followers[i].kind == KIND_STREAM &&
            (other->stream == place->stream || place_is_implicitly_after(place, other, adds_work)))
            return true;
    }
    return false;
}

/* Captured work passes from its stream to the graph, to the executable graph, and to the stream that launches it. */
static void follow_graph(Downstream *downstream, const Call *call, const CallPlace *place) {
    const ApiCall *api = call->variant->call;
    Follower made = {.kind = api->kind, .id = call_arg_value(call, call->variant->subject_arg)};
    if (api->id == API_cuStreamEndCapture && find(downstream, KIND_STREAM, place->stream)) {
        downstream->count = 0;
        set_following(downstream, made, true);
    } else if (api->id == API_cuGraphClone || (api->kind == KIND_GRAPH_EXEC && api_acquires(api))) {
        set_following(downstream, made, find(downstream, KIND_GRAPH, call->args[1]));
    } else if (api->id == API_cuGraphLaunch && find(downstream, KIND_GRAPH_EXEC, call->args[0])) {
        downstream_free(downstream);
        *downstream = downstream_of(place);
    }
}

void downstream_follow(Downstream *downstream, const Call *call, const CallPlace *place) {
    const ApiCall *api = call->variant->call;
    if (downstream->captured)
        follow_graph(downstream, call, place);
    if (api->effect == API_RELEASES && !api_kind_is_memory(api->kind)) {
        set_following(downstream, (Follower){.kind = api->kind, .id = call->args[0]}, false);
        return;
    }
    Follower event = {.kind = KIND_EVENT, .id = call_value(call, "event")};
    if (api->id == API_cuCtxRecordEvent && !downstream->captured)
        set_following(downstream, event, context_follows(downstream, place->context));
    bool only_looks = api->call_class == CLASS_SYNC || api->call_class == CLASS_POLL;
    if (!place->stream || only_looks || place->is_capturing != downstream->captured)
        return;
    bool follows = stream_follows(downstream, place, true) ||
                   (api->id == API_cuStreamWaitEvent && find(downstream, KIND_EVENT, event.id));
    if (follows)
        add_stream(downstream, place);
    if (api->id == API_cuEventRecord || api->id == API_cuEventRecordWithFlags)
        set_following(downstream, event, follows);
}

bool downstream_is_awaited(const Downstream *downstream, const Call *call, const CallPlace *place) {
    ApiKind waits = call->variant->call->waits;
    if (waits == KIND_NONE || downstream->captured)
        return false;
    if (downstream->whole_context)
        return place->context == downstream->context || !downstream->context;
    if (waits == KIND_CONTEXT)
        return context_follows(downstream, place->context);
    if (waits == KIND_EVENT)
        return find(downstream, KIND_EVENT, call_value(call, "event"));
    return stream_follows(downstream, place, call->variant->call->call_class == CLASS_COPY);
}

bool downstream_contains(const Downstream *downstream, const Downstream *later) {
    if (downstream->whole_context || later->whole_context)
        return downstream->whole_context && later->whole_context && downstream->context == later->context;
    return downstream->captured == later->captured && find(downstream, KIND_STREAM, later->followers[0].id);
}

void downstream_free(Downstream *downstream) {
    free(downstream->followers);
    *downstream = (Downstream){0};
}

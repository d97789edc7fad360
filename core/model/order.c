#include "core/model/order.h"

#include "core/common/heap.h"

#include <stdlib.h>

/* A stream's place in the vector clocks. It passes to a new stream once the old one is destroyed and its work is
 * finished, so that clocks do not grow with every stream that a program ever had. */
typedef struct Slot {
    WorkId newest;
    bool is_listed; /* In by_newest_work, from which finished slots are only dropped when they are met. */
    LIST_ENTRY(Slot) link;
    struct Slot *next_retired;
} Slot;

typedef struct {
    VectorClock clock; /* What the next call comes after. */
    Slot *slot;        /* NULL until it has work of its own. */
} Sequence;

typedef struct {
    Sequence queued;
    Sequence captured; /* In `capture`, which may have ended. */
    uint64_t capture;
} Stream;

typedef struct {
    VectorClock everything;
    VectorClock legacy;   /* What new work in a blocking stream waits for. */
    VectorClock blocking; /* What the legacy stream waits for. */
    VectorClock awaited;  /* What all its new work waits for, after cuCtxWaitEvent. */
    bool is_green;        /* Its work is part of its primary context's too. */
} Context;

/* A launch is taken as one piece of work, which comes after all the events that its nodes wait for, and before all
 * that they record. */
typedef struct {
    VectorClock captured;
    struct EventNode {
        uint64_t event;
        bool records;
    } * events;
    size_t event_count;
    VectorClock last_launch; /* Of an executable, whose launches run in turn whatever their streams. */
} Graph;

typedef struct {
    VectorClock clock;
    bool is_captured;
} Event;

static Context *context_of(Order *order, uint64_t context) {
    return index_object(&order->contexts, context, sizeof(Context));
}

static Stream *stream_of(Order *order, uint64_t stream) {
    return index_object(&order->streams, stream, sizeof(Stream));
}

static Event *event_of(Order *order, uint64_t event) {
    return index_object(&order->events, event, sizeof(Event));
}

static Graph *graph_of(Order *order, ApiKind kind, uint64_t handle) {
    return index_object(kind == KIND_GRAPH ? &order->graphs : &order->executable_graphs, handle, sizeof(Graph));
}

static void join_graphs(Graph *graph, const Graph *other) {
    if (graph == other)
        return;
    vector_clock_join(&graph->captured, &other->captured);
    for (size_t i = 0; i < other->event_count; i++)
        APPEND(graph->events, graph->event_count) = other->events[i];
}

static void clear_nodes(Graph *graph) {
    vector_clock_clear(&graph->captured);
    free(graph->events);
    *graph = (Graph){.last_launch = graph->last_launch};
}

static void clear_graph(void *object) {
    Graph *graph = object;
    clear_nodes(graph);
    vector_clock_clear(&graph->last_launch);
}

static bool is_unfinished(const Order *order, const Slot *slot) {
    return !vector_clock_includes(&order->finished, slot->newest);
}

static Slot *take_slot(Order *order) {
    Slot *slot = order->first_retired;
    if (slot && !is_unfinished(order, slot)) {
        order->first_retired = slot->next_retired;
        return slot;
    }
    slot = heap_zeroed(sizeof *slot);
    slot->newest.slot = (uint32_t)order->slot_count;
    APPEND(order->slots, order->slot_count) = slot;
    return slot;
}

static void end_sequence(Order *order, Sequence *sequence) {
    Slot *slot = sequence->slot;
    vector_clock_clear(&sequence->clock);
    sequence->slot = NULL;
    if (!slot)
        return;
    slot->next_retired = NULL;
    if (order->first_retired)
        order->last_retired->next_retired = slot;
    else
        order->first_retired = slot;
    order->last_retired = slot;
}

static Sequence *sequence_of(Order *order, const CallTarget *target) {
    Stream *stream = stream_of(order, target->stream);
    if (!target->capture)
        return &stream->queued;
    if (stream->capture != target->capture)
        end_sequence(order, &stream->captured);
    stream->capture = target->capture;
    return &stream->captured;
}

/* Joins into `ahead` what a new call in the stream waits for without being told to. */
static void join_implicit(Order *order, const CallTarget *target, VectorClock *ahead) {
    if (target->capture)
        return;
    const Context *context = context_of(order, target->context);
    vector_clock_join(ahead, &context->awaited);
    if (target->primary)
        vector_clock_join(ahead, &context_of(order, target->primary)->awaited);
    if (target->is_legacy)
        vector_clock_join(ahead, &context->blocking);
    else if (target->is_blocking)
        vector_clock_join(ahead, &context->legacy);
}

static Sequence *enqueue(Order *order, const CallTarget *target) {
    Sequence *sequence = sequence_of(order, target);
    join_implicit(order, target, &sequence->clock);
    if (target->is_legacy) {
        Context *context = context_of(order, target->context);
        vector_clock_join(&context->legacy, &sequence->clock);
    }
    return sequence;
}

/* The clock through which other streams wait for this one without being told to; NULL if it is non-blocking. */
static VectorClock *implicit_clock_of(Context *context, const CallTarget *target) {
    if (target->is_legacy)
        return &context->legacy;
    return target->is_blocking ? &context->blocking : NULL;
}

static void make_stream_await(Order *order, const CallTarget *target, const VectorClock *awaited) {
    vector_clock_join(&enqueue(order, target)->clock, awaited);
    if (target->capture)
        return;
    Context *context = context_of(order, target->context);
    vector_clock_join(&context->everything, awaited);
    if (target->primary)
        vector_clock_join(&context_of(order, target->primary)->everything, awaited);
    VectorClock *implicit = implicit_clock_of(context, target);
    if (implicit)
        vector_clock_join(implicit, awaited);
}

static void list_as_newest(Order *order, Slot *slot) {
    if (slot->is_listed)
        LIST_REMOVE(slot, link);
    LIST_INSERT_HEAD(&order->by_newest_work, slot, link);
    slot->is_listed = true;
}

WorkId order_add_work(Order *order, const CallTarget *target, uint64_t number) {
    Sequence *sequence = enqueue(order, target);
    if (!sequence->slot)
        sequence->slot = take_slot(order);
    sequence->slot->newest.number = number;
    WorkId work = sequence->slot->newest;
    vector_clock_add(&sequence->clock, work);
    if (target->capture)
        return work;
    Context *context = context_of(order, target->context);
    vector_clock_add(&context->everything, work);
    context->is_green = target->primary;
    if (target->primary)
        vector_clock_add(&context_of(order, target->primary)->everything, work);
    VectorClock *implicit = implicit_clock_of(context, target);
    if (implicit)
        vector_clock_add(implicit, work);
    list_as_newest(order, sequence->slot);
    return work;
}

static void record_event(Order *order, Event *event, const CallTarget *target) {
    vector_clock_clear(&event->clock);
    event->is_captured = target->capture;
    if (target->stream)
        vector_clock_join(&event->clock, &enqueue(order, target)->clock);
    else
        vector_clock_join(&event->clock, &context_of(order, target->context)->everything);
}

static void await_event(Order *order, const Event *event, const CallTarget *target) {
    if (event->is_captured && !target->capture) /* The stream is only joining the capture. */
        return;
    if (target->stream) {
        make_stream_await(order, target, &event->clock);
        return;
    }
    Context *context = context_of(order, target->context);
    vector_clock_join(&context->awaited, &event->clock);
    vector_clock_join(&context->everything, &event->clock);
}

/* The driver gives a handle out again, and the new object must not inherit the old one's past. */
static void forget(Order *order, const Call *call) {
    ApiKind kind = call->variant->call->kind;
    uint64_t handle = call_subject(call);
    if (kind == KIND_STREAM) {
        end_sequence(order, &stream_of(order, handle)->queued);
        end_sequence(order, &stream_of(order, handle)->captured);
    } else if (kind == KIND_EVENT) {
        Event *event = event_of(order, arg_event(call));
        vector_clock_clear(&event->clock);
        event->is_captured = false;
    } else if (kind == KIND_GRAPH || kind == KIND_GRAPH_EXEC) {
        clear_graph(graph_of(order, kind, handle));
    }
}

static Graph *graph_made_by(Order *order, const Call *call) {
    return graph_of(order, call->variant->call->kind, call_subject(call));
}

static void add_node(Order *order, const Call *call) {
    ApiNode type = call->variant->call->node;
    if (type != NODE_CHILD && type != NODE_EVENT_RECORD && type != NODE_EVENT_WAIT)
        return;
    Graph *graph = graph_of(order, KIND_GRAPH, arg_graph(call));
    uint64_t named = call_word(call, call->variant->node);
    if (type == NODE_CHILD)
        join_graphs(graph, graph_of(order, KIND_GRAPH, named));
    else
        APPEND(graph->events, graph->event_count) = (struct EventNode){named, type == NODE_EVENT_RECORD};
}

/* The nodes wait in a graph of the capture's, since the real one has no handle until that ends. */
static void capture_event_node(Order *order, const Call *call, const CallTarget *target) {
    Graph *graph = index_object(&order->captures, target->capture, sizeof *graph);
    sequence_of(order, target);
    APPEND(graph->events, graph->event_count) =
        (struct EventNode){arg_event(call), call->variant->call->ordering == ORDERING_RECORDS_EVENT};
}

static void end_capture(Order *order, Graph *graph, Stream *stream) {
    OWNED Graph *event_nodes = as_pointer(index_take(&order->captures, stream->capture));
    if (event_nodes) {
        join_graphs(graph, event_nodes);
        clear_graph(event_nodes);
    }
    vector_clock_join(&graph->captured, &stream->captured.clock);
    end_sequence(order, &stream->captured);
}

static void launch_graph(Order *order, Graph *graph, const CallTarget *target) {
    make_stream_await(order, target, &graph->captured);
    make_stream_await(order, target, &graph->last_launch);
    for (size_t i = 0; i < graph->event_count; i++)
        if (!graph->events[i].records)
            await_event(order, event_of(order, graph->events[i].event), target);
    for (size_t i = 0; i < graph->event_count; i++)
        if (graph->events[i].records)
            record_event(order, event_of(order, graph->events[i].event), target);
    if (!target->capture)
        vector_clock_join(&graph->last_launch, &sequence_of(order, target)->clock);
}

static bool enters_stream(const ApiCall *api, const CallTarget *target) {
    bool only_looks = api->call_class == CLASS_SYNC || api->call_class == CLASS_POLL;
    return target->stream && !only_looks && api->kind != KIND_STREAM;
}

void order_follow(Order *order, const Call *call, const CallTarget *target) {
    const ApiCall *api = call->variant->call;
    if (target->capture && call_is_external_event(call)) {
        capture_event_node(order, call, target);
        return;
    }
    switch (api->ordering) {
    case ORDERING_RECORDS_EVENT:
        record_event(order, event_of(order, arg_event(call)), target);
        break;
    case ORDERING_AWAITS_EVENT:
        await_event(order, event_of(order, arg_event(call)), target);
        break;
    case ORDERING_BEGINS_CAPTURE:
        break;
    case ORDERING_ENDS_CAPTURE:
        end_capture(order, graph_made_by(order, call), stream_of(order, target->stream));
        break;
    case ORDERING_CLONES_GRAPH:
        join_graphs(graph_made_by(order, call), graph_of(order, KIND_GRAPH, arg_original(call)));
        break;
    case ORDERING_INSTANTIATES_GRAPH:
        join_graphs(graph_made_by(order, call), graph_of(order, KIND_GRAPH, arg_graph(call)));
        break;
    case ORDERING_UPDATES_GRAPH:
        clear_nodes(graph_of(order, KIND_GRAPH_EXEC, arg_exec(call)));
        join_graphs(graph_of(order, KIND_GRAPH_EXEC, arg_exec(call)), graph_of(order, KIND_GRAPH, arg_graph(call)));
        break;
    case ORDERING_LAUNCHES_GRAPH:
        launch_graph(order, graph_of(order, KIND_GRAPH_EXEC, arg_exec(call)), target);
        break;
    case ORDERING_NONE:
        if (enters_stream(api, target))
            enqueue(order, target);
        if (call_adds_node(call))
            add_node(order, call);
        if (api->effect == API_RELEASES)
            forget(order, call);
        break;
    }
}

void order_ahead_in_stream(Order *order, const CallTarget *target, VectorClock *ahead) {
    vector_clock_join(ahead, &sequence_of(order, target)->clock);
    join_implicit(order, target, ahead);
}

static void join_everything(Context *context, VectorClock *ahead) {
    vector_clock_join(ahead, &context->everything);
}

void order_ahead_of_wait(Order *order, const Call *call, const CallTarget *target, Wait wait, VectorClock *ahead) {
    if (wait.scope == KIND_EVENT && !event_of(order, arg_event(call))->is_captured)
        vector_clock_join(ahead, &event_of(order, arg_event(call))->clock);
    bool frees = call->variant->call->effect == API_RELEASES;
    if (wait.scope == KIND_CONTEXT && target->context)
        join_everything(context_of(order, frees ? target_home(target) : target->context), ahead);
    if (wait.scope == KIND_CONTEXT && !target->context) /* A thread needs no context to free. */
        FOR_EACH_OBJECT (Context, each, &order->contexts)
            join_everything(each, ahead);
    if (wait.scope != KIND_STREAM || target->capture)
        return;
    /* Synchronizing a blocking stream adds nothing to it, and so does not wait for the legacy stream. */
    if (enters_stream(call->variant->call, target) || target->is_legacy)
        order_ahead_in_stream(order, target, ahead);
    else
        vector_clock_join(ahead, &sequence_of(order, target)->clock);
}

void order_finish(Order *order, const VectorClock *done) {
    vector_clock_join(&order->finished, done);
}

void order_finish_context(Order *order, uint64_t context) {
    if (!context_of(order, context)->is_green) /* Destroying one of those does not wait. */
        order_finish(order, &context_of(order, context)->everything);
}

bool order_find_unfinished(Order *order, WorkId *found) {
    for (Slot *slot; (slot = LIST_FIRST(&order->by_newest_work));) {
        if (is_unfinished(order, slot)) {
            *found = slot->newest;
            return true;
        }
        LIST_REMOVE(slot, link);
        slot->is_listed = false;
    }
    return false;
}

bool order_find_unfinished_in_stream(const Order *order, uint64_t stream, WorkId *found) {
    const Stream *known = index_find_object(&order->streams, stream);
    if (!known || !known->queued.slot || !is_unfinished(order, known->queued.slot))
        return false;
    *found = known->queued.slot->newest;
    return true;
}

bool order_find_unfinished_among(const Order *order, const VectorClock *among, uint32_t first_slot, WorkId *found) {
    return vector_clock_find_ahead(among, &order->finished, first_slot, found);
}

static void clear_stream(void *object) {
    Stream *stream = object;
    vector_clock_clear(&stream->queued.clock);
    vector_clock_clear(&stream->captured.clock);
}

static void clear_context(void *object) {
    Context *context = object;
    vector_clock_clear(&context->everything);
    vector_clock_clear(&context->legacy);
    vector_clock_clear(&context->blocking);
    vector_clock_clear(&context->awaited);
}

static void clear_event(void *event) {
    vector_clock_clear(&((Event *)event)->clock);
}

void order_clear(Order *order) {
    index_free_objects(&order->streams, clear_stream);
    index_free_objects(&order->contexts, clear_context);
    index_free_objects(&order->events, clear_event);
    index_free_objects(&order->captures, clear_graph);
    index_free_objects(&order->graphs, clear_graph);
    index_free_objects(&order->executable_graphs, clear_graph);
    vector_clock_clear(&order->finished);
    for (size_t i = 0; i < order->slot_count; i++)
        free(order->slots[i]);
    free(order->slots);
    *order = (Order){0};
}

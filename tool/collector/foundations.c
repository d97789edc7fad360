#include "tool/collector/foundations.h"

#include <sys/param.h>

/* A call whose effect lasts until another with the same key, or until its owner is released. */
typedef struct {
    CallNode node;
    Resource *owner; /* NULL for the process. */
} Setting;

/* The call in hand. A Resource's `last_use` is the node of the call that made it. */
typedef struct {
    CallGraph *graph;
    FoundedProcess *process;
    FoundedThread *thread;
    const TraceCall *row;
    const ApiCall *api;
    CallNode node;
    Resource *first_named, *graph_memory;
    uint64_t identity; /* Of what it names and chooses, without sizes and values. */
} Follower;

static CallNode maker_of(const Resource *resource) {
    return resource ? (CallNode)resource->last_use : 0;
}

static void tie(CallGraph *graph, CallNode one, CallNode other) {
    call_graph_need(graph, one, other);
    call_graph_need(graph, other, one);
}

static bool note_field(const ApiField *field, void *at, void *context) {
    Follower *follower = context;
    const History *history = &follower->process->history;
    bool is_address = api_is_address(field) || field->role == API_HINT;
    if (!is_address && field->role != API_OBJECT && field->role != API_ENUM && field->role != API_DEVICE &&
        field->role != API_INT)
        return true;
    uint64_t value = field_load(field, at);
    Resource *named = NULL;
    follower->identity = hash_word(follower->identity, value);
    if (is_address && !(named = history_live_at(history, value)))
        named = history_dead_at(history, value);
    if (is_address)
        call_graph_need(follower->graph, follower->node, maker_of(history_live(history, KIND_RESERVATION, value, 1)));
    if (field->role == API_OBJECT && !(named = history_live(history, field->kind, value, 1)))
        named = history_dead(history, field->kind, value, 1);
    call_graph_need(follower->graph, follower->node, maker_of(named));
    if (named && named->is_of_graph)
        follower->graph_memory = named;
    if (!follower->first_named)
        follower->first_named = named;
    return true;
}

/* Most calls never get one, since nothing rests on them. */
static CallNode node_in_hand(Follower *follower) {
    if (follower->node)
        return follower->node;
    CallNode node = follower->node = call_graph_add(follower->graph, follower->row->seq);
    follower->identity = hash_word(1, follower->api->id);
    call_visit_inputs(&follower->row->call, note_field, follower);
    if (follower->api->context_stack != CONTEXT_STACK_SETS)
        call_graph_need(follower->graph, node, (CallNode)context_stack_top(&follower->thread->setters));
    return node;
}

static uint64_t end_of_owner(const Setting *setting, uint64_t otherwise) {
    return setting->owner && setting->owner->released ? MIN(setting->owner->released, otherwise) : otherwise;
}

static void set(Follower *follower, Resource *owner, uint64_t key) {
    CallNode node = node_in_hand(follower);
    Setting *setting = index_object(&follower->process->settings, hash_word(key, maker_of(owner)), sizeof *setting);
    call_graph_hold_until(follower->graph, setting->node, end_of_owner(setting, follower->row->seq));
    resource_let_go(setting->owner);
    *setting = (Setting){node, resource_hold(owner)};
}

static void set_access(Follower *follower) {
    const Call *call = &follower->row->call;
    uint64_t end = saturating_add(arg_ptr(call), arg_size(call));
    const CUmemAccessDesc *descriptions = call_pointer(call, FIELD_desc);
    uint64_t locations = 1;
    for (uint64_t i = 0; descriptions && i < arg_count(call); i++)
        locations =
            hash_word(hash_word(locations, descriptions[i].location.type), (uint64_t)descriptions[i].location.id);
    Resource *mapping;
    for (uint64_t at = arg_ptr(call);
         at < end && (mapping = history_live(&follower->process->history, KIND_MAPPING, at, end - at));
         at = ledger_end(&mapping->entry)) {
        call_graph_need(follower->graph, node_in_hand(follower), maker_of(mapping));
        set(follower, mapping, locations);
    }
}

static bool is_setting(const ApiCall *api) {
    if (api->effect != API_NO_EFFECT || api->context_stack)
        return false;
    return api->call_class == CLASS_SETUP || api->call_class == CLASS_MAP || api->call_class == CLASS_SHARE ||
           api->call_class == CLASS_LOAD || api->call_class == CLASS_ADVICE || budget_maps_graph_memory(api);
}

static void follow_settings(Follower *follower) {
    const TraceCall *row = follower->row;
    const Call *call = &row->call;
    const History *history = &follower->process->history;
    uint64_t unused;
    if ((row->remark && row->remark->has_reading) || trace_call_told_memory(row, &unused, &unused))
        set(follower, NULL, hash_word(2, context_stack_top(&follower->thread->walked.contexts)));
    if (follower->api->id == API_cuMemSetAccess) {
        set_access(follower);
    } else if (follower->api->ordering == ORDERING_RECORDS_EVENT) {
        set(follower, history_live(history, KIND_EVENT, arg_event(call), 1), 1);
    } else if (follower->api->ordering == ORDERING_UPDATES_GRAPH) {
        node_in_hand(follower);
        set(follower, follower->first_named, 1);
    } else if (call_adds_node(call)) {
        call_graph_need(follower->graph, maker_of(history_live(history, KIND_GRAPH, arg_graph(call), 1)),
                        node_in_hand(follower));
    } else if (is_setting(follower->api)) {
        node_in_hand(follower);
        uint64_t given_out = call_handle_output(call) ? call_word(call, HANDLE_OUTPUT) : 0;
        set(follower, follower->first_named, hash_word(follower->identity, given_out));
    }
}

/* A graph's memory is there from a launch until its free, again and again. */
static void follow_graph_memory(Follower *follower, const CallTarget *target) {
    FoundedProcess *process = follower->process;
    if (follower->api->ordering == ORDERING_LAUNCHES_GRAPH)
        process->latest_graph_launch = follower->node;
    if (follower->api->effect == API_RELEASES && follower->graph_memory && !target->capture && !follower->api->node)
        tie(follower->graph, follower->node, process->latest_graph_launch);
}

/* A capture stays or goes as a whole. `capture` is the seq of its beginning. */
static void follow_capture(Follower *follower, uint64_t capture) {
    FoundedProcess *process = follower->process;
    const TraceCall *row = follower->row;
    if (follower->api->ordering == ORDERING_BEGINS_CAPTURE && trace_call_succeeded(row)) {
        *(CallNode *)index_object(&process->captures, row->seq, sizeof(CallNode)) = node_in_hand(follower);
        call_graph_need(follower->graph,
                        maker_of(history_live(&process->history, KIND_GRAPH, arg_graph(&row->call), 1)),
                        follower->node);
        set(follower, NULL, hash_word(3, row->seq));
    }
    const CallNode *beginning = index_find_object(&process->captures, capture);
    if (!beginning)
        return;
    tie(follower->graph, *beginning, node_in_hand(follower));
    if (follower->api->ordering == ORDERING_ENDS_CAPTURE && !trace_call_injected(row)) {
        free(as_pointer(index_take(&process->settings, hash_word(hash_word(3, capture), 0))));
        call_graph_hold_until(follower->graph, *beginning, row->seq);
        free(as_pointer(index_take(&process->captures, capture)));
    }
}

/* A call that a capture forbids breaks it, from whatever stream or none. */
static void follow_refusal(Follower *follower) {
    int result = follower->row->result;
    if (result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
        FOR_EACH_OBJECT (const CallNode, beginning, &follower->process->captures)
            tie(follower->graph, *beginning, node_in_hand(follower));
}

static uint64_t retained_by(const Call *call) {
    ApiCallId id = call->variant->call->id;
    if (id == API_cuDevicePrimaryCtxRetain || id == API_cuDevicePrimaryCtxRelease)
        return hash_word(KIND_COUNT, (uint64_t)arg_device(call));
    return hash_word(call->variant->call->kind, call_subject(call));
}

/* Each further reference goes with the release that gives it back. */
static void follow_reference(Follower *follower, const Resource *retained) {
    const Call *call = &follower->row->call;
    Index *retains = &follower->process->retains;
    bool gives_back = follower->api->effect == API_RELEASES || follower->api->id == API_cuDevicePrimaryCtxRelease;
    ContextStack *references = gives_back ? index_find_object(retains, retained_by(call)) : NULL;
    if (retained) {
        call_graph_need(follower->graph, node_in_hand(follower), maker_of(retained));
        context_stack_push(index_object(retains, retained_by(call), sizeof *references), follower->node);
    } else if (references && references->depth) {
        tie(follower->graph, (CallNode)context_stack_top(references), follower->node);
        call_graph_hold_until(follower->graph, (CallNode)context_stack_top(references), follower->row->seq);
        context_stack_pop(references);
    } else if (follower->api->effect == API_ENDS_CONTEXT) {
        set(follower, NULL, follower->identity);
    }
}

static void follow_resources(Follower *follower, uint64_t context, const CallTarget *target) {
    History *history = &follower->process->history;
    const TraceCall *row = follower->row;
    if (follower->api->effect != API_NO_EFFECT)
        node_in_hand(follower);
    Resource *made = history_apply(history, context, &row->call, row->seq);
    bool is_new = made && !made->last_use;
    if (is_new) {
        made->last_use = node_in_hand(follower);
        made->is_of_graph |= target->capture && made->entry.kind == KIND_MEMORY;
    }
    Resource *node = call_adds_node(&row->call) ? history_live(history, KIND_NODE, arg_node(&row->call), 1) : NULL;
    if (node)
        node->last_use = node_in_hand(follower);
    if (follower->api->effect != API_NO_EFFECT)
        follow_reference(follower, api_acquires(follower->api) && !is_new ? made : NULL);
    for (Resource *released = TAILQ_LAST(&history->by_release, ByRelease); released && released->released == row->seq;
         released = TAILQ_PREV(released, ByRelease, by_release)) {
        call_graph_need(follower->graph, maker_of(released), node_in_hand(follower));
        call_graph_hold_until(follower->graph, maker_of(released), row->seq);
    }
}

/* The walker has already changed the thread's contexts. */
static void follow_contexts(Follower *follower) {
    FoundedThread *thread = follower->thread;
    unsigned depth = thread->walked.contexts.depth;
    bool replaces = follower->api->context_stack == CONTEXT_STACK_SETS && depth == thread->setters.depth;
    if (!follower->api->context_stack || (depth == thread->setters.depth && !(replaces && depth)))
        return;
    CallNode node = node_in_hand(follower);
    CallNode push = (CallNode)context_stack_top(&thread->pushes);
    if (depth > thread->setters.depth) {
        context_stack_push(&thread->pushes, follower->api->context_stack == CONTEXT_STACK_SETS ? 0 : node);
        context_stack_push(&thread->setters, node);
        return;
    }
    CallNode setter = (CallNode)context_stack_top(&thread->setters);
    call_graph_hold_until(follower->graph, setter, follower->row->seq);
    call_graph_need(follower->graph, node, push);
    context_stack_pop(&thread->setters);
    if (replaces) {
        context_stack_push(&thread->setters, node);
        return;
    }
    tie(follower->graph, push ? push : setter, node);
    context_stack_pop(&thread->pushes);
}

/* Asked when the captures have taken in the call. What a thread may do during one depends on its capture mode. */
static uint64_t capture_of(const Follower *follower, const CallTarget *target) {
    const Captures *captures = &follower->process->timeline.captures;
    if (follower->api->id == API_cuThreadExchangeStreamCaptureMode && captures->open_count)
        return captures->latest;
    if (!target->capture && follower->api->ordering == ORDERING_AWAITS_EVENT)
        return captures_find(captures, target->stream);
    return target->capture;
}

void foundations_follow(CallGraph *graph, const Walker *walker, const TraceCall *row) {
    FoundedProcess *process = walker->process;
    Follower follower = {graph, process, walker->thread, row, row->call.variant->call, .node = 0};
    Captures *captures = &process->timeline.captures;
    CallTarget target = {0};
    process->last_seq = follower.thread->last_seq = row->seq;
    if (captures->open_count || follower.api->ordering == ORDERING_BEGINS_CAPTURE)
        target = timeline_target(&process->timeline, &process->history, walker->caller, &row->call);
    if (trace_call_succeeded(row) || (follower.api->ordering == ORDERING_ENDS_CAPTURE && !trace_call_injected(row)))
        captures_follow(captures, &row->call, target.stream, row->seq);
    follow_capture(&follower, capture_of(&follower, &target));
    if (trace_call_failed(row)) {
        node_in_hand(&follower);
        follow_refusal(&follower);
    }
    if (!trace_call_succeeded(row))
        return;
    follow_settings(&follower);
    follow_resources(&follower, walker->caller.context, &target);
    follow_graph_memory(&follower, &target);
    follow_contexts(&follower);
}

typedef struct {
    CallGraph *graph;
    const Living *living;
    uint64_t end; /* Of the process or thread in hand. */
} Finish;

static void finish_resource(LedgerEntry *entry, void *context) {
    const Finish *finish = context;
    call_graph_hold_until(finish->graph, maker_of(as_pointer(entry->value)), finish->end);
}

static void finish_stack(ContextStack *stack, const Finish *finish) {
    for (; stack->depth; context_stack_pop(stack))
        call_graph_hold_until(finish->graph, (CallNode)context_stack_top(stack), finish->end);
}

static void finish_process(FoundedProcess *process, Finish *finish) {
    finish->end = index_get(&finish->living->processes, (uint64_t)process->walked.id) ? UINT64_MAX : process->last_seq;
    for (ApiKind kind = 0; kind < KIND_COUNT; kind++)
        ledger_visit(&process->history.tracker.ledger, kind, finish_resource, finish);
    FOR_EACH_OBJECT (const Setting, setting, &process->settings) {
        call_graph_hold_until(finish->graph, setting->node, end_of_owner(setting, finish->end));
        call_graph_need(finish->graph, maker_of(setting->owner), setting->node);
    }
    FOR_EACH_OBJECT (ContextStack, stack, &process->retains)
        finish_stack(stack, finish);
}

void foundations_finish(CallGraph *graph, Walker *walker, const Living *living) {
    Finish finish = {graph, living, 0};
    FOR_EACH_OBJECT (FoundedProcess, process, &walker->processes)
        finish_process(process, &finish);
    FOR_EACH_OBJECT (FoundedThread, thread, &walker->threads) {
        finish.end = index_get(&finish.living->threads, (uint64_t)thread->walked.id) ? UINT64_MAX : thread->last_seq;
        finish_stack(&thread->setters, &finish);
    }
}

void foundations_begin_process(FoundedProcess *process) {
    history_begin(&process->history);
}

static void end_setting(void *setting) {
    resource_let_go(((Setting *)setting)->owner);
}

void foundations_end_process(FoundedProcess *process) {
    index_free_objects(&process->settings, end_setting);
    index_free_objects(&process->retains, NULL);
    index_free_objects(&process->captures, NULL);
    timeline_clear(&process->timeline);
    history_end(&process->history);
}

void foundations_end_thread(void *thread) {
    context_stack_clear(&((FoundedThread *)thread)->pushes);
    context_stack_clear(&((FoundedThread *)thread)->setters);
}

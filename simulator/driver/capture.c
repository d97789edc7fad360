#include "simulator/driver/capture.h"

#include "core/common/heap.h"

#include <stdlib.h>

static Capture *captures;

/* Its address also tells threads apart. */
static _Thread_local unsigned thread_mode;

static CUresult invalidate(Capture *capture, CUresult why) {
    capture->is_invalidated = true;
    return why;
}

CUresult capture_fails_with(CUresult result) {
    return result != CUDA_SUCCESS && capture_of_call() ? invalidate(capture_of_call(), result) : result;
}

CUresult capture_permits(void) {
    CUresult result = CUDA_SUCCESS;
    for (Capture *capture = captures; capture && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
         capture = capture->next) {
        bool is_own = capture->thread == &thread_mode;
        if (is_own ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                   : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

static bool is_awaited_implicitly(const Capture *capture) {
    for (size_t i = 0; i < capture->stream_count; i++)
        if (capture->streams[i] && stream_is_legacy(now.stream) && streams_synchronize(now.stream, capture->streams[i]))
            return true;
    return false;
}

static CUresult check_implicit_waits(bool invalidates) {
    CUresult result = CUDA_SUCCESS;
    for (Capture *capture = captures; capture; capture = capture->next) {
        if (is_awaited_implicitly(capture)) {
            capture->is_invalidated |= invalidates;
            result = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        }
    }
    return result;
}

CUresult capture_admits(void) {
    REQUIRE_OR(!capture_of_call() || !capture_of_call()->is_invalidated, STREAM_CAPTURE_INVALIDATED);
    return check_implicit_waits(true);
}

CUresult capture_excludes(void) {
    return capture_of_call() ? invalidate(capture_of_call(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                             : check_implicit_waits(true);
}

CUresult capture_excludes_context(const Context *context) {
    CUresult result = CUDA_SUCCESS;
    for (Capture *capture = captures; capture; capture = capture->next)
        for (size_t i = 0; i < capture->stream_count; i++)
            if (capture->streams[i] && stream_is_in(capture->streams[i], context))
                result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

Capture *capture_of_event(const Event *event) {
    Capture *capture = captures;
    while (capture && (capture->id != event->capture_id || capture->is_invalidated))
        capture = capture->next;
    return capture;
}

CUresult capture_excludes_event(const Event *event) {
    if (capture_of_event(event))
        return invalidate(capture_of_event(event), CUDA_ERROR_CAPTURED_EVENT);
    REQUIRE(!event->capture_id);
    return CUDA_SUCCESS;
}

static void join(Capture *capture, Stream *stream) {
    stream->capture = capture;
    stream->place_in_capture = capture->stream_count;
    APPEND(capture->streams, capture->stream_count) = stream;
}

void capture_add(Action action) {
    Stream *stream = now.stream;
    Node *node = graph_add(stream->capture->graph, action, &stream->last_nodes);
    node->must_join = true;
    node_set_clear(&stream->last_nodes);
    node_set_add(&stream->last_nodes, node);
}

void capture_add_work(Work *work) {
    static const CUgraphNodeType types[] = {[WORK_NONE] = CU_GRAPH_NODE_TYPE_HOST,
                                            [WORK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
                                            [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
                                            [WORK_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET};
    work->users++;
    capture_add((Action){types[work->call.variant->call->work], .work = work});
}

CUresult capture_add_allocation(CUdeviceptr *address, size_t size, int device) {
    Action action;
    TRY(graph_memory_allocate(capture_of_call()->graph, &now.stream->last_nodes, device, size, &action));
    *address = graph_memory_address(&action);
    capture_add(action);
    return CUDA_SUCCESS;
}

CUresult capture_add_free(CUdeviceptr address) {
    Action action;
    TRY(graph_memory_plan_free(capture_of_call()->graph, address, &action));
    capture_add(action);
    return CUDA_SUCCESS;
}

void capture_record(Event *event) {
    event->capture_id = now.stream->capture->id;
    node_set_clear(&event->last_nodes);
    node_set_merge(&event->last_nodes, &now.stream->last_nodes);
}

CUresult capture_wait(const Event *event) {
    Capture *own = capture_of_call();
    Capture *other = capture_of_event(event);
    if (!event->capture_id)
        return event->marker ? invalidate(own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
    REQUIRE(other);
    if (own && own != other)
        return invalidate(own, invalidate(other, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (stream_is_legacy(now.stream))
        return invalidate(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!own)
        join(other, now.stream);
    node_set_merge(&now.stream->last_nodes, &event->last_nodes);
    return CUDA_SUCCESS;
}

static void leave(Stream *stream) {
    stream->capture->streams[stream->place_in_capture] = NULL;
    stream->capture = NULL;
    node_set_clear(&stream->last_nodes);
}

static void finish(Capture *capture) {
    Capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    for (size_t i = 0; i < capture->stream_count; i++)
        if (capture->streams[i])
            leave(capture->streams[i]);
    capture->graph->is_capturing = false;
    for (size_t i = 0; i < capture->graph->nodes.count; i++)
        capture->graph->nodes.items[i]->must_join = false;
    if (capture->is_invalidated && !capture->graph->was_given)
        graph_destroy(capture->graph);
    free(capture->streams);
    free(capture);
}

void capture_forget(Stream *stream) {
    if (stream->capture && !stream->place_in_capture) {
        stream->capture->is_invalidated = true;
        finish(stream->capture);
    } else if (stream->capture) {
        leave(stream);
    }
}

static CUresult begin_into(Graph *graph, unsigned mode) {
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(check_implicit_waits(true));
    REQUIRE_OR(!stream_is_legacy(now.stream), STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE_OR(!now.stream->capture, ILLEGAL_STATE);
    Capture *capture = heap_zeroed(sizeof *capture);
    *capture = (Capture){.id = gpu_new_id(),
                         .mode = mode,
                         .thread = &thread_mode,
                         .graph = graph ? graph : graph_create(KIND_GRAPH),
                         .next = captures};
    capture->graph->is_capturing = true;
    capture->graph->was_given = graph;
    join(captures = capture, now.stream);
    return CUDA_SUCCESS;
}

static CUresult begin_in_mode(CUstream stream, unsigned mode) {
    (void)stream;
    return begin_into(NULL, mode);
}

static CUresult begin(void) {
    return begin_into(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUresult begin_in_graph(CUstream stream, CUgraph handle, const CUgraphNode *after, void *edges, size_t count,
                               unsigned mode) {
    (void)stream, (void)edges;
    Graph *graph = graph_find(handle);
    NodeSet dependencies = {0};
    REQUIRE(graph && !graph->is_capturing);
    if (graph->is_child) /* Its parent could end it under the capture. */
        return not_simulated("a capture into a child graph");
    CUresult result = graph_find_nodes(graph, after, count, &dependencies);
    if (result == CUDA_SUCCESS)
        result = begin_into(graph, mode);
    if (result == CUDA_SUCCESS)
        node_set_merge(&now.stream->last_nodes, &dependencies);
    node_set_clear(&dependencies);
    return result;
}

/* A node that the program takes out of a stream's dependencies need not be joined. */
static CUresult update_dependencies(CUstream stream, const CUgraphNode *after) {
    (void)stream;
    NodeSet *last = &now.stream->last_nodes;
    NodeSet given = {0};
    REQUIRE(arg_flags(now.call) <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    REQUIRE_OR(capture_of_call(), ILLEGAL_STATE);
    CUresult result = graph_find_nodes(capture_of_call()->graph, after, arg_count(now.call), &given);
    if (result == CUDA_SUCCESS && arg_flags(now.call) == CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
        for (size_t i = 0; i < last->count; i++)
            last->items[i]->must_join = false;
        node_set_clear(last);
    }
    if (result == CUDA_SUCCESS)
        node_set_merge(last, &given);
    node_set_clear(&given);
    return result;
}

static bool is_joined(const Capture *capture) {
    const NodeSet *nodes = &capture->graph->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const Node *node = nodes->items[i];
        if (node->must_join && !node->dependent_count && !node_set_has(&capture->streams[0]->last_nodes, node))
            return false;
    }
    return true;
}

static CUresult end(CUstream stream, Graph **graph) {
    (void)stream;
    Capture *capture = capture_of_call();
    TRY(check_implicit_waits(true));
    REQUIRE_OR(capture, ILLEGAL_STATE);
    if (now.stream->place_in_capture)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult result = CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &thread_mode)
        result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    else if (capture->is_invalidated)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (!is_joined(capture))
        result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    else if (graph)
        *graph = capture->graph;
    finish(capture);
    return result;
}

static CUresult is_capturing(CUstream stream, unsigned *status) {
    (void)stream;
    const Capture *capture = capture_of_call();
    TRY(check_implicit_waits(false));
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture)
        *status = capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

static CUresult get_info_v3(CUstream stream, unsigned *status, uint64_t *id, Graph **graph, Node ***nodes, void **edges,
                            size_t *count) {
    TRY(is_capturing(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (nodes)
        *nodes = now.stream->last_nodes.items;
    if (edges) /* Which stands for edges of the default type. */
        *edges = NULL;
    if (count)
        *count = now.stream->last_nodes.count;
    if (id)
        *id = capture_of_call()->id;
    if (graph)
        *graph = capture_of_call()->graph;
    return CUDA_SUCCESS;
}

static CUresult get_info_v2(CUstream stream, unsigned *status, uint64_t *id, Graph **graph, Node ***nodes,
                            size_t *count) {
    return get_info_v3(stream, status, id, graph, nodes, NULL, count);
}

static CUresult get_info(CUstream stream, unsigned *status, uint64_t *id) {
    return get_info_v2(stream, status, id, NULL, NULL, NULL);
}

static CUresult exchange_mode(unsigned *mode) {
    unsigned wanted = *mode;
    *mode = thread_mode;
    thread_mode = wanted;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuStreamBeginCapture, begin, NEEDS_CONTEXT, 0),
         HANDLER(cuStreamBeginCapture_v2, begin_in_mode, NEEDS_CONTEXT, 0),
         HANDLER(cuStreamBeginCaptureToGraph, begin_in_graph, NEEDS_CONTEXT, 0),
         HANDLER(cuStreamUpdateCaptureDependencies, update_dependencies, WORK, 0),
         HANDLER(cuStreamUpdateCaptureDependencies_v2, update_dependencies, WORK, 0),
         HANDLER(cuStreamEndCapture, end, NEEDS_CONTEXT, 0),
         HANDLER(cuStreamIsCapturing, is_capturing, NEEDS_CONTEXT, 2),
         HANDLER(cuStreamGetCaptureInfo, get_info, NEEDS_CONTEXT, 2),
         HANDLER(cuStreamGetCaptureInfo_v2, get_info_v2, NEEDS_CONTEXT, 2),
         HANDLER(cuStreamGetCaptureInfo_v3, get_info_v3, NEEDS_CONTEXT, 2),
         HANDLER(cuThreadExchangeStreamCaptureMode, exchange_mode, 0, 1));

/* Adding and changing nodes. A node that does work keeps the call that would do the same in a stream. */
#include "core/api/driver.h"
#include "simulator/driver/graphs.h"

#include <sys/param.h>

/* Older headers lack CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE, and CUgraphNodeParams. */
enum { CHILD_IS_MOVED = 1 };

typedef struct {
    uint32_t type, reserved[3];
    uint64_t members[29], last_reserved;
} AnyNode;

/* Measured: a copy or a memset needs neither a context as its argument nor a current one. */
static CUresult find_context_for_bytes(Context **context) {
    if (context_find(call_pointer(now.call, FIELD_context), context) != CUDA_SUCCESS)
        *context = context_of_any_device();
    REQUIRE_OR(*context, INVALID_CONTEXT);
    return CUDA_SUCCESS;
}

static CUresult rehearse(ApiCallId id, const uint64_t args[API_MAX_ARGS], Context *context, Action *action) {
    Call call = {.variant = api_variant_of_row(id, 0)};
    memcpy(call.args, args, sizeof call.args);
    TRY(gpu_run_due((Moment){.call = &call, .context = context, .is_rehearsal = true}));
    action->work = work_keep(&call, context);
    return CUDA_SUCCESS;
}

#define REHEARSE(id, context, action, ...) rehearse(id, (uint64_t[API_MAX_ARGS]){__VA_ARGS__}, context, action)

static CUresult describe_kernel(const CUDA_KERNEL_NODE_PARAMS_v2 *node, Action *action) {
    const ApiVariant *variant = now.call->variant;
    bool has_kern = variant->args[variant->node.arg].width >= sizeof *node;
    Context *context;
    TRY(context_find(has_kern ? node->ctx : NULL, &context));
    return REHEARSE(API_cuLaunchKernel, context, action, call_kernel(now.call), node->gridDimX, node->gridDimY,
                    node->gridDimZ, node->blockDimX, node->blockDimY, node->blockDimZ, node->sharedMemBytes);
}

static CUresult describe_copy(const CUDA_MEMCPY3D *copy, Action *action) {
    Context *context;
    REQUIRE(copy->WidthInBytes && copy->Height && copy->Depth);
    TRY(find_context_for_bytes(&context));
    return REHEARSE(API_cuMemcpy3DAsync, context, action, ARG(copy));
}

static CUresult describe_memset(const CUDA_MEMSET_NODE_PARAMS *node, Action *action) {
    static const ApiCallId by_size[] = {
        [1] = API_cuMemsetD2D8Async, [2] = API_cuMemsetD2D16Async, [4] = API_cuMemsetD2D32Async};
    unsigned size = node->elementSize;
    REQUIRE((size == 1 || size == 2 || size == 4) && node->width && node->height);
    uint64_t value = node->value & (UINT32_MAX >> (32 - 8 * size));
    Context *context;
    TRY(find_context_for_bytes(&context));
    return REHEARSE(by_size[size], context, action, node->dst, node->pitch, value, node->width, node->height);
}

static CUresult describe_host(const CUDA_HOST_NODE_PARAMS *node, Action *action) {
    REQUIRE(node->fn);
    return REHEARSE(API_cuLaunchHostFunc, NULL, action, 0, (uintptr_t)node->fn, ARG(node->userData));
}

static CUresult describe_child(const CUgraph *handle, Graph *parent, Action *action) {
    Graph *child = graph_find(*handle);
    bool is_moved = arg_params_graph_ownership(now.call) == CHILD_IS_MOVED;
    REQUIRE(child && child != parent && !(is_moved && (child->is_child || child->is_capturing)));
    REQUIRE_OR(is_moved || !child->has_tried_memory, NOT_SUPPORTED);
    if (is_moved && parent->is_child) /* The two could come to own each other. */
        return not_simulated("moving a graph into a child graph");
    parent->has_tried_memory |= child->has_tried_memory;
    action->child = is_moved ? child : graph_copy(child, KIND_GRAPH);
    action->child->is_child = true;
    return CUDA_SUCCESS;
}

static CUresult describe_allocation(CUDA_MEM_ALLOC_NODE_PARAMS *node, Graph *graph, const NodeSet *dependencies,
                                    Action *action) {
    const CUmemPoolProps *props = &node->poolProps;
    REQUIRE(node->bytesize && props->allocType && location_check(&props->location) == CUDA_SUCCESS);
    REQUIRE(node->accessDescs || !node->accessDescCount);
    REQUIRE_OR(!props->handleTypes && !graph->is_child, NOT_SUPPORTED);
    if (props->allocType != CU_MEM_ALLOCATION_TYPE_PINNED || props->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return not_simulated("allocation nodes that are not on a device");
    TRY(graph_memory_allocate(graph, dependencies, props->location.id, node->bytesize, action));
    node->dptr = graph_memory_address(action);
    return CUDA_SUCCESS;
}

static CUresult describe_event(const CUevent *event, Action *action) {
    REQUIRE(object_find(KIND_EVENT, *event));
    action->event = *event;
    return CUDA_SUCCESS;
}

/* For the calls that take a node of any type. */
static CUresult check_unused_bytes(void) {
    const AnyNode *node = call_pointer(now.call, FIELD_params);
    if (!api_variants[now.call->variant->index].forms)
        return CUDA_SUCCESS;
    REQUIRE(node && !node->reserved[0] && !node->reserved[1] && !node->reserved[2] && !node->last_reserved);
    REQUIRE(node->type != CU_GRAPH_NODE_TYPE_EMPTY || !node->members[0]);
    return CUDA_SUCCESS;
}

static CUresult refuse_other_type(void) {
    enum { LAST_TYPE = 13 };
    uint64_t type = arg_params_type(now.call);
    REQUIRE(type <= LAST_TYPE);
    REQUIRE_OR(type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && type != CU_GRAPH_NODE_TYPE_MEM_FREE, NOT_SUPPORTED);
    return not_simulated("conditional, semaphore and memory-operation nodes");
}

static CUgraphNodeType type_of_call(void) {
    static const CUgraphNodeType types[] = {
        [NODE_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL, [NODE_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
        [NODE_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET, [NODE_HOST] = CU_GRAPH_NODE_TYPE_HOST,
        [NODE_CHILD] = CU_GRAPH_NODE_TYPE_GRAPH,   [NODE_ALLOCATION] = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        [NODE_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE, [NODE_EVENT_RECORD] = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
        [NODE_EMPTY] = CU_GRAPH_NODE_TYPE_EMPTY,   [NODE_EVENT_WAIT] = CU_GRAPH_NODE_TYPE_WAIT_EVENT};
    ApiNode type = now.call->variant->call->node;
    return type == NODE_OTHER ? (CUgraphNodeType)arg_params_type(now.call) : types[type];
}

/* Makes the action that the call describes. */
static CUresult describe(Graph *graph, const NodeSet *dependencies, Action *action) {
    ApiNode type = now.call->variant->call->node;
    void *node = call_node(now.call);
    TRY(check_unused_bytes());
    REQUIRE(node || type == NODE_EMPTY || type == NODE_OTHER);
    *action = (Action){.type = type_of_call()};
    switch (type) {
    case NODE_KERNEL:
        return describe_kernel(node, action);
    case NODE_COPY:
        return describe_copy(node, action);
    case NODE_MEMSET:
        return describe_memset(node, action);
    case NODE_HOST:
        return describe_host(node, action);
    case NODE_CHILD:
        return describe_child(node, graph, action);
    case NODE_ALLOCATION:
        return describe_allocation(node, graph, dependencies, action);
    case NODE_FREE:
        return graph_memory_plan_free(graph, call_subject(now.call), action);
    case NODE_EVENT_RECORD:
    case NODE_EVENT_WAIT:
        return describe_event(node, action);
    case NODE_EMPTY:
        return CUDA_SUCCESS;
    default:
        return refuse_other_type();
    }
}

static CUresult add(Node **node, CUgraph handle, const CUgraphNode *after) {
    Graph *graph = graph_find(handle);
    NodeSet dependencies = {0};
    Action action;
    REQUIRE(graph);
    CUresult result = graph_find_nodes(graph, after, arg_count(now.call), &dependencies);
    if (result == CUDA_SUCCESS)
        result = describe(graph, &dependencies, &action);
    if (result == CUDA_SUCCESS)
        *node = graph_add(graph, action, &dependencies);
    node_set_clear(&dependencies);
    return result;
}

/* Of a copy or a memset. A captured one keeps its own call. */
static uint64_t row_count(const Action *action) {
    const Call *call = &action->work->call;
    if (action->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return MAX(arg_height(call), 1);
    return MAX(arg_copy_Height(call), 1) * MAX(arg_copy_Depth(call), 1);
}

static bool fits_in_executable(const Action *old, const Action *changed) {
    if (old->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return row_count(old) == 1 && row_count(changed) == 1;
    return old->type != CU_GRAPH_NODE_TYPE_MEMSET || row_count(old) == row_count(changed);
}

static CUresult change(Node *node, bool is_in_executable) {
    Action action;
    REQUIRE(node);
    TRY(check_unused_bytes());
    REQUIRE(node->action.type == type_of_call());
    TRY(describe(node->graph, &node->dependencies, &action));
    if (is_in_executable && !fits_in_executable(&node->action, &action)) {
        action_release(&action);
        return CUDA_ERROR_INVALID_VALUE;
    }
    action_release(&node->action);
    node->action = action;
    return CUDA_SUCCESS;
}

static CUresult change_in_graph(CUgraphNode handle) {
    return change(node_find(handle), false);
}

static CUresult change_in_executable(CUgraphExec handle, CUgraphNode original) {
    Graph *exec = object_find(KIND_GRAPH_EXEC, handle);
    Node *node = graph_find_copy(exec, original);
    TRY(change(node, true));
    REQUIRE(!node->action.child || executable_schedule(exec));
    return CUDA_SUCCESS;
}

static CUresult set_enabled(CUgraphExec handle, CUgraphNode original, unsigned is_enabled) {
    Node *node = graph_find_copy(object_find(KIND_GRAPH_EXEC, handle), original);
    REQUIRE(node && node->action.work && node->action.type != CU_GRAPH_NODE_TYPE_HOST);
    node->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}

#define ADDS(name) HANDLER(cuGraphAdd##name, add, 0, 1)
#define CHANGES(name)                                                                                                  \
    HANDLER(cuGraph##name, change_in_graph, 0, 0), HANDLER(cuGraphExec##name, change_in_executable, 0, 0)

HANDLERS(ADDS(KernelNode), ADDS(KernelNode_v2), ADDS(MemcpyNode), ADDS(MemsetNode), ADDS(HostNode),
         ADDS(ChildGraphNode), ADDS(EmptyNode), ADDS(EventRecordNode), ADDS(EventWaitNode), ADDS(MemAllocNode),
         ADDS(MemFreeNode), ADDS(Node), ADDS(Node_v2), CHANGES(KernelNodeSetParams), CHANGES(KernelNodeSetParams_v2),
         CHANGES(MemcpyNodeSetParams), CHANGES(MemsetNodeSetParams), CHANGES(HostNodeSetParams), CHANGES(NodeSetParams),
         HANDLER(cuGraphExecChildGraphNodeSetParams, change_in_executable, 0, 0),
         HANDLER(cuGraphNodeSetEnabled, set_enabled, 0, 0));

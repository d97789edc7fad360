/* Graphs and their nodes. */
#pragma once

#include "copies.h"
#include "fixtures.h"

/* What a case's set-up has made last. */
static cudaGraph_t graph;
static cudaGraphNode_t node;
static cudaGraphNode_t second_node;
static cudaGraphExec_t exec;
static cudaUserObject_t user_object;

static const Route upload = {PINNED, DEVICE, cudaMemcpyHostToDevice};
static const Route download = {DEVICE, PINNED, cudaMemcpyDeviceToHost};
static const cudaHostNodeParams host_work = {do_nothing, nullptr};

static cudaKernelNodeParams kernel_work() {
    return {reinterpret_cast<void *>(idle), dim3(1), dim3(1), 0, kernel_arguments, nullptr};
}

static cudaMemsetParams memset_work() {
    return {target(DEVICE), 64, 0, 1, 64, 1};
}

static cudaMemAllocNodeParams allocation_work() {
    return {pool_properties(), nullptr, 0, 64, nullptr};
}

static cudaGraph_t child_graph() {
    cudaGraph_t child = new_graph();
    cudaGraphAddEmptyNode(out<cudaGraphNode_t>(), child, nullptr, 0);
    return child;
}

/* The arguments that add `node` to a new `graph`. */
#define NEW_NODE &node, graph = new_graph(), nullptr, 0

static void kernel_node() {
    cudaGraphAddKernelNode(NEW_NODE, address_of(kernel_work()));
}

static void copy_node(const Route &route) {
    cudaGraphAddMemcpyNode1D(NEW_NODE, target(route.to), source(route.from), 64, route.kind);
}

static void memset_node() {
    cudaGraphAddMemsetNode(NEW_NODE, address_of(memset_work()));
}

static void host_node() {
    cudaGraphAddHostNode(NEW_NODE, &host_work);
}

static void child_node() {
    cudaGraphAddChildGraphNode(NEW_NODE, child_graph());
}

static void record_node() {
    cudaGraphAddEventRecordNode(NEW_NODE, new_event());
}

static void wait_node() {
    cudaGraphAddEventWaitNode(NEW_NODE, new_event());
}

static void *allocation_node() {
    cudaMemAllocNodeParams work = allocation_work();
    cudaGraphAddMemAllocNode(NEW_NODE, &work);
    return work.dptr;
}

static void allocation_and_free_nodes() {
    void *pointer = allocation_node();
    cudaGraphAddMemFreeNode(&second_node, graph, &node, 1, pointer);
}

static void two_nodes(size_t edges) {
    kernel_node();
    cudaGraphAddKernelNode(&second_node, graph, edges ? &node : nullptr, edges, address_of(kernel_work()));
}

static cudaGraphExec_t instantiated() {
    exec = nullptr;
    cudaGraphInstantiateWithFlags(&exec, graph, 0);
    return exec;
}

static cudaGraph_t cloned() {
    cudaGraph_t clone = nullptr;
    cudaGraphClone(&clone, graph);
    return clone;
}

static void whole_graph_cases() {
    CASE(cudaGraphCreate, out<cudaGraph_t>(), 0);
    for (auto build : {kernel_node, allocation_and_free_nodes}) {
        AFTER(build(), cudaGraphInstantiate, &exec, graph);
        AFTER(build(), cudaGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
        for (unsigned long long flags : {0, int{cudaGraphInstantiateFlagAutoFreeOnLaunch}}) {
            AFTER(build(), cudaGraphInstantiate, &exec, graph, flags);
            AFTER(build(), cudaGraphInstantiateWithFlags, &exec, graph, flags);
        }
        AFTER(build(), cudaGraphInstantiateWithParams, &exec, graph, out<cudaGraphInstantiateParams>());
        AFTER(build(), cudaGraphInstantiateWithParams, &exec, graph,
              address_of(cudaGraphInstantiateParams{cudaGraphInstantiateFlagUpload, own_stream()}));
        for (auto stream : {own_stream, default_stream}) {
            AFTER(build(), cudaGraphUpload, instantiated(), stream());
            AFTER(build(), cudaGraphLaunch, instantiated(), stream());
        }
        AFTER(build(), cudaGraphExecDestroy, instantiated());
        AFTER(build(), cudaGraphDestroy, graph);
    }
    AFTER(kernel_node(), cudaGraphClone, out<cudaGraph_t>(), graph);
    AFTER(kernel_node(), cudaGraphExecGetFlags, instantiated(), out<unsigned long long>());
    AFTER(kernel_node(), cudaGraphExecUpdate, instantiated(), graph, out<cudaGraphExecUpdateResultInfo>());
    AFTER(kernel_node(), cudaGraphExecUpdate, instantiated(), graph, &node, out<cudaGraphExecUpdateResult>());
    AFTER(kernel_node(), cudaGraphDebugDotPrint, graph, temporary_file(""), 0);
    CASE(cudaDeviceGraphMemTrim, 0);
    CASE(cudaDeviceGetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemHigh, out<size_t>());
    CASE(cudaDeviceSetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemHigh, out<size_t>());
}

static void structure_cases() {
    AFTER(kernel_node(), cudaGraphNodeFindInClone, &second_node, node, cloned());
    AFTER(kernel_node(), cudaGraphNodeGetType, node, out<cudaGraphNodeType>());
    AFTER(kernel_node(), cudaGraphGetNodes, graph, nullptr, out<size_t>());
    AFTER(kernel_node(), cudaGraphGetRootNodes, graph, nullptr, out<size_t>());
    AFTER(two_nodes(1), cudaGraphGetEdges, graph, nullptr, nullptr, AFTER_EDGE_DATA(out<size_t>()));
    AFTER(two_nodes(1), cudaGraphNodeGetDependencies, second_node, nullptr, AFTER_EDGE_DATA(out<size_t>()));
    AFTER(two_nodes(1), cudaGraphNodeGetDependentNodes, node, nullptr, AFTER_EDGE_DATA(out<size_t>()));
    AFTER(two_nodes(0), cudaGraphAddDependencies, graph, &node, &second_node, AFTER_EDGE_DATA(1));
    AFTER(two_nodes(1), cudaGraphRemoveDependencies, graph, &node, &second_node, AFTER_EDGE_DATA(1));
    AFTER(kernel_node(), cudaGraphDestroyNode, node);
    AFTER(kernel_node(), cudaGraphNodeSetEnabled, instantiated(), node, 0);
    AFTER(kernel_node(), cudaGraphNodeGetEnabled, instantiated(), node, out<unsigned>());
#if CUDART_VERSION >= 12030
    CASE(cudaGraphConditionalHandleCreate, out<cudaGraphConditionalHandle>(), new_graph());
#endif
}

static void kernel_node_cases() {
    FIRST_AND_LATER(cudaGraphAddKernelNode, NEW_NODE, address_of(kernel_work()));
    AFTER(kernel_node(), cudaGraphKernelNodeGetParams, node, out<cudaKernelNodeParams>());
    AFTER(kernel_node(), cudaGraphKernelNodeSetParams, node, address_of(kernel_work()));
    AFTER(kernel_node(), cudaGraphExecKernelNodeSetParams, instantiated(), node, address_of(kernel_work()));
    AFTER(two_nodes(0), cudaGraphKernelNodeCopyAttributes, node, second_node);
    AFTER(kernel_node(), cudaGraphKernelNodeGetAttribute, node, cudaKernelNodeAttributePriority,
          out<cudaKernelNodeAttrValue>());
    AFTER(kernel_node(), cudaGraphKernelNodeSetAttribute, node, cudaKernelNodeAttributePriority,
          out<cudaKernelNodeAttrValue>());
}

static void copy_node_cases() {
    for (const Route &route : {upload, download, Route{DEVICE, DEVICE, cudaMemcpyDefault}}) {
        auto row = [&] { return volume_copy(route, volumes[0], NO_ARRAY); };
        for (Arrays arrays : array_choices)
            if (can_take(route, arrays)) {
                auto box = [&] { return volume_copy(route, volumes[2], arrays); };
                CASE(cudaGraphAddMemcpyNode, NEW_NODE, address_of(box()));
                AFTER(copy_node(route), cudaGraphMemcpyNodeSetParams, node, address_of(box()));
            }
        CASE(cudaGraphAddMemcpyNode1D, NEW_NODE, target(route.to), source(route.from), 64, route.kind);
        AFTER(copy_node(route), cudaGraphMemcpyNodeGetParams, node, out<cudaMemcpy3DParms>());
        AFTER(copy_node(route), cudaGraphMemcpyNodeSetParams1D, node, target(route.to), source(route.from), 64,
              route.kind);
        AFTER(copy_node(route), cudaGraphExecMemcpyNodeSetParams, instantiated(), node, address_of(row()));
        AFTER(copy_node(route), cudaGraphExecMemcpyNodeSetParams1D, instantiated(), node, target(route.to),
              source(route.from), 64, route.kind);
    }
    AFTER(cudaGraphAddMemcpyNode(NEW_NODE, address_of(volume_copy(upload, volumes[2], TO_ARRAY))),
          cudaGraphMemcpyNodeGetParams, node, out<cudaMemcpy3DParms>());
}

static cudaGraphNode_t new_copy_node(const Route &route) {
    copy_node(route);
    return node;
}

static cudaGraphExec_t instantiated_copy(const Route &route) {
    copy_node(route);
    return instantiated();
}

/* Arguments are passed by reference, so `node` is read only after the other arguments have set it. */
static void symbol_node_cases() {
    FIRST_AND_LATER(cudaGraphAddMemcpyNodeToSymbol, NEW_NODE, symbol, source(PINNED), 64, 0, upload.kind);
    FIRST_AND_LATER(cudaGraphAddMemcpyNodeFromSymbol, NEW_NODE, target(PINNED), symbol, 64, 0, download.kind);
    FIRST_AND_LATER(cudaGraphMemcpyNodeSetParamsToSymbol, new_copy_node(upload), symbol, source(PINNED), 64, 0,
                    upload.kind);
    FIRST_AND_LATER(cudaGraphMemcpyNodeSetParamsFromSymbol, new_copy_node(download), target(PINNED), symbol, 64, 0,
                    download.kind);
    FIRST_AND_LATER(cudaGraphExecMemcpyNodeSetParamsToSymbol, instantiated_copy(upload), node, symbol, source(PINNED),
                    64, 0, upload.kind);
    FIRST_AND_LATER(cudaGraphExecMemcpyNodeSetParamsFromSymbol, instantiated_copy(download), node, target(PINNED),
                    symbol, 64, 0, download.kind);
    for (cudaMemcpyKind kind : within_device) {
        CASE(cudaGraphAddMemcpyNodeToSymbol, NEW_NODE, symbol, source(DEVICE), 64, 0, kind);
        CASE(cudaGraphAddMemcpyNodeFromSymbol, NEW_NODE, target(DEVICE), symbol, 64, 0, kind);
    }
}

static void other_node_cases() {
    void *pointer = nullptr;
    CASE(cudaGraphAddEmptyNode, NEW_NODE);
    CASE(cudaGraphAddMemsetNode, NEW_NODE, address_of(memset_work()));
    AFTER(memset_node(), cudaGraphMemsetNodeGetParams, node, out<cudaMemsetParams>());
    AFTER(memset_node(), cudaGraphMemsetNodeSetParams, node, address_of(memset_work()));
    AFTER(memset_node(), cudaGraphExecMemsetNodeSetParams, instantiated(), node, address_of(memset_work()));
    CASE(cudaGraphAddHostNode, NEW_NODE, &host_work);
    AFTER(host_node(), cudaGraphHostNodeGetParams, node, out<cudaHostNodeParams>());
    AFTER(host_node(), cudaGraphHostNodeSetParams, node, &host_work);
    AFTER(host_node(), cudaGraphExecHostNodeSetParams, instantiated(), node, &host_work);
    CASE(cudaGraphAddChildGraphNode, NEW_NODE, child_graph());
    AFTER(child_node(), cudaGraphChildGraphNodeGetGraph, node, out<cudaGraph_t>());
    AFTER(child_node(), cudaGraphExecChildGraphNodeSetParams, instantiated(), node, child_graph());
    CASE(cudaGraphAddEventRecordNode, NEW_NODE, new_event());
    AFTER(record_node(), cudaGraphEventRecordNodeGetEvent, node, out<cudaEvent_t>());
    AFTER(record_node(), cudaGraphEventRecordNodeSetEvent, node, new_event());
    AFTER(record_node(), cudaGraphExecEventRecordNodeSetEvent, instantiated(), node, new_event());
    CASE(cudaGraphAddEventWaitNode, NEW_NODE, new_event());
    AFTER(wait_node(), cudaGraphEventWaitNodeGetEvent, node, out<cudaEvent_t>());
    AFTER(wait_node(), cudaGraphEventWaitNodeSetEvent, node, new_event());
    AFTER(wait_node(), cudaGraphExecEventWaitNodeSetEvent, instantiated(), node, new_event());
    CASE(cudaGraphAddMemAllocNode, NEW_NODE, address_of(allocation_work()));
    AFTER(allocation_node(), cudaGraphMemAllocNodeGetParams, node, out<cudaMemAllocNodeParams>());
    AFTER(pointer = allocation_node(), cudaGraphAddMemFreeNode, &second_node, graph, &node, 1, pointer);
    AFTER(allocation_and_free_nodes(), cudaGraphMemFreeNodeGetParams, second_node, &pointer);
}

#if CUDART_VERSION >= 12020
/* `arrays` is for a memcpy node. */
static cudaGraphNodeParams *any_work(cudaGraphNodeType type, Arrays arrays = NO_ARRAY) {
    static cudaGraphNodeParams work = {};
    memset(static_cast<void *>(&work), 0, sizeof work);
    work.type = type;
    if (type == cudaGraphNodeTypeKernel)
        work.kernel = {reinterpret_cast<void *>(idle), dim3(1), dim3(1), 0, kernel_arguments};
    if (type == cudaGraphNodeTypeMemcpy)
        work.memcpy.copyParams = volume_copy(upload, volumes[0], arrays);
    if (type == cudaGraphNodeTypeMemset)
        work.memset = {target(DEVICE), 64, 0, 1, 64, 1};
    if (type == cudaGraphNodeTypeMemAlloc)
        work.alloc = {pool_properties(), nullptr, 0, 64};
    return &work;
}

#define NEW_ANY_NODE &node, graph = new_graph(), nullptr, AFTER_EDGE_DATA(0)

static void any_node_cases() {
    FIRST_AND_LATER(cudaGraphAddNode, NEW_ANY_NODE, any_work(cudaGraphNodeTypeKernel));
    CASE(cudaGraphAddNode, NEW_ANY_NODE, any_work(cudaGraphNodeTypeMemcpy, TO_ARRAY));
    CASE(cudaGraphAddNode, NEW_ANY_NODE, any_work(cudaGraphNodeTypeMemAlloc));
    AFTER(copy_node(upload), cudaGraphNodeSetParams, node, any_work(cudaGraphNodeTypeMemcpy, TO_ARRAY));
    for (cudaGraphNodeType type : {cudaGraphNodeTypeKernel, cudaGraphNodeTypeMemcpy, cudaGraphNodeTypeMemset}) {
        auto add = [&] { cudaGraphAddNode(NEW_ANY_NODE, any_work(type)); };
        CASE(cudaGraphAddNode, NEW_ANY_NODE, any_work(type));
        AFTER(add(), cudaGraphNodeSetParams, node, any_work(type));
        AFTER(add(), cudaGraphExecNodeSetParams, instantiated(), node, any_work(type));
#if CUDART_VERSION >= 13020
        AFTER(add(), cudaGraphNodeGetParams, node, any_work(cudaGraphNodeTypeEmpty));
#endif
    }
}
#endif

static void new_user_object() {
    cudaUserObjectCreate(&user_object, &kernel_argument, do_nothing, 1, cudaUserObjectNoDestructorSync);
}

static void user_object_cases() {
    CASE(cudaUserObjectCreate, &user_object, &kernel_argument, do_nothing, 1, cudaUserObjectNoDestructorSync);
    AFTER(new_user_object(), cudaUserObjectRetain, user_object);
    AFTER(new_user_object(), cudaUserObjectRelease, user_object);
    AFTER(new_user_object(), cudaGraphRetainUserObject, new_graph(), user_object);
    AFTER((new_user_object(), cudaGraphRetainUserObject(graph = new_graph(), user_object)), cudaGraphReleaseUserObject,
          graph, user_object);
}

static void graph_cases() {
    whole_graph_cases();
    structure_cases();
    kernel_node_cases();
    copy_node_cases();
    symbol_node_cases();
    other_node_cases();
#if CUDART_VERSION >= 12020
    any_node_cases();
#endif
    user_object_cases();
}

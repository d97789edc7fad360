"""usage: python3 graph_facts.py [GROUP]

Asks the driver about graphs that are built node by node. graph_facts.h100.txt has the answers.
"""

import ctypes
import time

import graph_nodes as nodes
import groups
from graph_nodes import Graph, generic, handles
from world import Bytes, MiB, made, out, quietly

AUTO_FREE, MOVE, NO_SYNC = 1, 1, 1


def say(label, *answers):
    print(f"{label}:", *answers, flush=True)


def read(address):
    word = out()
    return quietly("cuMemcpyDtoH_v2", word, address, 4) or hex(word.read())


def graph_memory():
    """Used, its peak, reserved, and its peak."""
    values = [out() for _ in range(4)]
    for attribute, value in enumerate(values):
        quietly("cuDeviceGetGraphMemAttribute", 0, attribute, value)
    return [value.read() // MiB for value in values]


def start_again():
    quietly("cuCtxSynchronize")
    quietly("cuDeviceGraphMemTrim", 0)
    for peak in (1, 3):
        quietly("cuDeviceSetGraphMemAttribute", 0, peak, out())


def edges():
    graph, other = Graph(), Graph()
    first, second, foreign = [each.empty() or each.last for each in (graph, graph, other)]

    def link(verb, source, target):
        return quietly(f"cuGraph{verb}Dependencies", graph, handles(source), handles(target), 1)

    say("no place for the node", quietly("cuGraphAddEmptyNode", 0, graph, 0, 0))
    say("no graph", quietly("cuGraphAddEmptyNode", out(), 0, 0, 0))
    say("a count without a list", quietly("cuGraphAddEmptyNode", out(), graph, 0, 1))
    say("a NULL dependency", graph.empty(0), graph.last)
    say("another graph's node", graph.empty(foreign), graph.last)
    say("one dependency twice", graph.empty(first, first), graph.node_count())
    say("an edge, and again", link("Add", first, second), link("Add", first, second))
    say("an edge to itself, and to another graph", link("Add", first, first), link("Add", first, foreign))
    say(
        "no edges",
        quietly("cuGraphAddDependencies", graph, 0, 0, 0),
        quietly("cuGraphRemoveDependencies", graph, 0, 0, 0),
    )
    say("a cycle", link("Add", second, first), graph.instantiate())
    say("removed, and again", link("Remove", second, first), link("Remove", second, first), graph.instantiate())
    count, listed = Bytes(("Q", 3)), Bytes(("Q", 7), ("Q", 7), ("Q", 7))
    result = quietly("cuGraphGetNodes", graph, listed, count)
    say("listed", result, count.read(), listed.read("3Q") == (first, second, 0))
    count = Bytes(("Q", 1))
    say("listed in part", quietly("cuGraphGetNodes", graph, listed, count), count.read())
    say("roots", quietly("cuGraphGetRootNodes", graph, 0, count), count.read())
    say("edges", quietly("cuGraphGetEdges", graph, 0, 0, count), count.read())
    clone = made("cuGraphClone", graph)
    say("in a clone", [quietly("cuGraphNodeFindInClone", out(), node, clone) for node in (first, foreign)])
    say("destroyed", quietly("cuGraphDestroyNode", first), graph.node_count(), quietly("cuGraphDestroyNode", 0))
    say("edges then", quietly("cuGraphGetEdges", graph, 0, 0, count), count.read(), graph.run())


def order():
    calls, graph, inner = [], Graph(), Graph()
    note = nodes.Callback(calls.append)
    last, first = [graph.host(note, number) or graph.last for number in (3, 1)]
    inner.host(note, 2)
    graph.child(inner, first)
    inner.host(note, 9, inner.last)
    quietly("cuGraphAddDependencies", graph, handles(graph.last), handles(last), 1)
    quietly("cuGraphDestroy", inner)
    say("host nodes and a child", graph.run(), calls)
    say("no function", graph.host(nodes.Callback(), 0))
    event = made("cuEventCreate", 0)
    graph = Graph()
    say("events", graph.add("EventRecordNode", [], event), graph.add("EventWaitNode", [graph.last], event), graph.run())
    say("no event", graph.add("EventRecordNode", [], 0), graph.add("EventWaitNode", [], 0))


def copies_and_memsets():
    memory, host, graph = made("cuMemAlloc_v2", 4096), out(), Graph()
    graph.memset(memory, 8, value=0x1234, element=2)
    fill = graph.last
    graph.copy(memory + 64, memory, 4, fill)
    graph.copy(host.value, memory + 64, 4, graph.last, to_type=nodes.ON_HOST, source_type=nodes.ON_DEVICE)
    say("a chain", graph.run(), hex(host.read()))
    changed = Bytes(*nodes.memset_fields(memory, 8, value=0x5678, element=2))
    say("changed in the graph", quietly("cuGraphMemsetNodeSetParams", fill, changed), graph.launch(), hex(host.read()))
    information = out()
    say("updated", quietly("cuGraphExecUpdate_v2", graph.exec, graph, information), graph.launch(), hex(host.read()))
    changed = Bytes(*nodes.memset_fields(memory, 8, value=0x9ABC, element=2))
    result = quietly("cuGraphExecMemsetNodeSetParams", graph.exec, fill, changed, nodes.context())
    say("changed in the executable", result, graph.launch(), hex(host.read()))
    say("as another type", quietly("cuGraphMemsetNodeSetParams", graph.last, changed))
    graph.empty()
    say(
        "updated with a node more",
        quietly("cuGraphExecUpdate_v2", graph.exec, graph, information),
        information.read("i"),
    )
    say("an element of 3", Graph().memset(memory, 1, element=3))
    say("a value too wide", Graph().memset(memory, 1, value=256))
    say("no width, no height", Graph().memset(memory, 0), Graph().memset(memory, 1, height=0))
    say("a narrow pitch", Graph().memset(memory, 8, height=2, pitch=4))
    say("misaligned", Graph().memset(memory + 1, 1, element=4))
    for label, address, size in (("NULL", 0, 4), ("past the end", memory, 8192), ("pageable", host.value, 4)):
        graph = Graph()
        say(f"a memset of {label}", graph.memset(address, size), graph.instantiate())
        graph = Graph()
        say(f"a copy to {label}", graph.copy(address, memory, size, to_type=nodes.ON_DEVICE), graph.instantiate())
    say("a copy of nothing", Graph().copy(memory, memory + 64, 0))
    say("no parameters", [Graph().add(kind, [], 0, nodes.context()) for kind in ("MemsetNode", "MemcpyNode")])
    say("no context", Graph().add("MemsetNode", [], Bytes(*nodes.memset_fields(memory, 4)), 0))
    say("no context", Graph().add("MemcpyNode", [], Bytes(*nodes.copy_fields(memory, memory + 64, 4)), 0))
    graph = Graph()
    graph.memset(memory, 4)
    say("freed before instantiation", quietly("cuMemFree_v2", memory), graph.instantiate())


def rows_in_an_executable():
    memory = made("cuMemAlloc_v2", MiB)

    def change(kind, graph, fields):
        parameters = Bytes(*fields)
        return graph.instantiate() or quietly(
            f"cuGraphExec{kind}NodeSetParams", graph.exec, graph.last, parameters, nodes.context()
        )

    for before, after in ((1, 1), (1, 2), (2, 1), (2, 2)):
        copying, setting = Graph(), Graph()
        copying.copy(memory, memory + 4096, 64, height=before)
        setting.memset(memory, 64, height=before, pitch=256)
        copy = change("Memcpy", copying, nodes.copy_fields(memory + 1024, memory + 4096, 64, height=after))
        memset = change("Memset", setting, nodes.memset_fields(memory + 1024, 64, height=after, pitch=256))
        say(f"a copy and a memset from {before} rows to {after}", copy, memset)


def kernels():
    function, kernel, graph = nodes.function(), nodes.library_kernel(), Graph()
    say("a function", graph.kernel(func=function))
    say("a library's kernel", graph.kernel(kern=kernel))
    say("in the first version", graph.add("KernelNode", [], Bytes(*nodes.kernel_fields(func=function))))
    say("launched", graph.run())
    changed = Bytes(*nodes.kernel_fields(func=function, grid=2))
    say("changed", quietly("cuGraphKernelNodeSetParams_v2", graph.last, changed))
    say("in the executable", quietly("cuGraphExecKernelNodeSetParams_v2", graph.exec, graph.last, changed))
    say("neither", graph.kernel())
    say("no threads, too many", graph.kernel(func=function, threads=0), graph.kernel(func=function, threads=2048))
    say("no grid, too much shared memory", graph.kernel(func=function, grid=0), graph.kernel(func=function, shared=MiB))
    say("no parameters", graph.add("KernelNode_v2", [], 0))


def allocation_nodes():
    graph = Graph()
    say("of nothing", graph.allocate(0), graph.address == 7)
    say("of too much", graph.allocate(1 << 50), graph.address == 7, graph.last)
    say("of no type", graph.allocate(MiB, kind=0))
    say("to be shared", graph.allocate(MiB, handle_types=1))
    say("in no place, on no device", graph.allocate(MiB, location=(0, 0)), graph.allocate(MiB, location=(1, 99)))
    say("no parameters", graph.add("MemAllocNode", [], 0))
    graph = Graph()
    say("one", graph.allocate(MiB), graph.address % (2 * MiB))
    allocation, address = graph.last, graph.address
    say("a memset past its end", graph.memset(address, 64 * MiB, allocation))
    say("a free of NULL, inside it", graph.free(0, allocation), graph.free(address + 512, allocation))
    say(
        "a free of other memory",
        [graph.free(made(*how), allocation) for how in (("cuMemAlloc_v2", 64), ("cuMemAllocAsync", 64, 0))],
    )
    say("a free that is not after it", graph.free(address))
    say("a free, and again", graph.free(address, allocation), graph.free(address, allocation))
    say("a free in another graph then", Graph().free(address))
    say("cloned, as a child", quietly("cuGraphClone", out(), graph), Graph().child(graph))
    graph.empty(allocation)
    result = quietly("cuGraphRemoveDependencies", graph, handles(allocation), handles(graph.last), 1)
    say("less an edge, less a node", result, quietly("cuGraphDestroyNode", graph.last))
    say("instantiated twice", graph.instantiate(), graph.instantiate(), graph.launch(), graph.launch())
    say(
        "changed", quietly("cuGraphNodeSetParams", allocation, generic(nodes.ALLOCATION, *nodes.allocation_fields(MiB)))
    )


def memory_that_outlives_a_launch():
    graph, freeing = Graph(), Graph()
    graph.allocate(40 * MiB)
    graph.memset(graph.address, 1, graph.last, value=0xABCD, element=4)
    say("before a launch", graph.instantiate(), graph_memory(), quietly("cuMemFree_v2", graph.address))
    say("uploaded", quietly("cuGraphUpload", graph.exec, 0), graph_memory())
    say("launched", graph.launch(), graph_memory(), read(graph.address))
    say("again", graph.launch())
    say("freed, and launched", quietly("cuMemFreeAsync", graph.address, 0), graph.launch())
    say("freed by another graph", freeing.free(graph.address), freeing.run(), graph_memory())
    say("that again", freeing.launch())
    say("a second such graph", Graph().free(graph.address))
    say("a free in the first then", graph.free(graph.address, graph.last))
    say("trimmed", quietly("cuDeviceGraphMemTrim", 0), graph_memory())
    say("launched and trimmed", graph.launch(), quietly("cuDeviceGraphMemTrim", 0), graph_memory())
    quietly("cuMemFree_v2", graph.address)
    quietly("cuGraphExecDestroy", graph.exec)
    say("freeing on launch", graph.instantiate(AUTO_FREE), graph.launch(), graph.launch(), graph_memory())
    quietly("cuGraphExecDestroy", graph.exec)
    quietly("cuGraphDestroy", graph)
    say("without its graph", read(graph.address), quietly("cuMemFree_v2", graph.address))
    start_again()
    say("at the end", graph_memory())


def attributes():
    say("unknown", quietly("cuDeviceGetGraphMemAttribute", 0, 4, out()))
    say("on no device", quietly("cuDeviceGetGraphMemAttribute", 99, 0, out()))
    say("no place", quietly("cuDeviceGetGraphMemAttribute", 0, 0, 0), quietly("cuDeviceSetGraphMemAttribute", 0, 1, 0))
    say("set to 0", [quietly("cuDeviceSetGraphMemAttribute", 0, attribute, out()) for attribute in range(5)])
    say("set to 1", quietly("cuDeviceSetGraphMemAttribute", 0, 1, Bytes(("Q", 1))))


def memory_that_is_used_again():
    for is_ordered in (True, False):
        for sizes in ((64, 64), (128, 64), (64, 128), (64, 128, 192), (1, 1), (20, 20, 20)):
            graph, addresses = Graph(), []
            for size in sizes:
                graph.allocate(size * MiB, *([graph.last] if addresses and is_ordered else []))
                graph.free(graph.address, graph.last)
                addresses.append(graph.address)
            places = [(address - addresses[0]) // MiB for address in addresses]
            say(f"{sizes} {'in turn' if is_ordered else 'side by side'}", graph.run(), graph_memory()[2], places)
            start_again()


def any_node():
    memory, graph, calls = made("cuMemAlloc_v2", 64), Graph(), []
    note, allocation = nodes.Callback(calls.append), generic(nodes.ALLOCATION, *nodes.allocation_fields(MiB))
    say("allocation", graph.add_any(allocation))
    address, context, inner = allocation.read("17Q")[-1], ("Q", nodes.context()), Graph()
    for kind, fields in (
        (nodes.MEMSET, [*nodes.memset_fields(address, 4, value=9), context]),
        (nodes.COPY, [("Q", 0), context, *nodes.copy_fields(memory, address, 4)]),
        (nodes.KERNEL, nodes.kernel_fields(func=nodes.function())),
        (nodes.HOST, nodes.host_fields(note, 5)),
        (nodes.CHILD, [("Q", inner)]),
        (nodes.EMPTY, []),
        (nodes.FREE, [("Q", address)]),
    ):
        found = out()
        result = graph.add_any(generic(kind, *fields), graph.last)
        say(f"type {kind}", result, quietly("cuGraphNodeGetType", graph.last, found), found.read())
    say("launched", graph.run(), read(memory), calls)
    say("of no type, no parameters", graph.add_any(generic(99)), graph.add_any(0))
    say(
        "reserved bytes",
        graph.add_any(Bytes(("i", nodes.EMPTY), ("i", 1))),
        graph.add_any(generic(nodes.EMPTY, ("Q", 1))),
    )
    say("no context", graph.add_any(generic(nodes.MEMSET, *nodes.memset_fields(memory, 4))))
    inner, outer = Graph(), Graph()
    inner.allocate(40 * MiB)
    say("a child with memory, moved", outer.add_any(generic(nodes.CHILD, ("Q", inner), ("i", MOVE))))
    say("then by itself", inner.instantiate(), quietly("cuGraphDestroy", inner), inner.allocate(MiB))
    say("launched", outer.run(), graph_memory()[0], outer.launch())


def user_objects():
    ended = []
    end = nodes.Callback(ended.append)

    def create(number, count=1, flags=NO_SYNC, destructor=end):
        made_object = out()
        return quietly("cuUserObjectCreate", made_object, number, destructor, count, flags), made_object.read()

    def settled():
        quietly("cuCtxSynchronize")
        time.sleep(0.1)
        return ended

    say("no count, no flags", create(1, count=0)[0], create(1, flags=0)[0], create(1, destructor=nodes.Callback())[0])
    _, first = create(1)
    say("by none", quietly("cuUserObjectRetain", first, 0), quietly("cuUserObjectRelease", first, 0))
    say("retained", quietly("cuUserObjectRetain", first, 2), quietly("cuUserObjectRelease", first, 2), settled())
    say("released", quietly("cuUserObjectRelease", first, 1), settled())
    graph, (_, second), (_, third) = Graph(), create(2), create(3)
    graph.empty()
    say("moved", quietly("cuGraphRetainUserObject", graph, second, 1, MOVE))
    say(
        "with odd flags, by none",
        [quietly("cuGraphRetainUserObject", graph, third, *rest) for rest in ((1, 2), (0, 0))],
    )
    say("shared", quietly("cuGraphRetainUserObject", graph, third, 2, 0), quietly("cuUserObjectRelease", third, 1))
    say("given up", quietly("cuGraphReleaseUserObject", graph, third, 2), settled())
    say("the executable has it", graph.run(), quietly("cuGraphDestroy", graph), settled())
    say("until its end", quietly("cuGraphExecDestroy", graph.exec), settled())
    say("NULL", quietly("cuUserObjectRetain", 0, 1), quietly("cuUserObjectRelease", 0, 1))


def in_a_capture():
    stream, memory = made("cuStreamCreate", 1), made("cuMemAlloc_v2", 64)
    quietly("cuStreamBeginCapture_v2", stream, 0)
    quietly("cuMemsetD8Async", memory, 1, 4, stream)
    handle, listed, count, graph = out(), out(), out(), Graph()
    say("asked", quietly("cuStreamGetCaptureInfo_v2", stream, out(), 0, handle, listed, count), count.read())
    graph.value = handle.read()
    say("added", graph.memset(memory, 2, ctypes.c_uint64.from_address(listed.read()).value, value=2))
    say("followed", quietly("cuStreamUpdateCaptureDependencies", stream, handles(graph.last), 1, 1))
    quietly("cuMemsetD8Async", memory, 3, 1, stream)
    say("ended", quietly("cuStreamEndCapture", stream, handle), graph.node_count(), graph.run(), read(memory))
    quietly("cuGraphGetEdges", graph, 0, 0, count)
    say("edges", count.read())
    quietly("cuStreamBeginCapture_v2", stream, 0)
    other = Graph()
    say("in another graph", other.allocate(MiB), other.memset(memory, 4), other.kernel(kern=nodes.library_kernel()))
    say("asked for its context", quietly("cuStreamGetCtx_v2", stream, out(), out()))
    say("asked for graph memory", quietly("cuDeviceGetGraphMemAttribute", 0, 0, out()))
    say("ended", quietly("cuStreamEndCapture", stream, handle))


def beside_a_blocking_capture():
    stream = made("cuStreamCreate", 0)
    quietly("cuStreamBeginCapture_v2", stream, 0)
    say("the default streams' contexts", [quietly("cuStreamGetCtx_v2", each, out(), out()) for each in (1, 2)])
    say("ended", quietly("cuStreamEndCapture", stream, out()))


def without_a_context():
    memory, kernel, context, graph = made("cuMemAlloc_v2", 64), nodes.library_kernel(), nodes.context(), Graph()
    quietly("cuCtxSetCurrent", 0)
    say("empty, host, child", graph.empty(), graph.host(nodes.Callback(print), 0), graph.child(Graph()))
    say("allocation, free", graph.allocate(MiB), graph.free(graph.address, graph.last))
    say("memset", [graph.add("MemsetNode", [], Bytes(*nodes.memset_fields(memory, 4)), each) for each in (context, 0)])
    say("kernel", graph.kernel(kern=kernel))
    say("graph memory", quietly("cuDeviceGetGraphMemAttribute", 0, 0, out()))
    say("user object", quietly("cuUserObjectCreate", out(), 0, nodes.Callback(print), 1, NO_SYNC))


groups.run(
    edges,
    order,
    copies_and_memsets,
    rows_in_an_executable,
    kernels,
    allocation_nodes,
    memory_that_outlives_a_launch,
    attributes,
    memory_that_is_used_again,
    any_node,
    user_objects,
    in_a_capture,
    beside_a_blocking_capture,
    without_a_context,
)

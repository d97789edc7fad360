"""The calls that add each kind of node to a graph, for the questions in graph_facts.py."""

import ctypes

import groups  # noqa: F401
from world import Bytes, made, out, quietly

KERNEL, COPY, MEMSET, HOST, CHILD, EMPTY, WAIT, RECORD, ALLOCATION, FREE = 0, 1, 2, 3, 4, 5, 6, 7, 10, 11
ON_HOST, ON_DEVICE, UNIFIED = 1, 2, 4
PTX = b".version 7.5\n.target sm_75\n.address_size 64\n.visible .entry k()\n{\nret;\n}\n"
Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def context():
    return made("cuCtxGetCurrent")


def function():
    return made("cuModuleGetFunction", made("cuModuleLoadData", ctypes.c_char_p(PTX)), ctypes.c_char_p(b"k"))


def library_kernel():
    library = made("cuLibraryLoadData", ctypes.c_char_p(PTX), 0, 0, 0, 0, 0, 0)
    return made("cuLibraryGetKernel", library, ctypes.c_char_p(b"k"))


def handles(*values):
    return Bytes(*(("Q", value) for value in values)) if values else 0


def allocation_fields(size, kind=1, handle_types=0, location=(1, 0)):
    pool = [("i", kind), ("i", handle_types), ("i", location[0]), ("i", location[1]), *[("Q", 0)] * 9]
    return [*pool, ("Q", 0), ("Q", 0), ("Q", size), ("Q", 7)]


def memset_fields(address, width, value=0, element=1, height=1, pitch=0):
    return [("Q", address), ("Q", pitch), ("I", value), ("I", element), ("Q", width), ("Q", height)]


def copy_fields(to, source, size, to_type=UNIFIED, source_type=UNIFIED, height=1):
    def end(address, kind):
        place = [("Q", address), ("Q", 0)] if kind == ON_HOST else [("Q", 0), ("Q", address)]
        return [*[("Q", 0)] * 4, ("Q", kind), *place, ("Q", 0), ("Q", 0), ("Q", size), ("Q", height)]

    return [*end(source, source_type), *end(to, to_type), ("Q", size), ("Q", height), ("Q", 1)]


def kernel_fields(func=0, kern=0, threads=1, grid=1, shared=0):
    shape = [("I", number) for number in (grid, 1, 1, threads, 1, 1, shared)]
    return [("Q", func), *shape, ("Q", 0), ("Q", 0), ("Q", kern), ("Q", 0)]


def host_fields(callback, data=0):
    return [("Q", ctypes.cast(callback, ctypes.c_void_p).value or 0), ("Q", data)]


def generic(kind, *fields):
    return Bytes(("i", kind), ("i", 0), ("Q", 0), *fields)


class Graph:
    """Each method that adds a node returns the result, and leaves the node in `last`."""

    def __init__(self):
        self.value, self.last, self.address, self.exec = made("cuGraphCreate", 0), None, None, None

    def add(self, kind, after, *arguments):
        node = Bytes(("Q", 7))
        result = quietly(f"cuGraphAdd{kind}", node, self, handles(*after), len(after), *arguments)
        self.last = node.read()
        return result

    def add_any(self, parameters, *after):
        return self.add("Node", after, parameters)

    def empty(self, *after):
        return self.add("EmptyNode", after)

    def allocate(self, size, *after, **properties):
        parameters = Bytes(*allocation_fields(size, **properties))
        result = self.add("MemAllocNode", after, parameters)
        self.address = parameters.read("15Q")[-1]
        return result

    def free(self, address, *after):
        return self.add("MemFreeNode", after, address)

    def memset(self, address, width, *after, **shape):
        return self.add("MemsetNode", after, Bytes(*memset_fields(address, width, **shape)), context())

    def copy(self, to, source, size, *after, **types):
        return self.add("MemcpyNode", after, Bytes(*copy_fields(to, source, size, **types)), context())

    def kernel(self, *after, **fields):
        return self.add("KernelNode_v2", after, Bytes(*kernel_fields(**fields)))

    def host(self, callback, data, *after):
        return self.add("HostNode", after, Bytes(*host_fields(callback, data)))

    def child(self, graph, *after):
        return self.add("ChildGraphNode", after, graph)

    def instantiate(self, flags=0):
        executable = out()
        result = quietly("cuGraphInstantiateWithFlags", executable, self, flags)
        self.exec = self.exec if result else executable.read()
        return result

    def launch(self):
        return quietly("cuGraphLaunch", self.exec, 0) or quietly("cuCtxSynchronize")

    def run(self):
        return self.instantiate() or self.launch()

    def node_count(self):
        count = out()
        quietly("cuGraphGetNodes", self, 0, count)
        return count.read()

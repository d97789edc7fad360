"""usage: python3 precedence_facts.py [GROUP]

Asks the driver which error wins when a call is wrong in two ways. precedence_facts.h100.txt has an H100's answers.
"""

import itertools

import groups
from world import DEVICE, HOST, HOST_NUMA, Bytes, MiB, made, out, quietly

PTX = b""".version 6.0
.target sm_50
.address_size 64
.global .attribute(.managed) .align 4 .b8 common[8];
.global .align 4 .b8 table[24];
.visible .entry idle(){ret;}"""
NEAREST_NUMA, RELAXED = 4, 2


def in_each_state(title, symbol, *arguments, takes_stream=True):
    """Prints the result as it is, with no context, in a capture and in a broken one; and how each capture ends."""

    def call(stream):
        return quietly(symbol, *arguments, *[stream] * takes_stream)

    stream, context = made("cuStreamCreate", 1), made("cuCtxGetCurrent")
    results = [call(stream)]
    quietly("cuCtxSetCurrent", 0)
    results.append(call(0))
    quietly("cuCtxSetCurrent", context)
    for is_broken in (False, True):
        quietly("cuStreamBeginCapture_v2", stream, RELAXED)
        if is_broken:
            quietly("cuStreamSynchronize", stream)
        results.append((call(stream), quietly("cuStreamEndCapture", stream, out())))
    quietly("cuCtxSynchronize")
    print(f"{symbol}, {title}:", *results)


def prefetching():
    address = made("cuMemAllocManaged", 4 * MiB, 1)
    for place, number, size in itertools.product((DEVICE, HOST, HOST_NUMA, NEAREST_NUMA), (0, 99), (0, 1)):
        title = f"{size} to {place} {number}"
        in_each_state(title, "cuMemPrefetchAsync_v2", address, size, place | number << 32, 0)
    for place in (DEVICE, HOST, HOST_NUMA, NEAREST_NUMA):
        quietly("cuMemPrefetchAsync_v2", address, 4 * MiB, place, 0, 0)
        quietly("cuCtxSynchronize")
        answer = out()
        result = quietly("cuMemRangeGetAttribute", answer, 4, 7, address, 4 * MiB)
        print(f"the type of the last prefetch, to {place}:", result, answer.read("i"))


def libraries():
    for title, library in (("null", 0), ("loaded", made("cuLibraryLoadData", PTX, 0, 0, 0, 0, 0, 0))):
        in_each_state(title, "cuLibraryGetModule", out(), library, takes_stream=False)
        lookups = ("cuLibraryGetGlobal", "cuLibraryGetManaged"), (b"table", b"common", b"missing", 0)
        for symbol, name in itertools.product(*lookups):
            in_each_state(f"{title} {name}", symbol, out(), out(), library, name, takes_stream=False)


def batches():
    address = made("cuMemAlloc_v2", MiB)
    array = made("cuArrayCreate_v2", Bytes(("Q", 64), ("Q", 8), ("i", 1), ("i", 1)))
    sound = 1, address + 4096, 32, 4, 0
    operands = {
        "sound": (1, address, 32, 4, 0),
        "short rows": (1, address, 2, 4, 0),
        "low layers": (1, address, 32, 1, 0),
        "null": (1, 0, 32, 4, 0),
        "past the end": (1, address + MiB - 1, 32, 4, 0),
        "no such type": (3, address, 32, 4, 0),
        "array": (2, array, 0, 0, 0),
        "past the array": (2, array, 60, 0, 0),
    }
    for name, operand in operands.items():
        for end, fields in (("from", operand + sound), ("to", sound + operand)):
            operation = Bytes(*(("Q", field) for field in (*fields, 16, 2, 1)), ("i", 1), ("i", 0))
            in_each_state(f"{end} {name}", "cuMemcpy3DBatchAsync_v2", 1, operation, 0)


groups.run(prefetching, libraries, batches)

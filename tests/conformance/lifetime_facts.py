"""usage: python3 lifetime_facts.py [GROUP]

Asks the driver how long memory stays taken, and about contexts, hints and PTX. lifetime_facts.h200.txt has the answers.
"""

import ctypes
import os
import subprocess
import sys

import groups
from memory import by_value
from world import Bytes, MiB, made, out, quietly

THRESHOLD, DESCRIPTOR = 4, 1
INFO_LOG, INFO_LOG_SIZE = 3, 4
HEADER = ".version 7.5\n.target sm_75\n.address_size 64\n"


def free_and_total():
    free, total = out(), out()
    quietly("cuMemGetInfo_v2", free, total)
    return free.read(), total.read()


def say_held(label, free_before):
    print(f"{label}: {(free_before - free_and_total()[0]) // MiB} MiB held", flush=True)


def a_free_that_nothing_has_waited_for():
    _, total = free_and_total()
    pool = made("cuDeviceGetMemPool", 0)
    quietly("cuMemPoolSetAttribute", pool, THRESHOLD, Bytes(("Q", 2**64 - 1)))
    quietly("cuMemFreeAsync", made("cuMemAllocAsync", total * 7 // 10, 0), 0)
    print("31% of the card, after a queued free of 70%:", quietly("cuMemAlloc_v2", out(), total * 31 // 100))
    quietly("cuCtxSynchronize")
    print("and after a synchronization:", quietly("cuMemAlloc_v2", out(), total * 31 // 100))


def an_exported_descriptor():
    before, descriptor = free_and_total()[0], out()
    handle = made(
        "cuMemCreate", 256 * MiB, Bytes(("i", 1), ("i", DESCRIPTOR), ("i", 1), ("i", 0), ("Q", 0), ("Q", 0)), 0
    )
    quietly("cuMemExportToShareableHandle", descriptor, handle, DESCRIPTOR, 0)
    quietly("cuMemRelease", handle)
    say_held("released, with its descriptor open", before)
    os.close(descriptor.read() & 0xFFFFFFFF)
    say_held("closed", before)


def importer():
    token = Bytes(*(("B", byte) for byte in bytes.fromhex(input("started\n"))))
    address = made("cuIpcOpenMemHandle_v2", by_value(token), 1)
    input("open\n")
    quietly("cuIpcCloseMemHandle", address)
    input("closed\n")


def an_open_import():
    command = [sys.executable, "-B", "-u", __file__, "importer"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:

        def tell(line):
            print(line, file=other.stdin, flush=True)
            other.stdout.readline()

        other.stdout.readline()
        before, token = free_and_total()[0], ctypes.create_string_buffer(64)
        address = made("cuMemAlloc_v2", 256 * MiB)
        quietly("cuIpcGetMemHandle", ctypes.addressof(token), address)
        tell(token.raw.hex())
        quietly("cuMemFree_v2", address)
        say_held("freed, while another process has it open", before)
        tell("")
        say_held("closed there", before)
        tell("")


def a_hint_right_behind_a_reservation():
    for size in (32 * MiB, 128 * MiB, 2048 * MiB):
        first = made("cuMemAddressReserve", size, 0, 0, 0)
        second = made("cuMemAddressReserve", size, 0, first + size, 0)
        print(f"behind {size // MiB} MiB:", second == first + size)


def a_deep_stack_of_contexts():
    first = made("cuCtxGetCurrent")
    second = made("cuCtxCreate_v2", 0, 0)
    pushed = [second] + [first if depth % 3 else second for depth in range(40)]
    for context in pushed[1:]:
        quietly("cuCtxPushCurrent_v2", context)
    print("popped in order:", [made("cuCtxPopCurrent_v2") for _ in pushed] == pushed[::-1])
    print("back at the first:", made("cuCtxGetCurrent") == first)


def ptx():
    texts = {
        "a kernel": HEADER + ".visible .entry k()\n{\nret;\n}\n",
        "a name on a line of its own": HEADER
        + "// {\n.extern .func (.param .b32 r)\nvprintf\n(.param .b64 a, .param .b64 b);",
        "initializers": HEADER + "/* } */ .global .u32 a[2][1] = {{1}, {2}};\n",
        "nothing": HEADER,
        "a stray word": HEADER + "bogus\n",
        "an open brace": HEADER + ".visible .entry k(){ret;",
    }
    for label, text in texts.items():
        image, log = ctypes.create_string_buffer(text.encode()), ctypes.create_string_buffer(b"x" * 63)
        options = (ctypes.c_int * 2)(INFO_LOG_SIZE, INFO_LOG)
        values = (ctypes.c_uint64 * 2)(len(log), ctypes.addressof(log))
        arguments = (ctypes.addressof(image), 2, ctypes.addressof(options), ctypes.addressof(values))
        print(f"{label}: {quietly('cuModuleLoadDataEx', out(), *arguments)}, with a log of {values[0]}: {log.value}")


if sys.argv[1:] == ["importer"]:
    groups.run(importer)
else:
    groups.run(
        a_free_that_nothing_has_waited_for,
        an_exported_descriptor,
        an_open_import,
        a_hint_right_behind_a_reservation,
        a_deep_stack_of_contexts,
        ptx,
    )

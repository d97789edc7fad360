"""usage: python3 loading_facts.py [GROUP]

Asks about the driver's log, and the runtime's functions for libraries. loading_facts.h100.txt has an H100's answers.
"""

import ctypes

import groups
from world import Bytes, made, out, quietly, to_c

PTX = b""".version 7.0\n.target sm_75\n.address_size 64
.visible .global .u32 counter;\n.visible .global .attribute(.managed) .u64 shared;\n.visible .entry idle(){ret;}"""
runtime = ctypes.CDLL("libcudart.so.13")


def ask(name, *arguments):
    function = getattr(runtime if name.startswith("cuda") else ctypes.CDLL("libcuda.so.1"), name)
    status = function(*(to_c(getattr(argument, "value", argument)) for argument in arguments))
    print(f"{name}({', '.join(str(getattr(argument, 'text', argument))[:12] for argument in arguments)}) = {status}")


def log():
    listen = ctypes.CFUNCTYPE(None)(lambda: None)
    listener = Bytes(text="listener")
    listener.value = ctypes.cast(listen, ctypes.c_void_p).value
    for prefix in ("cu", "cuda"):
        handle, place, text, size = out(), out(), out(), Bytes(("Q", 200))
        ask(f"{prefix}LogsRegisterCallback", listener, 0, handle)
        handle.value, handle.text = handle.read(), "handle"
        ask(f"{prefix}LogsUnregisterCallback", handle)
        ask(f"{prefix}LogsCurrent", place, 0)
        ask(f"{prefix}LogsDumpToMemory", place, text, size, 0)
        print("it wrote", size.read())
        ask(f"{prefix}LogsRegisterCallback", listener, 0, 0)
        ask(f"{prefix}LogsRegisterCallback", 0, 0, out())
        ask(f"{prefix}LogsUnregisterCallback", 0)
        ask(f"{prefix}LogsCurrent", 0, 0)
        ask(f"{prefix}LogsCurrent", place, 1)
        ask(f"{prefix}LogsDumpToMemory", place, 0, Bytes(("Q", 200)), 0)
        ask(f"{prefix}LogsDumpToMemory", place, text, 0, 0)


def libraries():
    library, kernel, address, size = out(), out(), out(), out()
    ask("cudaLibraryLoadFromFile", out(), b"absent.ptx", 0, 0, 0, 0, 0, 0)
    ask("cudaLibraryLoadData", library, PTX, 0, 0, 0, 0, 0, 0)
    library.value, library.text = library.read(), "library"
    ask("cudaLibraryGetKernel", out(), library, b"absent")
    ask("cudaLibraryGetKernel", kernel, library, b"idle")
    kernel.value, kernel.text = kernel.read(), "kernel"
    for function, name in (("Global", b"counter"), ("Global", b"absent"), ("Managed", b"shared")):
        ask(f"cudaLibraryGet{function}", address, size, library, name)
        print("its size is", size.read())
    for shared_bytes, device in ((65536, 0), (1 << 20, 0), (1024, 99)):
        ask("cudaKernelSetAttributeForDevice", kernel, 8, shared_bytes, device)
    print("it may have", made("cuKernelGetAttribute", 8, kernel, 0))
    print("a launch =", quietly("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 65536, 0, 0, 0))
    ask("cudaDeviceSynchronize")
    ask("cudaLibraryUnload", library)


groups.run(log, libraries)

"""Asks the NCCL that comes with PyTorch for a buffer, and for half as much if it is refused. It needs a GPU."""

import ctypes
import importlib.resources

nccl = ctypes.CDLL(str(importlib.resources.files("nvidia.nccl") / "lib/libnccl.so.2"))
buffer = ctypes.c_void_p()
size = 1 << 30
while nccl.ncclMemAlloc(ctypes.byref(buffer), ctypes.c_size_t(size)) != 0:
    size //= 2
    if not size:
        raise MemoryError("NCCL has no buffer of any size")
nccl.ncclMemFree(buffer)

"""Ten times, puts cufault on this thread's core and makes calls there. Prints how often cufault then left.

The core is idle when cufault wakes, so the scheduler has no reason of its own to move it.
"""

import ctypes
import os
import time
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
cufault = os.getppid()
allowed = os.sched_getaffinity(cufault)
shared, *others = allowed


def core_of_cufault():
    return int(Path(f"/proc/{cufault}/stat").read_text().rpartition(")")[2].split()[36])


def leaves():
    while core_of_cufault() != shared:
        os.sched_setaffinity(cufault, {shared})
        time.sleep(0.005)
    os.sched_setaffinity(cufault, allowed)
    os.sched_setaffinity(0, {shared})
    for _ in range(2000):
        assert cuda.cuDeviceGetAttribute(ctypes.byref(ctypes.c_int()), 1, 0) == 0
    os.sched_setaffinity(0, others)
    for _ in range(100):
        if core_of_cufault() != shared:
            return True
        time.sleep(0.002)
    return False


assert cuda.cuInit(0) == 0
print(sum(leaves() for _ in range(10)))
while os.sched_getaffinity(cufault) != allowed:  # It has to be free to use them all again.
    time.sleep(0.005)

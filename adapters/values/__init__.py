"""Computes PyTorch's operators on the CPU, where the simulator would leave their outputs as they were.

    y = x @ w      registration.py   has put a kernel of ours in front of the CUDA one
                   operators.py      lets the CUDA one run, so the allocations and the launches are the real ones
                   computation.py    then runs the CPU's on the simulator's own bytes, or marks y as not computed

core/session/sim_values.h has the simulator's side. This package is imported together with torch, and acts only once
the program starts CUDA.
"""

from __future__ import annotations

import atexit
import ctypes
import os

import torch

from .. import frameworks, native
from ..notes import guarded
from . import registration

OMP_PAUSE_SOFT = 1


def _end_cpu_threads() -> None:
    """On a GPU they might never have started, and a fork's first parallel loop would wait for them for ever."""
    pause = getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)
    if pause:
        pause(OMP_PAUSE_SOFT)


@guarded
def _start() -> None:
    if not native.start_values():
        return
    frameworks.cache_of("torch").trace(native.tensor_made, native.tensor_freed)  # type: ignore[attr-defined]
    registration.start()
    os.register_at_fork(before=_end_cpu_threads)
    atexit.register(native.prepare_for_exit)


if hasattr(torch._C, "_cuda_init"):
    torch.cuda._lazy_call(_start)

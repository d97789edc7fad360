"""Computes PyTorch's operators on the CPU, where the simulator would leave their outputs as they were.

    y = x @ w      registration.py   has put a kernel of ours in front of the CUDA one
                   operators.py      lets the CUDA one run, so the allocations and the launches are the real ones
                   computation.py    then runs the CPU's on the simulator's own bytes, or marks y as not computed

core/session/sim_values.h has the simulator's side. This package is imported together with torch, and acts only once
the program starts CUDA.
"""

from __future__ import annotations

import atexit
import os

import torch

from .. import frameworks, native
from ..notes import guarded
from . import registration


def _use_one_cpu_thread() -> None:
    """A fork lacks the threads that our computing has started, and its first parallel loop would wait for them."""
    torch.set_num_threads(1)


@guarded
def _start() -> None:
    if not native.start_values():
        return
    frameworks.cache_of("torch").trace(native.tensor_made, native.tensor_freed)  # type: ignore[attr-defined]
    registration.start()
    os.register_at_fork(after_in_child=_use_one_cpu_thread)
    atexit.register(native.prepare_for_exit)


if hasattr(torch._C, "_cuda_init"):
    torch.cuda._lazy_call(_start)

"""Puts our kernel in front of each CUDA kernel, in PyTorch's dispatcher.

A dispatch mode would hold for one thread, change what torch.compile does, and see an operator but not those inside it.
"""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .. import native
from ..notes import guarded
from .host_only import HOST_ONLY, HostOnly
from .operators import Fill, Operator, WithNumberOnDevice
from .reads import AsksItsKernels, Copy, Item, LinalgCheck, SizedByValues

core = torch._C
CUDA, BACKEND_SELECT = core.DispatchKey.CUDA, core.DispatchKey.BackendSelect

# They launch kernels or read values themselves, though the dispatcher has one implementation for all devices.
COMPOSITES = ("copy_", "_linalg_check_errors", "conj_physical_", "ldexp.Tensor", "ldexp.out", "ldexp_")

# They have a CUDA kernel, and give no element a value.
WITHOUT_VALUES = frozenset(
    """empty empty_strided _efficientzerotensor resize_ set_ record_stream is_set_to view as_strided _reshape_alias
    unfold view_as_real view_as_complex _nested_view_from_buffer _fused_sdp_choice _use_cudnn_ctc_loss
    _cudnn_rnn_flatten_weight""".split()
)

# Collectives are the simulated NCCL's business, and the others hold tensors that are not plain arrays.
OTHER_NAMESPACES = ("c10d", "symm_mem", "quantized")

SIZED_BY_VALUES = "nonzero _unique _unique2 unique_consecutive unique_dim unique_dim_consecutive nms"
WITH_NUMBER_ON_DEVICE = "pow.Scalar isin.Scalar_Tensor searchsorted.Scalar bucketize.Scalar"

# By an overload's name, or an operator's.
KINDS: dict[str, type[Operator]] = {
    "_local_scalar_dense": Item,
    "copy_": Copy,
    "equal": AsksItsKernels,
    "fill_": Fill,
    "zero_": Fill,
    "_linalg_check_errors": LinalgCheck,
    **dict.fromkeys(HOST_ONLY, HostOnly),
    **dict.fromkeys(SIZED_BY_VALUES.split(), SizedByValues),
    **{name + end: WithNumberOnDevice for name in WITH_NUMBER_ON_DEVICE.split() for end in ("", "_out")},
}

_seen: set[str] = set()
_libraries: dict[str, Any] = {}


def _has_kernel(name: str, key: str) -> bool:
    return bool(core._dispatch_has_kernel_for_dispatch_key(name, key))


def _next_kernel(name: str, key: Any) -> Callable[..., Any]:
    if key == CUDA:
        return core._dispatch_get_computed_kernel_for_dispatch_key(name, CUDA).call_boxed  # type: ignore[no-any-return]
    packet, _, overload = name.partition(".")
    return core._dispatch_find_schema_or_throw(packet, overload).redispatch_boxed  # type: ignore[no-any-return]


def _library(namespace: str) -> Any:
    if namespace not in _libraries:
        _libraries[namespace] = core._dispatch_library("IMPL", namespace, "")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_libraries[namespace]))  # Threads may use it during the exit.
    return _libraries[namespace]


def _register(name: str) -> None:
    namespace, _, overload = name.partition("::")
    packet = overload.partition(".")[0]
    is_in_python = f"{namespace}/{overload}/CUDA" in torch.library._impls
    if namespace == "aten":
        if packet in WITHOUT_VALUES:
            return
    elif is_in_python or namespace in OTHER_NAMESPACES or not _has_kernel(name, "CPU"):
        return
    # Before PyTorch 2.9 a replaced kernel cannot be called, and an operator can have only one in Python for each key.
    # The key above does as well, but the CPU's tensors come by there too.
    can_replace = hasattr(core, "_dispatch_get_computed_kernel_for_dispatch_key") and not is_in_python
    key = CUDA if can_replace else BACKEND_SELECT
    if not can_replace and _has_kernel(name, "BackendSelect"):
        return
    kind = KINDS.get(overload) or KINDS.get(packet, Operator)
    operator = kind(name, _next_kernel(name, key))
    before = operator.before if can_replace else operator.before_on_any_device
    kernel = native.make_kernel(before, operator.after, core._dynamo.eval_frame.set_eval_frame)
    _library(namespace).impl(overload, key, kernel, True)


@guarded
def _register_new_operators() -> None:
    composites = (f"aten::{name}" for name in COMPOSITES if _has_kernel(f"aten::{name}", "CompositeExplicitAutograd"))
    names = {*core._dispatch_get_registrations_for_dispatch_key("CUDA"), *composites} - _seen
    _seen.update(names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That a kernel is being overridden.
        for name in names:
            _register(name)


class _LoadedLibraries(set[str]):
    """torch.ops.load_library adds to it when an extension has registered its operators."""

    def add(self, path: str) -> None:
        super().add(path)
        _register_new_operators()


def start() -> None:
    _register_new_operators()
    torch.ops.loaded_libraries = _LoadedLibraries(torch.ops.loaded_libraries)

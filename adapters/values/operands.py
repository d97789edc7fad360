"""A CUDA tensor as the simulator's bytes.

An operand does not hold its tensor. That would keep it alive while a computation waits for its stream, and PyTorch
reuses a gradient's memory only if nothing else refers to it or its storage.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import torch

from .. import native

# As in core/session/sim_values.h.
TRUE, DERIVED, BLANK = range(3)

# A slice with more separate rows than this is marked together with what lies between them.
MOST_RUNS = 1024

# One tensor of each type spans the host's addresses from here on, since a view costs less than a new storage.
FIRST_ADDRESS = 4096
_hosts: dict[torch.dtype, torch.Tensor] = {}


# A loop comes back to the same addresses and shapes.
MOST_KEPT_VIEWS = 1 << 14
_views: dict[tuple[object, ...], torch.Tensor] = {}


def _new_view(host_address: int, dtype: torch.dtype, shape: torch.Size, strides: tuple[int, ...]) -> torch.Tensor:
    if dtype not in _hosts:
        storage = torch._C._construct_storage_from_data_pointer(FIRST_ADDRESS, torch.device("cpu"), 1 << 57)
        _hosts[dtype] = torch.empty(0, dtype=dtype, device="cpu").set_(storage)
    if len(_views) >= MOST_KEPT_VIEWS:
        _views.clear()
    view = _hosts[dtype].as_strided(shape, strides, (host_address - FIRST_ADDRESS) // dtype.itemsize)
    _views[host_address, dtype, shape, strides] = view
    return view


class Operand:
    __slots__ = ("address", "count", "dtype", "host", "is_conj", "is_dense", "is_neg", "shape", "size", "strides")
    host: int  # As `view` has last found it.

    def __init__(self, tensor: torch.Tensor) -> None:
        self.address: int = tensor.data_ptr()
        self.dtype = dtype = tensor.dtype
        self.shape = shape = tensor.shape
        self.strides = strides = tensor.stride()
        self.is_conj: bool = dtype.is_complex and tensor.is_conj()
        self.is_neg: bool = tensor.is_neg()
        span = count = tensor.numel()
        if count and not tensor.is_contiguous():
            span = 1
            for length, stride in zip(shape, strides):
                span += (length - 1) * stride
        self.is_dense = span <= count
        self.count: int = span if span < count else count  # What is broadcast is there only once.
        self.size: int = span * dtype.itemsize

    def state(self) -> int:
        return native.state_of(self.address, self.size)

    def view(self) -> torch.Tensor:
        """Of the simulator's own bytes; or of a copy, if the host has them in pieces."""
        self.host = host = native.bytes_of(self.address, self.size)
        if host:
            key = (host, self.dtype, self.shape, self.strides)
            if (view := _views.get(key)) is None:
                view = _new_view(*key)
        else:
            view = torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")
            if not native.load(self.address, self.size, view.data_ptr()):
                raise MemoryError("an operand is not in the simulator's memory")
        if self.is_conj:
            view = view.conj()
        return view._neg_view() if self.is_neg else view

    def keep(self, view: torch.Tensor, state: int) -> None:
        """After the view has been written."""
        native.note_written(self.address, self.size)
        if not self.host:
            native.store(self.address, self.size, view.data_ptr())
        self.mark(state)

    def mark(self, state: int) -> None:
        if self.is_dense:
            native.settle(self.address, self.size, state)
        elif state == TRUE and self.state() == TRUE:
            native.settle(self.address, 0, state)
        elif runs := self.runs():
            for address, size in runs:
                native.settle(address, size, state)
        else:
            self.mark_with_gaps(state)

    def mark_with_gaps(self, state: int) -> None:
        """The gaps keep their bytes, and their marks can only get worse."""
        if state == BLANK and native.new_bytes(self.address, self.size) < self.size:
            self.keep(self.view().zero_(), DERIVED)
        if state != TRUE:
            native.mark(self.address, self.size, state)

    def runs(self) -> Iterator[tuple[int, int]] | None:
        """The address and size of each stretch of its bytes, unless they are too many."""
        axes = sorted((stride, length) for length, stride in zip(self.shape, self.strides) if length > 1 and stride)
        run = 1
        while axes and axes[0][0] == run:
            run *= axes.pop(0)[1]
        if math.prod(length for _, length in axes) > MOST_RUNS:
            return None
        item = self.dtype.itemsize
        steps = itertools.product(*(range(0, stride * length, stride) for stride, length in axes))
        return ((self.address + sum(step) * item, run * item) for step in steps)

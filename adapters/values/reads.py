"""Operators that bring a value to the host. If it was not computed, the line that read it is noted."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any

import torch

from .. import native
from ..notes import is_own
from .chance import Chance
from .computation import Computation, leaves
from .dispatch import on_cpu, without_modes
from .filling import next_filling
from .operands import TRUE, Operand
from .operators import Arguments, Operator, Plan, await_stream_of

_noted: set[tuple[str, int]] = set()


def note_marked_read() -> None:
    frame: FrameType | None = sys._getframe(1)
    while frame and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    place = (frame.f_code.co_filename, frame.f_lineno or 0) if frame else ("", 0)
    if place not in _noted:
        _noted.add(place)
        native.note_marked_read(os.fsencode(f"{os.path.basename(place[0])}:{place[1]}\n" if frame else ""))


class MovesItsBytes(Operator):
    """Its copies are not muted. On the host, a blank reads as the filling for its type."""

    __slots__ = ()
    source_place: int  # Among the arguments.

    def plan(self, arguments: Arguments, keywords: dict[str, Any], is_nested: bool) -> Plan:
        filling = 0
        if native.filling():
            with without_modes():
                filling = next_filling(arguments[self.source_place].dtype)
        native.let_bytes_move(filling)
        return self.kernel, arguments, (arguments[1:], keywords, None)


class Item(MovesItsBytes):
    __slots__ = ()
    source_place = 1

    def finish(self, arguments: Arguments, keywords: dict[str, Any], chance: Chance | None, result: Any) -> None:
        if native.state_of(arguments[0].data_ptr(), arguments[0].element_size()):
            note_marked_read()


class Copy(MovesItsBytes):
    """Unless it takes a kernel, the simulator moves the bytes and their marks."""

    __slots__ = ()
    source_place = 2

    def finish(self, arguments: Arguments, keywords: dict[str, Any], chance: Chance | None, result: Any) -> None:
        target, source = arguments[:2]
        if target.is_cuda:
            super().finish(arguments, keywords, chance, result)
        elif source.is_cuda and source.layout == torch.strided and Operand(source).state():
            note_marked_read()


class AsksItsKernels(Operator):
    """Its host code reads a number from its own kernels. So it is computed first, and they seem to give that answer."""

    __slots__ = ()

    def answer(self, values: list[Any], named: dict[str, Any]) -> int:
        return int(values[0])

    def plan(self, arguments: Arguments, keywords: dict[str, Any], is_nested: bool) -> Plan:
        with on_cpu():
            await_stream_of(arguments)
            early = Computation(self.schema, arguments[1:], keywords, None)
            for name in self.schema.outs:  # It has no size yet.
                early.keywords[name] = torch.empty(0, dtype=keywords[name].dtype)
            values = early.values() if early.is_wanted([]) else None
            if values is None or early.state != TRUE:
                note_marked_read()
            named = self.schema.named(early.arguments, early.keywords)
            native.take_as_working()
            native.set_answer(self.answer(values, named) if values else bool(native.filling()))
        return self.kernel, arguments, ((early.state, values), keywords, None)

    def finish(self, arguments: Arguments, keywords: dict[str, Any], chance: Chance | None, result: Any) -> None:
        pass


class SizedByValues(AsksItsKernels):
    __slots__ = ()

    def answer(self, values: list[Any], named: dict[str, Any]) -> int:
        return int(values[0].shape[named.get("dim") or 0]) if values[0].dim() else 1

    def finish(self, arguments: Arguments, keywords: dict[str, Any], chance: Chance | None, result: Any) -> None:
        state, values = arguments
        for tensor, value in zip(leaves(result), values or ()):
            if tensor.shape != value.shape and (tensor.numel() or value is values[0]):
                tensor.resize_(value.shape)
        late = Computation(self.schema, (), {}, None)
        late.state = state
        late.results = [Operand(tensor) for tensor in leaves(result)]
        native.await_turn()
        late.finish(late.outputs(), values)


class LinalgCheck(Operator):
    """Zeros are a singular matrix, and the program's would not have been."""

    __slots__ = ()

    def plan(self, arguments: Arguments, keywords: dict[str, Any], is_nested: bool) -> Plan:
        with without_modes():
            await_stream_of(arguments)
            if Operand(arguments[1]).state():
                native.take_as_working()
        return self.kernel, arguments, None

"""What happens before and after an operator's CUDA kernel. interposer/operators.h calls these.

Operators call operators. Those inside are computed one by one, until the outer one launches a kernel of its own:

    repeat_interleave    cumsum, computed    item, which so reads the true size    a kernel    ...

From then on the outer one is to be computed as a whole, and whatever it does in between moves no bytes.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from .. import native
from ..notes import has_own_frame
from . import cheap, numbers
from .chance import Chance, chance_before
from .computation import Computation, DeviceAssert
from .dispatch import below_autograd, without_modes
from .schema import Schema

# As Turn in core/session/sim_values.h.
NO_TURN, NOW, LATER, IN_GRAPH = range(4)

Arguments = tuple[Any, ...]  # The dispatcher's set of keys comes first.
Plan = tuple[Callable[..., Any], Arguments, Any]

Key = torch._C.DispatchKey
NUMBER_TYPES = numbers.NUMBER_TYPES

_keys_below: dict[int, tuple[Any, bool]] = {}


class Operator:
    __slots__ = ("kernel", "name", "schema")
    schema: Schema

    def __init__(self, name: str, kernel: Callable[..., Any]) -> None:
        self.name = name
        self.kernel = kernel

    def __getattr__(self, name: str) -> Schema:
        """Most operators are never called."""
        self.schema = Schema(self.name)
        return self.schema

    def with_tensors_for_numbers(self, arguments: Arguments) -> Arguments:
        for place in self.schema.tensor_places:
            if place < len(arguments) and type(arguments[place]) in NUMBER_TYPES:
                arguments = (*arguments[:place], numbers.wrap(arguments[place]), *arguments[place + 1 :])
        return arguments

    def before(self, arguments: Arguments, keywords: Any, is_nested: bool, outer_has_work: bool) -> Plan:
        try:
            arguments = self.with_tensors_for_numbers(arguments)
            return self.muted(arguments) if outer_has_work else self.plan(arguments, keywords or {}, is_nested)
        except Exception as error:
            self.doubt(error)
        native.leave_to_outer()  # Or to nobody, which makes its outputs blank.
        return self.kernel, arguments, None

    def doubt(self, error: Exception) -> None:
        """The program must not get an adapter's exception, but only that of its own signal handler."""
        if has_own_frame(error):
            raise error
        if not sys.is_finalizing():
            native.doubt(os.fsencode(f"computing {self.name} raised {error!r}"))

    def before_on_any_device(self, arguments: Arguments, keywords: Any, is_nested: bool, outer_has_work: bool) -> Plan:
        keys = arguments[0]
        if (below := _keys_below.get(keys.raw_repr())) is None:
            rest = keys.remove(Key.BackendSelect)
            below = _keys_below[keys.raw_repr()] = (rest, rest.highestPriorityTypeId() == Key.CUDA)
        arguments = (below[0], *arguments[1:])
        if below[1]:
            return self.before(arguments, keywords, is_nested, outer_has_work)
        native.leave_to_outer()
        return self.kernel, self.with_tensors_for_numbers(arguments), None

    def muted(self, arguments: Arguments) -> Plan:
        return self.kernel, arguments, None

    def plan(self, arguments: Arguments, keywords: dict[str, Any], is_nested: bool) -> Plan:
        schema = self.schema
        if schema.is_whole:
            native.take_as_working()
        elif is_nested and not schema.has_cpu_kernel:
            native.leave_to_outer()
            return self.kernel, arguments, None
        chance = None
        if schema.is_random:
            with without_modes():
                chance = chance_before([*arguments, *keywords.values()])
        return self.kernel, arguments, (arguments[1:], keywords, chance)

    def after(self, call: Any, result: Any) -> None:
        try:
            with without_modes(), below_autograd():
                self.finish(call[0], call[1], call[2], result)
            return
        except DeviceAssert as error:
            refusal = f"CUDA error: device-side assert triggered\n{self.name}: {error}"
        except Exception as error:
            return self.doubt(error)
        del call, result
        raise getattr(torch, "AcceleratorError", RuntimeError)(refusal)

    def finish(self, arguments: Arguments, keywords: dict[str, Any], chance: Chance | None, result: Any) -> None:
        turn = native.turn()
        if turn == NO_TURN:
            return
        computation = Computation(self.schema, arguments, keywords, chance)
        computation.take_results(result)
        if turn == NOW:
            computation.run()
        elif turn == LATER:
            computation.detach_from_program()
            native.defer(computation.run_deferred)
        else:
            for output in computation.outputs():
                for address, size in output.runs() or [(output.address, output.size)]:
                    native.blank_in_graph(address, size)


class Fill(Operator):
    """Zeros take none of the host's memory, so any number of them is true."""

    __slots__ = ()

    def plan(self, arguments: Arguments, keywords: dict[str, Any], is_nested: bool) -> Plan:
        native.let_bytes_move()
        return super().plan(arguments, keywords, is_nested)

    def finish(self, arguments: Arguments, keywords: dict[str, Any], chance: Chance | None, result: Any) -> None:
        is_zero = len(arguments) == 1 or repr(arguments[1:]) in ("(0,)", "(0.0,)", "(False,)")
        if is_zero and native.turn() == NOW and native.sim_compute() != cheap.NONE:
            (target,) = Computation(self.schema, arguments, keywords, chance).changed
            if target.is_dense:
                native.clear(target.address, target.size)
                return
        super().finish(arguments, keywords, chance, result)


class WithNumberOnDevice(Operator):
    """It would put its number into a flagged CUDA tensor, which PyTorch cannot hand to a kernel in Python. So this
    makes a plain one, and goes on as it would have: with the overload that takes two tensors."""

    __slots__ = ()

    def before(self, arguments: Arguments, keywords: Any, is_nested: bool, outer_has_work: bool) -> Plan:
        return self.call_with_tensor, arguments[1:], None

    def call_with_tensor(self, *arguments: Any, **keywords: Any) -> Any:
        with without_modes():
            tensor, number = arguments if isinstance(arguments[0], torch.Tensor) else reversed(arguments)
            dtype = torch.result_type(tensor, number)
            if dtype == tensor.dtype and tensor.dim():  # It may not fit there, and will not change the result's type.
                dtype = numbers.wrap(number).dtype
            made = torch.scalar_tensor(number, dtype=dtype, device=tensor.device)
            both = (tensor, made) if tensor is arguments[0] else (made, tensor)
            return getattr(torch, self.schema.packet)(*both, **keywords)


def await_stream_of(arguments: Arguments) -> None:
    """For an operator that is about to wait for it anyway."""
    device = max(item.get_device() for item in arguments if isinstance(item, torch.Tensor))
    native.use_stream(torch._C._cuda_getCurrentRawStream(device))
    native.await_turn()

"""One call of an operator, on the CPU."""

from __future__ import annotations

import gc
import os
from typing import Any

import torch
from torch import Tensor

from .. import native
from ..notes import has_own_frame
from . import cheap
from .chance import Chance
from .dispatch import on_cpu
from .filling import next_filling
from .forms.table import Head
from .operands import BLANK, DERIVED, TRUE, Operand
from .schema import Schema

PLAIN_TYPES = frozenset((int, float, bool, type(None)))  # It takes longer to see that they are no tensors.
HALVES = (torch.float16, torch.bfloat16, torch.complex32)

# With more multiplications than this for each element, a product is faster if it is converted to float32 first.
WORTH_CONVERTING = 16

_named: set[str] = set()


class DeviceAssert(RuntimeError):
    """A kernel would have failed an assertion."""


def name_not_computed(schema: Schema, why: str) -> None:
    if schema.name not in _named:
        _named.add(schema.name)
        native.name_not_computed(os.fsencode(f"{schema.name} {why}"))


def leaves(value: Any) -> list[Any]:
    if type(value) is Tensor or not isinstance(value, (tuple, list)) or type(value) is Head:
        return [value]
    return [leaf for item in value for leaf in leaves(item)]


class Computation:
    """It has the call's arguments, with an Operand for each CUDA tensor."""

    __slots__ = (
        *("arguments", "is_large_model", "chance", "changed", "inputs", "keywords", "largest", "outs", "results"),
        *("schema", "state", "views", "widens"),
    )

    def __init__(
        self, schema: Schema, arguments: tuple[Any, ...], keywords: dict[str, Any], chance: Chance | None
    ) -> None:
        self.schema = schema
        self.chance = chance
        self.is_large_model = native.is_large_model()
        self.inputs: list[Operand] = []
        self.changed: list[Operand] = []  # In place.
        self.outs: list[Operand] = []
        self.results: list[Operand | None] = []
        self.largest = 0
        self.state = TRUE
        self.widens = schema.needs_float32
        self.views: dict[Operand, Tensor] = {}
        written, unread = schema.roles(arguments, keywords)
        take = self.take
        self.arguments = [take(name, value, written, unread) for name, value in zip(schema.names, arguments)]
        self.keywords = keywords and {name: take(name, value, written, unread) for name, value in keywords.items()}

    def take(self, name: str, value: Any, written: frozenset[str], unread: frozenset[str]) -> Any:
        if type(value) in PLAIN_TYPES:
            return value
        if isinstance(value, Tensor):
            if not value.is_cuda:
                return value.clone() if name in written else value
            value = Operand(value)
            if name not in unread:
                self.inputs.append(value)
            if name in written:
                (self.outs if name in self.schema.outs else self.changed).append(value)
            if value.count > self.largest and name != self.schema.table:
                self.largest = value.count
        elif type(value) is list and value and not isinstance(value[0], int):
            value = [self.take(name, item, written, unread) for item in value]
            self.largest = max(self.largest, sum(item.count for item in value if type(item) is Operand))
        elif type(value) is torch.device:
            return torch.device("cpu")
        return value

    def take_results(self, result: Any) -> None:
        for item in leaves(result) if self.schema.returns_new else ():
            is_written = isinstance(item, Tensor) and item.is_cuda and item.numel()
            self.results.append(operand := Operand(item) if is_written else None)
            if operand and operand.count > self.largest:
                self.largest = operand.count

    def outputs(self) -> list[Operand]:
        return [*self.changed, *self.outs, *filter(None, self.results)]

    def detach_from_program(self) -> None:
        """It will run later, and a kernel gets the CPU's tensors as they were at its launch."""

        def copy(value: Any) -> Any:
            if type(value) is list:
                return [copy(item) for item in value]
            return value.clone() if isinstance(value, Tensor) else value

        self.arguments = copy(self.arguments)
        self.keywords = {name: copy(value) for name, value in self.keywords.items()}

    def is_wanted(self, outputs: list[Operand]) -> bool:
        """When its turn has come."""
        schema, mode = self.schema, native.sim_compute()
        for operand in self.inputs:
            if native.state_of(operand.address, operand.size):
                self.state = DERIVED
                break
        if mode == cheap.NONE:
            return False
        multiplications = 0
        if schema.multiplications:
            count = outputs[0].count if outputs else 0
            multiplications = schema.multiplications(schema.named(self.arguments, self.keywords), count)
            self.widens |= multiplications > WORTH_CONVERTING * self.largest
        if mode == cheap.ALL:
            return True
        if not cheap.fits(cheap.SMALL_COUNT, self.largest, multiplications):
            most = cheap.most_elements(self.state, bool(self.inputs), schema.is_random, self.is_large_model)
            if mode == cheap.SMALL or not cheap.fits(most, self.largest, multiplications):
                return False
            native.note_large()
        return not self.is_large_model or cheap.has_room_for(outputs)

    def on_host(self, value: Any) -> Any:
        if type(value) is Operand:
            view = value.view()
            if self.widens and value.dtype in HALVES:
                view = view.to(torch.complex64 if value.dtype.is_complex else torch.float32)
            self.views[value] = view
            return view
        if type(value) is list:
            return [self.on_host(item) for item in value]
        return value

    def call(self) -> list[Any]:
        """The values of `outs` or of `results`."""
        schema, on_host = self.schema, self.on_host
        arguments = [on_host(value) for value in self.arguments]
        keywords = {name: on_host(value) for name, value in self.keywords.items()} if self.keywords else {}
        if self.chance:
            self.chance.give_generator(schema.names, arguments, keywords)
        if schema.form:
            return leaves(schema.form(**schema.named(arguments, keywords), chance=self.chance))
        for name in schema.outs:  # The CPU's kernel may resize one, over its neighbours.
            keywords[name] = _new_like(keywords[name])
        result = schema.function(*arguments, **keywords)
        return leaves([keywords[name] for name in schema.outs] if schema.outs else result)

    def values(self) -> list[Any] | None:
        """None if the CPU cannot compute them."""
        if not (self.schema.form or self.schema.has_cpu_kernel):
            name_not_computed(self.schema, "has no form for the CPU")
            return None
        if self.state != TRUE and native.filling():
            for operand in self.inputs:
                native.fill_blanks(operand.address, operand.size, next_filling(operand.dtype))
        try:
            return self.call()
        except Exception as error:
            if has_own_frame(error):  # It is a signal handler's.
                raise
            if not self.widens and any(operand.dtype in HALVES for operand in self.inputs + self.outputs()):
                self.widens = True
                return self.values()
            reason = str(error).partition("\n")[0]
            if self.state == TRUE and _is_assertion(self.schema, error):
                raise DeviceAssert(reason) from None
            if self.state == TRUE:
                name_not_computed(self.schema, f"failed on the CPU: {reason}")
            return None

    def write(self, values: list[Any]) -> None:
        state = self.state
        for operand in self.changed:
            view = self.views[operand]
            operand.keep(view if view.dtype == operand.dtype else operand.view().copy_(view), state)
        for place, target in enumerate(self.outs or self.results):
            if target is None or not target.count or (value := values[place]) is None:
                continue
            if type(value) is Head:
                view = target.view()
                view[: len(value.start)] = value.start
                target.keep(view, state)
            elif value.shape == target.shape:
                target.keep(target.view().copy_(value), state)
            elif value.numel() == target.count:
                target.keep(target.view().copy_(value.reshape(target.shape)), state)
            else:
                name_not_computed(self.schema, "has an output of another shape on the CPU")
                target.mark(BLANK)

    def finish(self, outputs: list[Operand], values: list[Any] | None) -> None:
        native.count_operator(values is not None)
        if values is None:
            for output in outputs:
                output.mark(BLANK)
        else:
            self.write(values)

    def run(self) -> None:
        outputs = self.outputs()
        try:
            self.finish(outputs, self.values() if self.is_wanted(outputs) else None)
        except BaseException:
            self.finish(outputs, None)
            raise

    def run_deferred(self) -> None:
        """On the simulator's thread, which must not free a tensor of the program's."""
        collects = gc.isenabled()
        gc.disable()
        try:
            with on_cpu():
                self.run()
        except Exception as error:
            name_not_computed(self.schema, f"failed on the CPU: {error}")
        finally:
            if collects:
                gc.enable()


def _new_like(out: Any) -> Any:
    return [_new_like(item) for item in out] if type(out) is list else torch.empty_like(out)


def _is_assertion(schema: Schema, error: Exception) -> bool:
    """The host has checked the other arguments by now, so what is out of range is an element of an index."""
    words = ("out of bounds", "out of range", "out of DATA bounds", "should be between 0 and 1")
    is_about_element = any(word in str(error) for word in words) and not str(error).startswith("Dimension")
    return schema.packet == "_assert_async" or is_about_element

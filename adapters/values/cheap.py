"""Which operators are computed by default. The rule goes by sizes alone, so it is the same in every run.

A process that has little on its card is a test or a small model, and nearly all of it is computed. One that has more is
a large model, of which the masks, positions and counters are wanted, and not the weights. Those come from random
numbers, so these have the lower limits. What is derived from a blank is no use but to steer a loop, which takes little.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import native
from .operands import TRUE, Operand

# As SimCompute in core/session/session.h.
NONE, SMALL, CHEAP, ALL = range(1, 5)

# The most elements in one operand, with little on the card and with more.
FROM_NOTHING = (1 << 23, 1 << 23)
RANDOM = (1 << 23, 1 << 20)
FROM_TRUE = (1 << 26, 1 << 23)
SMALL_COUNT = 1 << 18
FROM_MARKED = (SMALL_COUNT, SMALL_COUNT)

# A product may take this many multiplications for each element of that limit.
MULTIPLICATIONS = 256

# A counter or a loss is computed however much else has been.
TINY_BYTES = 4096

ROOM = native.room()


def _product(name: str) -> Callable[[dict[str, Any], int], int]:
    return lambda named, outputs: outputs * int(named[name].shape[-1])


def _convolution(named: dict[str, Any], outputs: int) -> int:
    weight = named["weight"]
    positions = named["grad_output"].count * 2 if "grad_output" in named else outputs
    return int(positions * weight.count // max(weight.shape[0], 1))


def _attention(named: dict[str, Any], outputs: int) -> int:
    return int(2 * named["query"].count * named["key"].shape[-2])


def _recurrence(named: dict[str, Any], outputs: int) -> int:
    steps = named["input"].count // max(named["input"].shape[-1], 1)
    return int(steps * sum(weight.count for weight in named["weight"]))


def _factorization(named: dict[str, Any], outputs: int) -> int:
    matrix = named.get("A") or named["self"]
    return int(16 * matrix.count * min(matrix.shape[-2:], default=1))


def multiplications_of(packet: str) -> Callable[[dict[str, Any], int], int] | None:
    """For an operator whose work grows faster than its operands: from its arguments and its outputs' elements."""
    first_factors = {"mm": "self", "bmm": "self", "_int_mm": "self", "_scaled_mm": "self", "addmm": "mat1"}
    first_factors |= {"_addmm_activation": "mat1", "baddbmm": "batch1", "addbmm": "batch1", "_cdist_forward": "x1"}
    if factor := first_factors.get(packet.removesuffix("_")):
        return _product(factor)
    if "conv" in packet.replace("convert", ""):
        return _convolution
    if packet.startswith("_scaled_dot_product"):
        return _attention
    if packet in ("_cudnn_rnn", "_cudnn_rnn_backward"):
        return _recurrence
    if packet in (
        "_linalg_svd",
        "_linalg_eigh",
        "linalg_eig",
        "linalg_qr",
        "linalg_lu_factor_ex",
        "linalg_cholesky_ex",
    ):
        return _factorization
    return None


def most_elements(state: int, has_inputs: bool, is_random: bool, is_large_model: int) -> int:
    limits = FROM_MARKED if state != TRUE else FROM_TRUE if has_inputs else RANDOM if is_random else FROM_NOTHING
    return limits[is_large_model]


def fits(most: int, elements: int, multiplications: int) -> bool:
    return elements <= most and multiplications <= most * MULTIPLICATIONS


def has_room_for(outputs: list[Operand]) -> bool:
    """In the host's memory. Masks and indices steer a program, so they get as much again."""
    size = 0
    for output in outputs:
        size += output.size
    taken = native.computed_bytes()
    if size <= TINY_BYTES or taken + size <= ROOM:
        return True
    new = sum(native.new_bytes(output.address, output.size) for output in outputs)
    is_floating = any(output.dtype.is_floating_point or output.dtype.is_complex for output in outputs)
    return not new or taken + new <= (ROOM if is_floating else 2 * ROOM)

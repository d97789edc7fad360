"""What a value that was not computed reads as in a second run, in place of 0.

It should take the other branch wherever a zero decides one, and still be usable: 1 is true, a count and a valid index.
Floats fall from one reading to the next as a loss does, and rise along a tensor, so that argmax moves too.
"""

from __future__ import annotations

import itertools
import math

import torch

from .. import native
from .dispatch import on_cpu

# As BlankFilling in core/session/session.h.
FILLING_NAN = 2

FIRST, FALL, RISE = 100.0, 0.01, 0.125

_readings = itertools.count()


def next_filling(dtype: torch.dtype) -> int:
    """8 bytes, to be repeated."""
    count = max(8 // dtype.itemsize, 1)
    level = math.nan if native.filling() == FILLING_NAN else FIRST / (1 + FALL * next(_readings))
    is_float = dtype.is_floating_point or dtype.is_complex
    numbers = [level * (1 + RISE * place) for place in range(count)] if is_float else [1] * count
    with on_cpu():
        try:
            return int(torch.tensor(numbers, dtype=dtype, device="cpu").view(torch.int64)[0]) % (1 << 64)
        except RuntimeError:  # A type that only packs bits.
            return 0x0101010101010101

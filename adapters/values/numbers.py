"""In `x * 2`, the dispatcher has the 2 as a tensor that is flagged to count for little in type promotion. A kernel in
Python gets the plain number, and has to make such a tensor again to go on."""

from __future__ import annotations

from typing import Any

import torch

from .dispatch import on_cpu, with_autograd

MOST_KEPT = 1024


def _flagged(number: complex) -> torch.Tensor:
    """Nothing in Python sets the flag, but autograd hands back a tensor that has it."""
    with with_autograd():
        product = torch.ones((), requires_grad=True) * number
        return product.grad_fn._saved_other


_templates = {type(number): _flagged(number) for number in (True, 1, 1.0, 1j)}
_kept: dict[tuple[type, object], torch.Tensor] = {}

NUMBER_TYPES = frozenset(_templates)


def wrap(number: Any) -> torch.Tensor:
    key = (type(number), number or repr(number))  # 0.0 equals -0.0.
    tensor = _kept.get(key)
    if tensor is None:
        if len(_kept) >= MOST_KEPT:
            _kept.clear()
        template = _templates[type(number)]
        dtype = torch.uint64 if type(number) is int and number >= 1 << 63 else template.dtype
        with on_cpu():
            value = torch.scalar_tensor(number, dtype=dtype, device="cpu")
            tensor = _kept[key] = template.detach().set_(value) if dtype == template.dtype else value
    return tensor

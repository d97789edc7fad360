"""Dropout, results in another type than the operands', and embedding bags."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..chance import Chance
from .table import form_of

aten = torch.ops.aten
MAX_MODE = 2


@form_of("native_dropout")
def dropout(chance: Chance, input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    p = 0 if train is False else p
    kept = chance.keeps(input, p)
    return input * kept * (0 if p == 1 else 1 / (1 - p)), kept


@form_of("_fused_dropout")
def fused_dropout(chance: Chance, self: Tensor, p: float, **_: Any) -> tuple[Tensor, Tensor]:
    return dropout(chance, self, 1 - p, True)


@form_of("_masked_scale")
def masked_scale(self: Tensor, mask: Tensor, scale: float, **_: Any) -> Tensor:
    return self * mask * scale


@form_of("_softmax")
def softmax(self: Tensor, dim: int, **_: Any) -> Tensor:
    """The CPU refuses `half_to_float`."""
    return torch._softmax(self, dim, False)


@form_of("_log_softmax")
def log_softmax(self: Tensor, dim: int, **_: Any) -> Tensor:
    return torch._log_softmax(self, dim, False)


@form_of("_softmax_backward_data")
def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, **_: Any) -> Tensor:
    return torch._softmax_backward_data(grad_output, output, dim, output.dtype)


@form_of("_log_softmax_backward_data")
def log_softmax_backward(grad_output: Tensor, output: Tensor, dim: int, **_: Any) -> Tensor:
    return torch._log_softmax_backward_data(grad_output, output, dim, output.dtype)


@form_of("log_sigmoid_backward")
def log_sigmoid_backward(grad_output: Tensor, self: Tensor, **_: Any) -> Tensor:
    """The CPU's needs a buffer that a GPU leaves empty."""
    return grad_output * (-self).sigmoid()


@form_of("histc")
def histogram(self: Tensor, bins: int, min: float, max: float, **_: Any) -> Tensor:
    """The CPU refuses integers, with which mixtures of experts count their tokens."""
    return torch.histc(self if self.is_floating_point() else self.double(), bins, min, max)


@form_of("mm.dtype", "mm.dtype_out", "bmm.dtype", "bmm.dtype_out")
def product(self: Tensor, mat2: Tensor, **_: Any) -> Tensor:
    return torch.matmul(self, mat2)


@form_of("addmm.dtype", "addmm.dtype_out")
def added_product(self: Tensor, mat1: Tensor, mat2: Tensor, beta: float, alpha: float, **_: Any) -> Tensor:
    return torch.addmm(self, mat1, mat2, beta=beta, alpha=alpha)


@form_of("baddbmm.dtype", "baddbmm.dtype_out")
def added_products(self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float, **_: Any) -> Tensor:
    return torch.baddbmm(self, batch1, batch2, beta=beta, alpha=alpha)


@form_of("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(chance: None, **named: Any) -> tuple[Tensor | None, ...]:
    """A GPU always says which bag each index is in and how large each is, and its backward pass counts on that."""
    indices, offsets = named["indices"], named["offsets"].to(named["indices"].dtype)
    output, _, _, largest = aten._embedding_bag(**named)
    bags = torch.bucketize(torch.arange(len(indices)), offsets, right=True) - 1
    sizes = torch.bincount(bags[indices != named["padding_idx"]], minlength=len(offsets))
    return output, bags, sizes, largest if named["mode"] == MAX_MODE else None

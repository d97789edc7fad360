"""Batch norm by cuDNN, natively and in SyncBatchNorm's steps; and RMS norm."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .table import form_of

aten = torch.ops.aten


def _other_axes(input: Tensor) -> list[int]:
    return [0, *range(2, input.dim())]


def _by_channel(vector: Tensor, input: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (input.dim() - 2))


@form_of("native_batch_norm", "_native_batch_norm_legit")
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    running_mean: Any = None,
    running_var: Any = None,
    **_: Any,
) -> tuple[Tensor, ...]:
    """In evaluation the CPU saves no statistics, and a GPU does."""
    outputs = torch.native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
    return outputs if training else (outputs[0], running_mean, (running_var + eps).rsqrt())


@form_of("cudnn_batch_norm")
def cudnn_batch_norm(exponential_average_factor: float, epsilon: float, **named: Any) -> tuple[Any, ...]:
    return *batch_norm(momentum=exponential_average_factor, eps=epsilon, **named), None


@form_of("cudnn_batch_norm_backward")
def cudnn_batch_norm_backward(
    input: Tensor, grad_output: Tensor, weight: Tensor, save_mean: Tensor, save_var: Tensor, epsilon: float, **_: Any
) -> Any:
    """`save_var` is the inverse of the standard deviation."""
    return aten.native_batch_norm_backward(
        grad_output, input, weight, None, None, save_mean, save_var, True, epsilon, [True] * 3
    )


@form_of("batch_norm_stats")
def statistics(input: Tensor, eps: float, **_: Any) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(input, _other_axes(input), correction=0)
    return mean, (variance + eps).rsqrt()


@form_of("batch_norm_gather_stats_with_counts")
def gathered_statistics(
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
    **_: Any,
) -> tuple[Tensor, Tensor]:
    total = counts.sum()
    shares = counts.reshape(-1, 1) / total
    overall = (mean * shares).sum(0)
    variance = ((invstd**-2 - eps + (mean - overall) ** 2) * shares).sum(0)
    if running_mean is not None:
        running_mean.lerp_(overall, momentum)
    if running_var is not None:
        running_var.lerp_(variance * total / (total - 1), momentum)
    return overall, (variance + eps).rsqrt()


@form_of("batch_norm_elemt")
def normalized(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, **_: Any
) -> Tensor:
    output = (input - _by_channel(mean, input)) * _by_channel(invstd if weight is None else invstd * weight, input)
    return output if bias is None else output + _by_channel(bias, input)


@form_of("batch_norm_backward_reduce")
def gradient_sums(grad_out: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, **_: Any) -> tuple[Tensor, ...]:
    plain = grad_out.sum(_other_axes(input))
    centred = (grad_out * (input - _by_channel(mean, input))).sum(_other_axes(input))
    return plain, centred, centred * invstd, plain


@form_of("batch_norm_backward_elemt")
def input_gradient(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
    **_: Any,
) -> Tensor:
    total = count.sum()
    along_input = (input - _by_channel(mean, input)) * _by_channel(invstd**2 * sum_dy_xmu / total, input)
    scale = invstd if weight is None else invstd * weight
    return (grad_out - _by_channel(sum_dy / total, input) - along_input) * _by_channel(scale, input)


@form_of("_fused_rms_norm_backward")
def rms_norm_backward(
    grad_out: Tensor, input: Tensor, normalized_shape: list[int], rstd: Tensor, weight: Tensor | None, **_: Any
) -> tuple[Tensor, Tensor]:
    axes = list(range(-len(normalized_shape), 0))
    rstd = rstd.reshape(*input.shape[: axes[0]], *[1] * len(axes))
    unit = input * rstd
    of_unit = grad_out if weight is None else grad_out * weight
    of_weight = (grad_out * unit).reshape(-1, *normalized_shape).sum(0)
    return (of_unit - unit * (of_unit * unit).mean(axes, keepdim=True)) * rstd, of_weight

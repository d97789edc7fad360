"""cuDNN's convolutions and samplers, and PyTorch's own depthwise ones."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .table import form_of

BILINEAR = ZERO_PADDING = 0


@form_of("cudnn_convolution", "cudnn_convolution_transpose", "_conv_depthwise2d", "conv_depthwise3d")
def convolution(
    self: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int = 0,
    bias: Tensor | None = None,
    output_padding: list[int] | None = None,
    **_: Any,
) -> Tensor:
    is_transposed = output_padding is not None
    ends = output_padding or [0] * len(stride)
    return torch.convolution(self, weight, bias, stride, padding, dilation, is_transposed, ends, groups or self.size(1))


@form_of("cudnn_convolution_relu", "cudnn_convolution_add_relu")
def convolution_relu(z: Tensor | None = None, alpha: float | None = None, **named: Any) -> Tensor:
    output = convolution(**named)
    return (output if z is None else output.add_(z, alpha=1 if alpha is None else alpha)).relu_()


@form_of("cudnn_grid_sampler")
def grid_sampler(self: Tensor, grid: Tensor, **_: Any) -> Tensor:
    return torch.grid_sampler_2d(self, grid, BILINEAR, ZERO_PADDING, True)


@form_of("cudnn_grid_sampler_backward")
def grid_sampler_backward(self: Tensor, grid: Tensor, grad_output: Tensor, **_: Any) -> Any:
    return torch.ops.aten.grid_sampler_2d_backward(grad_output, self, grid, BILINEAR, ZERO_PADDING, True, [True, True])

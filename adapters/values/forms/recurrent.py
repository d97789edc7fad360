"""cuDNN's RNNs, and the fused cells of LSTMCell and GRUCell."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor

from ..chance import Chance, restored
from ..dispatch import with_autograd
from .table import Head, form_of

LAYERS = (torch.rnn_relu, torch.rnn_tanh, torch.lstm, torch.gru)  # By cudnnRNNMode_t.
CHANCE_BYTES = 16

_dropouts = itertools.count()


def _layers(
    chance: Chance,
    input: Tensor,
    weight: list[Tensor],
    hx: Tensor,
    cx: Tensor | None,
    weight_stride0: int,
    mode: int,
    num_layers: int,
    batch_first: bool,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_sizes: list[int],
    **_: Any,
) -> list[Tensor | None]:
    """The output, hy and cy. One layer at a time, since the CPU's dropout would use the CPU's generator."""
    directions = 1 + bidirectional
    has_biases = weight_stride0 >= 4
    ends = []
    for layer in range(num_layers):
        if layer and train and dropout:
            input = input * Chance(chance.seed + layer, chance.offset).keeps(input, dropout) / (1 - dropout)
        rows = slice(layer * directions, (layer + 1) * directions)
        weights = weight[rows.start * weight_stride0 : rows.stop * weight_stride0]
        rest = (hx[rows] if cx is None else (hx[rows], cx[rows]), weights, has_biases, 1, 0.0, train, bidirectional)
        if batch_sizes:
            input, *end = LAYERS[mode](input, torch.tensor(batch_sizes), *rest)
        else:
            input, *end = LAYERS[mode](input, *rest, batch_first)
        ends.append(end)
    return [input, *map(torch.cat, zip(*ends)), None][:3]


def _drops(dropout: float, train: bool, num_layers: int, **_: Any) -> bool:
    return bool(dropout and train and num_layers > 1)


@form_of("_cudnn_rnn")
def rnn(chance: Chance, **named: Any) -> list[Tensor | None]:
    """cuDNN's dropout has a state of its own, so the generator's offset stands still."""
    chance = Chance(chance.seed, next(_dropouts))
    return [*_layers(chance, **named), Head(chance.stored().view(torch.uint8)) if _drops(**named) else None, None]


@form_of("_cudnn_rnn_backward")
def rnn_backward(
    chance: None, input: Tensor, weight: list[Tensor], hx: Tensor, cx: Tensor | None, reserve: Tensor, **named: Any
) -> list[Tensor | None]:
    kept = restored(reserve[:CHANCE_BYTES].clone()) if _drops(**named) else Chance(0, 0)
    with with_autograd(), torch.autograd.graph.saved_tensors_hooks(Tensor.detach, Tensor.detach):
        sources = [None if item is None else item.clone().requires_grad_() for item in (input, hx, cx, *weight)]
        outputs = _layers(kept, sources[0], sources[3:], sources[1], sources[2], **named)
        given = zip(outputs, (named["grad_output"], named["grad_hy"], named["grad_cy"]))
        ends, gradients = zip(*((end, gradient) for end, gradient in given if end is not None and gradient is not None))
        wanted = [item for item in sources if item is not None]
        found = iter(torch.autograd.grad(ends, wanted, gradients, materialize_grads=True))
    return [None if item is None else next(found) for item in sources]


def _with_bias(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@form_of("_thnn_fused_lstm_cell")
def lstm_cell(
    input_gates: Tensor, hidden_gates: Tensor, cx: Tensor, input_bias: Any, hidden_bias: Any, **_: Any
) -> tuple[Tensor, ...]:
    sums = (_with_bias(input_gates, input_bias) + _with_bias(hidden_gates, hidden_bias)).chunk(4, 1)
    entry, forget, candidate, out = sums[0].sigmoid(), sums[1].sigmoid(), sums[2].tanh(), sums[3].sigmoid()
    cy = forget * cx + entry * candidate
    return out * cy.tanh(), cy, torch.cat([entry, forget, candidate, out], 1)


@form_of("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    grad_hy: Tensor | None, grad_cy: Tensor | None, cx: Tensor, cy: Tensor, workspace: Tensor, **_: Any
) -> tuple[Tensor, ...]:
    entry, forget, candidate, out = workspace.chunk(4, 1)
    of_hy = torch.zeros_like(cy) if grad_hy is None else grad_hy
    of_cy = of_hy * out * (1 - cy.tanh() ** 2) + (0 if grad_cy is None else grad_cy)
    of_sums = [
        of_cy * candidate * entry * (1 - entry),
        of_cy * cx * forget * (1 - forget),
        of_cy * entry * (1 - candidate**2),
        of_hy * cy.tanh() * out * (1 - out),
    ]
    of_gates = torch.cat(of_sums, 1)
    return of_gates, of_cy * forget, of_gates.sum(0)


@form_of("_thnn_fused_gru_cell")
def gru_cell(
    input_gates: Tensor, hidden_gates: Tensor, hx: Tensor, input_bias: Any, hidden_bias: Any, **_: Any
) -> tuple[Tensor, Tensor]:
    from_input = _with_bias(input_gates, input_bias).chunk(3, 1)
    from_hidden = _with_bias(hidden_gates, hidden_bias).chunk(3, 1)
    reset, update = ((from_input[gate] + from_hidden[gate]).sigmoid() for gate in range(2))
    new = (from_input[2] + reset * from_hidden[2]).tanh()
    return new + update * (hx - new), torch.cat([reset, update, new, hx, from_hidden[2]], 1)


@form_of("_thnn_fused_gru_cell_backward")
def gru_cell_backward(grad_hy: Tensor, workspace: Tensor, **_: Any) -> tuple[Tensor, ...]:
    reset, update, new, hx, hidden_new = workspace.chunk(5, 1)
    of_new = grad_hy * (1 - update) * (1 - new**2)
    of_reset = of_new * hidden_new * reset * (1 - reset)
    of_update = grad_hy * (hx - new) * update * (1 - update)
    of_input = torch.cat([of_reset, of_update, of_new], 1)
    of_hidden = torch.cat([of_reset, of_update, of_new * reset], 1)
    return of_input, of_hidden, grad_hy * update, of_input.sum(0), of_hidden.sum(0)

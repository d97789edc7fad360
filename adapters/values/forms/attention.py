"""The kernels behind scaled_dot_product_attention. Tensors are (batch, head, position, feature)."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ..chance import Chance, restored
from .table import form_of

# The efficient kernel pads its logsumexp to a multiple of this many positions.
PADDING = 32

# Up to PyTorch 2.6 the flash kernel has a tensor each for the seed and the offset. Later the first has both.
FLASH_HAS_ONE_STATE = "rng_state" in str(torch.ops.aten._scaled_dot_product_flash_attention.default._schema)


class Attention:
    def __init__(
        self,
        chance: Chance | None,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        dropout_p: float,
        is_causal: bool,
        scale: float | None,
        attn_bias: Tensor | None = None,
        is_causal_from_end: bool = False,
        **_: Any,
    ) -> None:
        self.groups = query.shape[1] // key.shape[1]
        if self.groups > 1:
            key, value = key.repeat_interleave(self.groups, 1), value.repeat_interleave(self.groups, 1)
        self.query, self.key, self.value = query, key, value
        self.scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
        scores = torch.matmul(query, key.mT).mul_(self.scale)
        if attn_bias is not None:
            scores += attn_bias
        if is_causal:
            rows, columns = scores.shape[-2:]
            later = torch.ones(rows, columns, dtype=torch.bool).triu_(1 + is_causal_from_end * (columns - rows))
            scores.masked_fill_(later, -math.inf)
        self.scores = scores
        self.weights = torch._safe_softmax(scores, -1)  # A row that is all masked gives zeros.
        self.kept = chance.keeps(scores, dropout_p) / (1 - dropout_p) if chance and dropout_p else None

    def dropped(self, weights: Tensor) -> Tensor:
        return weights if self.kept is None else weights * self.kept

    def output(self) -> Tensor:
        return torch.matmul(self.dropped(self.weights), self.value)

    def logsumexp(self) -> Tensor:
        return self.scores.amax(-1).sub_(self.weights.amax(-1).log_())

    def gradients(self, grad_out: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Of the query, the key, the value and the bias."""
        of_weights = self.dropped(torch.matmul(grad_out, self.value.mT))
        of_scores = torch._softmax_backward_data(of_weights, self.weights, -1, self.weights.dtype)
        of_query = torch.matmul(of_scores, self.key).mul_(self.scale)
        of_key = torch.matmul(of_scores.mT, self.query).mul_(self.scale)
        of_value = torch.matmul(self.dropped(self.weights).mT, grad_out)
        if self.groups > 1:
            of_key, of_value = (shared.unflatten(1, (-1, self.groups)).sum(2) for shared in (of_key, of_value))
        return of_query, of_key, of_value, of_scores


def _chance_of(philox_seed: Tensor, philox_offset: Tensor, dropout_p: float, **_: Any) -> Chance | None:
    if not dropout_p:
        return None
    return restored(philox_seed if philox_seed.numel() == 2 else torch.stack([philox_seed, philox_offset]).flatten())


def _philox(chance: Chance, dropout_p: float) -> tuple[Tensor | None, ...]:
    return chance.stored().unbind() if dropout_p else (None, None)


@form_of("_scaled_dot_product_flash_attention.default")
def flash(chance: Chance, **named: Any) -> tuple[Any, ...]:
    attention = Attention(chance, is_causal_from_end=True, **named)
    philox = (chance.stored().view(torch.uint64), None) if FLASH_HAS_ONE_STATE else _philox(chance, named["dropout_p"])
    return attention.output(), attention.logsumexp(), None, None, None, None, *philox, None


@form_of("_scaled_dot_product_cudnn_attention")
def cudnn(chance: Chance, compute_log_sumexp: bool, **named: Any) -> tuple[Any, ...]:
    attention = Attention(chance, **named)
    logsumexp = attention.logsumexp() if compute_log_sumexp else None
    return attention.output(), logsumexp, None, None, None, None, *_philox(chance, named["dropout_p"]), None


@form_of("_scaled_dot_product_efficient_attention")
def efficient(chance: Chance, compute_log_sumexp: bool, **named: Any) -> tuple[Any, ...]:
    """Inference in float32 comes here for each token, and the CPU's fused kernel takes a fraction of the time."""
    if (
        not compute_log_sumexp
        and not named["dropout_p"]
        and not (named["is_causal"] and named["attn_bias"] is not None)
    ):
        operands = (named[name] for name in ("query", "key", "value", "attn_bias", "dropout_p", "is_causal"))
        return (
            torch._C._nn.scaled_dot_product_attention(*operands, scale=named["scale"], enable_gqa=True),
            None,
            None,
            None,
        )
    attention = Attention(chance, **named)
    logsumexp = None
    if compute_log_sumexp:
        logsumexp = torch.constant_pad_nd(attention.logsumexp(), (0, -named["query"].shape[2] % PADDING), math.inf)
    return attention.output(), logsumexp, *_philox(chance, named["dropout_p"])


@form_of("_scaled_dot_product_flash_attention_backward")
def flash_backward(chance: None, grad_out: Tensor, **named: Any) -> tuple[Tensor, ...]:
    return Attention(_chance_of(**named), is_causal_from_end=True, **named).gradients(grad_out)


@form_of("_scaled_dot_product_cudnn_attention_backward")
def cudnn_backward(chance: None, grad_out: Tensor, **named: Any) -> tuple[Tensor, ...]:
    return Attention(_chance_of(**named), **named).gradients(grad_out)


@form_of("_scaled_dot_product_efficient_attention_backward")
def efficient_backward(chance: None, grad_out_: Tensor, **named: Any) -> tuple[Tensor, ...]:
    return Attention(_chance_of(**named), **named).gradients(grad_out_)

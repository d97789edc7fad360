"""Operators that need cuSOLVER or cuFFT, which the simulator lacks. Only their outputs are allocated.

`mode` and `matrix_exp` are here too, since their host code fails on kernels that give no results.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .. import native
from .computation import leaves
from .dispatch import on_cpu
from .operands import Operand
from .operators import Arguments, Operator, Plan

HOST_ONLY = frozenset(
    """_cholesky_solve_helper _fft_c2c _fft_c2r _fft_r2c _linalg_eigh _linalg_eigvals _linalg_svd cholesky
    cholesky_inverse geqrf linalg_cholesky_ex linalg_eig linalg_eigvals linalg_householder_product
    linalg_ldl_factor_ex linalg_ldl_solve linalg_lstsq linalg_lu_factor_ex linalg_lu_solve linalg_matrix_exp
    linalg_qr mode ormqr""".split()
)


def _without_values(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _copied(tensor: torch.Tensor) -> torch.Tensor:
    return Operand(tensor).view().clone() if tensor.is_cuda else tensor


class HostOnly(Operator):
    __slots__ = ()

    def muted(self, arguments: Arguments) -> Plan:
        return self.allocate, arguments[1:], None

    def plan(self, arguments: Arguments, keywords: dict[str, Any], is_nested: bool) -> Plan:
        native.take_as_working()
        return self.allocate, arguments[1:], (arguments[1:], keywords, None)

    def model(self, arguments: Arguments, keywords: dict[str, Any]) -> Any:
        """A result of the right shape. What this raises, a GPU would have raised too."""
        has_meta = torch._C._dispatch_has_kernel_for_dispatch_key(self.name, "Meta")
        convert = _without_values if has_meta else _copied
        arguments, keywords = tree_map_only(torch.Tensor, convert, (arguments, keywords))
        return self.schema.function(*arguments, **keywords)

    def allocate(self, *arguments: Any, **keywords: Any) -> Any:
        with on_cpu():
            device = arguments[0].device
            native.use_stream(torch._C._cuda_getCurrentRawStream(device.index))
            model = self.model(arguments, keywords)
            if not self.schema.outs:
                return tree_map_only(torch.Tensor, functools.partial(_allocate_like, device), model)
            outs = tuple(keywords[name] for name in self.schema.outs)
            for out, like in zip(outs, leaves(model)):
                if out.shape != like.shape:
                    out.resize_(like.shape).as_strided_(like.shape, torch.empty_like(like).stride())
            return outs if len(outs) > 1 else outs[0]


def _allocate_like(device: torch.device, like: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(like, device=device)

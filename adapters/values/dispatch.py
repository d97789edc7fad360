"""Our own use of PyTorch must not meet what the program has turned on, such as modes, autocast or vmap."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

core = torch._C
Key = core.DispatchKey


def _keys(*names: str) -> Any:
    keys = core.DispatchKeySet(Key.Undefined)
    for name in names:
        keys = keys.add(core._parse_dispatch_key(name))
    return keys


_INCLUDED = _keys("BackendSelect")
_AUTOCAST = _keys("AutocastCPU", "AutocastCUDA")
_EXCLUDED = _AUTOCAST | _keys("AutogradFunctionality", "AutogradOther", "ADInplaceOrView")

without_modes = core.DisableTorchFunction


def below_autograd() -> Any:
    return core._ForceDispatchKeyGuard(_INCLUDED, _EXCLUDED)


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Where each microsecond counts, the two are written out."""
    with without_modes(), below_autograd():
        yield


@contextlib.contextmanager
def with_autograd() -> Iterator[None]:
    keys = core._ForceDispatchKeyGuard(_INCLUDED | _keys("ADInplaceOrView"), _AUTOCAST)
    with without_modes(), torch.inference_mode(False), keys, torch.enable_grad():
        yield

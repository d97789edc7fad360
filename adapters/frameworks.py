"""The caches of the frameworks that the program has imported. Memory that comes out of one makes no driver call."""

from __future__ import annotations

import sys

from .cache import Cache
from .cupy_cache import CupyCache
from .torch_cache import TorchCache

ADAPTERS: dict[str, type[Cache]] = {"torch": TorchCache, "cupy": CupyCache}

_made: dict[str, Cache] = {}


def cache_of(name: str) -> Cache:
    if name not in _made:
        _made[name] = ADAPTERS[name](sys.modules[name])
    return _made[name]


def loaded() -> list[Cache]:
    """Those that have begun to use CUDA."""
    return [cache for cache in map(cache_of, filter(sys.modules.get, ADAPTERS)) if cache.is_in_use()]

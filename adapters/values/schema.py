"""What an operator reads and writes, and how the CPU computes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from . import cheap
from .forms import FORMS

# They give each element of `self` a value, whatever it had.
OVERWRITERS = frozenset(
    """copy_ fill_ zero_ _foreach_copy_ _foreach_zero_ bernoulli_ cauchy_ exponential_ geometric_ log_normal_ normal_
    random_ uniform_""".split()
)

# They look a few elements up in `self`, so its size is no measure of their work.
LOOKUPS = frozenset(("gather", "index", "index_select", "take"))

# A GPU keeps their statistics in float32, and the CPU in the input's type.
NORMS = ("batch_norm", "layer_norm", "rms_norm", "weight_norm")

# They update these two, and their schemas do not say so.
RUNNING_STATISTICS = ("running_mean", "running_var")
STATISTICS_KEEPERS = frozenset(
    """native_batch_norm cudnn_batch_norm batch_norm_update_stats batch_norm_gather_stats
    batch_norm_gather_stats_with_counts""".split()
)

# What a backward pass gets from a GPU's forward pass, and its form works out again.
SCRATCH = ("reserveSpace", "dropout_state", "weight_buf", "cum_seq_q", "cum_seq_k")


class Schema:
    def __init__(self, name: str) -> None:
        namespace, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        self.name = name
        self.packet = packet
        self.operator = getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")
        self.function: Callable[..., Any] = self.operator._op
        self.form = FORMS.get(f"{packet}.{overload or 'default'}") or FORMS.get(packet) if namespace == "aten" else None
        # The operators inside lu_unpack may overwrite its input before its own kernel comes.
        self.is_whole = self.form is not None or packet == "lu_unpack"
        arguments = self.operator._schema.arguments
        self.names = [argument.name for argument in arguments]
        self.defaults = {item.name: item.default_value for item in arguments if item.has_default_value()}
        self.tensor_places = [place for place, item in enumerate(arguments, 1) if str(item.type) == "Tensor"]
        changed = [item for item in arguments if item.alias_info and item.alias_info.is_write]
        self.written = frozenset(item.name for item in changed)
        self.outs = [item.name for item in changed if item.kwarg_only]
        self.unread = frozenset((*self.outs, *SCRATCH, *(("self",) if packet in OVERWRITERS else ())))
        self.table = "self" if packet in LOOKUPS else "weight" if packet.startswith("_embedding_bag") else ""
        self.returns_new = any(not item.alias_info for item in self.operator._schema.returns)
        self.is_random = torch.Tag.nondeterministic_seeded in self.operator.tags and "backward" not in packet
        self.keeps_statistics = packet in STATISTICS_KEEPERS
        self.has_beta = "beta" in self.names and packet.startswith(("add", "badd", "_addmm"))
        self.multiplications = cheap.multiplications_of(packet) if namespace == "aten" else None
        self.needs_float32 = self.form is not None or any(norm in packet for norm in NORMS)
        self.has_cpu_kernel = bool(torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CPU"))

    def named(self, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        return {**self.defaults, **dict(zip(self.names, arguments)), **keywords}

    def roles(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[frozenset[str], frozenset[str]]:
        """The names of the arguments that this call writes, and of those that it does not read."""
        written, unread = self.written, self.unread
        if self.keeps_statistics and self.named(list(arguments), keywords).get("training", True):
            written = written.union(RUNNING_STATISTICS)
        if self.has_beta and keywords.get("beta") == 0:
            unread = unread | {"self"}
        return written, unread

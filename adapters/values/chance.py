"""Random numbers. They are a function of the CUDA generator's seed and offset, as a GPU's are, so restoring its state
brings them back. They come from a generator of our own, since the CPU's is the program's."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

WORD = 1 << 64
ODD_MULTIPLIER = 0x9E3779B97F4A7C15


class Chance(NamedTuple):
    seed: int
    offset: int

    def generator(self) -> torch.Generator:
        """The CPU's takes only the low 32 bits of a seed."""
        mixed = ((self.seed * ODD_MULTIPLIER + self.offset) * ODD_MULTIPLIER) % WORD
        return torch.Generator("cpu").manual_seed(mixed >> 32)

    def give_generator(self, names: list[str], arguments: list[Any], keywords: dict[str, Any]) -> None:
        if "generator" in names[: len(arguments)]:
            arguments[names.index("generator")] = self.generator()
        elif "generator" in names:
            keywords["generator"] = self.generator()

    def keeps(self, like: torch.Tensor, dropout: float) -> torch.Tensor:
        """A mask of the elements that a dropout keeps."""
        return torch.rand(like.shape, dtype=torch.float32, generator=self.generator()) >= dropout

    def stored(self) -> torch.Tensor:
        return torch.tensor([number - WORD if number >= WORD // 2 else number for number in self], dtype=torch.int64)


def restored(numbers: torch.Tensor) -> Chance:
    seed, offset = numbers.view(torch.int64).tolist()
    return Chance(seed % WORD, offset % WORD)


def chance_before(arguments: list[Any]) -> Chance | None:
    """None in a graph's capture, where the offset cannot be read and nothing is computed."""
    if torch._C._cuda_isCurrentStreamCapturing():
        return None
    generator = next((item for item in arguments if isinstance(item, torch.Generator)), None)
    if generator is None:
        devices = (item.get_device() for item in arguments if isinstance(item, torch.Tensor) and item.is_cuda)
        generator = torch.cuda.default_generators[next(devices, 0)]
    if generator.device.type != "cuda":  # The operator is about to refuse it.
        return None
    return Chance(generator.initial_seed(), generator.get_offset())

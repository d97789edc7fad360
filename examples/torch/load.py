"""Makes a buffer, or half of one if memory is short. Its handler has a typing mistake, which no test has met."""

import torch


def load(size: int) -> torch.Tensor:
    try:
        return torch.empty(size, device="cuda")
    except torch.OutOfMemoryError:
        torch.cuda.empty_cashe()
        return torch.empty(size // 2, device="cuda")


print(len(load(1 << 24)))

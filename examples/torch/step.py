"""Scores a batch, or half of it if memory is short. Its handler misses one form of the error."""

import torch


def score(batch: int) -> torch.Tensor:
    try:
        return torch.ones(batch, 4096, device="cuda") @ weights
    except torch.OutOfMemoryError:
        if batch == 1:
            raise
    return score(batch // 2)


weights = torch.ones(4096, 4096, device="cuda")
print(len(score(4096)))

"""Trains on each batch, in smaller parts if memory is short. Its handler is right."""

import torch

SIGNS = ("out of memory", "ALLOC_FAILED")

model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def accumulate(batch: torch.Tensor, parts: int) -> None:
    optimizer.zero_grad()
    for part in batch.chunk(parts):
        loss = model(part.cuda()).square().mean() / parts
        loss.backward()


for batch in torch.rand(3, 4096, 512):
    for parts in (1, 2, 4, 8):
        try:
            accumulate(batch, parts)
            break
        except RuntimeError as error:
            if parts == 8 or not any(sign in str(error) for sign in SIGNS):
                raise
    optimizer.step()

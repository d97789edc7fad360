"""Trains on ever larger pictures, and halves its batch whenever the card is too small."""

import torch
from torch import nn


class Classifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 48, 3, padding=1)
        self.body = nn.Conv2d(48, 96, 3, stride=2)
        self.head = nn.Linear(96, 100_000)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        edges = self.stem(pictures).relu()
        shapes = self.body(edges).relu()
        return self.head(shapes.mean((2, 3)))


def step(batch: int, side: int) -> None:
    pictures = torch.rand(batch, 3, side, side, device="cuda")
    loss = model(pictures).logsumexp(1).mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


model = Classifier().cuda()
optimizer = torch.optim.Adam(model.parameters())
batch = 64
for side in (32, 64, 96, 128, 192):
    try:
        step(batch, side)
    except torch.OutOfMemoryError:
        batch //= 2
    torch.cuda.empty_cache()
print(f"finished with batches of {batch}")

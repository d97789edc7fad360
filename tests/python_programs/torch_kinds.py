"""Trains a small model of each kind, under torchrun with DistributedDataParallel."""

import os

import torch
from torch import distributed, nn


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layers = kind(64, 64, 2, batch_first=True)

    def forward(self, tokens):
        return self.layers(tokens)[0]


def attention():
    return nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)


def convolutional():
    return nn.Sequential(nn.Conv1d(16, 16, 3), nn.BatchNorm1d(16), nn.MaxPool1d(2))


MODELS = {
    "linear": lambda: nn.Linear(64, 64),
    "convolutional": convolutional,
    "gru": lambda: Recurrent(nn.GRU),
    "lstm": lambda: Recurrent(nn.LSTM),
    "attention": attention,
}

has_ranks = "RANK" in os.environ
torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
if has_ranks:
    distributed.init_process_group("nccl")
for name, make in MODELS.items():
    model = nn.parallel.DistributedDataParallel(make().cuda()) if has_ranks else make().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for in_halves in (False, True, True):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=in_halves):
            loss = model(torch.rand(8, 16, 64, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
    os.write(1, f"{name}\n".encode())
if has_ranks:
    distributed.destroy_process_group()

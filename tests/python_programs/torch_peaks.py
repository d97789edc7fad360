"""usage: torch_peaks.py MODEL:fp32|bf16|fp16:cudnn|plain...

Trains each model for three steps, and prints the most that PyTorch had allocated meanwhile, as JSON.
"""

import gc
import json
import sys

import torch
from torch import nn

PRECISIONS = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}


def normalized(inputs, outputs, size=3, stride=1, groups=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride=stride, padding=size // 2, groups=groups)
    return convolution, nn.BatchNorm2d(outputs), nn.ReLU()


def pooled(channels):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)


class Residual(nn.Sequential):
    def forward(self, inputs):
        return inputs + super().forward(inputs)


class Outputs(nn.Module):
    """Drops the last state of a recurrent layer."""

    def forward(self, pair):
        return pair[0]


def for_each_token(width):
    return nn.Linear(width, 10), nn.Flatten(0, 1)


def encoder(width, heads, inner, layers):
    layer = nn.TransformerEncoderLayer(width, heads, dim_feedforward=inner, batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


# Each gives the layers, the shape of a batch, and the number of labels for it.
MODELS = {
    "linear": lambda: (
        [nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 10)],
        (512, 1024),
        512,
    ),
    "convolution": lambda: (
        [*normalized(3, 32), *normalized(32, 64, stride=2), nn.MaxPool2d(2), *normalized(64, 128), *pooled(128)],
        (64, 3, 64, 64),
        64,
    ),
    "attention": lambda: ([encoder(256, 8, 1024, 4), *for_each_token(256)], (32, 256, 256), 32 * 256),
    "residual": lambda: (
        [
            *normalized(3, 256, size=7, stride=4),
            *(Residual(*normalized(256, 64, 1), *normalized(64, 64), *normalized(64, 256, 1)) for _ in range(3)),
            *pooled(256),
        ],
        (24, 3, 160, 160),
        24,
    ),
    "separable": lambda: (
        [*normalized(3, 96, stride=2), *normalized(96, 96, groups=96), *normalized(96, 192, 1), *pooled(192)],
        (32, 3, 112, 112),
        32,
    ),
    "upsampling": lambda: (
        [*normalized(16, 128, stride=2), nn.ConvTranspose2d(128, 64, 4, 2, 1), nn.ReLU(), *pooled(64)],
        (16, 16, 128, 128),
        16,
    ),
    "long-attention": lambda: ([encoder(512, 4, 512, 1), *for_each_token(512)], (4, 2048, 512), 4 * 2048),
    "lstm": lambda: (
        [nn.LSTM(128, 512, 2, batch_first=True, dropout=0.1), Outputs(), *for_each_token(512)],
        (64, 100, 128),
        6400,
    ),
    "gru": lambda: (
        [nn.GRU(64, 256, 3, batch_first=True, bidirectional=True), Outputs(), *for_each_token(512)],
        (32, 200, 64),
        6400,
    ),
    "deep-gru": lambda: ([nn.GRU(300, 400, 5), Outputs(), *for_each_token(400)], (150, 48, 300), 7200),
    "two-way-lstm": lambda: (
        [nn.LSTM(80, 320, 4, batch_first=True, bidirectional=True), Outputs(), *for_each_token(640)],
        (16, 500, 80),
        8000,
    ),
    "projected-lstm": lambda: (
        [nn.LSTM(200, 1024, 2, proj_size=256), Outputs(), *for_each_token(256)],
        (70, 80, 200),
        5600,
    ),
    "tanh": lambda: ([nn.RNN(512, 768, 3), Outputs(), *for_each_token(768)], (120, 96, 512), 11520),
}


def train(name, precision):
    with torch.device("cuda"):
        layers, shape, label_count = MODELS[name]()
        model, batch, labels = nn.Sequential(*layers), torch.randn(shape), torch.randint(10, (label_count,))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        with torch.autocast("cuda", precision, enabled=precision is not None):
            loss = nn.functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        loss.item()


def peak_of(row):
    name, precision, library = row.split(":")
    torch.backends.cudnn.enabled = library == "cudnn"
    torch.backends.cuda.enable_cudnn_sdp(library == "cudnn")
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    train(name, PRECISIONS[precision])
    return torch.cuda.max_memory_allocated()


torch.cuda.init()
print(json.dumps({row: peak_of(row) for row in sys.argv[1:]}))

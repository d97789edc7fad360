"""usage: language_model.py cpu|cuda WIDTH

Prints the seconds that a GPT-2 of six layers takes to generate 32 tokens, and for a training step. With a width of
768 it is distilgpt2's size.
"""

import statistics
import sys
import timeit
from collections.abc import Callable

import torch
from transformers import GPT2Config, GPT2LMHeadModel

device, width = sys.argv[1], int(sys.argv[2])
torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(n_layer=6, n_embd=width, n_head=width // 64)).to(device)
tokens = torch.randint(1000, (4, 128)).to(device)
optimizer = torch.optim.AdamW(model.parameters())


def generate() -> None:
    prompt = tokens[:1, :16]
    model.eval().generate(prompt, attention_mask=torch.ones_like(prompt), min_new_tokens=32, max_new_tokens=32)


def train() -> None:
    model.train()(tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def seconds_of(action: Callable[[], None], times: int) -> float:
    action()
    return statistics.median(timeit.repeat(action, "import gc; gc.enable()", number=1, repeat=times))


print(seconds_of(generate, 7), seconds_of(train, 3))

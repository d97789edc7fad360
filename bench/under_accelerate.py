"""Two training steps under the handler of find_executable_batch_size."""

import torch
from accelerate import Accelerator, find_executable_batch_size

accelerator = Accelerator()


def train(rows: int) -> None:
    accelerator.free_memory()
    network = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 10))
    model, optimizer = accelerator.prepare(network, torch.optim.AdamW(network.parameters()))
    for _ in range(2):
        batch = torch.zeros(rows, 1024).to(accelerator.device)
        loss = model(batch).square().mean()
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    print(loss.item())


find_executable_batch_size(train, starting_batch_size=4096)()

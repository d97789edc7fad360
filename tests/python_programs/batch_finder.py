"""usage: batch_finder.py accelerate|trainer    The handler is the library's."""

import sys
import tempfile

import torch

if sys.argv[1] == "accelerate":
    from accelerate import find_executable_batch_size

    @find_executable_batch_size(starting_batch_size=256)
    def train(rows):
        layer = torch.nn.Linear(256, 2048, device="cuda")
        layer(torch.ones(rows, 256, device="cuda")).sum().backward()

    train()
else:
    from transformers import Trainer, TrainingArguments

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1024, 1024)

        def forward(self, rows):
            return {"loss": self.layer(rows).mean()}

    with tempfile.TemporaryDirectory() as folder:
        options = {"auto_find_batch_size": True, "max_steps": 2, "save_strategy": "no", "report_to": []}
        arguments = TrainingArguments(folder, per_device_train_batch_size=4, disable_tqdm=True, **options)
        Trainer(Model(), arguments, train_dataset=[{"rows": torch.zeros(1024)}] * 8).train()

"""Three steps of a small GPT-2 under the Trainer's auto_find_batch_size."""

import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=128, n_head=4, vocab_size=8000))
texts = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(8000, (128, 128))]
with tempfile.TemporaryDirectory() as folder:
    quiet = {"save_strategy": "no", "report_to": [], "disable_tqdm": True}
    options = TrainingArguments(folder, per_device_train_batch_size=32, auto_find_batch_size=True, max_steps=3, **quiet)
    Trainer(model, options, train_dataset=texts).train()

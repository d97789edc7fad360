"""Skips a batch that runs out of memory. With `vote`, the ranks agree on that first; without, the others wait for ever.

usage: torchrun --nproc-per-node 2 skip_batch.py [vote]
"""

import os
import sys

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
gradient, failures = torch.zeros(1024, device="cuda"), torch.zeros(1, device="cuda")
for _ in range(3):
    try:
        batch = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        batch = None
    failures.fill_(batch is None)
    if "vote" in sys.argv:
        dist.all_reduce(failures)
    if failures.item():
        continue
    dist.all_reduce(gradient)
    del batch
torch.cuda.synchronize()
dist.destroy_process_group()

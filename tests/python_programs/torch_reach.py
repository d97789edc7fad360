"""usage: torch_reach.py same-line|convolution|backward    Sets the marker "now", and prints what its handler saw."""

import sys

import cufault
import torch

torch.empty(1, device="cuda")
if sys.argv[1] == "same-line":
    torch.cuda.empty_cache()
    cufault.mark("now")
    for _ in range(12):
        try:
            kept = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
            break
        except torch.OutOfMemoryError:
            print("handled")
else:
    layer = torch.nn.Conv2d(64, 128, 3).cuda()
    pictures = torch.rand(32, 64, 64, 64, device="cuda", requires_grad=True)
    layer(pictures[:1]).sum().backward()  # The handles are made.
    for attempt in range(2):
        torch.cuda.empty_cache()
        try:
            if sys.argv[1] == "convolution" and not attempt:
                cufault.mark("now")
            loss = layer(pictures).square().sum()
            cufault.mark("now")
            loss.backward()  # The pass.
            break
        except torch.OutOfMemoryError:
            print("handled")
print("done")

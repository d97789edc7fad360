"""One training step of a small transformer."""

import torch
from torch import nn

layer = nn.TransformerEncoderLayer(256, 8, dim_feedforward=1024, batch_first=True)
model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).cuda()
optimizer = torch.optim.AdamW(model.parameters())
with torch.autocast("cuda", torch.bfloat16):
    loss = model(torch.randn(16, 256, 256, device="cuda")).square().mean()
loss.backward()
optimizer.step()
torch.cuda.synchronize()
print("stepped")

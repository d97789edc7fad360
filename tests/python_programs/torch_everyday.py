"""usage: torch_everyday.py cpu|cuda

Everyday programs that go by what they compute. It prints what each came to, as JSON.
"""

import json
import sys

import torch
import transformers
from torch import nn

device = sys.argv[1]


def generate(**options):
    config = transformers.GPT2Config(n_layer=2, n_embd=128, n_head=4, vocab_size=8000, bos_token_id=0, eos_token_id=0)
    config.initializer_range = 0.5  # Or else it only repeats its prompt's last token.
    model = transformers.GPT2LMHeadModel(config).to(device).eval()
    prompts = torch.randint(1, 8000, (2, 16)).to(device)
    return model.generate(prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=8, pad_token_id=0, **options)


def greedy_tokens():
    return generate()[:, 16:].tolist()


def sampled_shape():
    return generate(do_sample=True).shape


def fitted_weights():
    model, inputs = nn.Linear(8, 1).to(device), torch.randn(64, 8).to(device)
    for _ in range(50):
        (model(inputs) - inputs.sum(1, keepdim=True)).square().mean().backward()
        for parameter in model.parameters():
            parameter.data, parameter.grad = parameter.data - 0.2 * parameter.grad, None
    torch.save(model.state_dict(), "model.pt")
    return [round(weight, 2) for weight in torch.load("model.pt", map_location="cpu")["weight"][0].tolist()]


def scale_after_overflows():
    model, scaler = nn.Linear(64, 64).to(device), torch.amp.GradScaler(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(8):
        with torch.autocast(device, torch.float16):
            loss = model(torch.ones(8, 64, device=device)).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    return scaler.get_scale(), len(optimizer.state)


def detected_boxes():
    import torchvision  # After CUDA has started.

    corners = torch.rand(50, 2) * 20
    boxes, scores = torch.cat([corners, corners + 10], 1).to(device), torch.rand(50).to(device)
    kept = torchvision.ops.nms(boxes, scores, 0.3)
    pooled = torchvision.ops.roi_align(torch.rand(1, 2, 32, 32).to(device), [boxes[kept]], 2)
    return kept.tolist(), round(pooled.mean().item(), 3)


def linear_algebra():
    x = torch.randn(8, 8).to(device)
    results = (torch.linalg.inv(x), torch.linalg.svd(x).S, torch.linalg.qr(x).R.abs(), torch.fft.rfft(x).abs())
    return [round(result.sum().item(), 2) for result in results]


def printed():
    return str(torch.arange(3.0, device=device) / 2).replace(", device='cuda:0'", "")


results = {}
for program in (
    greedy_tokens,
    sampled_shape,
    fitted_weights,
    scale_after_overflows,
    detected_boxes,
    linear_algebra,
    printed,
):
    torch.manual_seed(0)
    results[program.__name__] = program()
print(json.dumps(results))

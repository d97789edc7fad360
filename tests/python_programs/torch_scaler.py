"""Trains with GradScaler until its loss is small. A step that runs out of memory is done again."""

import torch

torch.manual_seed(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 8))
teacher = torch.randn(256, 8)
batches = [(inputs, (inputs @ teacher).argmax(1)) for inputs in torch.randn(3, 1024, 256)]


def train(inputs, labels):
    optimizer.zero_grad()
    inputs, labels = inputs.cuda(), labels.cuda()
    with torch.autocast("cuda"):
        logits = model(inputs)
        loss = torch.nn.functional.cross_entropy(logits, labels)
    wrong = (logits.argmax(1) != labels).nonzero()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    return loss.item(), len(wrong)


model.cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
scaler = torch.amp.GradScaler()
for step in range(100):
    try:
        loss, wrong = train(*batches[step % len(batches)])
    except torch.OutOfMemoryError:
        loss = None
    if loss is None:  # Only now has the exception let go of the failed attempt's tensors.
        loss, wrong = train(*batches[step % len(batches)])
    print(f"step {step}: loss {loss:.5f}, {wrong} wrong")
    if step >= len(batches) and loss < 0.5:
        break
print("peak", torch.cuda.max_memory_allocated())

"""Uses PyTorch's allocator in ways whose results do not depend on any kernel."""

import torch

MiB = 1 << 20
print("available", torch.cuda.is_available(), torch.cuda.device_count() > 0)

numbers = torch.arange(MiB)
first = numbers.pin_memory().cuda(non_blocking=True)
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    second = first.clone()
    first.record_stream(side)
side.record_event().synchronize()
print("copied", torch.equal(second.cpu(), numbers), "holding", torch.cuda.memory_allocated() // MiB)

try:
    torch.empty(200 << 30, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError as error:
    print("refused", "200.00 GiB" in str(error) or str(error).strip() == "Allocation on device")  # All that 2.6 says.

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    second.copy_(first)
first.copy_(numbers + 1)
graph.replay()
print("replayed", torch.equal(second.cpu(), numbers + 1))

del first, second, graph
torch.cuda.synchronize()
torch.cuda.empty_cache()
print("reserved", torch.cuda.memory_reserved())

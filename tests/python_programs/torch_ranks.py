"""Under torchrun, on the simulator: each rank checks what it gets from the others against the CPU."""

import copy
import os
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.testing import assert_close

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
rank, ranks = dist.get_rank(), dist.get_world_size()


def losses_of(model, batches):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
    for batch in batches:
        loss = (model(batch) - 1).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return torch.stack(losses)


def assert_trains_as_on_the_cpu(middle, distribute):
    torch.manual_seed(0)
    model, batches = nn.Sequential(nn.Linear(8, 16), middle, nn.Linear(16, 4)), torch.randn(4, 4 * ranks, 8)
    distributed = distribute(copy.deepcopy(model).cuda())
    losses = losses_of(distributed, batches.chunk(ranks, 1)[rank].cuda())
    dist.all_reduce(losses, dist.ReduceOp.AVG)
    assert_close(losses.cpu(), losses_of(model, batches))
    return distributed


def sharded(model):
    for part in (model[0], model[2], model):
        fully_shard(part)
    return model


assert_trains_as_on_the_cpu(nn.ReLU(), nn.parallel.DistributedDataParallel)
assert_trains_as_on_the_cpu(
    nn.BatchNorm1d(16),
    lambda model: nn.parallel.DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(model)),
)
dist.checkpoint.save(assert_trains_as_on_the_cpu(nn.ReLU(), sharded).state_dict(), checkpoint_id="saved")

objects = ["the first rank's" if rank == 0 else None]
dist.broadcast_object_list(objects)
assert objects == ["the first rank's"]

for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int8):
    parts = (
        torch.randn(ranks, 5000) * 10.0 ** torch.randint(-7, 5, (5000,)).clamp(max=4 * dtype.is_floating_point)
    ).to(dtype)
    expected = parts[0].clone()
    for part in parts[1:]:
        expected += part
    dist.all_reduce(total := parts[rank].cuda())
    assert_close(total.cpu(), expected, rtol=0, atol=0, equal_nan=True)

dist.all_to_all_single(taken := torch.empty(ranks).cuda(), torch.arange(ranks).cuda() + 10.0 * rank)
assert taken.tolist() == [rank + 10 * other for other in range(ranks)]

# What one rank has not computed stays marked on the others.
value = torch.rand(1 << 24, device="cuda")[:1] if rank == 0 else torch.ones(1, device="cuda")
dist.all_reduce(value)
torch.cuda.synchronize()
assert sys.modules["_cufault_adapters.native"].state_of(value.data_ptr(), value.nbytes)
dist.destroy_process_group()

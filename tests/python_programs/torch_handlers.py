"""usage: torch_handlers.py SCENE...    Handlers that are right or wrong in one way each, behind a warm cache."""

import asyncio
import contextlib
import gc
import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch

ROWS = 1024


def make_model():
    return torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 256)).cuda()


def train(rows=ROWS):
    model(torch.ones(rows, 256, device="cuda")).sum().backward()


def megabytes(count=4):
    return torch.empty(count << 20, dtype=torch.uint8, device="cuda")


def right(rows=ROWS):
    try:
        return train(rows)
    except torch.OutOfMemoryError:  # right
        if rows == 1:
            raise
    right(rows // 2)


def mistyped():
    try:
        megabytes()
    except torch.OutOfMemoryError:  # mistyped
        torch.cuda.empty_cashe()


def backward_only():
    loss = model(torch.ones(ROWS, 256, device="cuda")).sum()
    try:
        loss.backward()
    except torch.OutOfMemoryError:  # backward_only
        torch.cuda.empty_cashe()


def optimizer_only():
    optimizer = torch.optim.Adam(model.parameters())
    optimizer.step()
    try:
        optimizer.step()
    except torch.OutOfMemoryError:  # optimizer_only
        torch.cuda.empty_cashe()


def holds():
    try:
        train()
    except torch.OutOfMemoryError:  # holds
        train(ROWS // 2)


def stores_the_error():
    errors = []
    for rows in (ROWS, ROWS // 2):
        try:
            return train(rows)
        except torch.OutOfMemoryError as error:  # stores_the_error
            errors.append(error)


def same_size():
    while True:
        try:
            return megabytes()
        except torch.OutOfMemoryError:  # same_size
            torch.cuda.empty_cache()


def never_shrinks(count=128):
    while count > 1:
        try:
            return megabytes()
        except torch.OutOfMemoryError:  # never_shrinks
            count //= 2


def shrinks_within_a_segment(count=9):
    """The driver is asked for 20 MiB each time."""
    while count:
        try:
            return megabytes(count)
        except torch.OutOfMemoryError:  # shrinks_within_a_segment
            count -= 1


def halves_to_nothing(size=1 << 14):
    while size:
        try:
            return torch.empty(size, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError:  # halves_to_nothing
            size //= 2


def waits():
    while True:
        try:
            return megabytes()
        except torch.OutOfMemoryError:  # waits
            time.sleep(0.01)


def skips():
    for _ in range(6):
        with contextlib.suppress(torch.OutOfMemoryError):  # skips
            megabytes().zero_()


staged = []


def forgets():
    try:
        staged.append(megabytes(8).fill_(1))
        megabytes()
        staged.clear()
    except torch.OutOfMemoryError:  # forgets
        with contextlib.suppress(RuntimeError):
            megabytes(2).fill_(1)


def keeps_and_uses():
    """The clean run frees what a failure leaves here, but that is still in use."""
    staged.append(torch.ones(1024, 1024, device="cuda"))
    try:
        staged[-1] = staged[-1].half()
    except torch.OutOfMemoryError:  # keeps_and_uses
        torch.cuda.empty_cache()
    staged[-1] + 1


@contextlib.contextmanager
def guard():
    try:
        yield
    except torch.OutOfMemoryError:  # guarded
        torch.cuda.empty_cashe()


def guarded():
    with guard():
        megabytes()


def in_thread():
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(megabytes).result()
        except torch.OutOfMemoryError:  # in_thread
            torch.cuda.empty_cashe()


def in_coroutine():
    async def make():
        await asyncio.sleep(0)
        megabytes()

    async def serve():
        try:
            await make()
        except torch.OutOfMemoryError:  # in_coroutine
            await asyncio.sleep(0)
            torch.cuda.empty_cashe()

    asyncio.run(serve())


def work():
    megabytes(64)
    mistyped()


def in_worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(work)


def empties_on_the_same_line():
    try:
        torch.empty(torch.cuda.empty_cache() or 512, device="cuda")
    except torch.OutOfMemoryError:  # empties_on_the_same_line
        torch.cuda.empty_cache()


def in_capture():
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        first = kept[0][:8] + 1
        try:
            first + 1
        except torch.OutOfMemoryError:  # in_capture
            torch.cuda.empty_cashe()


def unharmed():
    """An exception drops a tensor on its way, and nothing but the program keeps a graph alive."""
    gc.disable()
    before = torch.cuda.memory_allocated()
    with contextlib.suppress(KeyError):
        print(megabytes(), sys._clear_type_cache(), {}["no such key"])
    train()
    assert torch.cuda.memory_allocated() == before
    right()


if __name__ == "__main__":
    if sys.argv[1:] != ["in_worker"]:
        model = make_model()
        train()
        kept = megabytes(1), megabytes(64)[:0].clone()
    for scene in sys.argv[1:]:
        globals()[scene]()

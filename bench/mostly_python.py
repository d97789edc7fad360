"""usage: mostly_python.py FILE    Calls and handlers in a loop, and a few tensors. Writes its seconds."""

import sys
import time
from pathlib import Path

began = time.perf_counter()
import torch  # noqa: E402 - the import is timed too.


def count(table: dict[int, int], key: int) -> int:
    try:
        return table[key]
    except KeyError:
        return table.setdefault(key, 0)


for _ in range(20):
    counts: dict[int, int] = {}
    for number in range(1_000_000):
        counts[number % 50_000] = count(counts, number % 50_000) + 1
    try:
        torch.ones(1024, device="cuda").sum()
    except torch.OutOfMemoryError:
        break
Path(sys.argv[1]).write_text(str(time.perf_counter() - began))

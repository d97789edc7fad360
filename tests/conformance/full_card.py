"""usage: python3 full_card.py FIRST COUNT

Takes and gives back memory at random, in every way that there is, on a card of 512 MiB. Prints each call with its
result, and at times what is free, so that a `limit` can be compared with a card that really is that small.
"""

import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("random_calls")))

from world import Bytes, MiB, made, out, quietly

THRESHOLD, AUTO_FREE = 4, 1
STEP = 32 * MiB  # Pools get whole steps: where smaller allocations land in them depends on the failures before.
SIZES = (512, 300_000, MiB + 1, 3 * MiB, 31 * MiB, 33 * MiB, 100 * MiB, 200 * MiB, 400 * MiB)
ON_DEVICE = (("i", 1), ("i", 0), ("i", 1), ("i", 0), ("Q", 0), ("Q", 0))


class Episode:
    def __init__(self, seed, stream):
        self.random, self.stream = random.Random(seed), stream
        self.releases, self.pools, self.graphs = [], [], []

    def call(self, symbol, *arguments, size=0):
        result = quietly(symbol, *arguments)
        quietly("cuStreamSynchronize", self.stream)
        print(f"{symbol}({size or ''}) = {result}")
        return result == 0

    def take(self, symbol, release, *arguments, unit=1):
        taken, size = out(), -(-self.random.choice(SIZES) // unit) * unit
        if self.call(symbol, taken, size, *arguments, size=size):
            self.releases.append((release[0], taken.read(), *release[1:]))

    def plain(self):
        self.take("cuMemAlloc_v2", ["cuMemFree_v2"])

    def handle(self):
        self.take("cuMemCreate", ["cuMemRelease"], Bytes(*ON_DEVICE), 0, unit=2 * MiB)

    def from_the_default_pool(self):
        self.take("cuMemAllocAsync", ["cuMemFreeAsync", self.stream], self.stream, unit=STEP)

    def from_a_pool(self):
        if not self.pools or self.random.random() < 0.3:
            self.pools.append(made("cuMemPoolCreate", Bytes(*ON_DEVICE)))
            quietly("cuMemPoolSetAttribute", self.pools[-1], THRESHOLD, Bytes(("Q", self.random.choice((0, 2**63)))))
        self.take(
            "cuMemAllocFromPoolAsync",
            ["cuMemFreeAsync", self.stream],
            self.random.choice(self.pools),
            self.stream,
            unit=STEP,
        )

    def destroy_a_pool(self):
        if self.pools:
            self.call("cuMemPoolDestroy", self.pools.pop())

    def capture(self):
        quietly("cuStreamBeginCapture_v2", self.stream, 0)
        kept = []
        for size in self.random.choices(SIZES, k=self.random.randint(1, 3)):
            kept.append(made("cuMemAllocAsync", size, self.stream))
            if self.random.random() < 0.5:
                quietly("cuMemFreeAsync", kept.pop(), self.stream)
        graph = out()
        quietly("cuStreamEndCapture", self.stream, graph)
        self.graphs.append((made("cuGraphInstantiateWithFlags", graph.read(), AUTO_FREE), kept))
        quietly("cuGraphDestroy", graph.read())

    def launch(self):
        if not self.graphs:
            self.capture()
        graph, kept = self.random.choice(self.graphs)
        if self.call("cuGraphLaunch", graph, self.stream):
            self.releases += [
                free for free in (("cuMemFree_v2", address) for address in kept) if free not in self.releases
            ]

    def trim(self):
        """What lies idle in a pool after a failure is the driver's own affair, so only now is the reading compared."""
        free = out()
        for pool in (*self.pools, made("cuDeviceGetMemPool", 0)):
            quietly("cuMemPoolTrimTo", pool, 0)
        self.call("cuDeviceGraphMemTrim", 0)
        quietly("cuMemGetInfo_v2", free, out())
        print(free.read() / MiB, "MiB free")

    def release(self):
        if self.releases:
            self.call(*self.releases.pop(self.random.randrange(len(self.releases))))

    def play(self):
        takes = [self.plain, self.handle, self.from_the_default_pool, self.from_a_pool, self.capture, self.launch]
        for move in self.random.choices([*takes, self.destroy_a_pool, self.trim, *[self.release] * 4], k=40):
            move()
        while self.releases or self.pools:
            self.release()
            self.destroy_a_pool()
        for graph, _ in self.graphs:
            quietly("cuGraphExecDestroy", graph)
        self.trim()


def main():
    first, count = int(sys.argv[1]), int(sys.argv[2])
    quietly("cuInit", 0)
    quietly("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
    stream = made("cuStreamCreate", 1)
    for seed in range(first, first + count):
        print("episode", seed)
        Episode(seed, stream).play()


if __name__ == "__main__":
    main()

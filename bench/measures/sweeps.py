"""What a sweep and its cases cost."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time

from measures.common import PROGRAMS, SOURCE, Bench, Command, seconds_of


def sweep(bench: Bench) -> None:
    """Each allocation of a program that goes on regardless. The time to list the cases is not theirs."""
    cases = 100
    subject = [bench.prefix / "tests/programs/steps", *["alloc:1"] * cases]
    options = ["--every", "--calls", "cuMemAlloc", "--force", "-o", bench.folder / "sweep.db"]
    commands: list[Command] = [
        [*bench.cufault("sweep", *options, *more), *subject] for more in (["--list"], ["-j1"], ["-j2"])
    ]
    environment = [] if bench.driver == "real" else ["env", f"LD_LIBRARY_PATH={bench.prefix}/lib/cufault/sim"]
    samples = [[seconds_of(command) for command in [[*environment, *subject], *commands]] for _ in range(bench.rounds)]
    alone, listing, one, two = (statistics.median(column) for column in zip(*samples))
    print(f"the program takes {alone * 1e3:.1f} ms, and a case {((one - listing) / cases - alone) * 1e3:.1f} ms more")
    print(f"-j 2 is {one / two:.2f} x as fast")


SUITE_OPENING = """
#include <gtest/gtest.h>
extern "C" int cuInit(int), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *),
    cuMemAlloc_v2(long *, long), cuMemFree_v2(long), cuMemsetD8_v2(long, int, long), cuCtxSynchronize();
static void fill(long kib) {
    void *context;
    long address;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    ASSERT_EQ(cuMemAlloc_v2(&address, kib << 10), 0);
    EXPECT_EQ(cuMemsetD8_v2(address, 1, kib << 10), 0);
    EXPECT_EQ(cuCtxSynchronize(), 0);
    EXPECT_EQ(cuMemFree_v2(address), 0);
}
"""


def suite(bench: Bench) -> None:
    """A sweep of 200 GoogleTests, and the same sweep through a script, where each case has to run them all."""
    source, program = bench.folder / "suite.cpp", bench.folder / "suite"
    tests = "".join(f"TEST(Buffers, Size{size}) {{ fill({size}); }}\n" for size in range(1, 201))
    source.write_text(SUITE_OPENING + tests)
    simulator = bench.prefix / "lib/cufault/sim/libcuda.so.1"
    subprocess.run(["g++", "-g", source, "-o", program, simulator, "-lgtest", "-lgtest_main", "-pthread"], check=True)
    options = bench.cufault("sweep", "--force", "-o", bench.folder / "sweep.db")
    commands: list[Command] = [[*options, program], [*options, "sh", "-c", program]]
    samples = [[seconds_of(command) for command in commands] for _ in range(bench.rounds)]
    alone, whole = (statistics.median(column) for column in zip(*samples))
    print(f"test by test {alone:.1f} s, and with the whole suite in each case {whole:.1f} s: {alone / whole:.3f} x")


def view(bench: Bench) -> None:
    """What the private view adds to a case, in an empty working folder and in a large one."""
    cases = 100
    subject = [bench.prefix / "tests/programs/steps", *["alloc:1"] * cases]
    options = ["--every", "--calls", "cuMemAlloc", "--force", "-o", bench.folder / "sweep.db"]
    for count in (0, 100_000):
        folder = bench.folder / f"{count}-files"
        folder.mkdir()
        for number in range(count):
            (folder / str(number % 100)).mkdir(exist_ok=True)
            (folder / str(number % 100) / str(number)).write_text("data")
        commands: list[Command] = [
            ["env", "-C", folder, *bench.cufault("sweep", *options, *more), *subject] for more in (["--in-place"], [])
        ]
        samples = [[seconds_of(command) / cases for command in commands] for _ in range(bench.rounds)]
        in_place, private = (statistics.median(column) for column in zip(*samples))
        print(f"among {count} files, a case takes {in_place * 1e3:.1f} ms in place,", end=" ")
        print(f"and the view adds {(private - in_place) * 1e3:.1f} ms: {private / in_place:.2f} x")


def seconds_per_case(sweep: Command) -> float:
    """From one verdict to the next."""
    words = [str(word) for word in sweep]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as sweeping:
        ends = [time.monotonic() for line in sweeping.stderr or () if "] recovered" in line]
    return (ends[-1] - ends[0]) / (len(ends) - 1)


def preload(bench: Bench) -> None:
    """The cases of a short PyTorch script, against runs of it without cufault. It needs a Python with PyTorch."""
    script = [sys.executable, SOURCE / "examples/torch/retry.py"]
    options = ["--every", "--preload", "torch", "--force", "-o", bench.folder / "sweep.db"]
    fresh, added = [], []
    for _ in range(bench.rounds):
        fresh.append(seconds_of([*bench.alone(), *script]))
        added.append(seconds_per_case([*bench.cufault("sweep", *options), *script]))
    run, case = statistics.median(fresh), statistics.median(added)
    print(f"a fresh run takes {run:.2f} s, and a preloaded case {case:.2f} s: {case / run:.2f} of that")


def handlers(bench: Bench) -> None:
    """Whole sweeps with two jobs, against one plain run. It needs PyTorch, Transformers and accelerate."""
    results = ["--force", "-o", bench.folder / "sweep.db"]
    for name, options in ("accelerate", []), ("trainer", ["--allow-unhandled"]):
        script = [sys.executable, PROGRAMS / f"under_{name}.py"]
        sweeping = [*bench.cufault("sweep", "-j", 2, *options, *results), *script]
        rounds = [(seconds_of([*bench.alone(), *script]), seconds_of(sweeping)) for _ in range(bench.rounds)]
        plain, whole = map(statistics.median, zip(*rounds))
        print(f"{name}: a run takes {plain:.1f} s, and its sweep {whole:.1f} s: {whole / plain:.2f} x")
    script = [sys.executable, PROGRAMS / "mostly_python.py", bench.folder / "seconds"]
    times: list[list[float]] = [[], []]
    for _ in range(bench.rounds):
        for kept, tool in zip(times, (bench.alone(), bench.cufault("sweep", "--list", "--preload", "none"))):
            seconds_of([*tool, *script])
            kept.append(float((bench.folder / "seconds").read_text()))
    alone, watched = map(statistics.median, times)
    print(f"mostly Python: {alone:.2f} s alone, and {watched:.2f} s as a sweep's clean run: {watched / alone:.2f} x")

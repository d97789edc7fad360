"""The simulator: its calls, computed values, ranks, and fit."""

from __future__ import annotations

import json
import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from measures.common import PROGRAMS, SOURCE, Bench, Command, numbers_from, output_of, seconds_of
from measures.sweeps import seconds_per_case


def simulator(bench: Bench) -> None:
    simulated: list[object] = [bench.prefix / "bin/cufault", "sim", "--"]
    for name in ("linked", "steps_runtime_shared"):
        run = [*simulated, bench.prefix / "tests/programs" / name, "alloc:1"]
        print(f"all of cufault sim -- {name}: {statistics.median(seconds_of(run) for _ in range(21)) * 1e3:.1f} ms")

    def costs(tool: Command, live: int) -> list[float]:
        samples = [numbers_from([*tool, bench.prefix / "bench/allocations", live]) for _ in range(bench.rounds)]
        return [statistics.median(column) for column in zip(*samples)]

    rows = {f"simulator, {live} live": costs(simulated, live) for live in (1000, 32_000, 1_000_000)}
    if bench.driver == "real":
        rows = {"real driver, 1000 live": costs([], 1000), **rows}
    print(f"{'ns a call':26}", *(f"{kind:>17}" for kind in ("plain", "stream-ordered", "mapping")))
    first = next(iter(rows.values()))
    for name, row in rows.items():
        print(f"{name:26}", *(f"{cost:8.0f} ({cost / base:4.2f} x)" for cost, base in zip(row, first)))


def values(bench: Bench) -> None:
    """Computing on the simulator, against the CPU and against not computing. It needs Transformers and PEFT."""
    simulated = [bench.prefix / "bin/cufault", "sim", "--sim-memory", "80G"]
    for width in (768, 128):
        script = [sys.executable, PROGRAMS / "language_model.py"]
        commands = [*script, "cpu", width], [*simulated, "--sim-compute", "all", "--", *script, "cuda", width]
        rounds = [[*numbers_from(commands[0]), *numbers_from(commands[1])] for _ in range(bench.rounds)]
        generating, training, simulated_generating, simulated_training = map(statistics.median, zip(*rounds))
        print(f"width {width}: on the CPU, generate takes {generating:.2f} s and a step {training:.2f} s;", end=" ")
        print(f"simulated, {simulated_generating / generating:.2f} x and {simulated_training / training:.2f} x that")
    samples: list[list[float]] = []
    for _ in range(bench.rounds):
        samples.append([])
        for options in (["without"], []):
            started = time.monotonic()
            memory = output_of([*simulated, "--", sys.executable, PROGRAMS / "large_lora.py", *options])
            samples[-1] += [time.monotonic() - started, memory]
    alone, memory_alone, default, memory = map(statistics.median, zip(*samples))
    print(f"7 billion parameters: {alone:.1f} s and {memory_alone:.0f} MiB without,", end=" ")
    print(f"and by default {default / alone:.2f} x the time and {memory / memory_alone:.2f} x the memory")


def ranks(bench: Bench) -> None:
    """Simulated ranks under torchrun. It needs a Python with PyTorch."""
    script = SOURCE / "examples/torch/skip_batch.py"

    def launched(count: int, command: str, *options: object) -> list[object]:
        launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
        return [bench.prefix / "bin/cufault", command, "--sim-devices", count, *options, "--", *launcher]

    def seconds_to_report(how: str) -> float:
        command = [*launched(2, "check", "--driver", "sim"), SOURCE / "tests/python_programs/torch_parting.py", how]
        words = [str(word) for word in command]
        said = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        parted = re.search(r"parting (\S+)", said)
        assert parted and "collective-mismatch" in said
        return time.monotonic() - float(parted[1])

    for how in ("broadcasts", "exits", "nccl", "gloo"):
        seconds = statistics.median(seconds_to_report(how) for _ in range(bench.rounds))
        print(f"check has ended {seconds:.2f} s after the ranks part: {how}")
    fresh = statistics.median(seconds_of([*launched(2, "sim"), script, "vote"]) for _ in range(bench.rounds))
    results = ["--driver", "sim", "--allow-unhandled", "--force", "-o", bench.folder / "sweep.db"]
    case = statistics.median(
        seconds_per_case([*launched(2, "sweep", *results), script, "vote"]) for _ in range(bench.rounds)
    )
    print(f"a fresh run of two ranks takes {fresh:.2f} s, and a case {case:.2f} s: {case / fresh:.2f} of that")

    def processor_seconds(count: int) -> float:
        before = os.times()
        seconds_of([*launched(count, "sim"), PROGRAMS / "data_parallel.py"])
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    two, eight = (statistics.median(processor_seconds(count) for _ in range(bench.rounds)) for count in (2, 8))
    print(f"processor time: {two:.1f} s for two ranks, and {eight:.1f} s for eight: {eight / two:.2f} x")


def fit(bench: Bench) -> None:
    """What fit costs, against a plain run on the simulator. It needs Transformers and PEFT."""
    script = [sys.executable, PROGRAMS / "large_lora.py"]
    cufault = bench.prefix / "bin/cufault"
    commands = (
        [cufault, "sim", "--sim-card", "H100", "--", *script, 4],
        [cufault, "fit", "--", *script, 4],
        [cufault, "fit", "--vary", "1-512", "--", *script, "{}"],
    )
    plain, once, varied = map(statistics.median, zip(*([*map(seconds_of, commands)] for _ in range(bench.rounds))))
    print(f"a plain run takes {plain:.1f} s; fit {once / plain:.2f} x, and with --vary {varied / plain:.2f} x")


def fit_accuracy(bench: Bench) -> None:
    """What fit says, against NVML on this machine's GPU, which must be a known card. It needs Transformers."""
    script = PROGRAMS / "architectures.py"
    card = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True).split()[1]
    names = re.findall(r'^    "(\w+)": \(', script.read_text().partition("HELD_OUT")[2], re.M)

    def needed(name: str) -> float:
        fitting = [
            bench.prefix / "bin/cufault",
            "fit",
            "--sim-card",
            card,
            "--json",
            "--",
            sys.executable,
            script,
            name,
        ]
        return float(json.loads(subprocess.check_output([str(word) for word in fitting]))["needed"])

    with ThreadPoolExecutor(len(names)) as pool:
        real = list(pool.map(lambda name: output_of([sys.executable, script, name, "--nvml"]), names))
        for name, shown, said in zip(names, real, pool.map(needed, names)):
            print(
                f"{name}: NVML shows {shown / 2**20:.0f} MiB on the {card}, and fit says {said / shown - 1:+.2%}",
                flush=True,
            )

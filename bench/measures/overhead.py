"""What hooking adds to a call, and to a training step."""

from __future__ import annotations

import os
import site
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from measures.common import PROGRAMS, Bench, Command, ask, numbers_from, output_of, seconds_of, start

StepTimes = dict[str, list[list[float]]]  # For each tool, process and turn: the seconds of a step.


def under_cupti(bench: Bench) -> list[object]:
    roots = [os.environ.get("CUDA_HOME", "/usr/local/cuda"), *(f"{folder}/nvidia" for folder in site.getsitepackages())]
    found = [path for root in roots for path in Path(root).rglob("libcupti.so.1?")]
    if not found:
        sys.exit("libcupti.so was not found under CUDA_HOME or among Python's packages")
    return ["env", f"BENCH_CUPTI={found[0]}", f"CUDA_INJECTION64_PATH={bench.prefix}/bench/libempty_cupti.so"]


def idle_rule(call: str) -> str:
    return f"fail {{ call = '{call}', error = 'OOM', nth = 1e15, optional = true }}"


def calls(bench: Bench) -> None:
    """What each tool adds to a call. The tools take turns, and each figure is a median."""
    for threads in (1, 8):
        tools = {
            "none": (bench.alone(), "hooked"),
            "none, unhooked call": (bench.alone(), "unhooked"),
            "record": (bench.record(), "hooked"),
            "record, 30 frames": (bench.record("--stacks", "all"), "hooked"),
            "record, unhooked call": (bench.record(), "unhooked"),
            "inject, a rule for another call": (bench.cufault("inject", "-e", idle_rule("cuMemMap")), "hooked"),
            "inject, a rule that counts": (bench.cufault("inject", "-e", idle_rule("cuDeviceGetAttribute")), "hooked"),
        }
        if bench.driver == "real":
            tools = {"empty CUPTI callback": (under_cupti(bench), "hooked"), **tools}
        samples: dict[str, list[float]] = {name: [] for name in tools}
        for _ in range(bench.rounds):
            for name, (tool, kind) in tools.items():
                loop = [bench.prefix / "bench/call_loop", kind, threads, 30, 400_000 // min(threads, 4)]
                samples[name].append(output_of([*tool, *loop]))
        cost = {name: statistics.median(values) for name, values in samples.items()}
        added = {name: cost[name] - cost["none, unhooked call" if "unhooked" in name else "none"] for name in tools}
        print(f"{threads} thread(s): the call itself takes {cost['none']:.0f} ns")
        for name in (name for name in tools if not name.startswith("none")):
            ratio = f"  {added[name] / added['empty CUPTI callback']:5.2f} x CUPTI" if bench.driver == "real" else ""
            print(f"  {name:34} {added[name]:+7.1f} ns{ratio}", flush=True)


def python_frames(bench: Bench) -> None:
    """Before 3.11 each Python frame has native ones too, which are then part of the figure."""
    script = [sys.executable, PROGRAMS / "python_frames.py", bench.prefix / "bench/libtimed_calls.so"]
    samples = [numbers_from([*bench.record("--stacks", "all"), *script]) for _ in range(bench.rounds)]
    shallow, deep = (statistics.median(column) for column in zip(*samples))
    print(f"a call with its stack: {shallow:.0f} ns; 30 Python frames add {deep - shallow:.0f}, {deep / shallow:.2f} x")


def step_times(tools: dict[str, Callable[[int], Command]], each: int, turns: int, *arguments: str) -> StepTimes:
    """That many processes under each tool stay up and take turns, those of one number next to each other."""
    step = [sys.executable, PROGRAMS / "torch_step.py", *arguments]
    everyone = [(name, start([*tool(number), *step])) for number in range(each) for name, tool in tools.items()]
    for _, process in everyone:
        ask(process, 10)
    seconds: dict[int, list[float]] = {process.pid: [] for _, process in everyone}
    for turn in range(turns):
        for _, process in everyone[:: -1 if turn % 2 else 1]:
            seconds[process.pid].append(float(ask(process, 25)) / 25)
    for _, process in everyone:
        assert process.stdin
        process.stdin.close()
    for _, process in everyone:
        process.wait()
    return {name: [seconds[one.pid] for kind, one in everyone if kind == name] for name in tools}


def print_step_ratio(rounds: list[StepTimes], name: str, yardstick: str) -> None:
    """A shared machine's speed wanders by more than is measured here, so a turn is compared with the one beside it."""
    pairs = [pair for times in rounds for pair in zip(times[name], times[yardstick])]
    ratios = [statistics.median(turn / beside for turn, beside in zip(*pair)) for pair in pairs]
    error = statistics.stdev(ratios) / len(ratios) ** 0.5
    step, plain_step = (statistics.mean(map(statistics.mean, processes)) for processes in zip(*pairs))
    print(
        f"  {name:18} {statistics.mean(ratios):.3f} x {yardstick} (standard error {error:.3f});"
        f" over all turns, {step * 1e6:.0f} us a step against {plain_step * 1e6:.0f}",
        flush=True,
    )


def training(bench: Bench) -> None:
    """Whole processes differ too, so each round has twelve new ones of each kind."""
    tools: dict[str, Callable[[int], Command]] = {
        "alone": lambda _: bench.alone(),
        "record": lambda number: bench.record(trace=f"all{number}.db"),
        "record --keep-last": lambda number: bench.record("--keep-last", 5000, trace=f"last{number}.db"),
    }
    rounds: list[StepTimes] = []
    while len(rounds) < bench.rounds:
        rounds.append(step_times(tools, 12, 30))
        print(f"after round {len(rounds)}:")
        for name in list(tools)[1:]:
            print_step_ratio(rounds, name, "alone")


def following(bench: Bench) -> None:
    """What following tensors adds to check's step, and what PyTorch's own memory history adds to a plain one."""
    check_with_output = ["sh", "-c", '"$@" 3>&1', "sh", *bench.cufault("check"), "sh", "-c", 'exec "$@" >&3', "sh"]
    tools: dict[str, Callable[[int], Command]] = {
        "alone": lambda _: bench.alone(),
        "record": lambda number: bench.record(trace=f"plain{number}.db"),
        "memory history": lambda _: [*bench.alone(), "env", "BENCH_HISTORY=1"],
        "whole stacks": lambda number: bench.record("--stacks", "all", "--kernel-args", trace=f"all{number}.db"),
        "check": lambda _: check_with_output,
    }
    rounds = [step_times(tools, 4, 12) for _ in range(bench.rounds)]
    for name, yardstick in ("record", "alone"), ("memory history", "alone"), ("check", "whole stacks"):
        print_step_ratio(rounds, name, yardstick)


def keep_results(bench: Bench) -> Command:
    """Without a GPU they come from the tests' mock, which needs the simulator's libraries."""
    record = [
        bench.prefix / "bin/cufault",
        "record",
        "--driver",
        "real",
        "--results",
        "-o",
        bench.folder / "results.db",
    ]
    if bench.driver == "real":
        return [*record, "--"]
    simulator = bench.prefix / "lib/cufault/sim"
    mock = [f"LD_LIBRARY_PATH={bench.prefix}/tests/mocks/computer", f"MOCK_INNER_DRIVER={simulator}/libcuda.so.1"]
    libraries = ":".join(f"{simulator}/lib{name}.so.13" for name in ("cudart", "cublas", "cublasLt"))
    return ["env", *mock, *record, "--", "sh", "-c", 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$@"', libraries]


def playback(bench: Bench) -> None:
    """A training step that reads its loss: on the GPU if there is one, on the simulator, and there with results."""
    step_times({"recording": lambda _: keep_results(bench)}, 1, 10, "reads")
    simulated: list[object] = [bench.prefix / "bin/cufault", "sim"]
    tools: dict[str, Callable[[int], Command]] = {
        "simulator": lambda _: [*simulated, "--"],
        "with results": lambda _: [*simulated, "--sim-results", bench.folder / "results.db", "--"],
    }
    if bench.driver == "real":
        tools = {"GPU": lambda _: [], **tools}
    rounds = [step_times(tools, 4, 10, "reads") for _ in range(bench.rounds)]
    for before, name in zip(tools, list(tools)[1:]):
        print_step_ratio(rounds, name, before)


def lingering(bench: Bench) -> None:
    """What the guard's search for races costs a right program, by what its other thread does."""
    guarded = [*bench.cufault("inject", "-e", "guard_managed()"), bench.prefix / "bench/bystander"]
    for rounds in (20_000, 200_000):
        kinds = ("alone", "blocked", "sleeping")
        samples = [[seconds_of([*guarded, rounds, kind]) for kind in kinds] for _ in range(bench.rounds)]
        alone, blocked, sleeping = (statistics.median(column) for column in zip(*samples))
        print(f"{rounds} launches and waits: {alone:.2f} s alone;", end=" ")
        print(f"{blocked / alone:.2f} x beside a blocked thread, and {sleeping / alone:.2f} x beside a sleeping one")

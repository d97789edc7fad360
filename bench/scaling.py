"""What ten times the work costs on the simulator, in processor time and in memory. Neither should pass 15 times."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measures.common import Command

MOST_GROWTH = 15


@dataclass
class Cost:
    seconds: float  # Of the processor, in all processes.
    mib: float  # The peak of the largest process.


def cost_of(command: Command) -> Cost:
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):  # With 1, check has found a leak.
            said.seek(0)
            sys.exit(f"this failed: {command}\n{said.read()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@dataclass
class Commands:
    """Each public method takes a program, does what has to come first, and gives the command to measure."""

    prefix: Path
    folder: Path

    def _cufault(self, *words: object) -> Command:
        return [self.prefix / "bin/cufault", *words]

    def sim(self, program: Command) -> Command:
        return self._cufault("sim", "--", *program)

    def record(self, program: Command) -> Command:
        return self._cufault("record", "--driver", "sim", "--force", "-o", self.folder / "trace.db", "--", *program)

    def check_wsl2(self, program: Command) -> Command:
        return self._cufault("check", "--driver", "sim", "--platform", "wsl2", "--", *program)

    def sweep_list(self, program: Command) -> Command:
        return self._cufault("sweep", "--driver", "sim", "--list", "--", *program)

    def record_results(self, program: Command) -> Command:
        """The simulator has no results to give, so the tests' mock stands in front of it as a real driver."""
        mock = [
            f"LD_LIBRARY_PATH={self.prefix}/tests/mocks/computer",
            f"MOCK_INNER_DRIVER={self.prefix}/lib/cufault/sim/libcuda.so.1",
        ]
        options = ["--driver", "real", "--results", "--force", "-o", self.folder / "results.db"]
        return ["env", *mock, *self._cufault("record", *options, "--", *program)]

    def play_results(self, program: Command) -> Command:
        cost_of(self.record_results(program))
        return self._cufault("sim", "--sim-results", self.folder / "results.db", "--", *program)

    def program(self, shape: str, count: int) -> Command:
        if shape != "python_lines":
            return [self.prefix / "bench/scaled_work", shape, count]
        opening = [
            "from ctypes import *",
            "cuda, context, buffer = CDLL('libcuda.so.1'), c_void_p(), pointer(c_uint64())",
            "cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)",
        ]
        script = self.folder / "lines.py"
        script.write_text("\n".join([*opening, *["cuda.cuMemAlloc_v2(buffer, 512)"] * count]))
        return [sys.executable, script]


# The smaller count of each is large enough that starting up does not hide the growth.
ROWS: list[tuple[Callable[[Commands, Command], Command], str, int]] = [
    (Commands.sim, "graph_scratch", 2000),
    (Commands.sim, "graph_activations", 1000),
    (Commands.sim, "graph_updates", 3000),
    (Commands.sweep_list, "fan", 10000),
    (Commands.sweep_list, "side", 10000),
    (Commands.check_wsl2, "managed", 500),
    (Commands.check_wsl2, "managed_attached", 500),
    (Commands.record_results, "downloads", 2000),
    (Commands.play_results, "downloads", 2000),
    (Commands.record_results, "late_downloads", 2000),
    (Commands.play_results, "late_downloads", 2000),
    (Commands.record_results, "managed_queued", 1000),
    (Commands.record_results, "managed", 300),
    (Commands.record, "python_lines", 2000),
    (Commands.sim, "threads", 150),
    (Commands.record, "threads", 150),
]


def least_cost(command: Command, rounds: int) -> Cost:
    """Other work on the machine only ever adds."""
    costs = [cost_of(command) for _ in range(rounds)]
    return Cost(min(cost.seconds for cost in costs), min(cost.mib for cost in costs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="a build folder or a bundle")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("shapes", nargs="*", help="only the rows of these")
    options = parser.parse_args()
    if unknown := set(options.shapes) - {shape for _, shape, _ in ROWS}:
        parser.error(f"no row has the shape {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(options.prefix.resolve(), Path(folder))
        for tool, shape, count in (row for row in ROWS if not options.shapes or row[1] in options.shapes):
            small, large = (
                least_cost(tool(commands, commands.program(shape, size)), options.rounds)
                for size in (count, 10 * count)
            )
            time, memory = large.seconds / small.seconds, large.mib / small.mib
            print(
                f"{tool.__name__:14} {shape:17} {count:4} -> {10 * count:5}:"
                f" time {time:5.1f} x ({large.seconds:5.2f} s), memory {memory:4.1f} x ({large.mib:3.0f} MiB)"
                f"{'  too much' if max(time, memory) > MOST_GROWTH else ''}",
                flush=True,
            )


main()

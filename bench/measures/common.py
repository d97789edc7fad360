"""What the benchmarks share: the commands of a build, and how to run and time them."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]
PROGRAMS = Path(__file__).resolve().parents[1]
SOURCE = PROGRAMS.parent


@dataclass
class Bench:
    prefix: Path
    driver: str
    folder: Path
    rounds: int

    def cufault(self, command: str, *options: object) -> list[object]:
        return [self.prefix / "bin/cufault", command, "--driver", self.driver, *options, "--"]

    def record(self, *options: object, trace: str = "bench.db") -> list[object]:
        return self.cufault("record", "--force", "-o", self.folder / trace, *options)

    def alone(self) -> list[object]:
        return [] if self.driver == "real" else [self.prefix / "bin/cufault", "sim", "--"]


def numbers_from(command: Command) -> list[float]:
    done = subprocess.run([str(word) for word in command], capture_output=True, check=True)
    return [float(word) for word in done.stdout.split()]


def output_of(command: Command) -> float:
    return numbers_from(command)[0]


def seconds_of(command: Command) -> float:
    began = time.perf_counter()
    if subprocess.call([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) > 1:
        sys.exit(f"this failed: {command}")
    return time.perf_counter() - began


def start(command: Command) -> subprocess.Popen[str]:
    words = [str(word) for word in command]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def ask(process: subprocess.Popen[str], line: object | None) -> str:
    assert process.stdin and process.stdout
    if line is not None:
        print(line, file=process.stdin, flush=True)
    return str(process.stdout.readline())


def peak_mib(process: subprocess.Popen[str]) -> float:
    """Waits for the process. Its children's memory is not counted, as it would be by wait4."""
    peak = 0
    while process.poll() is None:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found.group(1)) if found else peak
        time.sleep(0.005)
    return peak / 1024

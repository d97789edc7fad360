"""usage: runtime_names.py CUFAULT PROGRAM

Records PROGRAM, which is built from runtime_names.cu, and prints each distinct sequence of hooked driver calls that a
runtime function made. Cases that failed, crashed or hung are named on stderr. The status is 1 unless all were tried.
"""

from __future__ import annotations

import signal
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

FENCE = "cuMemAddressFree"
ATTEMPTS = 3  # At a process that ends before its first case.


@dataclass
class Case:
    name: str
    place: str
    errors: list[str] = field(default_factory=list)
    calls: list[str] | None = None  # None unless both of its fences are in the trace.


def fenced_calls(trace: Path) -> dict[int, list[str]]:
    """The calls between each pair of fences, by the number of the case, with repeats folded."""
    try:
        with closing(sqlite3.connect(trace)) as database:
            rows = database.execute("SELECT name, size FROM calls ORDER BY seq").fetchall()
    except sqlite3.Error as error:
        print(f"a trace cannot be read: {error}", file=sys.stderr)
        return {}
    found = {}
    opened = None
    calls: list[str] = []
    for name, size in rows:
        if name != FENCE:
            calls.append(name)
        elif size % 2:
            opened, calls = size, []
        elif opened == size - 1:
            found[opened // 2] = [call for call, _ in groupby(calls)]
    return found


def run_from(first: int, cufault: str, program: str, cases: dict[int, Case]) -> int | None:
    """Adds the cases of one process. Returns the number to go on from, or None after the last."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.db")
        command = [cufault, "record", "--stacks", "none", "-o", str(trace), "--", program, str(first)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        calls = fenced_calls(trace)
    number = None
    for line in done.stdout.splitlines():
        word, _, rest = line.partition(" ")
        if word == "case":
            digits, name, place = rest.split(" ", 2)
            number = int(digits)
            cases[number] = Case(name, place, calls=calls.get(number))
        elif word == "error" and number is not None:
            cases[number].errors.append(rest)
        elif word == "resume":
            return int(rest)
        elif word == "end":
            return None
    if number is None:
        print(f"status {done.returncode} before case {first}:\n{done.stderr}", end="", file=sys.stderr)
        return first
    cases[number].errors.append(f"the program crashed or hung, with status {done.returncode}")
    return number + 1


def run_all(cufault: str, program: str, cases: dict[int, Case]) -> bool:
    first = 0
    attempts = 0
    while attempts < ATTEMPTS:
        following = run_from(first, cufault, program, cases)
        if following is None:
            return True
        attempts = attempts + 1 if following == first else 0
        first = following
    return False


def print_errors(cases: dict[int, Case]) -> None:
    """One line for each error of a line of source, which in a loop is many cases."""
    forms = Counter(case.place for case in cases.values())
    failed = defaultdict(list)
    for number, case in cases.items():
        for error in case.errors + (["not measured"] if case.calls is None else []):
            failed[case.place, case.name, error].append(number)
    for (place, name, error), numbers in failed.items():
        share = f"{len(numbers)} of {forms[place]} cases, first in number {numbers[0]}"
        print(f"{place}: {name}: {error}, in {share}", file=sys.stderr)


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cases: dict[int, Case] = {}
    try:
        return 0 if run_all(sys.argv[1], sys.argv[2], cases) else 1
    finally:  # An interrupted run still gives what it has measured.
        print_errors(cases)
        sequences = {(case.name, *case.calls) for case in cases.values() if case.calls is not None}
        for name, *calls in sorted(sequences):
            print(f"{name}:", *calls)


if __name__ == "__main__":
    sys.exit(main())

"""Writing, reading and replaying traces."""

from __future__ import annotations

import signal
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measures.common import Bench, Command, ask, numbers_from, output_of, peak_mib, seconds_of, start


def collect(bench: Bench, count: int) -> tuple[float, float]:
    """Seconds and peak MiB. The collector is stopped while the calls are made, so that only collection is timed."""
    recorder = start([*bench.record(), bench.prefix / "bench/mixed_calls", count])
    ask(recorder, None)
    time.sleep(0.2)
    recorder.send_signal(signal.SIGSTOP)
    ask(recorder, "")
    time.sleep(0.5)
    began = time.perf_counter()
    recorder.send_signal(signal.SIGCONT)
    peak = peak_mib(recorder)
    return time.perf_counter() - began, peak


def bare_seconds(bench: Bench, count: int) -> float:
    rate = output_of([bench.prefix / "bench/bare_inserts", bench.folder / "bare.db", count])
    (bench.folder / "bare.db").unlink()
    return count / rate


def collection(bench: Bench) -> None:
    trace = bench.folder / "bench.db"
    times = []
    for count, rounds in ((1_000_000, bench.rounds), (10_000_000, 1)):
        samples = [(*collect(bench, count), bare_seconds(bench, count)) for _ in range(rounds)]
        seconds, record_peak, bare = (statistics.median(column) for column in zip(*samples))
        show = [str(bench.prefix / "bin/cufault"), "show", str(trace)]
        show_peak = peak_mib(subprocess.Popen(show, stdout=subprocess.DEVNULL, text=True))
        times.append(seconds)
        print(
            f"{count:>8} calls: collected in {seconds:.2f} s, {bare / seconds:.0%} of the rate of bare inserts,"
            f" {trace.stat().st_size / count:.1f} bytes a call; record peaks at {record_peak:.0f} MiB,"
            f" show at {show_peak:.0f} MiB"
        )
    print(f"ten times the calls take {times[1] / times[0]:.1f} times as long to collect")


def folder_mib(folder: Path) -> float:
    return float(subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout.split()[0]) / 1024


def keep_last(bench: Bench) -> None:
    """The most disk, of the trace and the spool together, and the most memory, for a run and one ten times as long."""
    peaks = []
    for count in (2_000_000, 20_000_000):
        folder = bench.folder / str(count)
        folder.mkdir()
        tool = bench.record("--keep-last", 100_000, trace=f"{count}/bench.db")
        recorder = start(["env", f"TMPDIR={folder}", *tool, bench.prefix / "bench/mixed_calls", count])
        ask(recorder, None)
        with ThreadPoolExecutor() as pool:
            memory = pool.submit(peak_mib, recorder)
            pool.submit(ask, recorder, "")
            disk = 0.0
            while not memory.done():
                disk = max(disk, folder_mib(folder))
                time.sleep(0.02)
        peaks.append((disk, memory.result()))
        trace = folder_mib(folder)
        print(f"{count:>8} calls: disk {disk:.1f} MiB, memory {memory.result():.1f} MiB, trace {trace:.1f} MiB")
    (disk, memory_mib), (more_disk, more_memory) = peaks
    print(f"ten times the calls take {more_disk / disk:.2f} x the disk and {more_memory / memory_mib:.2f} x the memory")


def replay(bench: Bench) -> None:
    """Whole commands, start-up included."""
    cufault, trace = bench.prefix / "bin/cufault", bench.folder / "bench.db"
    for count in (600_000, 3_000_000):
        loop = [bench.prefix / "bench/plain_loop", count // 6]
        numbers_from([bench.prefix / "bin/cufault", "record", "--driver", "sim", "--force", "-o", trace, "--", *loop])
        again: list[object] = [cufault, "replay", "--driver", bench.driver, trace]
        samples = [(seconds_of([*bench.alone(), *loop]), seconds_of(again)) for _ in range(bench.rounds)]
        plain, replayed = (statistics.median(column) for column in zip(*samples))
        print(
            f"{count:>8} calls: plain loop {plain:.2f} s, replay {replayed:.2f} s, {replayed / plain:.2f} x", flush=True
        )


def tools(bench: Bench) -> None:
    """check, diff, report and shrink, beside show."""
    cufault, a, b = bench.prefix / "bin/cufault", bench.folder / "a.db", bench.folder / "b.db"
    misuse = bench.prefix / "tests/programs/misuse"
    for trace, rounds in ((a, 100_000), (b, 100_011)):
        numbers_from([*bench.record(trace=trace.name), misuse, "double-free", rounds])
    page = bench.folder / "a.html"
    commands: list[Command] = [["show", a], ["check", a], ["diff", a, b], ["report", a, "--force", "-o", page]]
    samples = [[seconds_of([cufault, *command]) for command in commands] for _ in range(bench.rounds)]
    medians = [statistics.median(column) for column in zip(*samples)]
    for command, seconds in zip(commands, medians):
        print(f"{command[0]:6} of a million calls: {seconds:.1f} s, {seconds / medians[0]:.2f} x")
    print(f"the report has {page.stat().st_size / 1e6:.1f} MB")
    for kind in ("double-free", "capture"):
        numbers_from([*bench.record(trace=a.name), misuse, kind, 10_002])
        seconds = seconds_of([cufault, "shrink", "--driver", bench.driver, a, "--force", "-o", b])
        print(f"shrink of a {kind} misuse in 100,000 calls: {seconds:.1f} s")


def races(bench: Bench) -> None:
    """check on kernels that use stream-ordered memory: beside show, and on a GPU beside compute-sanitizer."""
    cufault, trace = bench.prefix / "bin/cufault", bench.folder / "bench.db"
    program = bench.prefix / "bench/pooled_kernels"

    def medians(*commands: Command) -> list[float]:
        samples = [[seconds_of(command) for command in commands] for _ in range(bench.rounds)]
        return [statistics.median(column) for column in zip(*samples)]

    for rounds in (25_000, 250_000):
        numbers_from([*bench.record("--kernel-args"), program, rounds])
        show, check = medians([cufault, "show", trace], [cufault, "check", trace])
        print(f"{rounds * 4:>8} calls: show {show:.2f} s, check {check:.2f} s, {check / show:.2f} x")
    if bench.driver == "real":
        sanitizer = ["compute-sanitizer", "--track-stream-ordered-races", "all"]
        tools: list[Command] = [[], sanitizer, bench.cufault("check")]
        alone, sanitized, checked = medians(*([*tool, program, 25_000] for tool in tools))
        print(f"the program takes {alone:.2f} s; compute-sanitizer adds {sanitized - alone:.2f} s,", end=" ")
        print(f"and check {checked - alone:.2f} s: {(checked - alone) / (sanitized - alone):.2f} of that")


def growth(bench: Bench) -> None:
    """What ten times the streams cost check, and ten times the managed allocations the guard."""
    check: Command = [bench.prefix / "bin/cufault", "check", bench.folder / "bench.db"]
    guarded: Command = [*bench.cufault("inject", "-e", "guard_managed()"), bench.prefix / "bench/many_managed"]
    for count in (2000, 20_000):
        numbers_from([*bench.record(), bench.prefix / "bench/many_streams", count])
        seconds = statistics.median(seconds_of(check) for _ in range(bench.rounds))
        peak = peak_mib(subprocess.Popen([str(word) for word in check], stdout=subprocess.DEVNULL, text=True))
        print(f"check of {count} chained streams: {seconds * 1e3:.0f} ms, {peak:.0f} MiB")
    for count in (200, 2000):
        samples = [numbers_from([*guarded, count]) for _ in range(bench.rounds)]
        allocation, launch = (statistics.median(column) / 1e3 for column in zip(*samples))
        print(f"guard with {count} allocations: {allocation:.1f} us for each, {launch:.0f} us for a launch and a wait")

"""usage: under_load.py PREFIX backoff|luck [RUNS]

Judges right and wrong programs, RUNS times each, beside ten busy processes, and counts the wrong verdicts: back-offs,
or the mistakes that a program gets away with by luck. It takes minutes and disturbs everything else on the machine, so
it is no part of the suite. PREFIX is a build or a bundle. Without a GPU, set CUFAULT_DRIVER=sim.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RULE = "fail { call = 'cuMemSetAccess', error = 'NOT_READY', times = math.huge }"
RIGHT = dict.fromkeys(("right", "steady", "steady-short", "steady-spin", "steady-naps"), "true")
WRONG = {"shrinking-pause": "true", "halving-pause": "true", "no-pause": "15"}
RACES = ("memset", "launch", "copy", "no-pauses", "slow-reader", "late-reader", "told")
CURES = ("lock", "join", "attach-host", "attach-stream")


def backoffs():
    """Each case has cufault's options, the program with its arguments, and the right status."""
    for way, backoff in (RIGHT | WRONG).items():
        lua = f"{RULE} expect.retry {{ call = 'cuMemSetAccess', backoff = {backoff} }}"
        yield ["inject", "-e", lua], ["retrier", way], int(way in WRONG)


def lucky_programs():
    on_jetson = ["check", "--platform", "jetson"]
    yield from ((on_jetson, ["managed_threads", race], 1) for race in RACES)
    yield from ((on_jetson, ["managed_threads", "memset", cure], 0) for cure in CURES)
    for place in ("main", "thread", "malloc"):
        yield ["check"], ["unset_structs", place], 1
        yield ["check"], ["unset_structs", place, "zeroed"], 0


def wrong_verdicts(prefix, case, runs):
    options, (program, *arguments), status = case
    command = [prefix / "bin/cufault", *options, "--", prefix / "tests/programs" / program, *arguments]
    wrong = sum(subprocess.run(command, capture_output=True, check=False).returncode != status for _ in range(runs))
    print(program, *arguments, f"gave {wrong} wrong in {runs}", flush=True)
    return wrong


def main():
    prefix, runs = Path(sys.argv[1]), int(sys.argv[3]) if len(sys.argv) > 3 else 200
    cases = {"backoff": backoffs, "luck": lucky_programs}[sys.argv[2]]()
    healthy = [prefix / "bin/cufault", "check", "--", prefix / "tests/programs/unset_structs", "main", "zeroed"]
    subprocess.run(healthy, stdout=subprocess.DEVNULL, check=True)  # With no driver, every verdict would be wrong.
    busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(10)]
    try:
        with ThreadPoolExecutor(8) as pool:
            return sum(pool.map(lambda case: wrong_verdicts(prefix, case, runs), cases)) > 0
    finally:
        for process in busy:
            process.kill()


if __name__ == "__main__":
    sys.exit(main())

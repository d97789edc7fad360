"""usage: backoff_under_load.py PREFIX [RUNS]

Judges right and wrong back-offs, RUNS times each, beside ten busy processes, and counts the wrong verdicts. It takes
minutes and disturbs everything else on the machine, so it is no part of the suite. PREFIX is a build or a bundle.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RULE = "fail { call = 'cuMemSetAccess', error = 'NOT_READY', times = math.huge }"
RIGHT = dict.fromkeys(("right", "steady", "steady-short", "steady-spin", "steady-naps"), "true")
WRONG = {"shrinking-pause": "true", "halving-pause": "true", "no-pause": "15"}


def status_of(prefix, way, backoff):
    lua = f"{RULE} expect.retry {{ call = 'cuMemSetAccess', backoff = {backoff} }}"
    command = [prefix / "bin/cufault", "inject", "-e", lua, "--", prefix / "tests/programs/retrier", way]
    return subprocess.run(command, capture_output=True, check=False).returncode


def wrong_verdicts(prefix, way, runs):
    wrong = sum(status_of(prefix, way, (RIGHT | WRONG)[way]) != (way in WRONG) for _ in range(runs))
    print(f"{way}: {wrong} wrong in {runs}", flush=True)
    return wrong


def main():
    prefix, runs = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200
    busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(10)]
    try:
        with ThreadPoolExecutor(len(RIGHT | WRONG)) as pool:
            return sum(pool.map(lambda way: wrong_verdicts(prefix, way, runs), RIGHT | WRONG)) > 0
    finally:
        for process in busy:
            process.kill()


if __name__ == "__main__":
    sys.exit(main())

"""Runs end-to-end tests on the simulator or on a real GPU. Needs only Python's standard library.

Exits with 77 if every test was skipped.
"""

import argparse
import concurrent.futures
import importlib.util
import os
import subprocess
import sys
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def tests_in(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for test in flatten(unittest.defaultTestLoader.loadTestsFromModule(module)):
        yield test
        if getattr(test, "runs_where_refused_too", False):
            twin = type(test)(test._testMethodName)
            twin.is_refused = True
            yield twin


def run_one(test):
    result = unittest.TestResult()
    start = time.monotonic()
    test.run(result)
    for failed, details in result.failures + result.errors:
        print(f"FAILED {failed.id()}\n{details}", flush=True)
    for skipped, reason in result.skipped:
        print(f"skipped {skipped.id()}: {reason}", flush=True)
    if not result.wasSuccessful():
        return "failed"
    if result.skipped:
        return "skipped"
    print(f"passed {test.id()} in {time.monotonic() - start:.1f} s", flush=True)
    return "passed"


def has_gpu(prefix):
    doctor = subprocess.run([prefix / "bin/cufault", "doctor", "--driver", "real"], capture_output=True, check=False)
    return b"no real GPU" not in doctor.stderr


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="a build folder or a bundle")
    parser.add_argument("--on", choices=["sim", "gpu"], required=True)
    parser.add_argument("-j", type=int, default=1, help="how many tests to run side by side")
    parser.add_argument("-k", action="append", help="only tests with this in their name")
    parser.add_argument("files", type=Path, nargs="*")
    options = parser.parse_args()
    os.environ["CUFAULT_TEST_PREFIX"] = str(options.prefix.resolve())
    os.environ["CUFAULT_TEST_DRIVER"] = "real" if options.on == "gpu" else "sim"

    files = options.files or [path for folder in (options.on, "both") for path in sorted(HERE.glob(f"{folder}/test_*"))]
    tests = [test for path in files for test in tests_in(path) if any(k in test.id() for k in options.k or [""])]
    if options.on == "gpu" and not has_gpu(options.prefix):
        print("no real GPU")
        verdicts = ["skipped"] * len(tests)
    else:
        with concurrent.futures.ThreadPoolExecutor(options.j) as pool:
            verdicts = list(pool.map(run_one, [test for test in tests if not hasattr(test, "runs_alone")]))
        verdicts += [run_one(test) for test in tests if hasattr(test, "runs_alone")]
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ("passed", "failed", "skipped")))
    if "failed" in verdicts:
        return 1
    return 0 if "passed" in verdicts else 77


if __name__ == "__main__":
    sys.exit(main())

"""Measures what cufault costs, each figure beside its yardstick in the same run. See docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

from measures.common import Bench
from measures.overhead import calls, following, lingering, playback, python_frames, training
from measures.simulated import fit, fit_accuracy, ranks, simulator, values
from measures.sweeps import handlers, preload, suite, sweep, view
from measures.traces import collection, growth, keep_last, races, replay, tools

BENCHMARKS = (
    *(calls, following, lingering, playback, python_frames, training),
    *(fit, fit_accuracy, ranks, simulator, values),
    *(handlers, preload, suite, sweep, view),
    *(collection, growth, keep_last, races, replay, tools),
)


def main() -> None:
    benchmarks = {function.__name__: function for function in BENCHMARKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="a build folder or a bundle")
    parser.add_argument("--driver", choices=["real", "sim"], default="real")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="+", choices=benchmarks)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            benchmarks[name](Bench(options.prefix.resolve(), options.driver, Path(folder), options.rounds))


main()

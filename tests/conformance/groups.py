"""Runs the group of questions that the command line names, or else lists the groups."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("random_calls")))

from world import made, quietly


def run(*groups):
    by_name = {group.__name__: group for group in groups}
    if not sys.argv[1:]:
        print(*by_name)
        return
    quietly("cuInit", 0)
    quietly("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
    by_name[sys.argv[1]]()

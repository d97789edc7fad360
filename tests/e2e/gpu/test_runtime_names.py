"""NVIDIA's runtime still takes the routes that the call table was checked against."""

import shutil
import sys
import unittest

from harness import CUFAULT, SOURCE, Case

PROBE = SOURCE / "tests/conformance/runtime_names"


class Routes(Case):
    runs_alone = True  # Each case waits for the GPU, which takes a whole time slice among other programs.

    @unittest.skipUnless(shutil.which("nvcc"), "needs nvcc")
    def test_no_route_is_new(self):
        self.execute("nvcc", "-arch=native", f"{PROBE}.cu", "-o", "probe")
        routes = self.execute(sys.executable, "-B", f"{PROBE}.py", CUFAULT, "./probe").stdout.splitlines()
        known = PROBE.with_suffix(".h200.txt").read_text().splitlines()
        self.assertGreater(len(routes), 300)
        self.assertEqual([route for route in routes if route not in known and not route.endswith(":")], [])

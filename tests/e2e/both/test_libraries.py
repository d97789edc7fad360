"""cuBLAS, cuBLASLt, cuDNN and NCCL: NVIDIA's on a GPU, and the simulated libraries on the simulator."""

import os
import sys
from pathlib import Path

from harness import DRIVER, Case, needs_gpu, program

LIBRARIES = ("cublas", "cublasLt", "cudnn", "nccl")

# The number among its like, too. NCCL's first handle is a probe, which it releases with its next call.
ALLOCATIONS = """SELECT name, size, nth FROM (
    SELECT *, row_number() OVER (PARTITION BY name ORDER BY acquired) AS nth FROM allocations WHERE size
) WHERE name != 'cuMemAddressReserve' AND kind != 'mapping' AND (kind != 'handle' OR released IS NOT acquired + 1)
ORDER BY acquired"""


class Probe(Case):
    def setUp(self):
        super().setUp()
        if self.is_real:  # NVIDIA's may be those that came with PyTorch.
            folders = [str(folder) for path in sys.path for folder in Path(path).glob("nvidia/*/lib")]
            searched = filter(None, [*folders, os.environ.get("LD_LIBRARY_PATH")])
            self.environment["LD_LIBRARY_PATH"] = os.pathsep.join(searched)
            done = self.execute(program("library_facts"), status=(2, 127))
            if done.returncode == 127:
                self.skipTest(done.stderr.strip())


class Arguments(Probe):
    def test_the_answers_are_nvidias(self):
        for library in LIBRARIES:
            with self.subTest(library):
                said = self.unhooked(program("library_facts"), "arguments", library).stdout.splitlines()
                self.assertEqual([line for line in said if not line.startswith(" ** On entry to")], ["0"])


@needs_gpu
class Handles(Probe):
    """No answers are stored: each test asks both drivers, and a failure shows what the real library does."""

    def allocations(self, driver, library):
        """Each one's call and size, and for the last of each such pair the status that the program gets without it."""
        self.record(program("library_facts"), "handle", library, options=("--driver", driver))
        rows = self.query(ALLOCATIONS)
        statuses = {}
        for (name, size), nth in {(name, size): nth for name, size, nth in rows}.items():
            command = ("--driver", driver, "--fail", f"{name}:OOM:{nth}", "--", program("library_facts"))
            statuses[name, size] = self.cufault("inject", *command, "handle", library, status=None).stdout.split()[-1:]
        return [row[:2] for row in rows], statuses

    def test_the_stand_ins_take_the_same_memory_and_fail_alike(self):
        for library in LIBRARIES:
            with self.subTest(library):
                self.assertEqual(self.allocations("sim", library), self.allocations(DRIVER, library))

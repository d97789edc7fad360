"""PyTorch's allocator, unmodified. `./dev torch` runs this file on the simulator."""

import importlib.util
import sys
import unittest

from harness import Case, needs_plain_build, needs_torch, python_program

EXPECTED = "available True True\ncopied True holding 16\nrefused True\nreplayed True\nreserved 0\n"


@needs_plain_build
@needs_torch
class Allocator(Case):
    runs_alone = True  # An allocator that grows in steps fills the card before it refuses.

    def assert_works(self, setting):
        command = (sys.executable, python_program("torch_allocator.py"))
        done = self.record(*command, env={"PYTORCH_CUDA_ALLOC_CONF": setting})
        self.assertEqual(done.stdout, EXPECTED)
        self.assertNotIn("does not have", done.stderr)

    def test_default(self):
        self.assert_works(None)

    def test_expandable_segments(self):
        self.assert_works("expandable_segments:True")

    def test_stream_ordered(self):
        self.assert_works("backend:cudaMallocAsync")

    def test_it_does_not_roll_back_a_failed_growth(self):
        """pytorch/pytorch#188008, in PyTorch 2.11."""
        command = ("--fail", "cuMemSetAccess:NOT_READY:3", "--", sys.executable, python_program("torch_growth.py"))
        done = self.cufault("inject", *command, env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
        lines = done.stdout.splitlines()
        self.assertEqual(lines[0], "ok")
        self.assertIn("not ready", lines[1])
        self.assertIn("!handles_.at(i) INTERNAL ASSERT FAILED", lines[2])

    @unittest.skipUnless(importlib.util.find_spec("cuda"), "older versions come without")
    def test_the_bindings_that_come_with_it(self):
        done = self.record(sys.executable, python_program("cuda_bindings.py"))
        self.assertEqual(done.stdout, "hello ['CUDA_SUCCESS', 'CUDA_ERROR_INVALID_VALUE']\n")

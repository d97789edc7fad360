"""Sweeps of PyTorch and its NCCL. `./dev torch` runs on the simulator what can run there."""

import os
import sys

from harness import (
    SOURCE,
    Case,
    line_of,
    needs_gpu,
    needs_measured_torch,
    needs_plain_build,
    needs_torch,
    python_program,
)

HANDLER = python_program("torch_handler.py")
BACKOFF = python_program("torch_backoff.py")
H100_SMALLEST_CARD = 342 << 20


@needs_plain_build
@needs_torch
class Sweep(Case):
    def sweep(self, *command, options=("--preload", "torch"), allocator=None, status):
        command = ("-j", min(os.cpu_count(), 8), *options, "--", sys.executable, *command)
        return self.json("sweep", *command, status=status, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})

    def test_it_finds_pytorch_188008_unaided(self):
        cases = self.sweep(SOURCE / "examples/torch/retry.py", allocator="expandable_segments:True", status=1)["cases"]
        self.assertEqual({case["verdict"] for case in cases if case["call"] == "cuMemCreate"}, {"recovered"})
        asserting = {case["call"] for case in cases if "INTERNAL ASSERT FAILED" in (case["output"] or "")}
        self.assertEqual(asserting, {"cuMemMap", "cuMemSetAccess"})

    def check_handler(self, allocator, *options):
        options = ("--preload", "torch", *options)
        cases = self.sweep(HANDLER, options=options, allocator=allocator, status=0)["cases"]
        self.assertEqual({(case["verdict"], case["reach"]) for case in cases}, {("recovered", "reached")})
        (group,) = self.sweep(HANDLER, "broken", options=options, allocator=allocator, status=1)["groups"]
        line = line_of(HANDLER, "No such function")
        self.assertEqual(group["cause"], f"a handler raises AttributeError, at torch_handler.py:{line} in buffer_of")
        self.assertEqual(len(group["cases"]), len(cases))

    def test_a_handler_under_the_caching_allocator(self):
        self.check_handler(None)

    def test_a_handler_under_the_stream_ordered_allocator(self):
        self.check_handler("backend:cudaMallocAsync")

    def test_a_handler_under_expandable_segments(self):
        """PyTorch raises OutOfMemoryError for this call alone, so the others rightly fail the sweep."""
        self.check_handler("expandable_segments:True", "--calls", "cuMemCreate")
        report = self.sweep(HANDLER, allocator="expandable_segments:True", status=1)
        self.assertEqual(
            [group["cause"].split(", at ")[0] for group in report["groups"]],
            ["out of memory escapes as RuntimeError", "NOT_READY escapes as RuntimeError"],
        )

    def test_a_handle_that_pytorch_keeps_is_no_leak(self):
        options = ("--preload", "torch", "--calls", "cuMemAlloc")
        cases = self.sweep(python_program("torch_fallback.py"), options=options, status=0)["cases"]
        self.assertIn("cublasCreate", "".join(case["stack"] for case in cases))

    def test_a_training_job_gets_a_short_answer(self):
        report = self.sweep(BACKOFF, options=("--preload", "torch,torch._dynamo"), status=1)
        self.assertLessEqual(len(report["cases"]), 40)
        causes = "\n".join(group["cause"] for group in report["groups"])
        self.assertLessEqual(len(report["groups"]), 10, causes)  # Five lines, and up to three errors at one.
        self.assertEqual({group["verdict"] for group in report["groups"]}, {"failed"})
        for marker in ("Pinned.", "Forward."):
            self.assertRegex(causes, f"out of memory escapes as .*, at torch_backoff.py:{line_of(BACKOFF, marker)} ")
        for function in ("cublasCreate", "cudnnCreate"):
            self.assertRegex(causes, f"out of memory escapes as RuntimeError.* and {function}")

    @needs_gpu
    def test_the_simulator_finds_the_same_escapes(self):
        def causes(*driver):
            groups = self.sweep(BACKOFF, options=(*driver, "--preload", "torch,torch._dynamo"), status=1)["groups"]
            return {group["cause"].split(", through ")[0] for group in groups}

        self.assertEqual(causes("--driver", "sim"), causes())

    @needs_measured_torch
    def test_the_smallest_card_for_a_transformer_is_the_h100s(self):
        options = ("--memory", "--allow-output", "out of memory|ALLOC_FAILED", "--preload", "torch,torch._dynamo")
        smallest = self.sweep(python_program("torch_transformer_step.py"), options=options, status=0)["smallest"]
        self.assertAlmostEqual(smallest / H100_SMALLEST_CARD, 1, delta=0.05)

    @needs_gpu
    def test_the_handle_that_nccl_leaks(self):
        (group,) = self.sweep(SOURCE / "examples/torch/nccl_buffer.py", options=(), status=1)["groups"]
        self.assertEqual((group["verdict"], len(group["cases"])), ("leak", 4))
        self.assertRegex(group["cause"], r"handle of 1 GiB, at nccl_buffer.py:\d+ .* through ncclMemAlloc")

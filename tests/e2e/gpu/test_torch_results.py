"""PyTorch's control flow under recorded results. Without a GPU they are an H100's, from traces/."""

import importlib.util
import sys
import unittest

from harness import ResultsCase, needs_plain_build, python_program


@needs_plain_build
@unittest.skipUnless(importlib.util.find_spec("torch"), "torch is not installed")
class Played(ResultsCase):
    def assert_plays_and_recovers(self, name):
        command = (sys.executable, python_program(f"torch_{name}.py"))
        computed = self.keep(*command).stdout if self.is_real else self.take_stored(name)
        done = self.play("sim", "--", *command)
        self.assertEqual(done.stdout, computed)
        self.assertRegex(done.stderr, r"not computed: (\d\d+) of the \1 ")

        sweep = ("--calls", "cuMemAlloc", "--preload", "torch,torch._dynamo", "--", *command)
        self.assertEqual(set(self.verdicts(*sweep, status=1)), {"recovered", "failed"})
        for case in self.cases:
            is_handled = case["own_function"] != "<module>" and "cublasCreate" not in case["stack"]
            self.assertEqual(case["verdict"], "recovered" if is_handled else "failed", case["reason"])
            self.assertNotIn("skips work", case["reason"] or "")

    def test_a_loop_with_gradscaler(self):
        self.assert_plays_and_recovers("scaler")

    def test_greedy_decoding(self):
        self.assert_plays_and_recovers("decoding")

"""PyTorch's control flow under recorded results. Without a GPU they are an H100's, from traces/."""

import sys

from harness import TORCH_VERSION, ResultsCase, needs_plain_build, needs_torch, python_program


@needs_plain_build
@needs_torch
class Played(ResultsCase):
    def assert_plays_and_recovers(self, name):
        command = (sys.executable, python_program(f"torch_{name}.py"))
        if not self.is_real and TORCH_VERSION != (2, 11):
            self.skipTest("the stored results are those of PyTorch 2.11's kernels")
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

"""A long run of PyTorch that dies on a full card, and what happens to that error where NVML refuses."""

import sys

from harness import TORCH_VERSION, Case, line_of, needs_plain_build, needs_torch, python_program

SERVER = python_program("torch_server.py")


@needs_plain_build
@needs_torch
class FullCard(Case):
    runs_alone = True

    def test_it_is_explained_replayed_and_brought_back(self):
        steps = 250_000 if self.is_real else 20_000
        options = ["--keep-last", 2000, *([] if self.is_real else ["--sim-memory", "80G"])]
        done = self.record(sys.executable, SERVER, steps, options=options, status=1)
        self.assertIn("torch.OutOfMemoryError", done.stderr)
        self.assertGreater(self.facts()["dropped.calls"], 4 * steps - 2000)

        self.assertEqual(self.findings("t.db")[0], "error out-of-memory")
        leak = line_of(SERVER, "The leak")
        self.assertEqual(self.found[0]["own_line"], leak)
        largest_holder = next(row for row in self.found[0]["details"] if " held in " in row["text"])
        self.assertEqual(largest_holder["own_line"], leak)

        report = self.json("replay", "t.db", "--driver", "sim", status=0)
        refusals = [failure for failure in report["failures"] if failure["recorded"] == 2]
        self.assertGreaterEqual(len(refusals), 4)
        self.assertEqual({(failure["replayed"], failure["verdict"]) for failure in refusals}, {(2, "pressure")})

        again = ["--driver", "sim", "--from-trace", "t.db", "--", sys.executable, SERVER, 100]
        said = self.cufault("inject", *again, status=1).stderr
        self.assertIn("torch.OutOfMemoryError", said)
        self.assertIn(f'torch_server.py", line {leak}', said)
        self.assertNotIn("never fired", said)
        self.assertNotIn("fail {", self.cufault("export", "--format", "lua", "t.db").stdout)


@needs_plain_build
@needs_torch
class WithoutNvml(Case):
    def test_out_of_memory_turns_into_an_assertion(self):
        handler = ["-e", "limit { device = '200M' }", "--", sys.executable, python_program("torch_handler.py")]
        self.cufault("inject", *handler)
        if TORCH_VERSION >= (2, 16):  # It has learnt to do without.
            self.assertIn("omitting per-process", self.cufault("inject", "--platform", "mig", *handler).stderr)
            return
        said = self.cufault("inject", "--platform", "mig", "-o", "t.db", *handler, status=1).stderr
        self.assertRegex(said, "RuntimeError: NVML_SUCCESS == r INTERNAL ASSERT FAILED")
        self.assertIn("error nvml", self.findings("t.db"))

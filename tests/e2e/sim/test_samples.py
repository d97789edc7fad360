"""The traces in traces/, which a real GPU made. They also stand for trace format 1."""

from harness import SOURCE, Case

SAMPLES = {
    "pool.db": [],
    "pool-fragile-not-ready.db": [("cuMemSetAccess", 600)],
    "pool-careful-recovers.db": [("cuMemSetAccess", 600), ("cuMemSetAccess", 600), ("cuStreamSynchronize", 2)],
}


class Samples(Case):
    def test_on_the_simulator_only_the_injected_failures_differ(self):
        for name, failures in SAMPLES.items():
            with self.subTest(name):
                report = self.json("replay", SOURCE / "traces" / name, status=int(bool(failures)))
                differing = [(row["name"], row["recorded"], row["replayed"]) for row in report["divergences"]]
                self.assertEqual((differing, report["skipped"]), ([(*failure, 0) for failure in failures], 0))

    def test_the_reconstructions_of_wsl2_say_so_and_are_put_down_to_the_platform(self):
        for name, rule in (("wsl2-pool-not-ready.db", "not-ready"), ("wsl2-wait-out-of-memory.db", "deferred-error")):
            trace = SOURCE / "traces" / name
            self.assertIn("wsl2: a reconstruction", self.cufault("show", trace, "--summary").stdout)
            self.assertEqual({found for found in self.findings(trace) if "error " in found}, {f"error {rule}"})
            seq = self.found[0]["seq"]
            verdicts = {row["seq"]: row["verdict"] for row in self.json("replay", trace, status=1)["failures"]}
            self.assertEqual(verdicts[seq], "platform")

    def test_they_are_from_a_real_driver_and_read_the_same_here(self):
        report = self.json("show", SOURCE / "traces/pool-fragile-not-ready.db")
        self.assertEqual((report["runs"][0]["driver"], report["runs"][0]["exit_status"]), ("real", 1))
        last = report["calls"][-1]
        self.assertEqual((last["seq"], last["size"], last["args"]["desc"][0]["flags"]), (18, 32 << 20, 3))
        self.assertEqual([frame["function"] for frame in last["stack"][:2]], ["pool_grow", "main"])

    def test_pytorch_under_a_limit_is_told_in_its_own_lines(self):
        trace = SOURCE / "traces/torch-small-card.db"
        self.assertEqual(self.findings(trace, status=0), ["note out-of-memory"] * 3)
        said = self.cufault("check", trace).stdout
        self.assertIn("at train.py:16 in Classifier.forward, through Conv2d.forward and cudaMalloc, and 39 more", said)
        self.assertIn("(pt_autograd_0), in PyTorch's backward pass (AddmmBackward0), through cublasCreate", said)

    def test_a_replay_simulates_the_recorded_gpu(self):
        self.cufault("replay", SOURCE / "traces/pool.db", "-o", "t.db")
        self.assertGreater(self.facts()["gpu.0.memory"], 64 << 30)

    def test_on_a_smaller_card_what_depends_on_a_failure_is_skipped(self):
        report = self.json("replay", SOURCE / "traces/pool.db", "--sim-memory", "224M", status=1)
        self.assertEqual([(row["name"], row["replayed"]) for row in report["divergences"]], [("cuMemCreate", 2)])
        skipped = ["cuMemMap", "cuMemSetAccess", "cuMemsetD32Async", "cuMemcpyDtoH", "cuMemRelease"]
        self.assertCountEqual([skip["name"] for skip in report["skips"]], skipped)


class FromRelease02(Case):
    """cufault 0.2.0 wrote these on the simulator."""

    def test_a_trace_with_stacks_among_its_facts(self):
        trace = SOURCE / "tests/mocks/stale-0.2.db"
        self.assertEqual(self.findings(trace), ["error stale-error", "note out-of-memory"])
        self.assertRegex(self.found[0]["message"], r"in main \(stale.cu:8\) .* in main \(stale.cu:5\) had left")
        self.assertEqual(self.found[0]["own_line"], 5)
        self.assertEqual(
            [len(self.json("show", trace)["calls"])], self.column("SELECT count(*) FROM calls", trace=trace)
        )

    def test_a_sweep_of_python(self):
        sweep = SOURCE / "tests/mocks/sweep-0.2.db"
        (case,) = self.json("show", sweep)["cases"]
        self.assertEqual((case["verdict"], case["own_function"], case["reach"]), ("failed", "uncaught", "reached"))
        self.cufault("merge", "-o", "all.db", "--junit", "all.xml", sweep, status=1)
        self.assertIn(
            "in uncaught (uses_framework.py), through framework.empty, call 1", (self.folder / "all.xml").read_text()
        )

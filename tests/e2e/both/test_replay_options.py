"""Threads, timing, forced faults, late errors, hangs and verdicts."""

from harness import Case, line_of, needs_gpu, program

NOT_READY = "fail { call = 'cuMemAlloc', error = 'NOT_READY', nth = 2 }"


class Threads(Case):
    def test_racing_threads_wait_only_for_what_they_share(self):
        self.record(program("handoff"), 3, 200)
        self.assert_replays("t.db", "--concurrent", "--repeat", 3)

    def test_on_a_full_card_an_allocation_waits_for_the_releases_that_made_room(self):
        self.record(program("waits_careful"), options=["--driver", "sim", "--sim-memory", "6G"])
        report = self.json("replay", "t.db", "--concurrent", "--driver", "sim", status=(0, 1))
        self.assertEqual([row for row in report["divergences"] if not row["recorded"]], [])
        self.assertEqual({row["verdict"] for row in report["failures"]}, {"pressure"})

    def test_also_if_a_reading_caught_a_later_release(self):
        self.record(program("waits_careful"), options=["--driver", "sim", "--sim-memory", "6G"])
        self.query("UPDATE remark_rows SET free = free + (200 << 20) WHERE seq IN (SELECT seq FROM failures)")
        options = ("--faults", "recorded", "-e", "delay { call = 'cuMemRelease', ms = 1, every = 1 }")
        self.assert_replays("t.db", "--concurrent", "--driver", "sim", *options)

    def test_a_slow_thread_is_overtaken_only_when_threads_race(self):
        self.record(program("handoff"), 2, 5)
        delay = "delay { call = 'cuMemAlloc', ms = 100, thread = 2 }"
        orders = []
        for options in ([], ["--concurrent"]):
            self.assert_replays("t.db", "-e", delay, "-o", "replayed.db", "--force", *options)
            orders.append(self.query("SELECT name, size FROM calls ORDER BY seq", trace="replayed.db"))
        self.assertEqual(orders[0], self.query("SELECT name, size FROM calls ORDER BY seq"))
        self.assertCountEqual(orders[1], orders[0])
        self.assertNotEqual(orders[1], orders[0])

    def test_timing_keeps_a_gap(self):
        self.record(program("steps"), "alloc:1", "sleep:300", "alloc:2")
        for options in (["--timing"], ["--timing", "--concurrent"]):
            self.assert_replays("t.db", "-o", "replayed.db", "--force", *options)
            first, second = self.column("SELECT start_ns FROM calls WHERE name = 'cuMemAlloc'", trace="replayed.db")
            self.assertGreater(second - first, 290e6)

    def test_repeat_counts_how_often_a_failure_comes_back(self):
        self.steps(NOT_READY, "alloc:1 alloc:2", "-o", "t.db")
        sometimes = (
            "fail { call = 'cuMemAlloc', error = 600, probability = 0.5, when = function(c) return c.size == 2 end }"
        )
        report = self.json("replay", "t.db", "-e", sometimes, "--seed", 1, "--repeat", 6, status=1)
        (failure,) = report["failures"]
        self.assertIn(failure["came_back"], range(1, 6))
        self.assertEqual(
            (report["runs"], report["diverged_runs"], failure["verdict"]), (6, 6 - failure["came_back"], "inconclusive")
        )


class Faults(Case):
    def test_recorded_failures_can_be_forced(self):
        self.steps(NOT_READY, "alloc:1 alloc:2 free", "-o", "t.db")
        report = self.assert_replays("t.db", "--faults", "recorded", "-o", "replayed.db")
        self.assertEqual([row["made_by"] for row in report["failures"]], ["force"])
        self.assertEqual(self.query("SELECT size, result, injected FROM failures", trace="replayed.db"), [(2, 600, 1)])

    def test_a_forced_failure_of_a_launch_is_recorded_as_injected_too(self):
        self.steps("fail { call = 'cuLaunchKernel', error = 600, nth = 2 }", "launch:a launch:a launch:a", "-o", "t.db")
        self.assert_replays("t.db", "--faults", "recorded", "-o", "replayed.db")
        launches = self.query("SELECT result, injected FROM calls WHERE name = 'cuLaunchKernel'", trace="replayed.db")
        self.assertEqual(launches, [(0, 0), (600, 1), (0, 0)])

    def test_sync_each_pins_a_late_error_on_its_origin(self):
        self.record(program("steps"), "launch:a", "launch:a", "launch:a", "sync:a")
        launches = self.column("SELECT seq FROM calls WHERE name = 'cuLaunchKernel'")
        late = ("replay", "t.db", "-e", "defer { call = '@launch', error = 'OOM', nth = 2 }")
        self.assertEqual([row["name"] for row in self.json(*late, status=1)["divergences"]], ["cuStreamSynchronize"])
        self.assertEqual(
            [row["seq"] for row in self.json(*late, "--sync-each", status=1)["divergences"]], launches[1:2]
        )

    def test_sync_each_leaves_captures_alone(self):
        self.record(program("tour"))
        self.assert_replays("t.db", "--sync-each")

    def test_a_hang_names_its_call(self):
        self.record(program("steps"), "alloc:1", "sync:a")
        hang = (
            "replay",
            "t.db",
            "-e",
            "delay { call = '@sync', ms = 600000 }",
            "--timeout",
            "5" if self.is_real else "0.5",
        )
        self.assertRegex(self.cufault(*hang, status=1).stdout, r"call \d+, cuStreamSynchronize, had not returned after")

    @needs_gpu
    def test_the_stand_in_kernel_spins(self):
        self.record(program("steps"), "launch:a", "sync:a")
        self.assert_replays("t.db", "--kernel-time", 300, "-o", "replayed.db")
        sql = """SELECT max(start_ns + duration_ns) - min(start_ns) FROM calls
                 WHERE name IN ('cuLaunchKernel', 'cuStreamSynchronize')"""
        self.assertGreater(self.column(sql, trace="replayed.db")[0], 290e6)


class Verdicts(Case):
    def test_each_misuse_is_made_again_and_named(self):
        causes = {
            "double-free": "released already",
            "use-after-free": "uses what was released",
            "interior-free": "into the middle",
            "wrong-free": "wrong call to free",
            "overrun": "past the end",
            "double-release": "released already",
            "dirty-struct": "garbage",
            "granularity": "granularity",
            "read-only": "refused an argument",
            "capture": "stream capture",
        }
        for kind, cause in causes.items():
            with self.subTest(kind):
                self.record(program("misuse"), kind, 3)
                (failure,) = self.assert_replays()["failures"]
                self.assertEqual((failure["verdict"], failure["came_back"]), ("misuse", 1))
                self.assertIn(cause, failure["cause"])
                self.assertEqual(failure["next"], f"cufault shrink t.db --failure {failure['seq']} -o small.db")

    def test_what_succeeds_here_is_put_down_to_the_platform(self):
        self.cufault(
            "inject", "--fail", "cuMemSetAccess:NOT_READY:3", "-o", "my run.db", "--", program("pool_fragile"), status=1
        )
        text = self.cufault("replay", "my run.db", status=1).stdout
        self.assertRegex(
            text, rf"at pool_grow \(.*fragile.c:{line_of('examples/pool/fragile.c', 'cuMemSetAccess')}\)\n  at main"
        )
        self.assertRegex(text, r"the process held 96 MiB on device 0; .* was free then; .* is free here")
        self.assertRegex(
            text, r"verdict on call 18, cuMemSetAccess = NOT_READY in pool_grow .*: the recording platform"
        )
        self.assertIn("next: cufault inject --from-trace 'my run.db' --only 18 -- CMD", text)

    def test_a_kernel_fault_is_inconclusive(self):
        self.steps("defer { call = '@launch', error = 700 }", "launch:a sync:a", "-o", "t.db")
        self.assertEqual(
            [row["verdict"] for row in self.json("replay", "t.db", status=1)["failures"]], ["inconclusive"]
        )

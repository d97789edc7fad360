"""Replaying, on the driver that made the trace."""

from harness import SOURCE, Case, needs_plain_build, program


class Replay(Case):
    def names(self, trace, where="true"):
        return self.column(f"SELECT name FROM call_details WHERE class != 'poll' AND {where} ORDER BY seq", trace=trace)

    def test_every_family(self):
        self.record(program("tour"))
        self.assert_replays()

    def test_a_replay_makes_the_same_calls_and_can_be_recorded(self):
        self.record(program("tour"))
        self.assert_replays("t.db", "-o", "replayed.db")
        # A module's variable and an import are stood in for by allocations, which are made in relaxed capture mode.
        simulated_libraries = (
            "cuMemAlloc",
            "cuMemCreate",
            "cuMemImportFromShareableHandle",
            "cuThreadExchangeStreamCaptureMode",
        )
        alike = f"class != 'load' AND name NOT IN {simulated_libraries}"
        self.assertEqual(self.names("replayed.db", alike), self.names("t.db", alike))
        self.assertEqual(
            self.column("SELECT DISTINCT kernel FROM call_details WHERE name GLOB 'cuLaunch*K*'", trace="replayed.db"),
            ["stand_in"],
        )
        self.assertEqual(self.query("SELECT * FROM allocations WHERE released IS NULL", trace="replayed.db"), [])

    def test_threads_keep_their_order_and_their_contexts(self):
        self.record(program("handoff"), 3, 50)
        self.assert_replays("t.db", "-o", "replayed.db")
        order = "SELECT tid, name FROM calls ORDER BY seq"
        pairs = list(zip(self.query(order), self.query(order, trace="replayed.db")))
        self.assertEqual([recorded[1] for recorded, _ in pairs], [replayed[1] for _, replayed in pairs])
        self.assertEqual(len({(recorded[0], replayed[0]) for recorded, replayed in pairs}), 25)

    @needs_plain_build
    def test_each_process_is_a_process(self):
        self.record("sh", "-c", '"$0" no_context; "$0" no_context', program("driver_facts"))
        self.assertEqual(self.column("SELECT count(DISTINCT pid) FROM failures WHERE result = 3"), [2])
        self.assert_replays()

    def test_real_failures_come_back(self):
        self.record(
            program("steps"), "alloc:0", "alloc:999999999M", "reserve:131072", "create:1", "alloc:1", "free", "free"
        )
        self.assertEqual(self.column("SELECT result FROM failures"), [1, 2, 1, 1, 1])
        self.assert_replays()

    def test_each_differing_result_is_reported_and_no_other(self):
        lua = "fail { call = 'cuMemMap', error = 2, nth = 2 }; fail { call = 'cuMemCreate', error = 2, nth = 5 }"
        self.cufault(
            "inject", "-e", lua, SOURCE / "examples/pool/not_ready.lua", "-o", "t.db", "--", program("pool_careful")
        )
        failures = self.query("SELECT seq, name, result FROM failures")
        expected = [{"seq": seq, "name": name, "recorded": result, "replayed": 0} for seq, name, result in failures]
        report = self.json("replay", "t.db", "-o", "replayed.db", status=1)
        self.assertEqual((report["divergences"], report["diverged"], report["skipped"]), (expected, 4, 0))
        self.assertEqual(self.query("SELECT * FROM allocations WHERE released IS NULL", trace="replayed.db"), [])
        self.assertIn(
            "cuMemSetAccess: recorded NOT_READY (injected), here SUCCESS",
            self.cufault("replay", "t.db", status=1).stdout,
        )

    def test_a_poll_that_differs_by_timing_is_no_divergence(self):
        self.steps("fail { call = 'cuStreamQuery', error = 'NOT_READY' }", "query:a query:a", "-o", "t.db")
        self.assertEqual(self.query("SELECT * FROM failures"), [])
        self.assert_replays()

    def test_an_unfinished_call_is_named(self):
        self.record(program("deaths"), "_exit", "counts", 10, status=7)
        self.assertEqual(self.assert_replays(may_skip=["never returned"])["skipped"], 1)

"""--keep-last: what is left of a long run still shows, checks, replays and shrinks, and says what it lacks."""

import signal
import time

from harness import SNAPSHOT_SIGNAL, Case, line_of, needs_plain_build, program

MARATHON = "tests/programs/marathon.c"
MiB = 1 << 20


class Marathons(Case):
    runs_alone = True  # Each round waits for the GPU, which takes a whole time slice among other programs.

    def run_marathon(self, *words, rounds=3000, keep=200, options=(), **rest):
        return self.record(program("marathon"), rounds, *words, options=["--keep-last", keep, *options], **rest)


class Kept(Marathons):
    def test_the_end_the_first_failures_and_the_peak(self):
        self.record(program("marathon"), 3000, trace="whole.db")
        self.assertRegex(self.run_marathon().stderr, r"dropped \d+ calls before the last 200, of which 5\d failed")
        calls = "SELECT seq, name, result FROM calls"
        whole, kept = self.query(calls, trace="whole.db"), self.query(calls)
        self.assertEqual(kept[-200:], whole[-200:])
        self.assertLessEqual(set(kept), set(whole))
        self.assertLess(len(kept), 1200)
        self.assertEqual(self.facts()["dropped.calls"], len(whole) - len(kept))
        (refused,) = self.column("SELECT seq FROM failures WHERE result = 2")
        self.assertLessEqual(set(whole[refused - 51 : refused + 50]), set(kept))
        self.assertEqual(
            self.column("SELECT line FROM allocations WHERE size = ?", 256 * MiB), [line_of(MARATHON, "The peak")]
        )

    def test_it_checks_and_replays_cleanly(self):
        for keep in (1, 7, 200):
            self.run_marathon(keep=keep)
            self.assertEqual(self.findings("t.db", status=0), ["note failed-call", "note out-of-memory"])
            self.assert_replays()
        self.assert_replays("t.db", "--concurrent", "--timing")
        self.assertNotIn("not ", self.run_exported("t.db", status=1).stdout)

    def test_a_replay_waits_in_place_of_the_waits_that_were_dropped(self):
        self.run_marathon()
        self.cufault("replay", "t.db", "-o", "again.db")
        self.assertIn("cuCtxSynchronize", self.column("SELECT name FROM calls", trace="again.db"))

    def test_a_copy_has_the_same_gaps(self):
        self.run_marathon()
        for command in ("merge", "redact"):
            self.cufault(command, "t.db", "-o", f"{command}.db")
            self.assertEqual(
                self.column("SELECT seq FROM calls", trace=f"{command}.db"), self.column("SELECT seq FROM calls")
            )
        self.assertRegex(self.cufault("show", "t.db").stdout, r"\n +\.\.\. \d+ dropped\n")

    def test_a_release_that_was_dropped_is_not_said_never_to_have_been(self):
        self.run_marathon("frees-twice", status=1)
        self.assertEqual(self.findings("t.db")[0], "error invalid-free")
        self.assertIn(
            self.found[0]["message"],
            (
                "cuMemFree releases something that the process does not hold",
                "cuMemFree releases what was released already",
            ),
        )
        self.cufault("shrink", "t.db", "--failure", self.found[0]["seq"], "-o", "small.db")
        self.assertLess(self.column("SELECT count(*) FROM calls", trace="small.db")[0], 8)

    def test_who_held_the_card_at_the_end(self):
        limit = ("-e", "limit { device = 400 * MiB }", "--keep-last", 20)
        self.assertEqual(self.findings(*limit, "--", program("marathon"), 3000, "runs-out")[0], "error out-of-memory")
        self.assertIn(
            f"32 MiB held in 1 allocation, from @cuMemAlloc:{line_of(MARATHON, 'The weights')}", self.details()
        )

    @needs_plain_build
    def test_whatever_is_kept_of_random_calls_replays_as_it_did_whole(self):
        def flaws(trace):
            report = self.json("replay", trace, status=(0, 1))
            findings = self.json("check", trace, status=(0, 1))["findings"]
            return {row["seq"] for row in report["divergences"]}, {row["rule"] for row in findings}

        for first, keep in ((0, 30), (15, 70), (30, 1), (45, 110)):
            self.record(*self.random_calls(first, 15), trace="whole.db", options=["--stacks", "none"])
            self.record(*self.random_calls(first, 15), options=["--stacks", "none", "--keep-last", keep])
            self.assertGreater(self.facts()["dropped.calls"], 0)
            for kept, whole in zip(flaws("t.db"), flaws("whole.db")):
                self.assertLessEqual(kept, whole)

    def test_with_max_size(self):
        self.refused("record", "--keep-last", 9, "--max-size", "1M", "--", "true", saying="choose one")


class Running(Marathons):
    def start_waiting(self, rounds):
        process = self.start_cufault(
            "record", "--keep-last", 500, "-o", "t.db", "--", program("marathon"), rounds, "waits"
        )
        self.assertIn(f"kill -RTMIN {process.pid}", process.stderr.readline())
        self.assertEqual(process.stdout.readline(), "waiting\n")
        return process

    def test_the_file_does_not_grow_with_the_run(self):
        sizes = []
        for rounds in (20000, 80000):
            process = self.start_waiting(rounds)
            sizes.append((self.folder / "t.db").stat().st_size)
            process.communicate("\n")
            self.assertLess(self.column("SELECT count(*) FROM calls")[0], 1500)
            (self.folder / "t.db").unlink()
        self.assertLess(sizes[1], 2 * sizes[0] + MiB)

    def test_a_snapshot_shows_where_it_waits(self):
        process = self.start_waiting(2000)
        for number in (1, 2):
            process.send_signal(SNAPSHOT_SIGNAL)
            self.assertIn(f"wrote a snapshot to t.snapshot-{number}.db", process.stderr.readline())
        snapshot = "t.snapshot-2.db"
        self.assertEqual(
            self.column("SELECT name FROM calls WHERE result IS NULL", trace=snapshot), ["cuStreamSynchronize"]
        )
        self.assertIn("had not returned when the snapshot was taken", self.cufault("check", snapshot).stdout)
        self.assert_replays(snapshot, may_skip=["never returned"])
        process.communicate("\n")
        self.assertEqual((process.returncode, self.column("SELECT seq FROM calls WHERE result IS NULL")), (0, []))

    def test_a_snapshot_has_the_calls_right_before_its_signal(self):
        for number in range(1, 4 if self.is_real else 16):
            process = self.start_cufault("record", "--force", "-o", "t.db", "--", program("doubtful"), "wait")
            process.stdout.readline()
            process.send_signal(SNAPSHOT_SIGNAL)
            process.stderr.readline()
            process.communicate("\n")
            calls = "SELECT seq, name FROM calls"
            self.assertEqual(self.query(calls, trace=f"t.snapshot-{number}.db"), self.query(calls))

    def test_a_repair_goes_on_dropping(self):
        process = self.start_waiting(10000)
        process.send_signal(signal.SIGKILL)
        process.communicate("\n")
        while "still running" in (done := self.cufault("repair", "t.db", status=None)).stderr:
            time.sleep(0.1)  # A real driver takes a while to let a process go.
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertLess(self.column("SELECT count(*) FROM calls")[0], 1500)
        self.assert_replays()

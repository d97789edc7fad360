"""A stall makes work start late, so that a missing wait shows. Streams a and b are non-blocking, and c is blocking."""

import shlex
import sys
import time
from xml.etree import ElementTree

from harness import (
    CUFAULT,
    LINKAGE,
    PATIENCE,
    SOURCE,
    Case,
    ResultsCase,
    line_of,
    needs_own_faults,
    needs_plain_build,
    program,
    python_program,
)

NOT_READY = 600
WRONG_BYTES = 3
# No test waits for such a stall, and no machine is slow enough to outlast it. The process ends in the middle of it.
FOR_EVER = 2 * PATIENCE * 1000


def stall(call, ms=FOR_EVER, keys=""):
    return f"stall {{ call = '{call}', ms = {ms}, {keys} }}"


class Rule(Case):
    def race(self, lua, *words, flags=(), name="races", status=0):
        return self.cufault("inject", "-e", lua, *flags, "--", program(name), *words, status=status)

    def test_polls_say_not_ready_only_behind_the_stall(self):
        steps = "launch:a query:a record:e:a wait:c:e query:c launch:b sync:b query:b"
        self.assertEqual(self.steps(stall("@launch"), steps, "-o", "t.db"), [0, NOT_READY, 0, 0, NOT_READY, 0, 0, 0])
        self.assertIn("fired 1 time: stall of @launch", self.said)
        rows = self.query("SELECT action, name, injected FROM injections JOIN calls USING (seq)")
        self.assertEqual(rows, [("stalled", "cuLaunchKernel", 0)])
        self.assertIn("its work was stalled by", self.cufault("show", "t.db").stdout)

    def test_through_the_runtime(self):
        self.stepper = f"steps_runtime_{LINKAGE}"
        # A kernel's first launch loads its code, for which a driver may wait until the context is idle.
        lua = stall("cudaLaunchKernel", keys="nth = 2")
        self.assertEqual(self.steps(lua, "launch:0 sync:0 launch:0 query:0"), [0, 0, 0, NOT_READY])

    @needs_plain_build
    def test_from_python(self):
        command = ("inject", "--from-program", "--", sys.executable, "-B", python_program("stalls.py"), FOR_EVER)
        self.assertEqual(self.cufault(*command, env={"PYTHONPATH": SOURCE / "python"}).stdout, f"{NOT_READY} 1\n")

    def test_default_streams(self):
        for name in ("races", "races_per_thread"):
            self.race(stall("cuMemcpyDtoHAsync"), "read-default", name=name, status=WRONG_BYTES)
        self.race(stall("cuMemcpyDtoHAsync", 80), "read-default", "mended", name="races_per_thread")

    def test_sleeps_do_not_add_up(self):
        """If they did, this would outlast the harness's patience."""
        started = time.monotonic()
        results = self.steps(stall("@launch", 400, "every = 1"), "launch:a launch:b " * 2000 + "sync-all")
        self.assertGreaterEqual(time.monotonic() - started, 0.4)
        self.assertEqual(set(results), {0})
        self.assertIn("fired 4000 times", self.said)

    def test_captured_work_is_stalled_at_its_graphs_first_launch(self):
        done = self.race(stall("cuMemsetD8Async"), "graph")
        self.assertEqual(done.stdout, f"1 {NOT_READY}\n")
        steps = "capture:a launch:a end-capture:a launch-graph:a launch-graph:a sync:a"
        self.assertEqual(self.steps(stall("cuLaunchKernel", 1), steps), [0] * 6)
        self.assertRegex(self.said, "fired 1 time: stall of cuLaunchKernel .*: cuGraphLaunch")

    def test_launches_of_one_graph_stay_in_turn(self):
        self.assertEqual(self.race(stall("cuMemsetD8Async", 200), "twice").stdout, "2\n")

    def test_a_call_that_fails_keeps_its_error_and_holds_nothing_back(self):
        plain = self.unhooked(program("races"), "failing").stdout
        done = self.race(stall("cuMemsetD8Async", keys="every = 1"), "failing")
        self.assertNotIn("0", plain.split())
        self.assertEqual(done.stdout, plain)
        self.assertIn("did not fire: stall", done.stderr)

    def test_a_call_that_waits_is_not_stalled(self):
        self.assertEqual(self.steps(stall("@copy"), "copy"), [0])
        self.assertIn("only ones that wait for their work", self.said)

    def test_only_calls_that_queue_work_count(self):
        self.assertEqual(self.steps(stall("*"), "alloc:1 sync:a memset:a query:a"), [0, 0, 0, NOT_READY])

    def test_it_takes_no_turn_from_another_rule(self):
        lua = stall("@launch", 1) + "defer { call = '@launch', error = 'OOM' }"
        self.assertEqual(self.steps(lua, "launch:a sync:a"), [0, 2])
        self.assertIn("fired 1 time: stall", self.said)

    @needs_own_faults
    def test_the_guard_lets_a_stalled_copy_through_and_still_sees_the_host(self):
        done = self.race("guard_managed() " + stall("cuMemcpyDtoDAsync", 100), "managed")
        self.assertEqual(done.stdout, "7\n")
        self.steps("guard_managed() " + stall("@launch"), "alloc-managed:4096 launch:a touch", status=139)
        self.assertIn("the host touched managed memory", self.said)

    def test_a_trace_does_not_bring_stalls_back(self):
        lua = stall("@launch", 1) + "fail { call = 'cuMemAlloc', error = 'OOM', size = 77 }"
        self.steps(lua, "launch:a sync:a alloc:77", "-o", "t.db")
        self.assertEqual(self.column("SELECT action FROM injections ORDER BY seq"), ["stalled", "failed"])
        exported = self.cufault("export", "--format", "lua", "t.db").stdout
        self.assertIn("cuMemAlloc", exported)
        self.assertNotRegex(exported, "stall {|cuLaunchKernel")

    def test_mistakes(self):
        for lua, saying in [
            ("stall { call = '@launch' }", "stall needs 'ms'"),
            (stall("@launch", -1), "'ms' must be a number from 0"),
            (stall("cudaMalloc"), "cudaMalloc queues no work in a stream"),
            (stall("nvmlInit*"), "queues no work in a stream"),
        ]:
            self.refused("inject", "-e", lua, "--", "true", saying=saying)


class FinishWork(Case):
    def race(self, name, lua=f"finish_work {{ ms = {FOR_EVER} }}", status=0):
        return self.cufault("inject", "-e", lua, "--", program("races"), name, status=status)

    def test_a_missing_wait_does_no_harm(self):
        self.race("at-once")
        self.race("refill")

    def test_what_is_behind_a_stall_is_not_waited_for(self):
        steps = "launch:a memset:a record:e:a wait:b:e memset:b query:a query:b"
        lua = f"finish_work {{ ms = {FOR_EVER} }} " + stall("@launch")
        self.assertEqual(self.steps(lua, steps), [0] * 5 + [NOT_READY] * 2)

    def test_a_stream_that_waits_for_the_host_is_given_up_once(self):
        self.cufault("inject", "-e", "finish_work { ms = 300 }", "-o", "t.db", "--", program("races"), "released")
        queuing = "name IN ('cuLaunchHostFunc', 'cuMemsetD8Async')"
        waits = self.column(f"SELECT name FROM calls WHERE duration_ns >= 300e6 AND {queuing}")
        self.assertIn("cuLaunchHostFunc", waits)
        self.assertLess(len(waits), 10, "of 400 memsets behind it, only a busy machine may have held a few up")

    def test_captures_and_failures_are_as_without_it(self):
        self.race("captures")
        self.assertEqual(self.race("failing").stdout, self.unhooked(program("races"), "failing").stdout)

    def test_mistakes(self):
        self.refused("inject", "-e", "finish_work {}", "--", "true", saying="finish_work needs 'ms'")


class SlowGpu(Case):
    def test_it_shows_a_buffer_that_is_refilled_too_early(self):
        self.cufault("inject", "slow-gpu", "--", program("races"), "refill", status=WRONG_BYTES)
        done = self.cufault("inject", "slow-gpu", "--", program("races"), "refill", "mended")
        self.assertIn("fired 6 times", done.stderr)

    def test_a_loop_is_stalled_ever_more_rarely(self):
        steps = ("launch:a sync:a " * 100 + "memset:a sync:a").split()
        self.cufault("inject", "slow-gpu", "--set", "ms=1", "-o", "t.db", "--", program("steps"), *steps)
        stalled = self.column("SELECT name FROM injections JOIN calls USING (seq) ORDER BY seq")
        self.assertEqual(stalled, ["cuLaunchKernel"] * (8 + len([16, 32, 64])) + ["cuMemsetD8Async"])


class Results(ResultsCase):
    def test_they_are_played_back_behind_stalls(self):
        ways = ("pinned", "mapped", "managed", "callback", "captured")
        self.keep(program("computes"), *ways)
        done = self.play("inject", "slow-gpu", "--set", "ms=10", "--", program("computes"), *ways)
        self.assertEqual(done.stdout.splitlines(), [f"{way} right" for way in ways])
        self.assertRegex(done.stderr, r"fired \d+ times: stall")


class Sweep(Case):
    def sweep(self, *words, options=(), ms=FOR_EVER, status=1):
        return self.json("sweep", "--stall", "--stall-ms", ms, *options, "--", program("races"), *words, status=status)

    def test_it_names_the_copy(self):
        found = self.sweep("read", options=("--junit", "out.xml", "--write-accepted", "known"))
        (case,) = found["cases"]
        self.assertEqual(
            [case[key] for key in ("call", "error", "verdict", "status", "line", "reach")],
            ["cuMemcpyDtoHAsync", "STALL", "failed", 3, line_of("tests/programs/races.c", "SIZE, used"), None],
        )
        self.assertIn("with cuMemcpyDtoHAsync stalled, it ended with status 3", found["groups"][0]["cause"])
        self.execute(CUFAULT, *shlex.split(case["reproduce"])[1:], status=WRONG_BYTES)
        self.assertEqual(self.json("show", "cufault-sweep.db")["cases"], found["cases"])
        test = ElementTree.parse(self.folder / "out.xml").find(".//testcase[failure]")
        self.assertEqual(test.get("name"), "cuMemcpyDtoHAsync stalled in read_early (races.c), call 1")

        self.assertTrue(self.sweep("read", options=("--accept", "known"), status=0)["cases"][0]["accepted"])
        (self.folder / "known").write_text("failed cuMemcpyDtoHAsync OUT_OF_MEMORY read_early\n")
        self.assertFalse(self.sweep("read", options=("--accept", "known"))["cases"][0]["accepted"])

    def test_it_finds_a_missing_wait_between_streams(self):
        cases = self.sweep("streams", options=("--calls", "cuMemset*"))["cases"]
        self.assertEqual([(case["call"], case["verdict"]) for case in cases], [("cuMemsetD8Async", "failed")])

    def test_a_program_that_loses_its_race_unaided(self):
        cases = self.sweep("at-once", ms=2000)["cases"]
        verdicts = {case["call"]: case["verdict"] for case in cases}
        self.assertEqual(verdicts, {"cuMemsetD8Async": "recovered", "cuLaunchHostFunc": "failed"})
        for case in cases:
            self.execute(CUFAULT, *shlex.split(case["reproduce"])[1:], status=case["status"])

    def test_mended_programs_pass(self):
        for name, expected in [
            ("streams", [("cuMemcpyDtoHAsync", 1), ("cuMemsetD8Async", 1)]),
            ("refill", [("cuMemcpyHtoDAsync", 1), ("cuMemcpyHtoDAsync", 6)]),
            ("graph", [("cuGraphLaunch", 1)]),
        ]:
            cases = self.sweep(name, "mended", ms=60, status=0)["cases"]
            self.assertCountEqual([(case["call"], case["nth"]) for case in cases], expected)
            self.assertEqual({case["verdict"] for case in cases}, {"recovered"})

    def test_another_length_is_another_sweep(self):
        self.sweep("read", "mended", ms=1, status=0)
        again = ("sweep", "--stall", "--stall-ms", 2, "--resume", "--", program("races"), "read", "mended")
        self.refused(*again, saying="cannot be resumed")

    def test_mistakes(self):
        for options, saying in [
            ("--stall --memory", "--stall is for a sweep of call sites"),
            ("--stall --errors OOM", "--errors is for a sweep that fails calls"),
            ("--stall --calls cuMemAlloc", "--calls names no call that queues work"),
            ("--stall --stall-ms 0", "--stall-ms must be a whole number from 1"),
            ("--stall-ms 5", "it needs --stall"),
        ]:
            self.refused("sweep", *options.split(), "--", "true", saying=saying)

"""A status of 0 means that the program was tested and was right; and a right program gets one."""

import os
import signal

from harness import CUFAULT, LINKAGE, Case, line_of, needs_plain_build, program

LEAKS = "expect.no_leaks()"


def doubtful(*words):
    return ("--", program("doubtful"), *words)


class Ends(Case):
    def test_a_death_by_a_signal_is_an_error_with_the_last_calls(self):
        self.assertEqual(self.findings("-o", "t.db", *doubtful("crash")), ["error crash", "note out-of-memory"])
        self.assertIn("died of signal 6", self.found[0]["message"])
        line = line_of("tests/programs/doubtful.c", "MUST(cuMemFree(address))")
        self.assertEqual(self.details(), f"the last recorded call of its thread @cuMemFree:{line}")
        self.assertEqual(self.findings("t.db")[0], "error crash")
        self.assertEqual(self.findings("t.db", "--allow-exit", 134)[0], "error crash")

    def test_a_crash_behind_a_launcher(self):
        crashing = (program("doubtful"), "crash")
        self.assertEqual(self.findings(*doubtful("run", *crashing))[0], "error crash")
        self.assertRegex(self.found[0]["message"], r"process \d+ died of signal 6")
        self.record(*doubtful("run", *crashing)[1:], status=134)
        self.assertEqual(self.findings("t.db")[0], "error crash")
        self.assertIn("note crash", self.findings(*doubtful("run-and-ignore", *crashing), status=0))

    def test_another_bad_exit_is_an_error_unless_it_is_allowed(self):
        self.assertIn("error bad-exit", self.findings(*doubtful("exit", 3)))
        self.assertNotIn("error bad-exit", self.findings("--allow-exit", "2,3", *doubtful("exit", 3), status=0))

    def test_a_signal_that_cufault_passed_on_is_a_note(self):
        process = self.start_cufault("record", "-o", "t.db", *doubtful("wait"))
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(), 143)
        self.assertEqual(sorted(self.findings("t.db", status=0)), ["note bad-exit", "note out-of-memory"])

    def test_the_same_signal_from_anyone_else_is_an_error(self):
        process = self.start_cufault("record", "-o", "t.db", "--", program("deaths"), "wait", "counts", 1)
        process.stdout.readline()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read().split()[-1]), signal.SIGTERM)
        self.assertEqual(process.wait(), 143)
        self.assertEqual(self.findings("t.db")[0], "error crash")

    def test_giving_up_in_order_is_no_error(self):
        for fault, steps in (
            ("fail { call = 'cuMemAlloc', error = 'OOM' }", "alloc:1 exit:2"),
            ("defer { call = '@launch', error = 'OOM' }", "launch:a sync:a exit:2"),
        ):
            with self.subTest(fault):
                command = ("-o", "t.db", "--force", "--", program("steps"), *steps.split())
                self.assertRegex(self.findings("-e", fault, *command)[0], "error")
                self.assertRegex(self.findings("t.db", "--allow-exit", 2, status=0)[0], "note")
                self.findings("-e", fault, "--allow-exit", 3, *command)
                self.findings("-e", fault, "--allow-exit", 2, *command, status=0)
                self.findings("-e", f"{fault} expect.exit(2)", *command, status=0)
                self.findings("t.db", status=0)


class Expectations(Case):
    def test_they_count_under_check(self):
        report = self.json("check", "-e", LEAKS, *doubtful("leak"), status=1)
        self.assertEqual(
            [(row["expectation"], row["held"]) for row in report["expectations"]], [("expect.no_leaks", False)]
        )
        self.assertIn("held: expect.no_leaks", self.cufault("check", "-e", LEAKS, *doubtful("exit")).stderr)
        self.cufault("check", "-e", "expect.exit(2)", *doubtful("exit", 3), status=1)

    def test_they_count_under_replay_and_so_do_idle_rules(self):
        self.record(*doubtful("leak")[1:], trace="leaks.db")
        self.record(*doubtful("exit")[1:])
        self.assertIn("unmet", self.cufault("replay", "leaks.db", "-e", LEAKS, "--repeat", 2, status=1).stderr)
        self.assertTrue(self.json("replay", "t.db", "-e", LEAKS)["expectations"][0]["held"])
        report = self.json("replay", "t.db", "-e", "fail { call = 'cuMemMap', error = 2 }", status=1)
        self.assertEqual((report["diverged"], [doubt["kind"] for doubt in report["doubts"]]), (0, ["never-fired"]))

    def test_none_in_a_platform_is_ignored(self):
        (self.folder / "mine.lua").write_text(LEAKS)
        platform = ("--platform", "mine.lua")
        for command in (("inject",), ("check",), ("record", "--force"), ("record", "--force", "--repeat", 2)):
            with self.subTest(command):
                self.cufault(*command, *platform, *doubtful("exit"))
                self.assertIn("unmet", self.cufault(*command, *platform, *doubtful("leak"), status=1).stderr)
        self.assertIn("unmet", self.cufault("replay", "cufault.db", *platform, status=1).stderr)
        self.assertIn("mine.lua:1 is unmet", self.cufault("sweep", *platform, *doubtful("leak"), status=1).stdout)
        self.refused("shrink", "cufault.db", "-o", "small.db", *platform, saying="cannot judge an expectation")

    @needs_plain_build
    def test_one_that_only_the_programs_process_makes_is_refused(self):
        lua = f"delay {{ call = 'cuInit', ms = 0 }} if os.getenv('RANK') then {LEAKS} end"
        done = self.cufault("inject", "-e", lua, "--", "env", "RANK=1", program("doubtful"), "leak", status=125)
        self.assertIn("-e:1: this expectation is made in the program's process but not in cufault's", done.stderr)

    def test_a_limit_from_a_trace_has_to_fire_even_if_another_failure_does(self):
        lua = "limit { device = '64M' } fail { call = 'cuMemAlloc', error = 999, size = 1 }"
        self.steps(lua, "alloc:1 alloc:128M", "-o", "t.db")
        self.cufault("inject", "--from-trace", "t.db", "--", program("steps"), "alloc:1", "alloc:128M")
        done = self.cufault("inject", "--from-trace", "t.db", "--", program("steps"), "alloc:1", status=1)
        self.assertIn("never fired: OUT_OF_MEMORY from the limit", done.stderr)


class UnseenCalls(Case):
    def test_a_cap_hides_nothing_silently(self):
        self.record(*doubtful("ask-then-twice", 30000)[1:], options=("--max-size", "512K"))
        self.assertIn("warning cut-trace", self.findings("t.db"))
        (self.folder / "known").write_text("cut-trace")
        self.findings("t.db", "--suppress", "known", status=0)

    @needs_plain_build
    def test_an_emptied_temporary_folder(self):
        line = f"'{program('doubtful')}' exit; rm -rf \"$TMPDIR\"/*"
        self.assertIn("was emptied", self.record("sh", "-c", line, status=125).stderr)
        self.assertEqual(self.facts()["state"], "cut")
        for command in (("check",), ("inject", "--fail", "cuMemAlloc:OOM"), ("inject", "-e", LEAKS)):
            self.assertIn("[lost-calls]", self.cufault(*command, "--", "sh", "-c", line, status=125).stderr)

    @needs_plain_build
    def test_a_spool_that_a_cleaner_has_thinned(self):
        stopped = f"kill -STOP $PPID; '{program('doubtful')}' twice; rm \"$TMPDIR\"/*/lane-*; kill -CONT $PPID"
        self.assertIn("files of the spool were deleted", self.record("sh", "-c", stopped, status=125).stderr)
        self.assertEqual(self.facts()["cut.after"], 0)

    def test_a_new_root(self):
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"  # The search for leaks needs /proc.
        if self.unhooked(*doubtful("chroot", "/")[1:], status=None).returncode:
            self.skipTest("needs the right to call chroot")
        self.record(*doubtful("chroot", "/")[1:])
        self.assertIn("changed its root", self.record(*doubtful("chroot", self.folder)[1:], status=None).stderr)
        self.cufault("check", "t.db", status=125)

    def test_a_cufault_inside_that_runs_no_program_loses_nothing(self):
        self.record(*doubtful("run", CUFAULT, "scenarios")[1:])
        self.record(*doubtful("run", CUFAULT, "doctor")[1:])

    def test_calls_after_a_jump_out_of_one(self):
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"  # That call keeps its lane, in case it ever returns.
        lua = "delay { call = 'cuCtxSynchronize', ms = 5000 } " + LEAKS
        done = self.cufault("inject", "-e", lua, "--", program("delicate"), "long-jump", status=1)
        self.assertIn("what 10 calls acquired was still held", done.stderr)

    def test_calls_from_a_signal_handler_that_interrupts_one(self):
        lua = "delay { call = 'cuCtxSynchronize', ms = 1000 } " + LEAKS
        done = self.cufault("inject", "-e", lua, "-o", "t.db", "--", program("delicate"), "handler")
        self.assertEqual(done.stdout, "done\n")
        self.assertEqual(self.column("SELECT result FROM calls WHERE name = 'cuCtxSynchronize'"), [0])
        self.assertEqual(self.column("SELECT count(*) FROM calls WHERE name = 'cuMemFree'"), [2])


class Fallbacks(Case):
    def checked(self, way, status):
        return self.findings("--fail", "cuMemAllocAsync:OOM:1-", "--", program("fallbacks"), way, status=status)

    def test_a_failure_that_a_fallback_answers_is_no_busy_retry(self):
        for way in ("keep", "free", "spare"):
            with self.subTest(way):
                self.assertEqual(self.checked(way, 0), ["note out-of-memory"])
        self.assertIn("warning busy-retry", self.checked("none", 1))


class FirstAttempts(Case):
    """cudaMallocAsync tries the driver before it has a context, and again afterwards."""

    def results(self, lua, *flags, name=f"runtime_{LINKAGE}"):
        done = self.cufault("inject", "-e", lua, *flags, "--", program(name), "pooled")
        self.said = done.stderr
        return [int(word) for word in done.stdout.split()]

    def test_nth_counts_the_programs_calls(self):
        for name in sorted({f"runtime_{LINKAGE}", "runtime_shared"}):
            for nth in (1, 2, 3, 4):
                with self.subTest(name, nth=nth):
                    results = self.results(f"fail {{ call = 'cudaMallocAsync', error = 2, nth = {nth} }}", name=name)
                    self.assertEqual(results, [2 * (call == nth) for call in (1, 2, 3, 4, 5)])

    def test_so_does_a_filter_that_needs_the_context(self):
        self.assertEqual(
            self.results("fail { call = 'cudaMallocAsync', error = 2, device = 0, nth = 2 }"), [0, 2, 0, 0, 0]
        )

    def test_a_callback_is_asked_once_and_a_deferred_error_is_left_once(self):
        self.results("on('cudaMallocAsync', function() print('asked') end)")
        self.assertEqual(self.said.count("asked\n"), 4)
        self.assertEqual(self.results("defer { call = 'cudaMallocAsync', error = 2 }"), [0, 0, 0, 0, 2])

    def test_a_failure_from_a_trace_comes_back_at_its_place(self):
        self.results("fail { call = 'cudaMallocAsync', error = 999, nth = 2 }", "-o", "t.db")
        done = self.cufault("inject", "--from-trace", "t.db", "--", program(f"runtime_{LINKAGE}"), "pooled")
        self.assertEqual(done.stdout.split(), ["0", "999", "0", "0", "0"])

    def test_a_programs_own_call_without_a_context_counts_and_shows(self):
        options = ("--fail", "cuMemAllocAsync:OOM:3", "-o", "t.db")
        done = self.cufault("inject", *options, "--", program("fallbacks"), "no-context")
        self.assertEqual(done.stdout.split(), ["201", "0", "2"])
        self.assertIn("2 of them failed", done.stderr)


class HealthyRuns(Case):
    def assert_reads_as_healthy(self, *command):
        self.assertNotIn("failed", self.record(*command).stderr)
        self.assertRegex(self.cufault("show", "t.db", "--failures").stdout, r"\n +0 +0 +0 .* in all\n")
        self.assertRegex(self.cufault("show", "t.db", "--summary").stdout, r"\n +\d+ +0 +0 .* in all\n")
        self.assertRegex(self.cufault("check", "t.db").stdout, r"\A\d+ calls: 0 errors, 0 warnings, 0 notes\n\Z")
        self.assertRegex(self.cufault("replay", "t.db").stdout, r"(\A|\n)\d+ calls: 0 diverged, 0 skipped\n\Z")
        self.assertIn("none failed", self.cufault("report", "t.db", "-o", "-").stdout)
        self.assertEqual([call["routine"] for call in self.json("show", "t.db", "--failures")["calls"]], [True])

    def test_the_runtimes_first_attempt_and_its_calls_at_exit(self):
        self.assert_reads_as_healthy(program(f"runtime_{LINKAGE}"), "pooled")

    def test_the_same_without_any_names(self):
        done = self.record(program(f"runtime_{LINKAGE}"), "pooled", options=("--stacks", "none"))
        self.assertNotIn("failed", done.stderr)
        self.query("DELETE FROM frame_rows")
        self.assertRegex(self.cufault("check", "t.db").stdout, "0 notes")

    def test_a_probe_for_fabric_handles(self):
        self.assert_reads_as_healthy(program("fallbacks"), "fabric")

    def test_a_shortage_does_not_pass_for_a_yes_to_that_probe(self):
        """PyTorch takes any answer but a refusal for one, and could then never allocate again."""
        for lua in ("fail { call = 'cuMemCreate', error = 'OOM', insist = true }", "limit { device = 0 }"):
            done = self.cufault("inject", "-e", lua, "--", program("fallbacks"), "fabric", status=99)
            self.assertEqual(done.stdout, "800\n")
            self.assertRegex(done.stderr, r"cuMemCreate\(.*device_prop, 0\) = 2")

    def test_a_program_that_needs_them_has_failed(self):
        self.assertIn("1 of them failed", self.record(program("fallbacks"), "needs-fabric", status=1).stderr)
        self.assertEqual(self.findings("t.db"), ["error unsupported-feature"])
        self.assertIn("verdict on call", self.cufault("replay", "t.db").stdout)

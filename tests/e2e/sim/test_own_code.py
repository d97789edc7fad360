"""Whatever names a call leads with the program's own line."""

import sys

from harness import Case, line_of, needs_plain_build, python_program

SCRIPT = python_program("uses_framework.py")
COMMAND = (sys.executable, "-B", SCRIPT)
BATCH, WEIGHTS, MOMENTS = (line_of(SCRIPT, text) for text in ("The batch", "self.weights =", "self.moments ="))


@needs_plain_build
class OwnCode(Case):
    def train(self, *flags, **options):
        limit = "limit { device = 64 * MiB }"
        self.cufault("inject", "-e", limit, "-o", "t.db", *flags, "--", *COMMAND, "train", status=1, **options)

    def test_check_names_the_failure_and_the_holders(self):
        self.train(env={"RANK": 3})
        self.assertEqual(self.findings("t.db"), ["error out-of-memory"])
        found = self.found[0]
        self.assertEqual([found["own_function"], found["own_file"], found["own_line"]], ["step", str(SCRIPT), BATCH])
        self.assertEqual((found["count"], found["seq"]), (4, *self.column("SELECT max(seq) FROM failures")))
        self.assertIn("asking for 40 MiB", found["message"])
        self.assertEqual(
            [(row["text"], row["own_line"]) for row in found["details"] if row["seq"]],
            [
                ("24 MiB held in 3 allocations, from", WEIGHTS),
                ("10 MiB held in 1 allocation, from", BATCH),
                ("4.0 MiB held in 2 allocations, from", MOMENTS),
            ],
        )
        self.assertIn(
            f"rank 3, thread 1, at uses_framework.py:{BATCH} in step, through framework.empty, and 3 more",
            self.cufault("check", "t.db", status=1).stdout,
        )

    def test_a_method_names_the_route_before_its_helpers_do(self):
        said = self.cufault("check", "--sim-memory", "64M", "--", *COMMAND, "large_model", status=1).stdout
        self.assertIn(
            "in large_model, through Network.upload" if sys.version_info >= (3, 11) else "in large_model", said
        )

    def test_one_pass_through_a_model_is_no_growth(self):
        for scene in ("large_model", "deep_model"):
            self.assertEqual(self.findings("--", *COMMAND, scene, status=0), [])
            self.assertEqual(self.findings("--sim-memory", "64M", "--", *COMMAND, scene), ["error out-of-memory"])

    def test_steps_that_keep_their_memory_are_growth(self):
        for scene in ("leak_in_library_loop", "leak_in_own_loop"):
            self.assertEqual(self.findings("--", *COMMAND, scene), ["warning growth"])
            self.assertIn("rose in 40 rounds, by 2 MiB a round", self.found[0]["message"])
            self.assertIn("warning growth", self.findings("--sim-memory", "64M", "--", *COMMAND, scene))

    def test_a_backtrace_does_not_hide_the_line_that_matters(self):
        endings = {
            "Using host libthread_db\n#0  0x7f76 in wait4 ()\n#1  0x7f77 in error ()\n[Inferior 1 detached]": None,
            "./pool(fail+0x1d)[0x55d0]\n./pool(main+0x9)[0x55e0]": None,
            "*** stack trace: ***\n    @     0x7f76  Fatal::~Fatal()\n    @     0x7f77  main": None,
            "giving up": "giving up",
        }
        for ending, expected in endings.items():
            said = f"a retry failed\nCUDA error: no room\n{ending}"
            (group,) = self.json("sweep", "--", *COMMAND, "last_words", input=said, status=1)["groups"]
            self.assertEqual(group["message"], expected or "CUDA error: no room")

    def test_growth_that_only_the_exit_gives_back(self):
        self.assertEqual(self.findings("-o", "t.db", "--", *COMMAND, "leak_until_exit", status=0), ["note growth"])
        self.assertEqual(self.column("SELECT count(*) FROM calls WHERE name = 'cuMemFree'"), [20])

    def test_an_error_that_was_handled_does_not_escape(self):
        (group,) = self.json("sweep", "--calls", "@alloc", "--", *COMMAND, "half_a_step", status=1)["groups"]
        self.assertIn("it goes on after out of memory, and later raises KeyError", group["cause"])

    def test_cases_that_gave_up_are_counted(self):
        said = self.cufault("sweep", "--allow-exit", 1, "--", *COMMAND, "recursive", "launch", "uncaught").stdout
        self.assertIn("3 cases: 3 recovered; 2 of the recovered gave up in order", said)

    def test_a_bad_end_on_the_simulator_may_be_for_want_of_results(self):
        hint = "if the program needs a kernel's results"
        self.assertIn(hint, self.cufault("sim", "--", *COMMAND, "deep_model", "no_such_scene", status=1).stderr)
        self.assertNotIn(hint, self.cufault("sim", "--", *COMMAND, "deep_model").stderr)
        fault = ("--fail", "cuMemAlloc:OOM:5-")
        self.assertNotIn(hint, self.cufault("inject", *fault, "--", *COMMAND, "deep_model", status=1).stderr)

    def test_views_keep_their_columns_and_gain_own_ones(self):
        self.train()
        for view in ("failures", "call_details WHERE failed", "allocations WHERE size = 10 << 20"):
            rows = self.query(f"SELECT DISTINCT own_function, own_file, own_line, file IS own_file FROM {view}")
            self.assertEqual(rows, [("step", str(SCRIPT), BATCH, 0)])
        self.assertEqual({call["own_line"] for call in self.json("show", "t.db", "--failures")["calls"]}, {BATCH})

    def test_library_frames_are_folded(self):
        self.train()
        folded = self.cufault("show", "t.db", "--failures").stdout
        self.assertRegex(folded, rf"\.\.\. \d+ frames in Python and framework\n +at step \(.*:{BATCH}\)")
        self.assertNotIn("_malloc", folded)
        self.assertRegex(self.cufault("show", "t.db", "--failures", "--stacks").stdout, r"at _malloc \(.*framework.py:")

    def test_a_library_can_be_claimed(self):
        self.train()
        for glob in ("framework.py", "site-packages/", "*/frame*.py"):
            self.findings("t.db", "--own", glob)
            self.assertEqual(self.found[0]["own_function"], "_malloc")
        self.train("--own", "framework.py", "--force")
        self.assertEqual(self.column("SELECT DISTINCT own_function FROM failures"), ["_malloc"])
        self.assertIn("in _malloc", self.cufault("check", "t.db", status=1).stdout)
        self.refused("check", "t.db", "--own", "", saying="--own must be a glob")

    def test_filters(self):
        for key in ("stack", "at"):
            for glob in (
                '"uses_framework.py"',
                '"step"',
                f'"uses_framework.py:{BATCH}"',
                '{ "empty", "step", "train" }',
            ):
                rule = f'fail {{ call = "cuMemAlloc", error = "OOM", {key} = {glob} }}'
                self.cufault("inject", "-e", rule, "-o", "t.db", "--force", "--", *COMMAND, "train")
                self.assertEqual(
                    self.column("SELECT own_line FROM failures"), [WEIGHTS if glob == '"uses_framework.py"' else BATCH]
                )
        self.cufault("inject", "-e", 'fail { call = "@alloc", error = 2, stack = "load" }', "--", *COMMAND, "train")

    def test_suppressions(self):
        rule = 'fail { call = "cuMemAlloc", error = "OOM", every = 2 }'
        self.cufault("inject", "-e", rule, "-o", "t.db", "--", *COMMAND, "train")
        for glob, left in {f"uses_framework.py:{BATCH}": {WEIGHTS, MOMENTS}, "load": {BATCH}, "libffi*": set()}.items():
            (self.folder / "known").write_text(f"out-of-memory {glob}\n")
            self.findings("t.db", "--suppress", "known", status=None)
            self.assertEqual({found["own_line"] for found in self.found if found["rule"] == "out-of-memory"}, left)

    def test_from_trace_finds_the_line_again(self):
        rule = 'fail { call = "cuMemAlloc", error = "NOT_READY", stack = "step" }'
        self.cufault("inject", "-e", rule, "-o", "old.db", "--", *COMMAND, "train")
        self.assertRegex(self.cufault("export", "--format", "lua", "old.db").stdout, r'stack = \{.*"step" \}')
        self.cufault("inject", "--from-trace", "old.db", "-o", "t.db", "--", *COMMAND, "train")
        self.assertEqual(self.column("SELECT own_line FROM failures"), [BATCH])

    def test_redact_drops_python(self):
        self.train("--own", "uses_framework.py")
        self.cufault("redact", "t.db", "-o", "r.db")
        self.assertNotRegex((self.folder / "r.db").read_bytes(), b"framework|<python>")
        native = "SELECT count(*) FROM failures JOIN frames USING (stack) WHERE module IS NOT '<python>'"
        self.assertEqual(self.query(native, trace="r.db"), self.query(native))

    def test_sites_and_accept_files_go_by_own_frames(self):
        sweep = ("--calls", "cuMemAlloc")
        cases = self.json("sweep", *sweep, "--list", "--", *COMMAND, "train")["cases"]
        self.assertEqual({case["own_line"] for case in cases}, {WEIGHTS, MOMENTS, BATCH})
        self.assertEqual(len({case["site"] for case in cases if case["own_line"] == BATCH}), 3)
        (self.folder / "known").write_text(f"failed * * step\nfailed * * uses_framework.py:{WEIGHTS}\n")
        cases = self.json("sweep", *sweep, "--persist", "--accept", "known", "--", *COMMAND, "train", status=None)[
            "cases"
        ]
        self.assertEqual({case["own_line"] for case in cases if case["accepted"]} - {WEIGHTS}, {BATCH})
        self.assertIn(MOMENTS, self.column("SELECT own_line FROM cases WHERE NOT accepted", trace="cufault-sweep.db"))

    def test_an_accept_line_may_name_the_site_inside_a_library(self):
        self.record(*COMMAND, "uncaught")
        function = self.column("SELECT function FROM allocations")[0] or "*"
        (self.folder / "known").write_text(f"failed cuMemAlloc OUT_OF_MEMORY {function}\n")
        self.assertIn(
            "1 accepted", self.cufault("sweep", "--persist", "--accept", "known", "--", *COMMAND, "uncaught").stdout
        )

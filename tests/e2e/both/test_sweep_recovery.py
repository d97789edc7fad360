"""A sweep runs a program's recovery, as deep as it is asked to, and judges it against the clean run."""

import os

from harness import EMULATED, PREFIX, Case, line_of, needs_plain_build, program, usual_cases

GIVES_UP = 3
BATCH = ("tests/programs/recoveries.c", "cuMemAlloc(&batch, size)")


def place_of(function, marker):
    return f"{function} (recoveries.c:{line_of('tests/programs/recoveries.c', marker)})"


class Recoveries(Case):
    def sweep(self, scene, *options, status=0):
        command = ("-j", 2, *options, "--", program("recoveries"), *scene.split())
        self.report = self.json("sweep", *command, status=status)
        self.report["cases"] = usual_cases(self.report)
        return [case["verdict"] for case in self.report["cases"]]

    def causes(self, scene, *options):
        self.sweep(scene, *options, status=1)
        return [(group["verdict"], group["cause"]) for group in self.report["groups"]]


class Leaks(Recoveries):
    def test_memory_that_was_never_used(self):
        self.assertEqual(self.sweep("halves", "--calls", "@alloc"), ["recovered"] * 2)
        self.assertEqual(
            self.causes("halves careless", "--calls", "@alloc"),
            [("leak", f"it leaks an allocation of 64 MiB, at {place_of('make_pair', 'The first of a pair')}")],
        )

    def test_memory_that_was_kept_past_its_place(self):
        self.assertEqual(self.sweep("skips-a-batch", "--calls", "@alloc"), ["recovered"] * 4)
        self.assertEqual(
            self.causes("skips-a-batch careless", "--calls", "@alloc"),
            [("leak", "it leaks an allocation of 8 MiB, at " + place_of("skips_a_batch", "A batch's input"))],
        )

    def test_what_an_early_exit_was_using_and_a_reservation_for_life_are_none(self):
        self.assertEqual(self.sweep("leaves-early", "--calls", "@alloc"), ["recovered"] * 2)
        self.assertEqual(self.sweep("reserves-for-life"), ["recovered"] * 2)


class Verdicts(Recoveries):
    def test_no_allowed_exit_excuses_a_misuse(self):
        options = ("--allow-exit", GIVES_UP, "--calls", "cuMemSetAccess")
        self.assertEqual(self.sweep("ignores-access", *options), ["recovered"] * 2)
        ((verdict, cause),) = self.causes("ignores-access careless", *options)
        self.assertEqual((verdict, cause.split(", at ")[-1]), ("misuse", place_of("ignores_access", "The copy")))
        (self.folder / "known").write_text("failed cuMemSetAccess * ignores_access")
        self.sweep("ignores-access careless", "--accept", "known", "--calls", "cuMemSetAccess", status=1)
        (self.folder / "known").write_text("misuse cuMemSetAccess * ignores_access")
        self.sweep("ignores-access careless", "--accept", "known", "--calls", "cuMemSetAccess")

    def test_a_deliberate_abort(self):
        if EMULATED:
            self.skipTest("qemu has the last word at an abort")
        words = ("--allow-output", "^out of memory")
        self.assertEqual(self.sweep("aborts", *words, status=1), ["crash"])
        self.assertEqual(self.sweep("aborts", "--allow-signal", "SEGV", status=1), ["crash"])
        self.assertEqual(self.sweep("aborts careless", "--allow-signal", "sigabrt"), ["recovered"])
        self.assertEqual(self.sweep("aborts", "--allow-signal", "ABRT", *words), ["recovered"])
        self.assertEqual(self.sweep("aborts careless", "--allow-signal", "ABRT", *words, status=1), ["crash"])

    def test_a_scripts_limit_holds_in_every_case(self):
        (self.folder / "small.lua").write_text("limit { device = 90 * MiB }")
        self.assertEqual(self.sweep("fits-its-batch", "small.lua", "--calls", "@alloc", status=1).count("failed"), 1)
        (case,) = [case for case in self.report["cases"] if case["line"] == line_of(*BATCH)]
        self.assertEqual(case["nth"], 2)
        self.assertIn(" small.lua ", case["reproduce"])

    def test_its_expectations_are_judged_in_every_case(self):
        self.assertEqual(self.sweep("insists", "-e", "expect.retry { call = 'cuMemAlloc' }"), ["recovered"])
        self.assertEqual(self.sweep("spills", "-e", "expect.retry { call = 'cuMemAlloc' }", status=1), ["failed"])
        self.assertIn("is unmet", self.report["groups"][0]["cause"])


class Cases(Recoveries):
    def test_each_depth_reaches_one_more_fallback(self):
        self.assertEqual(self.sweep("spills careless"), ["recovered"])
        self.assertEqual(self.sweep("spills careless", "--depth", 2), ["recovered"] * 2)
        ((verdict, cause),) = self.causes("spills careless", "--depth", 9)
        self.assertEqual((verdict, cause.split(", at ")[-1]), ("crash", place_of("spill_to_managed", "last resort")))
        self.assertEqual(
            [(case["call"], case["depth"], case["parent"]) for case in self.report["cases"]],
            [("cuMemAlloc", 1, None), ("cuMemHostAlloc", 2, 1), ("cuMemAllocManaged", 3, 3)],
        )

    def test_a_retry_for_ever_gives_a_bounded_number_of_cases(self):
        self.assertEqual(self.sweep("insists", "--depth", 16), ["recovered"])
        timeout = 20 if self.is_real else 2
        self.assertEqual(self.sweep("insists", "--depth", 16, "--persist", "--timeout", timeout, status=1), ["hang"])

    def test_other_errors_at_a_probe(self):
        self.assertEqual(self.sweep("probes careless", status=1), [])
        self.assertEqual(self.sweep("probes", "--errors", "all"), ["recovered"] * 6)
        self.sweep("probes careless", "--errors", "oom,101", "--errors", "INVALID_DEVICE", status=1)
        self.assertEqual(
            [(case["error"], case["verdict"]) for case in self.report["cases"]],
            [("OUT_OF_MEMORY", "recovered"), ("INVALID_DEVICE", "crash")],
        )

    def test_imports_pools_and_graph_memory_are_swept(self):
        calls = {case["call"] for case in self.json("sweep", "--list", "--", program("sharer"))["cases"]}
        self.assertLessEqual({"cuIpcOpenMemHandle", "cuMemImportFromShareableHandle", "cuMemPoolCreate"}, calls)

    def test_one_case_for_each_wait(self):
        ((_, cause),) = self.causes("waits-twice")
        self.assertEqual(cause, f"it ended with status 1, at {place_of('waits_twice', 'The wait in the loop')}")
        self.assertEqual(sum(case["deferred"] for case in self.report["cases"]), 2)
        self.sweep("waits-twice", "--every", "--list")
        self.assertEqual(sum(case["deferred"] for case in self.report["cases"]), 7)

    def test_the_case_of_a_wait_goes_by_its_first_launch(self):
        for function, status in (("clear_first", 0), ("clear_second", 1), ("waits_twice", 1)):
            (self.folder / "known").write_text(f"failed cuMemsetD8Async OOM {function}")
            self.sweep("waits-twice", "--accept", "known", status=status)

    @needs_plain_build
    def test_each_command_brings_its_case_back(self):
        for scene, options in (
            ("spills", ["--depth", 3]),
            ("probes", ["--errors", "3,101"]),
            ("fits-its-batch", ["--memory"]),
        ):
            self.sweep(f"{scene} careless", *options, status=1)
            for case in self.report["cases"][:4]:
                path = f"{PREFIX}/bin:{os.environ['PATH']}"
                self.execute("sh", "-c", case["reproduce"], status=case["status"], env={"PATH": path})


class Cards(Recoveries):
    def ranges(self):
        return [(row["from"] >> 20, row["to"] >> 20, row["outcome"]) for row in self.report["ranges"]]

    def test_the_ranges_of_a_program_that_breaks_in_between(self):
        self.sweep("fits-its-batch careless", "--memory", "--allow-exit", GIVES_UP, status=1)
        self.assertEqual(
            self.ranges(),
            [
                (104, 104, "passes"),
                (96, 102, "breaks"),
                (72, 94, "passes"),
                (64, 70, "breaks"),
                (56, 62, "passes"),
                (48, 54, "breaks"),
                (0, 46, "gives-up"),
            ],
        )
        self.assertEqual(self.report["smallest"], (32 + 16 + 8) << 20)
        self.assertIn(place_of("fits_its_batch", "The scratch"), self.report["groups"][0]["cause"])

    def test_a_program_that_asks_is_known_only_at_the_sizes_that_were_tried(self):
        self.sweep("asks-first", "--memory", "--allow-exit", GIVES_UP)
        self.assertEqual(
            [(row["outcome"], row["has_gaps"]) for row in self.report["ranges"]], [("passes", True), ("gives-up", True)]
        )
        self.assertEqual(self.report["smallest"], 38 << 20)

    def test_shards_find_the_same(self):
        options = ("--memory", "--allow-exit", GIVES_UP)
        for shard in (1, 2):
            self.sweep("fits-its-batch", *options, "--shard", f"{shard}/2")
        self.cufault("merge", "-o", "all.db", *self.folder.glob("*-of-2.db"))
        self.report = self.json("show", "all.db")
        self.assertEqual(self.ranges(), [(56, 104, "passes"), (0, 54, "gives-up")])
        self.assertEqual(self.report["smallest"], 56 << 20)

"""What a default sweep finds in native code beyond a failed allocation, and how it tells that."""

import shutil
import unittest

from harness import DRIVER, SweepCase, line_of, needs_plain_build, program

SCENES = "tests/programs/mishaps.c"
MAY_GIVE_UP = ("--allow-exit", "3,99")


class Mishaps(SweepCase):
    def sweep(self, scene, *options, status=0):
        self.report = self.json("sweep", "-j2", *options, "--", program("mishaps"), *scene.split(), status=status)
        return [group["cause"] for group in self.report["groups"]]

    def assert_only_careless(self, scene, cause, *options):
        self.assertEqual(self.sweep(scene, *options), [])
        [found] = self.sweep(f"{scene} careless", *options, status=1)
        self.assertRegex(found, cause)

    def at(self, marker):
        return rf"\(mishaps.c:{line_of(SCENES, marker)}\)"


class Leaks(Mishaps):
    def test_a_pool(self):
        self.assert_only_careless("pool", f"^it leaks a pool, at primes_a_pool {self.at('The pool.')}")

    def test_a_stream_an_event_and_a_graph(self):
        self.assert_only_careless("objects", "^it leaks a stream, an event and a graph")

    def test_a_stream_that_an_early_exit_was_using_is_none(self):
        self.assertEqual(self.sweep("leaves-early"), [])

    def test_blocks_that_were_mapped_and_never_used(self):
        self.assertEqual(self.sweep("blocks", "--calls", "cuMemCreate"), [])
        self.assertIn(
            "it leaks a handle of 2 MiB", self.sweep("blocks careless", "--calls", "cuMemCreate", status=1)[-1]
        )

    def test_after_an_asynchronous_calls_own_error(self):
        for options in (), ("--calls", "@copy"):
            self.assert_only_careless("uploads", f"^it leaks an allocation.*{self.at('The upload')}", *options)

    def test_an_allowed_exit_is_no_excuse_for_a_program_that_went_on(self):
        self.assert_only_careless("reports", f"^it leaks an allocation.*{self.at('The job')}", *MAY_GIVE_UP)


class AddedFaults(Mishaps):
    def added(self):
        return sorted((case["call"], case["error"], case["status"]) for case in self.report["cases"] if case["added"])

    def test_a_program_may_give_up_at_each(self):
        self.sweep("objects")
        making = [(call, "OUT_OF_MEMORY", 99) for call in ("cuEventCreate", "cuGraphCreate", "cuStreamCreate")]
        self.assertEqual(self.added(), sorted([*making, *[("cuMemAlloc", "UNKNOWN", 0)] * 2]))

    def test_an_error_that_is_taken_for_success(self):
        self.assert_only_careless("only-oom", r"as if cuMemAlloc had not failed \[ignored-error\]")

    def test_one_unchecked_call_is_one_group(self):
        said = self.cufault("sweep", "--", program("mishaps"), "events", status=1).stdout
        self.assertRegex(
            said, rf"(?s)misuse, 2 cases.*after a fault in unchecked_event {self.at('Unchecked.')}.*1 reason"
        )

    def test_named_errors_leave_them_out(self):
        self.sweep("only-oom careless", "--errors", "OOM")
        self.assertEqual(self.added(), [])

    def test_a_green_summary_says_what_was_not_tried(self):
        said = self.cufault("sweep", "--every", "--", program("mishaps"), "uploads").stdout
        self.assertRegex(said, r"(?m)^not tried: frees \(--calls @free\), other errors .*--memory$")
        self.assertEqual(self.cufault("show", "cufault-sweep.db").stdout.count("not tried"), 1)


@unittest.skipUnless(DRIVER == "sim", "needs two cards")
class Contexts(Mishaps):
    def test_a_failed_call_that_leaves_another_device_current(self):
        cause = f"leaves device 1 current, where the clean run goes back to device 0, at .*{self.at('The switch.')}"
        self.assert_only_careless("switches", cause, "--sim-devices", 2)

    def test_moving_to_another_device_is_a_recovery(self):
        self.assertEqual(self.sweep("moves", "--sim-devices", 2), [])


class Words(Mishaps):
    def test_a_fault_gets_through_vendored_code(self):
        [cause] = self.sweep("vendored", status=1)
        self.assertRegex(cause, f"status 3, at calls_vendored_code {self.at('Into vendored')}, through allocate_twice")
        self.assertEqual(self.sweep("vendored", "--own", "third_party"), [])
        self.assertIn("status 3", self.sweep("vendored-macro", status=1)[0])

    def test_a_cause_is_no_line_of_the_clean_run(self):
        [cause] = self.sweep("last-word", status=1)
        self.assertIn('after "no room"', cause)

    def test_like_sites_are_told_apart(self):
        listed = self.cufault("sweep", "--list", "--", program("mishaps"), "like-sites").stdout
        for marker in "One caller", "Another caller":
            self.assertRegex(listed, f"{self.at('The last step')}, called from has_like_sites {self.at(marker)}")

    @needs_plain_build
    def test_the_ways_in_which_an_exception_ends_a_program(self):
        [group] = self.json("sweep", "--calls", "@free", "--", program("unwinding"), status=1)["groups"]
        self.assertEqual(len(group["cases"]), 2)
        self.assertIn("std::runtime_error was thrown inside a noexcept function", group["cause"])
        self.assertIn("~Buffer", group["cause"])
        report = self.json("sweep", "--", program("unwinding"), status=1)
        self.assertRegex(report["groups"][0]["cause"], r"so it leaves main, at \S*Buffer::acquire \(unwinding.cpp")
        self.assertEqual({case["verdict"] for case in report["cases"] if case["added"]}, {"recovered"})

    @needs_plain_build
    @unittest.skipUnless(shutil.which("gdb"), "needs gdb")
    def test_the_debug_command_stops_at_the_failed_call(self):
        self.sweep("uploads careless", status=1)
        said = self.reproduce(self.report["groups"][0]["debug"].replace("gdb -q", "gdb -batch")).stdout
        self.assertRegex(
            said, rf"#0 .*cufault_fault(.|\n)* upload .*mishaps.c:{line_of(SCENES, 'cuMemcpyHtoDAsync')}\n"
        )

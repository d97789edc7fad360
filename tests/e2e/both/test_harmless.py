"""cufault changes nothing in a program but the faults that it was asked for."""

import os
import shutil
import signal
import sys
import time
import unittest

from harness import EMULATED, PREFIX, SIMULATOR, Case, line_of, needs_plain_build, program, python_program

WAYS = {
    "record": ("record", "--force"),
    "all stacks": ("record", "--force", "--stacks", "all"),
    "a stack rule": (
        "inject",
        "-e",
        "fail { call = 'cuMemAlloc', error = 2, stack = 'grow' }",
        "-o",
        "t.db",
        "--force",
    ),
    "a callback": ("inject", "-e", "on('cuMemAlloc', function(c) io.open('/dev/null'):close() print(c.size) end)"),
    "a delay": ("inject", "-e", "delay { call = 'cuMemAlloc', ms = 1 }"),
    "a platform": ("inject", "--platform", "wsl2", "-o", "t.db", "--force"),
}


class Threads(Case):
    def assert_left_in_peace(self, *words):
        self.assertEqual(self.unhooked(program("delicate"), *words).stdout, "done\n")
        for name, command in WAYS.items():
            with self.subTest(name):
                self.assertEqual(self.cufault(*command, "--", program("delicate"), *words).stdout, "done\n")

    def test_one_that_is_cancelled_at_its_first_call(self):
        self.assert_left_in_peace("cancel-at-start")

    def test_one_that_is_cancelled_later(self):
        self.assert_left_in_peace("cancel")

    def stack_for(self, what, kib):
        """A real driver needs more than that for itself. cufault may then take 4 KiB on top."""
        if not self.is_real:
            return kib
        while self.execute(program("delicate"), what, kib, status=None).returncode:
            kib += 4
        return kib + 4

    @needs_plain_build
    def test_one_with_a_stack_of_16_kib(self):
        self.assert_left_in_peace("small-thread", self.stack_for("small-thread", 16))

    @needs_plain_build
    def test_a_coroutine_with_8_kib(self):
        self.assert_left_in_peace("coroutine", self.stack_for("coroutine", 8))
        self.assertEqual(self.column("SELECT DISTINCT function FROM allocations"), ["grow"])

    def test_a_stream_is_used_before_its_host_function_has_it_destroyed(self):
        # The override's function runs when the driver has returned, and keeps the call from returning for a while.
        lua = "override { call = 'cuLaunchHostFunc', set = function() for _ = 1, 5e7 do end end }"
        self.cufault("inject", "-e", lua, "-o", "t.db", "--", program("delicate"), "destroy")
        names = self.column("SELECT name FROM calls WHERE name IN ('cuLaunchHostFunc', 'cuStreamDestroy')")
        self.assertEqual(names, ["cuLaunchHostFunc", "cuStreamDestroy"])
        self.assert_replays()


@needs_plain_build
class GuardsHandler(Case):
    def test_it_needs_neither_malloc_nor_the_loaders_lock(self):
        line = line_of("tests/programs/locked_fault.c", "*(volatile char *)buffer")
        for words in ((), ("loader",)):
            with self.subTest(words):
                done = self.cufault(
                    "inject", "-e", "guard_managed()", "--", program("locked_fault"), *words, status=139
                )
                self.assertRegex(done.stderr, rf"touched managed memory.*\n.* at main .*locked_fault.c:{line}\)")


class KilledCufault(Case):
    @unittest.skipIf(EMULATED, "qemu-user has no robust mutexes, by which the program learns of that death")
    def test_a_stack_rule_lets_the_program_run_on(self):
        process = self.start_cufault(*WAYS["a stack rule"], "--", program("delicate"), "after-input")
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
        process.wait()
        self.assertEqual(process.communicate("\n", timeout=60)[0], "done\n")
        while self.cufault("repair", "t.db", status=(0, 125)).returncode:  # Until the program has quite ended.
            time.sleep(0.05)
        self.assertIn("cufault did not answer [not-injected]", self.cufault("check", "t.db", status=125).stdout)


@needs_plain_build
class Cores(Case):
    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "there is no other core to go to")
    def test_the_collector_leaves_a_core_on_which_the_program_makes_calls(self):
        self.assertGreater(int(self.record(sys.executable, python_program("shares_a_core.py")).stdout), 5)


@needs_plain_build
class Libraries(Case):
    """The mock is a driver with RPATH=$ORIGIN/../lib, and a library of its own there."""

    def setUp(self):
        super().setUp()
        inner = self.cufault("doctor").stdout.split("driver: ")[1].splitlines()[0].split(", ")[-1]
        inherited = self.environment.get("LD_LIBRARY_PATH", "/nowhere")
        self.environment.update(
            LD_LIBRARY_PATH=f"{PREFIX / 'tests/mocks/compat/bin'}:{inherited}",
            MOCK_INNER_DRIVER=inner if self.is_real else str(SIMULATOR),
            CUFAULT_DRIVER="real",
        )

    def test_the_driver_finds_its_own(self):
        self.assertEqual(self.record(program("linked")).stdout, "0\n")
        self.assertIn("0 diverged", self.cufault("replay", "t.db").stdout)

    def test_no_folder_beside_the_runs_is_searched(self):
        said = self.record("env", "LD_DEBUG=libs", program("linked")).stderr
        tried = [line.split("trying file=")[1] for line in said.splitlines() if f"trying file={self.temporary}" in line]
        self.assertTrue(tried)
        self.assertEqual([path for path in tried if "/cufault-run-" not in path or "/../" in path], [])

    def test_a_temporary_folder_in_which_others_can_swap_files_is_passed_over(self):
        self.temporary.chmod(0o777)
        self.assertNotIn(str(self.temporary), self.record(shutil.which("printenv"), "LD_PRELOAD").stdout)
        self.temporary.chmod(0o1777)
        self.assertIn(str(self.temporary), self.record(shutil.which("printenv"), "LD_PRELOAD").stdout)

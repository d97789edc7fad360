"""The simulator answers as a real driver and runtime do, and those still answer as they did."""

import ctypes
import re
import sys

from harness import DRIVER, SOURCE, Case, needs_plain_build, program

FACTS = SOURCE / "tests/conformance"
OF_THE_CARD = r"\bat \d+ = |^devices: +size = "
sys.path.append(str(FACTS))
import episodes  # noqa: E402


class Facts(Case):
    def answers(self, *command, faulty_launch=None):
        """The simulator runs no kernel, so there the fault is injected."""
        if DRIVER == "real" or not faulty_launch:
            return self.unhooked(*command).stdout
        lua = f"defer {{ call = '@launch', error = 'ILLEGAL_ADDRESS', nth = {faulty_launch} }}"
        return self.cufault("inject", "-e", lua, "--", *command).stdout

    def groups(self, *command):
        return self.unhooked(*command).stdout.split()

    def assert_answers(self, name, answers):
        def compared(text):
            """Device properties, and the size of the cache, differ from card to card."""
            return [line for line in text.splitlines() if DRIVER == "sim" or not re.search(OF_THE_CARD, line)]

        self.assertEqual(compared(answers), compared(next(FACTS.glob(f"{name}.h?00.txt")).read_text()))

    def assert_groups(self, name):
        script, faults = FACTS / f"{name}.py", {"after_a_kernel_fault": 1}
        command = (sys.executable, "-B", script) if script.exists() else (program(name),)
        answers = [self.answers(*command, group, faulty_launch=faults.get(group)) for group in self.groups(*command)]
        self.assert_answers(name, "".join(answers))


class Driver(Facts):
    runs_alone = True  # Some answers are about free memory.

    def test_edge_cases(self):
        self.assert_groups("driver_facts")

    @needs_plain_build
    def test_pools_that_are_full_or_on_the_host(self):
        self.assert_groups("pool_facts")

    @needs_plain_build
    def test_how_long_memory_stays_taken(self):
        self.assert_groups("lifetime_facts")

    @needs_plain_build
    def test_graphs_that_are_built_node_by_node(self):
        self.assert_groups("graph_facts")

    @needs_plain_build
    def test_green_contexts(self):
        self.assert_groups("green_facts")

    @needs_plain_build
    def test_which_error_wins(self):
        self.assert_groups("precedence_facts")

    @needs_plain_build
    def test_the_log_and_libraries_that_the_runtime_loads(self):
        self.assert_groups("loading_facts")

    @needs_plain_build
    def test_what_monitors_ask_nvml(self):
        self.assert_answers("nvml_facts", self.answers(sys.executable, FACTS / "nvml_facts.py"))


@needs_plain_build
class Sharing(Facts):
    def test_between_two_processes(self):
        self.assert_answers("sharing_facts", self.answers(sys.executable, "-B", FACTS / "sharing_facts.py"))


class Runtime(Facts):
    def test_edge_cases(self):
        self.assert_groups("runtime_facts")

    def test_last_error(self):
        self.assert_answers("last_error_facts", self.answers(program("last_error_facts"), faulty_launch=3))

    @needs_plain_build
    def test_version_12(self):
        try:
            DRIVER == "sim" or ctypes.CDLL("libcudart.so.12")
        except OSError:
            self.skipTest("libcudart.so.12 is not installed")
        self.assert_answers("runtime12_facts", self.answers(sys.executable, FACTS / "runtime12_facts.py"))

    def test_the_same_driver_calls_lie_behind_it(self):
        sql = """SELECT name || ' = ' || result FROM call_details
                 WHERE class NOT IN ('setup', 'query', 'load') ORDER BY seq"""
        calls = []
        for group in self.groups(program("runtime_facts"))[:-1]:
            self.record(program("runtime_facts"), group)
            calls += [f"{group}: {call}\n" for call in self.column(sql)]
        self.assert_answers("runtime_calls", "".join(calls))


@needs_plain_build
class RandomCalls(Case):
    def play(self, first, count, processes):
        return episodes.play(first, count, processes, lambda command: self.unhooked(*command, status=None).stdout)

    def assert_episode(self, seed, lines, answers):
        for number, (line, answer) in enumerate(zip(lines, answers)):
            self.assertEqual(episodes.answer_of(line), answer, "\n".join([f"seed {seed}", *lines[: number + 1]]))
        self.assertEqual(len(lines), len(answers))

    def test_episodes(self):
        """A real driver takes longer, and crashes now and then, so it is asked a sample and need not finish each."""
        expected = episodes.load(FACTS / "random_calls.h100.xz")
        played = self.play(min(expected), 150 if DRIVER == "real" else max(expected) + 1 - min(expected), 2)
        for seed in expected.keys() & played.keys():
            self.assert_episode(seed, played[seed], expected[seed])
        compared = sum(len(expected[seed]) for seed in expected.keys() & played.keys())
        self.assertGreaterEqual(compared, 5000 if DRIVER == "real" else max(100_000, sum(map(len, expected.values()))))

    def test_episodes_that_show_a_rare_rule(self):
        for seed, answers in episodes.load(FACTS / "rare_calls.h100.xz").items():
            self.assert_episode(seed, self.play(seed, 1, 1)[seed], answers)

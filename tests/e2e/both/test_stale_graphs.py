"""A graph's use of memory follows the allocation, and not its address."""

import itertools

from harness import TwinCase, line_of, program

SOURCE = "tests/programs/stale_graphs.c"
WORKS, MAKINGS = ("copy", "memset", "kernel"), ("captured", "added")
STALE = "warning use-after-free"
NO_SAME_ADDRESS = 77


class Nodes(TwinCase):
    bugs = "stale_graphs"

    def assert_each(self, wrappings, steps, found, makings=MAKINGS, works=WORKS):
        for way in itertools.product(works, makings, wrappings.split()):
            with self.subTest(way=way, steps=steps):
                self.assertEqual(self.bug(" ".join((*way, steps)), status=int(STALE in found)), found)

    def setUp(self):
        super().setUp()
        probe = (program(self.bugs), "kernel", "added", "plain", "replace")
        if self.unhooked(*probe, status=(0, NO_SAME_ADDRESS)).returncode:
            self.skipTest("this driver does not give an address out again at once")

    def test_the_address_came_back(self):
        self.assert_each("plain child clone", "replace", [STALE])
        self.assert_each("plain child clone", "launch", [])

    def test_it_names_the_launch_the_free_and_the_work(self):
        for work, making, call in (
            ("copy", "captured", "cuMemcpyDtoDAsync"),
            ("memset", "added", "cuGraphAddMemsetNode"),
            ("kernel", "captured", "cuLaunchKernel"),
        ):
            self.assertEqual(self.bug(f"{work} {making} plain replace replace"), [STALE])
            self.assertEqual(self.found[0]["line"], line_of(SOURCE, "cuGraphLaunch"))
            self.assertIn(f"cuGraphLaunch runs a {work} that uses memory that was freed", self.found[0]["message"])
            self.assertRegex(self.details(), rf"released @cuMemFree(.|\n)*put into the graph @{call}:")
            released, _, _, again = (detail["seq"] for detail in self.found[0]["details"])
            self.assertEqual(again, released + 3)  # The first free is the mistake, and the last allocation hides it.

    def test_an_update_from_another_graph(self):
        self.assert_each("plain child", "replace update-anew", [])
        self.assert_each("plain", "update-anew replace", [STALE])

    def test_a_change_in_the_executable_graph(self):
        self.assert_each("plain child clone found", "replace set-exec", [])
        self.assert_each("plain", "move set-exec", [])
        self.assert_each("plain child", "set-exec replace", [STALE])

    def test_a_change_in_the_graph(self):
        self.assert_each("plain clone found", "replace set-graph instantiate", [])
        self.assert_each("plain", "move set-graph update", [])

    def test_a_change_in_the_graph_does_not_reach_the_executable_one(self):
        self.assert_each("plain", "replace set-graph", [STALE])

    def test_a_change_of_another_node_is_no_excuse(self):
        self.assert_each("plain found", "replace set-exec-other", [STALE], ["added"])
        works = ("memset", "kernel") if self.is_real else WORKS  # With such a copy, driver 580 crashes or hangs.
        self.assert_each("plain found", "replace set-graph-other instantiate", [STALE], ["added"], works)
        self.assert_each("plain found", "set-graph instantiate replace", [STALE], ["added"])

    def test_an_instantiation_that_never_returns(self):
        for steps, is_stale in ("replace instantiate", True), ("replace set-graph instantiate", False):
            self.record(program(self.bugs), "copy", "added", "plain", *steps.split(), options=("--driver", "sim"))
            [last] = self.column("SELECT max(seq) FROM calls WHERE name LIKE 'cuGraphInstantiate%'")
            self.query("DELETE FROM call_rows WHERE seq > ?", last)
            self.query("UPDATE call_rows SET result = NULL WHERE seq = ?", last)
            self.assertEqual(self.findings("t.db", status=int(is_stale)), [STALE] * is_stale + ["note failed-call"])
            if is_stale:
                self.assertIn("did not return, and its graph has a copy that uses memory", self.found[0]["message"])
                self.assertRegex(self.details(), r"released @cuMemFree(.|\n)*into the graph @cuGraphAddMemcpyNode")

    def test_one_change_of_a_captured_node_cannot_mend_two(self):
        self.assert_each("plain", "replace replace-other set-exec set-exec", ["note use-after-free"], ["captured"])
        self.assert_each("plain", "replace replace-other set-exec set-exec-other", [], ["captured"])

    def test_a_node_that_does_not_run(self):
        for steps in ("disable", "disable update", "disable update-anew", "destroy-node instantiate"):
            self.assert_each("plain", f"replace {steps}", [])
        self.assert_each("plain", "disable enable replace", [STALE])

    def test_a_change_of_a_kernels_node_is_replayed(self):
        self.record(program(self.bugs), "kernel", "added", "plain", "set-graph", "set-exec")
        changes = self.column("SELECT name FROM calls WHERE name LIKE '%SetParams' ORDER BY seq")
        self.assertEqual(changes, ["cuGraphKernelNodeSetParams", "cuGraphExecKernelNodeSetParams"])
        self.assert_replays()

    def test_a_trace_from_before_those_were_recorded(self):
        self.bug("kernel added plain replace", "-o", "t.db")
        self.query("UPDATE fact_rows SET value = '0.2.0' WHERE key = 'cufault'")
        self.assertEqual(self.findings("t.db", status=0), ["note use-after-free"])

    def test_the_runtimes_changes_are_seen(self):
        self.assertEqual(self.findings("-o", "t.db", "--", program("graph_nodes"), status=0), [])
        self.assertIn("cuGraphExecKernelNodeSetParams", self.column("SELECT name FROM calls"))


class KindsOfMemory(TwinCase):
    bugs = "graph_bugs"

    def test_allocations(self):
        for name in ("pool_memory", "pinned_memory", "freed_before_capture"):
            with self.subTest(name):
                self.assert_finds(name, STALE, "runs a kernel that uses memory that was freed")

    def test_a_capture_into_a_graph_keeps_its_nodes(self):
        self.assert_finds("captured_into_graph", STALE, "runs a memset that uses memory that was freed")

    def test_the_host_may_register_its_memory_again(self):
        self.assert_finds("registered_again", STALE, "memory that was freed")

    def test_virtual_memory_may_be_swapped(self):
        self.assert_finds("swapped_mapping", STALE, "memory that was unmapped")

    def test_addresses_may_be_asked_for_again(self):
        self.assert_finds("reserved_again", STALE, "addresses that were freed")

    def test_a_graphs_memory_lives_again_at_each_launch(self):
        self.assertEqual(self.bug("own_allocation", status=0), [])
        self.assert_finds("another_graphs_allocation", STALE, "memory that was freed")
        self.assertIn("released @cuMemFreeAsync", self.details())

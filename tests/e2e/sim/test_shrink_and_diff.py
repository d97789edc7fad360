"""The choices and refusals of shrink, export and replay; and diff."""

import re

from harness import Case, needs_plain_build, program

SOMETIMES = "fail { call = 'cuMemAlloc', error = 600, probability = 0.4, when = function(c) return c.size == 2 end }"


class Shrink(Case):
    def sizes(self):
        return self.column("SELECT size FROM calls WHERE size IS NOT NULL", trace="small.db")

    def test_a_later_failure_can_be_chosen(self):
        self.record(program("steps"), "alloc:0", "alloc:5", "reserve:131072")
        seq = self.column("SELECT seq FROM failures")[1]
        said = self.cufault("shrink", "t.db", "--failure", seq, "-o", "small.db").stderr
        self.assertEqual(self.sizes(), [131072])
        self.assertRegex(said, "shrinking: .* calls left(.|\n)*small.db has 2 calls")
        self.refused("shrink", "t.db", "--failure", seq - 1, "-o", "other.db", saying="is not a failure")
        self.refused("shrink", "t.db", "-o", "small.db", saying="already exists")

    def test_a_mere_question_is_passed_over(self):
        self.record(program("steps"), "is-managed", "reserve:131072")
        self.cufault("shrink", "t.db", "-o", "small.db")
        self.assertEqual(self.sizes(), [131072])
        self.assertEqual(
            [row["verdict"] for row in self.json("replay", "t.db")["failures"]], ["inconclusive", "misuse"]
        )

    def test_without_a_failure(self):
        self.record(program("linked"))
        self.refused("shrink", "t.db", "-o", "small.db", saying="no call failed")

    def test_a_failure_that_comes_and_goes_needs_its_machine_and_repeat(self):
        self.steps("fail { call = 'cuMemAlloc', error = 600, nth = 2 }", "alloc:1 alloc:2 alloc:3", "-o", "t.db")
        self.refused("shrink", "t.db", "-o", "small.db", saying="Shrink it on the machine where it fails")
        self.assertFalse((self.folder / "small.db").exists())
        self.cufault("shrink", "t.db", "-o", "small.db", "-e", SOMETIMES, "--seed", 1, "--repeat", 12)
        self.assertEqual(self.sizes(), [2])


class Export(Case):
    def test_no_text_of_the_trace_is_in_the_program(self):
        self.record(program("tour"))
        hostile = '*/ "; int main(void) { abort(); } /* SECRET'
        for table, column in (("text_rows", "text"), ("thread_rows", "name"), ("process_rows", "command")):
            self.query(f"UPDATE {table} SET {column} = ?", hostile)
        self.assertNotRegex(self.cufault("export", "--format", "c", "t.db").stdout, "SECRET|idle|counter")

    def test_a_refusal_leaves_the_file_alone(self):
        self.record(program("misuse"), "double-free", 10002)
        (self.folder / "old.c").write_text("old")
        self.refused("export", "--format", "c", "t.db", "-o", "old.c", "--force", saying="cufault shrink first")
        self.assertEqual((self.folder / "old.c").read_text(), "old")


class Replay(Case):
    def test_bad_options(self):
        self.record(program("linked"))
        for options, saying in (
            (["--pressure", "balast"], "did you mean 'ballast'"),
            (["--device-map", "0"], "pairs of device numbers"),
            (["--device-map", "1=0"], "the recording machine had 1"),
            (["--device-map", "0=1"], "this machine has 1"),
            (["--timeout", "soon"], "--timeout must be a number"),
            (["--kernel-time", "nan"], "--kernel-time must be a number"),
        ):
            self.refused("replay", "t.db", *options, saying=saying)

    def test_a_map_moves_memory_and_a_wrong_device_stays_wrong(self):
        self.record(program("tour"))
        self.assert_replays("t.db", "--sim-devices", 3, "--device-map", "0=2", "-o", "moved.db")
        self.assertEqual(
            self.column("SELECT DISTINCT device FROM allocations WHERE device >= 0", trace="moved.db"), [2]
        )
        self.record(program("simulated"), "two_cards", status=99)
        self.assert_replays("t.db", "--sim-devices", 2)

    def test_differences_between_the_machines_come_first(self):
        self.record(program("linked"))
        self.query("UPDATE fact_rows SET value = 'wsl2' WHERE key = 'platform'")
        self.query("UPDATE fact_rows SET value = 0 WHERE key GLOB '*CONCURRENT_MANAGED_ACCESS'")
        lines = self.cufault("replay", "t.db", "--sim-memory", "1G").stdout.splitlines()
        self.assertEqual(
            [re.sub(r"differs: +", "", line) for line in lines[:3]],
            [
                "platform: wsl2 when recorded, linux here",
                "memory: 16 GiB when recorded, 1 GiB here",
                "CONCURRENT_MANAGED_ACCESS: 0 when recorded, 1 here",
            ],
        )

    @needs_plain_build
    def test_random_wrong_calls_are_replayed_as_wrong(self):
        self.record(*self.random_calls(0, 150), options=["--stacks", "none"])
        report = self.json("replay", "t.db", status=(0, 1))
        self.assertGreater(len(report["failures"]), 2000)
        # The generator also breaks captures with queries that are not recorded, such as cuStreamGetFlags.
        self.assertEqual([row for row in report["divergences"] if row["recorded"] != 901], [])
        came_back = {row["name"]: row for row in report["failures"][:400] if row["came_back"]}
        for failure in list(came_back.values())[::5]:
            self.cufault("shrink", "t.db", "--failure", failure["seq"], "-o", "small.db", "--force")
            said = self.run_exported("small.db", status=1).stdout.splitlines()[-1]
            self.assertRegex(said, rf"{failure['name']}.* returned {failure['recorded']}, as recorded")

    def test_a_trace_from_wsl2_fills_the_card_only_when_told_to(self):
        self.record(program("steps"), "alloc:60M", "alloc:60M", options=("--sim-memory", "100M"))
        self.run_exported("t.db", status=1)
        self.query("UPDATE fact_rows SET value = 'wsl2' WHERE key = 'platform'")
        self.assertIn("--fill-card", self.run_exported("t.db", status=2).stderr)
        self.cufault("sim", "--", "./a.out", "--fill-card", status=1)


class Diff(Case):
    def diff(self, a, b, status=1):
        for trace, steps in (("a.db", a), ("b.db", b)):
            self.record(program("steps"), *steps.split(), trace=trace)
        return self.json("diff", "a.db", "b.db", status=status)

    def test_addresses_thread_timing_and_polls_are_no_difference(self):
        order = "SELECT thread FROM call_details ORDER BY seq"
        self.record(program("handoff"), 3, 200, trace="a.db")
        for _ in range(50):  # On a busy machine, the threads may run one after another twice.
            self.record(program("handoff"), 3, 200, trace="b.db")
            if self.column(order, trace="a.db") != self.column(order, trace="b.db"):
                break
        self.assertNotEqual(self.column(order, trace="a.db"), self.column(order, trace="b.db"))
        report = self.json("diff", "a.db", "b.db")
        self.assertEqual(
            ([report["same"]], report["first"]), (self.column("SELECT count(*) FROM calls", trace="a.db"), None)
        )
        self.diff("launch:a query:a sync:a", "launch:a sync:a", status=0)

    def test_another_argument(self):
        report = self.diff("alloc:1 alloc:2 sync:a", "alloc:1 alloc:3 sync:a")
        first = report["first"]
        self.assertEqual(
            (report["differences"], first["kind"], first["a"]["args"]["size"], first["b"]["args"]["size"]),
            (1, "arguments", 2, 3),
        )

    def test_another_stream(self):
        self.assertEqual(self.diff("launch:a sync:a", "launch:a sync:b")["kinds"]["arguments"], 1)

    def test_a_long_insertion_in_a_loop_is_found_again(self):
        loop = "alloc:1 launch:a free " * 30
        report = self.diff(loop + loop, loop + "sync:a " * 500 + loop)
        self.assertEqual(
            report["calls"], {"cuStreamSynchronize": {"result": 0, "arguments": 0, "only_in_a": 0, "only_in_b": 500}}
        )
        self.assertEqual((report["first"]["a"], report["first"]["b"]["name"]), (None, "cuStreamSynchronize"))

    def test_a_failure_comes_before_what_follows_from_it(self):
        self.record(program("pool_careful"), trace="a.db")
        self.cufault("inject", "--fail", "cuMemSetAccess:NOT_READY:3", "-o", "b.db", "--", program("pool_careful"))
        text = self.cufault("diff", "a.db", "b.db", status=1).stdout
        self.assertRegex(
            text,
            r"another result\n  A: call 18, thread 1: cuMemSetAccess.* = 0\n(.*\n)+  B: call 18.* = 600 .*\(injected\)",
        )
        self.assertRegex(text, r"\n +0 +0 +0 +1  cuMemUnmap\n")

    def test_a_thread_that_only_one_run_has(self):
        self.record(program("misuse"), "double-free", 3, trace="a.db")
        self.record(program("misuse"), "double-free-across-threads", 3, trace="b.db")
        self.assertEqual(
            self.json("diff", "a.db", "b.db", status=1)["kinds"],
            {"result": 0, "arguments": 0, "only_in_a": 1, "only_in_b": 2},
        )

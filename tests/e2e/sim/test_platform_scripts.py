"""The chances and parameters of the platforms, and the commands that take them."""

import shlex
import shutil

from harness import SOURCE, Case, program

GROW = "reserve:62M create:62M map:62M"


class Wsl2(Case):
    def on_wsl2(self, steps, *settings, seed=1):
        return self.steps(
            "", steps, "--platform", "wsl2", "--seed", seed, *(f"--set={setting}" for setting in settings)
        )

    def test_a_pool_meets_not_ready_whatever_the_seed_and_a_careful_one_gets_through(self):
        seen = set()
        for seed in range(25):
            options = ["--platform", "wsl2", "--seed", seed, "--set", "memory=2G"]
            self.record(program("pool_careful"), 64, options=options)
            failures = self.query("SELECT name, error FROM failures ORDER BY seq")
            self.assertEqual(failures[0], ("cuMemSetAccess", "NOT_READY"))
            seen.update(failures)
        self.assertEqual(
            seen - {("cuMemSetAccess", "NOT_READY")},
            {("cuMemSetAccess", "OUT_OF_MEMORY"), ("cuStreamSynchronize", "OUT_OF_MEMORY")},
        )

    def test_far_from_the_limit_nothing_fails(self):
        self.assertEqual(set(self.on_wsl2(f"{GROW} grant:62M launch:a sync:a", "wait_oom=1", "not_ready=1")), {0})

    def test_a_wait_fails_once_or_for_good(self):
        steps = "alloc:62M launch:a sync:a launch:a sync:a total-mib"
        self.assertEqual(self.on_wsl2(steps, "memory=64M", "wait_oom=1"), [0, 0, 2, 0, 0, 64])
        self.assertEqual(self.on_wsl2(steps, "memory=64M", "wait_oom=1", "persist=true"), [0, 0, 2, 0, 2, 0])

    def test_the_quirks_are_off_unless_asked_for(self):
        steps = "create-exportable:4096M create-exportable:2M reserve:2M create-rdma:2M map:2M grant:2M"
        steps += " unmap:2M create:2M map:2M grant:2M"
        self.assertEqual(set(self.on_wsl2(steps)), {0})
        self.assertEqual(
            self.on_wsl2(steps, "exportable_quirk=true", "rdma_quirk=true"), [2, 0, 0, 0, 0, 999, 0, 0, 0, 0]
        )


class Commands(Case):
    def test_a_copy_can_be_changed_and_a_script_can_change_the_limit(self):
        copy = self.folder / "my card.lua"
        shutil.copy(SOURCE / "scripts/platforms/wsl2.lua", copy)
        copy.write_text(copy.read_text().replace("16302 * MiB", "8 * GiB"))
        self.assertEqual(self.steps("", "total-mib", "--platform", copy), [8192])
        self.assertEqual(self.steps("limit { device = GiB }", "total-mib", "--platform", copy), [1024])

    def test_a_refusal_names_whoever_sized_the_card(self):
        for lua, where in (("limit { device = '1M' }", "-e:1"), ("", "mig:5")):
            self.assertEqual(self.steps(lua, "alloc:11000M", "--platform", "mig"), [2])
            self.assertIn(f"from the limit ({where})", self.said)

    def test_the_users_rule_wins_over_the_platforms(self):
        self.assertEqual(
            self.steps("fail { call = 'cuMemCreate', error = 'OOM' }", "create:2M create:2M", "--platform", "vgpu"),
            [2, 801],
        )

    def test_a_trace_says_that_it_is_a_reconstruction(self):
        self.record(program("linked"), options=["--platform", "jetson"])
        self.assertIn("jetson: a reconstruction", self.cufault("show", "t.db").stdout)

    def test_replay_and_shrink(self):
        self.record(program("steps"), "alloc:1", "create:2M")
        report = self.json("replay", "t.db", "--platform", "vgpu", status=1)
        self.assertEqual([(row["name"], row["replayed"]) for row in report["divergences"]], [("cuMemCreate", 801)])
        self.record(program("steps"), "alloc:1", "create:2M", options=["--platform", "vgpu"])
        self.cufault("shrink", "t.db", "--platform", "vgpu", "-o", "small.db")
        self.assertEqual(self.column("SELECT name FROM failures", trace="small.db"), ["cuMemCreate"])

    def test_a_missing_feature_is_the_platforms_fault_also_where_it_is_missing_too(self):
        self.record(program("steps"), "prefetch", options=["--platform", "wsl2"])
        self.assertEqual(
            [row["verdict"] for row in self.json("replay", "t.db", "--platform", "wsl2")["failures"]], ["platform"]
        )

    def test_the_command_that_replay_suggests_shrinks_a_pool_at_the_limit(self):
        trace = SOURCE / "traces/wsl2-pool-not-ready.db"
        (failure,) = self.json("replay", trace, "--platform", "wsl2")["failures"]
        self.cufault(*shlex.split(failure["next"])[1:])
        self.assertLess(self.column("SELECT count(*) FROM calls", trace="small.db")[0], 15)

    def test_mistakes_are_refused(self):
        for options, saying in (
            (["--platform", "wsl"], "did you mean 'wsl2'"),
            (["--platform", "missing.lua"], "cannot read"),
            (["--platform", "wsl2", "--set", "memroy=1G"], "did you mean 'memory'"),
            (["--set", "memory=1G"], "no script has that parameter"),
        ):
            for command in ("record", "check", "doctor"):
                self.refused(command, *options, "--", program("linked"), saying=saying)
        self.refused(
            "inject", "-e", "limit { device = GiB, includes = 'swap' }", "--", program("linked"), saying='not "swap"'
        )


class LaterDrivers(Case):
    def test_a_field_is_garbage_only_to_a_driver_that_cannot_define_it(self):
        self.record(program("steps"), "later-fields")
        for version, expected in ((13000, 2), (13040, 0), (14020, 0)):
            self.query("UPDATE fact_rows SET value = ? WHERE key = 'driver.cuda'", version)
            found = self.findings("t.db", status=(0, 1))
            self.assertEqual(sum("dirty-struct" in finding for finding in found), expected, version)

    def test_the_simulated_card_is_as_large_as_a_limit_needs(self):
        self.assertEqual(self.steps("limit { device = '80G' }", "total-mib alloc:71680M"), [81920, 0])

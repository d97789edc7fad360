"""NVML, the second library: recorded, failed and checked like the driver."""

from harness import Case, line_of, program

ASKS = "tests/programs/asks_nvml.c"


class Nvml(Case):
    stepper = "asks_nvml"

    def calls(self):
        return self.json("show", "t.db")["calls"]

    def test_its_calls_are_recorded_and_answer_as_without_cufault(self):
        steps = ["init", "find:0", "total-mib", "total-mib-v2", "version", "find:99"]
        alone = self.unhooked(program(self.stepper), *steps).stdout
        self.assertEqual(self.record(program(self.stepper), *steps).stdout, alone)
        self.assertEqual(
            self.query("SELECT name, result, error FROM call_details"),
            [
                ("nvmlInit", 0, None),
                ("nvmlDeviceGetHandleByIndex", 0, None),
                ("nvmlDeviceGetMemoryInfo", 0, None),
                ("nvmlDeviceGetMemoryInfo", 0, None),
                ("nvmlDeviceGetHandleByIndex", 2, "INVALID_ARGUMENT"),
            ],
        )
        totals = [call["args"]["memory"]["total"] >> 20 for call in self.calls() if "Memory" in call["name"]]
        self.assertEqual(totals, [int(word) for word in alone.split()[2:4]])
        self.assertEqual(self.json("replay", "t.db", status=(0, 1))["diverged"], 0)

    def test_asking_how_much_room_a_list_needs_is_no_failure(self):
        done = self.record(program(self.stepper), "alloc:8M", "init", "find:0", "holders:0", "holders:200")
        too_small, told = map(int, done.stdout.split()[-2:])
        self.assertEqual((too_small, len(self.calls()[-1]["args"]["processes"])), (-7, told))
        self.assertNotIn("nvml", self.cufault("check", "t.db", status=(0, 1)).stdout)

    def test_it_fails_with_its_own_errors_and_only_when_it_is_named(self):
        steps = "init find:0 total-mib total-mib-v2 alloc:2M"
        results = self.steps("fail { call = 'nvmlDeviceGetMemoryInfo', error = 'NO_PERMISSION', times = 2 }", steps)
        self.assertEqual(results, [0, 0, -4, -4, 0])
        self.assertEqual(self.steps("", "init", "--fail", "nvmlInit:DRIVER_NOT_LOADED"), [9])
        self.assertEqual(self.steps("fail { call = '*', error = 1, optional = true }", "init find:0"), [0, 0])
        self.refused("inject", "--fail", "nvmlInit:NOT_PERMITTED", "--", "true", saying="NOT_PERMITTED")

    def test_a_process_that_has_only_asked_it_can_fork_and_use_cuda(self):
        self.assertEqual(self.record(program(self.stepper), "init", "find:0", "fork").stdout, "0\n0\n0\n")

    def test_a_handler_that_insists_on_it_is_named(self):
        call = "nvmlDeviceGetComputeRunningProcesses"
        for platform in ("jetson", "mig"):
            options = ["--platform", platform, "--fail", "cuMemAlloc:OOM", "--", program(self.stepper), "alloc:2M"]
            found = self.findings(*options, "init", "insist", "find:0", "holders:9", "insist")
            blamed = self.found[found.index("error nvml")]
            self.assertIn(call, blamed["message"])
            self.assertEqual(blamed["own_line"], line_of(ASKS, f"NVML({call}"))
            self.assertNotIn("error nvml", self.findings(*options, "init", "alloc:1M", status=(0, 1)))

    def test_on_a_jetson_it_starts_and_only_its_readings_fail(self):
        results = self.steps("", "init find:0 name total-mib utilization", "--platform", "jetson")
        self.assertEqual(results, [0, 0, 0, -3, 3])

    def test_a_handler_can_print_its_error(self):
        steps = ("init", "find:0", "total-mib", "explain")
        done = self.cufault("inject", "--platform", "mig", "--", program(self.stepper), *steps)
        self.assertIn("Insufficient Permissions", done.stdout)

    def test_a_monitor_that_asks_to_the_end_is_no_doubt(self):
        done = self.cufault("check", "--", program(self.stepper), "alloc:1M", "init", "find:0", "board")
        self.assertEqual("does not have nvmlDeviceGetBoardId" in done.stderr, not self.is_real)

    def test_wsl2_lists_processes_without_their_memory(self):
        self.assertEqual(self.steps("", "alloc:8M init find:0 holders:200", "--platform", "wsl2", "-o", "t.db")[-1], 0)
        self.assertGreater(self.calls()[-1]["args"]["count"], 0)

    def test_its_failure_comes_back_from_a_trace(self):
        self.steps(
            "fail { call = 'nvmlDeviceGetMemoryInfo', error = 4, nth = 2 }",
            "init find:0 total-mib total-mib",
            "-o",
            "t.db",
        )
        self.assertEqual(self.steps("", "init find:0 total-mib total-mib", "--from-trace", "t.db")[-1], -4)

"""Programs of the CUDA runtime: NVIDIA's on a GPU, and otherwise the simulator's."""

from harness import DRIVER, LINKAGE, Case, line_of, program

RUNTIME = f"runtime_{LINKAGE}"


class Runtime(Case):
    def test_results_are_unchanged_and_the_trace_replays(self):
        output = "0 65792\n" if DRIVER == "real" else "0 0\n"  # The sum is a kernel's.
        for name in sorted({RUNTIME, "runtime_shared"}):
            with self.subTest(name):
                self.assertEqual(self.unhooked(program(name)).stdout, output)
                self.assertEqual(self.record(program(name)).stdout, output)
                kernels = self.column("SELECT kernel FROM call_details WHERE class = 'launch'")
                self.assertEqual(kernels, ["add(int const*, int*)"] * 2)
                sites = self.column("SELECT line FROM allocations WHERE kind = 'device'")
                self.assertEqual(sites, [line_of("tests/programs/runtime.cu", "cudaMalloc(&a")])
                self.assert_replays(may_skip=["shut down"])

    def test_a_managed_variable_is_replayed_though_it_comes_before_the_context(self):
        self.record(program("runtime_facts"), "symbols")
        self.assert_replays(may_skip=["shut down"])

    def test_the_runtimes_search_for_a_context_is_not_held_against_the_program(self):
        self.record(program("runtime_facts"), "pools")
        self.assertIn(("cuMemAllocAsync", 201), self.query("SELECT name, result FROM failures"))
        self.assertNotIn(201, [row["recorded"] for row in self.assert_replays(may_skip=["shut down"])["failures"]])

    def test_a_deferred_error_comes_out_of_the_runtimes_wait(self):
        lua = "defer { call = 'cudaLaunchKernel', error = 'OOM', nth = 2 }"
        self.assertEqual(self.cufault("inject", "-e", lua, "--", program(RUNTIME)).stdout, "2 0\n")

    def assert_names_stand_for_driver_calls(self, share):
        for name in self.unhooked(program(RUNTIME), "names").stdout.split()[share::4]:
            with self.subTest(name):
                function = name.partition("/")[0]  # After the slash comes which of its forms this is.
                done = self.cufault("inject", "--fail", f"{function}:999:1-", "--", program(RUNTIME), name)
                self.assertEqual(done.stdout, "999\n")

    def test_runtime_names_0(self):
        self.assert_names_stand_for_driver_calls(0)

    def test_runtime_names_1(self):
        self.assert_names_stand_for_driver_calls(1)

    def test_runtime_names_2(self):
        self.assert_names_stand_for_driver_calls(2)

    def test_runtime_names_3(self):
        self.assert_names_stand_for_driver_calls(3)


class RuntimeAlone(Case):
    runs_alone = True  # Other programs would change how much memory is free.

    def test_an_injected_oom_takes_no_memory_and_sets_the_last_error(self):
        self.assertEqual(self.unhooked(program(RUNTIME), "oom").stdout, "0 0 1 1024\n")
        done = self.cufault("inject", "--fail", "cudaMalloc:OOM", "--", program(RUNTIME), "oom")
        self.assertEqual(done.stdout, "2 2 0 0\n")

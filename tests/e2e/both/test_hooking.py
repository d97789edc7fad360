"""Every way of reaching the driver leads through the stand-in."""

import re
import shutil
import unittest

from harness import DRIVER, PREFIX, SIMULATOR, Case, needs_gpu, needs_plain_build, program

LOOKUPS = ["dlsym", "proc_address", "proc_address_v2", "proc_address_of_itself"]


class HookingCase(Case):
    def assert_hooked(self, *command, flags=(), **options):
        done = self.cufault(
            "inject", "--fail", "cuMemAlloc:OOM", "-o", "t.db", "--force", *flags, "--", *command, **options
        )
        self.assertEqual(done.stdout, "2\n")
        self.assertEqual(
            self.query("SELECT result, injected, size FROM calls WHERE name = 'cuMemAlloc'"), [(2, 1, 4096)]
        )

    def driver_path(self):
        return re.search(r"driver: .* (/.*)", self.cufault("doctor").stdout).group(1) if DRIVER == "real" else SIMULATOR


class Routes(HookingCase):
    def test_linking(self):
        self.assert_hooked(program("linked"))

    def test_linking_with_an_rpath_to_another_driver(self):
        self.assert_hooked(program("linked_with_rpath"))

    def test_per_thread_variant_is_kept(self):
        self.assert_hooked(program("linked_per_thread"))
        symbols = self.column("SELECT symbol FROM call_details WHERE name = 'cuStreamSynchronize'")
        self.assertEqual(symbols, ["cuStreamSynchronize_ptsz"])

    def test_dlopen_and_each_lookup(self):
        for library, route in [("libcuda.so", "dlsym")] + [("libcuda.so.1", route) for route in LOOKUPS]:
            with self.subTest(library=library, route=route):
                self.assert_hooked(program("loaded"), library, route)

    def test_every_variant_in_the_table(self):
        done = self.record(program("every_variant"))
        self.assertRegex(done.stdout, r"\A3\d\d\n\Z")
        self.assertNotIn("newer than cufault", done.stderr)

    @needs_plain_build
    def test_child_processes(self):
        self.assert_hooked("sh", "-c", '"$0" & wait', program("linked"))

    @needs_plain_build
    def test_launcher_that_resets_one_list(self):
        self.assert_hooked("env", "LD_LIBRARY_PATH=/nowhere", program("linked"))
        self.assert_hooked("env", "-u", "LD_PRELOAD", program("linked"))

    @needs_plain_build
    def test_cufault_under_cufault(self):
        inner = [PREFIX / "bin/cufault", "inject", "--fail", "cuMemAlloc:NOT_READY", "--", program("linked")]
        self.assertEqual(self.record(*inner, status=125).stdout, "600\n")

    def test_absolute_path_is_missed_and_that_is_no_pass(self):
        both = f"{program('linked')} && {program('loaded')} {self.driver_path()} dlsym"
        done = self.record("sh", "-c", both, status=125)
        self.assertEqual(done.stdout, "0\n0\n")
        self.assertRegex(done.stderr, r"\(loaded\) used the driver past cufault.*absolute path")

    @needs_gpu
    def test_static_and_shared_runtime(self):
        for name in ("runtime_static", "runtime_shared"):
            with self.subTest(name):
                done = self.cufault("inject", "--fail", "cudaMalloc:OOM", "--", program(name), "cudaMalloc")
                self.assertEqual(done.stdout, "2\n")

    @unittest.skipUnless(shutil.which("nm"), "needs nm")
    def test_exports_are_only_the_drivers(self):
        listing = self.execute("nm", "-D", "--defined-only", PREFIX / "lib/cufault/hook/libcuda.so.1").stdout
        symbols = [line.split()[-1] for line in listing.splitlines()]
        self.assertIn("cuMemAllocAsync_ptsz", symbols)
        self.assertNotIn("cuGetExportTable", symbols)
        self.assertNotIn("cuCtxGetDevice", symbols)
        self.assertEqual([symbol for symbol in symbols if not re.match("cu[A-Z]|cufault_", symbol)], ["chroot"])

    def test_doctor_proves_it(self):
        report = self.cufault("doctor", "--", program("linked")).stdout
        self.assertEqual(report.count("works through"), 3)
        self.assertIn("driver:   real" if DRIVER == "real" else "driver:   simulated", report)
        self.assertIn("nothing in", report)


class BehindALoader(HookingCase):
    """tests/mocks/loader.c takes the place of the system's libcuda.so.1, with the actual driver behind it."""

    def mock(self, name, **more):
        folders = f"{PREFIX / 'tests/mocks' / name}:{self.environment.get('LD_LIBRARY_PATH', '/nowhere')}"
        return {"LD_LIBRARY_PATH": folders, "MOCK_INNER_DRIVER": self.driver_path(), "CUFAULT_DRIVER": "real", **more}

    def test_each_route(self):
        env = self.mock("loader")
        self.assert_hooked(program("linked"), env=env)
        self.assertIn("tests/mocks/loader", self.facts()["driver.path"])
        for route in LOOKUPS:
            with self.subTest(route):
                self.assert_hooked(program("loaded"), "libcuda.so.1", route, env=env)

    def test_the_driver_behind_it_is_named_with_its_version(self):
        env = self.mock("loader")
        if not self.is_real:  # There is no kernel module then, as under WSL2, and NVML is asked.
            (self.folder / "libnvidia-ml.so.1").symlink_to(SIMULATOR.with_name("libnvidia-ml.so.1"))
            env["LD_LIBRARY_PATH"] += f":{self.folder}"
        self.record(program("linked"), env=env)
        self.assertEqual(self.facts()["driver.behind"], str(self.driver_path()))
        self.assertRegex(str(self.facts()["driver.version"]), r"\A\d{3}\.\d+")
        said = self.cufault("doctor", env=env).stdout
        self.assertIn(str(self.driver_path()), said)
        self.assertIn(str(self.facts()["driver.version"]), said)

    def test_every_variant_in_the_table(self):
        self.assertRegex(self.record(program("every_variant"), env=self.mock("loader")).stdout, r"\A3\d\d\n\Z")

    def test_calls_of_the_driver_to_itself_are_not_the_programs(self):
        self.assertEqual(self.record(program("linked"), env=self.mock("loader")).stdout, "0\n")
        self.assertEqual(self.column("SELECT name FROM calls WHERE name LIKE 'cuMem%'"), ["cuMemAlloc"])

    def test_newer_variant_passes_through_with_a_warning(self):
        done = self.record(program("loaded"), "libcuda.so.1", "proc_address_v2", env=self.mock("loader", MOCK_NEWER=1))
        self.assertEqual(done.stdout, "0\n")
        self.assertIn("version of cuMemAlloc (CUDA 12.0) that is newer than cufault", done.stderr)

    def test_what_an_old_driver_lacks_is_not_found(self):
        env = self.mock("old_driver")
        for symbol, answer in [("cuMemAllocAsync", "missing"), ("cuGetProcAddress_v2", "missing"), ("cuInit", "found")]:
            with self.subTest(symbol):
                self.assertEqual(
                    self.record(program("loaded"), "libcuda.so.1", "dlsym", symbol, env=env).stdout.strip(), answer
                )
        self.assert_hooked(program("loaded"), "libcuda.so.1", "proc_address", env=env)

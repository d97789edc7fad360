"""Mistakes that a program usually gets away with, and that check has to show every time."""

import shutil
import unittest

from harness import NVCC, PREFIX, SANITIZE, SIMULATOR, Case, line_of, needs_own_faults, needs_plain_build, program

SCENES = {
    "memset": "cuMemsetD8",
    "launch": "cuLaunchKernel",
    "copy": "cuMemcpyHtoD",
    "no-pauses": "cuLaunchKernel",
    "slow-reader": "cuLaunchKernel",
    "late-reader": "cuMemsetD8",
    "told": "cuLaunchKernel",
}
PLACES = "main thread c11-thread after-a-call malloc end-of-large reused realloc aligned".split()


class ManagedMemoryOfAnotherThread(Case):
    def check(self, *arguments, status):
        return self.findings("--platform", "jetson", "--", program("managed_threads"), *arguments, status=status)

    @needs_own_faults
    def test_the_work_and_the_access_are_named(self):
        access = line_of("tests/programs/managed_threads.c", "buffer[round]++")
        for scene, work in SCENES.items():
            with self.subTest(scene):
                self.assertEqual(self.check(scene, status=1), ["error managed-access"])
                self.assertEqual(self.found[0]["name"], work)
                self.assertIn(f"managed_threads.c:{access})", self.details())

    def test_each_cure_is_clean(self):
        for scene in ("memset", "launch", "no-pauses", "told"):
            for cure in ("lock", "join", "attach-host", "attach-stream"):
                with self.subTest(scene=scene, cure=cure):
                    self.assertEqual(self.check(scene, cure, status=0), [])


@unittest.skipIf(SANITIZE, "a sanitizer has an allocator and stacks of its own")
class UnsetStructs(Case):
    def test_each_place_shows_its_garbage(self):
        for place in PLACES:
            with self.subTest(place):
                self.assertEqual(self.findings("--", program("unset_structs"), place), ["error dirty-struct"])
                self.assertIn("requestedHandleTypes (0xaaaaaaaa)", self.found[0]["message"])

    def test_what_was_zeroed_is_clean(self):
        for arguments in (*((place, "zeroed") for place in PLACES), ("calloc",)):
            with self.subTest(arguments):
                self.assertEqual(self.findings("--", program("unset_structs"), *arguments, status=0), [])

    def test_no_other_command_fills_memory(self):
        for place in ("thread", "after-a-call", "malloc"):
            self.record(program("unset_structs"), place)
            self.assertEqual(self.findings("t.db", status=0), [])

    def test_what_lies_below_an_inner_stack_is_left_alone(self):
        for place in ("coroutine", "signal-stack"):
            self.assertEqual(self.findings("--", program("unset_structs"), place, status=0), [])

    def test_a_stack_has_no_frame_of_the_library_that_fills_it(self):
        for place in ("main", "thread"):
            self.findings("-o", "t.db", "--force", "--", program("unset_structs"), place)
            self.assertEqual(self.column("SELECT module FROM frames WHERE module LIKE '%garbage%'"), [])


@needs_plain_build
class OtherRuntimes(Case):
    """The filling beside what else takes over malloc, threads or the stack."""

    def build(self, *options):
        if not shutil.which("cc"):
            self.skipTest("needs cc")
        source = """#include <pthread.h>
                    #include <stdlib.h>
                    int cuInit(unsigned);
                    static void *work(void *block) { free(realloc(block, 999)); return 0; }
                    int main(void) {
                        pthread_t thread;
                        return cuInit(0) || pthread_create(&thread, 0, work, malloc(9)) || pthread_join(thread, 0);
                    }"""
        self.execute("cc", "-xc", "-", "-xnone", "-pthread", SIMULATOR, *options, input=source)
        return self.folder / "a.out"

    def test_a_thread_sanitizer_that_is_linked_in(self):
        if self.is_real:
            self.skipTest("the driver's addresses are not for it")
        built = self.build("-fsanitize=thread", "-static-libtsan")
        self.assertEqual(self.findings("--", "setarch", "-R", built, status=0), [])

    def test_glibcs_checking_allocator(self):
        built = self.build()
        self.environment.update(LD_PRELOAD="libc_malloc_debug.so.0", MALLOC_CHECK_="3")
        self.assertEqual(self.findings("--", built, status=0), [])

    @unittest.skipUnless(NVCC, "needs nvcc")
    def test_the_simulated_runtime_leaves_no_zeros_behind(self):
        if b"clang version" in (PREFIX / "lib/cufault/sim/libcudart.so.13").read_bytes():
            self.skipTest("clang makes no jump out of a function that has passed on the address of a variable")
        source = """static int zeros() {
                        unsigned long long unset[64];
                        int count = 0;
                        for (int i = 0; i < 56; i++) count += !((volatile unsigned long long *)unset)[i];
                        return count;
                    }
                    int main() { cudaFree(0); cudaFree(0); return zeros(); }"""
        (self.folder / "zeros.cu").write_text(source)
        self.execute(NVCC, "-w", "-cudart=shared", "zeros.cu", "-o", "zeros")
        self.assertEqual(self.findings("--driver", "sim", "--", "./zeros", status=0), [])


class RegisteredMemory(Case):
    def check(self, *arguments, platform=("--platform", "wsl2"), status):
        return self.findings(*platform, "-o", "t.db", "--force", "--", program("registered"), *arguments, status=status)

    def test_under_wsl2_the_hosts_address_is_not_the_devices(self):
        self.assertEqual(
            self.cufault("inject", "--platform", "wsl2", "--", program("registered"), "copy").stdout, "0\n"
        )
        self.assertEqual(self.check("kernel", status=1), ["error host-pointer"])
        self.assertEqual(self.found[0]["line"], line_of("tests/programs/registered.c", "cuLaunchKernel"))
        self.cufault("redact", "t.db", "-o", "redacted.db")
        self.assertEqual(self.findings("redacted.db"), ["error host-pointer"])

    def test_a_batch_of_copies_is_not_translated_either(self):
        if "no batches" in self.unhooked(program("registered"), "batch").stdout:
            self.skipTest("needs the headers of CUDA 13")
        self.assertEqual(self.check("batch", status=1), ["error host-pointer"])

    def test_right_programs_are_clean(self):
        for arguments in (("kernel", "device-pointer"), ("kernel", "allocated"), ("copy",)):
            self.assertEqual(self.check(*arguments, status=0), [])
        self.assertEqual(self.check("kernel", platform=(), status=0), [])

    def test_a_trace_from_such_a_machine_needs_no_model(self):
        self.check("kernel", platform=(), status=0)
        self.query("UPDATE fact_rows SET value = 0 WHERE key GLOB '*CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM'")
        self.assertEqual(self.findings("t.db"), ["error host-pointer"])

"""Each of five questions gets the same answer, whichever command asks it."""

import shutil
import unittest

from harness import SIMULATOR, SOURCE, SweepCase, needs_plain_build, program

START = """
#include <cufault.h>
#include <stdlib.h>
#include <unistd.h>
int cuInit(int), cuDevicePrimaryCtxRetain(void *, int), cuCtxSetCurrent(void *), cuMemAlloc_v2(void *, long),
    cuMemFree_v2(void *), cuMemsetD8_v2(void *, int, long), cuMemcpyDtoH_v2(void *, void *, long);
void *memory, *other;
static void start(void) { void *context; cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context); }
"""


@needs_plain_build
@unittest.skipUnless(shutil.which("cc"), "needs cc")
class OneAnswer(SweepCase):
    def build(self, output, source, *options):
        self.write(output, "")
        self.write("source.c", START + source)
        self.execute("cc", "-g", f"-I{SOURCE}/include", "source.c", "-o", output, *options, SIMULATOR)

    def with_library(self, name, function):
        """A program whose installed library keeps 1 MiB, on the way to an allocation of the program's."""
        library = f"site-packages/{name}"
        self.build(library, f"void {function}(void) {{ cuMemAlloc_v2(&other, 1 << 20); }}", "-shared", "-fPIC")
        main = f"""void {function}(void);
            int main(int argc, char **argv) {{
                start();
                int watch = cufault_no_leaks_begin();
                {function}();
                if (!cuMemAlloc_v2(&memory, 4096))
                    cuMemFree_v2(memory);
                return argc > 1 && cufault_no_leaks_end(watch);
            }}"""
        self.build("main", main, self.folder / library)

    def test_whether_what_a_library_keeps_is_a_leak(self):
        for name, function, is_leak in (
            ("libtensorflow_cc.so", "run", False),
            ("librmm.so", "run", False),
            ("libcufft.so", "cufftExecC2C", False),
            ("libcusolver.so", "cusolverDnCreate", True),
            ("libplain.so", "run", True),
        ):
            with self.subTest(name=name, function=function):
                self.with_library(name, function)
                status = int(is_leak)
                self.cufault("inject", "--from-program", "--", "./main", "watches", status=status)
                self.cufault("inject", "-e", "expect.no_leaks()", "--", "./main", status=status)
                self.assertEqual("leak" in self.verdicts("--", "./main", status=status), is_leak)
                found = self.findings("--fail", "cuMemAlloc:OOM:2", "--", "./main", status=status)
                self.assertEqual("warning leak" in found, is_leak)

    def test_whether_a_call_on_the_next_line_is_a_retry(self):
        for call, again, is_retry in (
            ("cuMemsetD8_v2(memory, 0, 64)", "cuMemsetD8_v2(memory, 0, 64)", True),
            ("cuMemsetD8_v2(memory, 0, 64)", "cuMemsetD8_v2(other, 0, 64)", False),
            ("cuMemAlloc_v2(&memory, 64)", "cuMemAlloc_v2(&other, 64)", False),
        ):
            with self.subTest(again):
                opening = "int main(void) { start(); cuMemAlloc_v2(&memory, 99), cuMemAlloc_v2(&other, 99);"
                self.build("main", f"{opening}\nif ({call})\n{again};\n}}")
                name = call.partition("_")[0]
                lua = f'fail {{ call = "{name}", size = 64, error = "NOT_READY" }} expect.retry {{ call = "{name}" }}'
                said = self.cufault("check", "-e", lua, "--", "./main", status=int(not is_retry))
                self.assertEqual("retrying worked" in said.stdout, is_retry)
                self.assertEqual("never made it again" in said.stdout + said.stderr, not is_retry)

    def test_whether_a_glob_fits(self):
        load = "int load(void) {\nfor (int i = 0; i < 9 && cuMemAlloc_v2(&memory, 64); i++);\nreturn !memory; }"
        self.build("real/libtarget.so.1.2", load, "-shared", "-fPIC")
        (self.folder / "liblink.so").symlink_to("real/libtarget.so.1.2")
        self.build("main", "int load(void); int main(void) { start(); return load(); }", self.folder / "liblink.so")
        for glob, fits in (
            ("liblink.so", True),
            ("libtarget.so.1.*", True),
            ("real/libtarget*", True),
            (f"{self.folder.name}/source.c:10", True),
            ("load", True),
            ("libother*", False),
            ("real", False),
        ):
            with self.subTest(glob):
                rule = f'fail {{ call = "cuMemAlloc", error = "OOM", stack = "{glob}" }}'
                self.cufault("inject", "-e", rule, "--", "./main", status=int(not fits))
                self.assertEqual(len(self.verdicts("--stack", glob, "--", "./main", status=int(not fits))), int(fits))
                self.write("known", f"busy-retry {glob}")
                self.findings(
                    "--suppress", "known", "--fail", "cuMemAlloc:OOM:1-6", "--", "./main", status=int(not fits)
                )

    def test_whether_a_shells_status_is_a_crash(self):
        self.build("main", "int main(void) { start(); return cuMemAlloc_v2(&memory, 64) ? 139 : 0; }")
        for options, is_crash in ((), True), (("--allow-exit", 139), False):
            found = self.findings(*options, "--fail", "cuMemAlloc:OOM", "--", "./main", status=int(is_crash))
            self.assertEqual("error crash" in found, is_crash)
            verdicts = self.verdicts(*options, "--", "./main", status=int(is_crash))
            self.assertEqual(verdicts, ["crash" if is_crash else "recovered"])
        self.assertEqual(self.verdicts("--allow-signal", "SEGV", "--", "./main"), ["recovered"])

    def test_whether_two_places_are_one(self):
        """A name that looks like a part of cufault's own text must not make two places one."""
        for name in "a, through x", "a, through y":
            self.write(f"{name}.py", "import small_gpu\ntry: small_gpu.use()\nexcept MemoryError: usee()")
        command = self.script("__import__('a, through x'), __import__('a, through y')")
        report = self.json("sweep", "--", *command, status=1)
        self.assertEqual([len(group["cases"]) for group in report["groups"]], [2, 2])

    def test_a_file_in_utf_16_is_told_apart_from_a_mistake(self):
        (self.folder / "known").write_text("leak\n", encoding="utf-16")
        self.refused("check", "--suppress", "known", "--", program("linked"), saying="save it as UTF-8")

"""Programs whose own copies of NVIDIA's libraries, made up here, are newer or older than the simulated ones."""

import shutil
import sys
import unittest

from harness import Case, needs_plain_build

# A function that no release has, and the library's NOT_SUPPORTED.
MADE_UP = {
    "libcudart.so.13": ("cudaMadeUp", 801),
    "libcudart.so.12": ("cudaMadeUpIn12", 801),
    "libcublas.so.13": ("cublasMadeUp", 15),
    "libcublas.so.12": ("cublasMadeUpIn12", 15),
    "libcublasLt.so.13": ("cublasLtMadeUp", 15),
    "libcublasLt.so.12": ("cublasLtMadeUpIn12", 15),
    "libcudnn.so.9": ("cudnnMadeUp", 3000),
    "libnccl.so.2": ("ncclMadeUp", 5),
    "libnvidia-ml.so.1": ("nvmlMadeUp", 3),
}
FUNCTIONS = [function for function, _ in MADE_UP.values()]
STATUSES = [str(status) for _, status in MADE_UP.values()]
UNVERSIONED = ("libnccl", "libnvidia-ml", "libcuda.", "libhelper")
RPATH = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/own"
RUNPATH = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/own"


def calling(*functions, name="main"):
    declared = "".join(f"int {function}(void);" for function in functions)
    calls = "".join(f'printf("%d\\n", {function}());' for function in functions)
    return f"#include <stdio.h>\n{declared} int {name}(void) {{ {calls} return 0; }}"


@needs_plain_build
@unittest.skipUnless(shutil.which("cc"), "needs cc")
class WithCopies(Case):
    def compile(self, output, source, *options):
        (self.folder / output).parent.mkdir(exist_ok=True)
        self.execute("cc", "-w", "-fPIC", "-xc", "-", "-xnone", "-Wl,-z,now", "-o", output, *options, input=source)
        return self.folder / output

    def copy_of(self, soname, source):
        """As NVIDIA's are, with the soname as the version of its symbols."""
        versions = () if soname.startswith(UNVERSIONED) else ("-Wl,--default-symver",)
        return self.compile(f"own/{soname}", source, "-shared", f"-Wl,-soname,{soname}", *versions)

    def made_up_copies(self):
        return [self.copy_of(soname, f"int {name}(void) {{ return 0; }}") for soname, (name, _) in MADE_UP.items()]

    def output_of(self, *command, **options):
        self.done = self.cufault("sim", "--", *command, **options)
        return self.done.stdout.split()

    def python(self, code, **options):
        return self.output_of(sys.executable, "-c", f"from ctypes import *\n{code}", **options)


class Names(WithCopies):
    def test_a_made_up_function_in_each_library(self):
        copies = self.made_up_copies()
        for options, env in (([RPATH], {}), ([RUNPATH, "-no-pie"], {}), ([], {"LD_LIBRARY_PATH": self.folder / "own"})):
            with self.subTest(options):
                program = self.compile("program", calling(*FUNCTIONS), *copies, *options)
                self.assertEqual(self.output_of("sh", "-c", program, env=env), STATUSES)
                for function in FUNCTIONS:
                    self.assertIn(f"does not have {function}, and returned NOT_SUPPORTED", self.done.stderr)
        self.assertEqual(self.record(program, env=env, status=(0, 125)).stdout.split(), STATUSES)

    def test_a_library_that_is_opened_later(self):
        self.compile("own/libinner.so", calling(*FUNCTIONS, name="inner"), "-shared", *self.made_up_copies())
        source = "int inner(void); int outer(void) { return inner(); }"
        self.compile("outer.so", source, "-shared", "-Lown", "-linner", RPATH)
        self.assertEqual(self.python("CDLL('./outer.so').outer()"), STATUSES)

    def test_a_name_that_is_looked_up(self):
        self.made_up_copies()
        for folder, env in (("", {"LD_LIBRARY_PATH": self.folder / "own"}), ("own/", {})):
            code = f"for soname, (name, _) in {MADE_UP}.items(): print(getattr(CDLL({folder!r} + soname), name)())"
            self.assertEqual(self.python(code, env=env), STATUSES)
        self.assertEqual(self.python("print(hasattr(CDLL('own/libnccl.so.2'), 'ncclInNoCopy'))"), ["False"])

    def test_a_copy_that_is_opened_by_its_path_is_the_simulated_one(self):
        self.copy_of("libnccl.so.2", "int ncclGroupStart(void) { return 77; }")
        self.assertEqual(self.python("print(CDLL('own/libnccl.so.2').ncclGroupStart())"), ["0"])

    def test_any_kind_of_name(self):
        copy = self.copy_of("libnccl.so.2", "long level[40] = {7}; int unlike_the_rest(void) { return 0; }")
        source = """extern long level[40]; int unlike_the_rest(void);
                    int main(void) { return printf("%ld %d", level[0] + level[39], unlike_the_rest()) < 0; }"""
        for options in (["-fno-PIC", "-no-pie"], []):
            self.assertEqual(self.output_of(self.compile("program", source, copy, RPATH, *options)), ["0", "5"])
            self.assertNotIn("different size", self.done.stderr)

    def test_a_copy_that_is_preloaded_or_has_a_wheels_name(self):
        source = "int ncclMadeUp(void) { return 0; } int ncclGroupStart(void) { return 77; }"
        for soname in ("libnccl.so.2", "libnccl-0123abcd.so.2.40.1"):
            copy = self.copy_of(soname, source)
            program = self.compile("program", calling("ncclMadeUp", "ncclGroupStart"), copy, RPATH)
            for env in ({}, {"LD_PRELOAD": copy}):
                self.assertEqual(self.output_of(program, env=env), ["5", "0"])

    def test_a_program_whose_copy_is_not_here(self):
        newer = ["cudaGreenCtxCreate", "cudaMemcpyWithAttributesAsync", "cudaGraphicsEGLRegisterImage"]
        copies = [*self.made_up_copies(), self.copy_of("libcuda.so.1", "int cuMadeUp(void) { return 0; }")]
        self.copy_of("libcudart.so.13", "".join(f"int {name}(void) {{ return 0; }}" for name in [*newer, "cudaMadeUp"]))
        program = self.compile("program", calling(*FUNCTIONS, "cuMadeUp", *newer), *copies)
        shutil.rmtree(self.folder / "own")
        self.assertEqual(self.output_of(program), [*STATUSES, "801", "801", "801", "801"])
        self.assertRegex(self.cufault("doctor", "--", program).stdout, r"note: .* links to \w+, .* and 4 more")

    def test_a_program_with_a_sanitizer(self):
        program = self.compile("program", calling(*FUNCTIONS), *self.made_up_copies(), RPATH, "-fsanitize=address")
        self.assertEqual(self.output_of("setarch", "-R", program), STATUSES)

    def test_cupti_refuses_and_that_is_no_doubt(self):
        copy = self.copy_of("libcupti.so.13", "int cuptiGetVersion(void) { __builtin_trap(); }")
        program = self.compile("program", calling("cuptiGetVersion"), copy, RPATH)
        done = self.record(program, status=(0, 125))
        self.assertEqual(done.stdout, "27\n")
        self.assertNotIn("not-simulated", done.stderr)


class TheProgramsOwn(WithCopies):
    def test_a_function_with_nvidias_prefix_stays_its_own(self):
        nccl = self.copy_of("libnccl.so.2", "int ncclMadeUp(void) { return 0; }")
        helper = self.copy_of("libhelper.so", "int ncclHelper(void) { return 42; }")
        program = self.compile("program", calling("ncclMadeUp", "ncclHelper"), nccl, helper, RUNPATH)
        self.assertEqual(self.output_of(program), ["5", "42"])
        self.compile("plugin.so", calling("ncclMadeUp", "ncclHelper"), "-shared", nccl, helper, RUNPATH)
        self.assertEqual(self.python("CDLL('./plugin.so').main()"), ["5", "42"])

    def test_dlopen_still_goes_by_its_callers_runpath(self):
        self.copy_of("libhelper.so", "")
        source = """#include <dlfcn.h>
                    int opens(void) { return dlopen("libhelper.so", 2) && dlopen("$ORIGIN/own/libhelper.so", 2); }"""
        self.compile("plugin.so", source, "-shared", RUNPATH)
        self.assertEqual(self.python("print(CDLL('./plugin.so').opens())"), ["1"])

    def test_a_failed_dlopen_takes_no_name_from_a_library_that_comes_later(self):
        helper = self.copy_of("libhelper.so", "int ncclHelper(void) { return 42; }")
        nccl = self.copy_of("libnccl.so.2", "int ncclMadeUp(void) { return 0; }")
        self.compile("plugin.so", calling("ncclMadeUp", "ncclHelper"), "-shared", nccl, helper)
        code = """
try:
    CDLL('./plugin.so')
except OSError:
    CDLL('own/libhelper.so')
    CDLL('./plugin.so').main()"""
        self.assertEqual(self.python(code), ["5", "42"])

    def test_an_executable_with_its_own_copies_of_the_loaders_variables(self):
        """Node.js is one."""
        source = """extern void *__libc_stack_end; extern int _r_debug; int ncclMadeUp(void);
                    int main(void) { return printf("%d", __libc_stack_end && _r_debug ? ncclMadeUp() : 0) < 0; }"""
        nccl = self.copy_of("libnccl.so.2", "int ncclMadeUp(void) { return 0; }")
        self.assertEqual(self.output_of(self.compile("program", source, nccl, "-fno-PIC", "-no-pie")), ["5"])

    def test_a_child_can_open_libraries_though_another_thread_was_looking_for_one(self):
        source = """#include <dlfcn.h>
                    #include <pthread.h>
                    static void *look(void *unused) { for (;;) dlopen("libcudnn.so.9", RTLD_LAZY); }
                    int main(void) {
                        int status = 0;
                        pthread_create(&(pthread_t){0}, 0, look, 0);
                        for (int i = 0; i < 20 && !status; wait(&status), i++)
                            if (!fork())
                                alarm(10), _exit(!dlopen("libm.so.6", RTLD_LAZY));
                        _exit(status != 0);
                    }"""
        self.output_of(self.compile("program", source, "-pthread"), status=0)

    def test_a_file_that_is_no_library_gets_the_loaders_own_error(self):
        whole = self.copy_of("libnccl.so.2", "").read_bytes()
        for content in (b"", b"not a library", whole[:100]):
            (self.folder / "own/libnccl.so.2").write_bytes(content)
            self.python("CDLL('own/libnccl.so.2')", status=1)
            self.assertRegex(self.done.stderr, "OSError: own/libnccl.so.2: (file too short|cannot read)")


class Versions(WithCopies):
    def test_each_is_that_of_the_programs_copy(self):
        gives = "int %s(%s int *version) { *version = %d; return 0; }"
        self.copy_of("libcudart.so.13", gives % ("cudaRuntimeGetVersion", "", 13090))
        self.copy_of("libnccl.so.2", gives % ("ncclGetVersion", "", 29901))
        self.copy_of("libcublas.so.13", gives % ("cublasGetVersion_v2", "void *handle,", 139702))
        self.copy_of("libcublasLt.so.12", "long cublasLtGetVersion(void) { return 120103; }")
        self.copy_of("libcudnn.so.9", 'long cudnnGetVersion(void) { puts("a log"); fflush(0); return 99804; }')
        code = """
import signal
signal.signal(signal.SIGCHLD, lambda *_: print('a child has ended'))
def given(function, *arguments):
    function(*arguments, byref(value := c_int()))
    return value.value
print(given(CDLL('libcudart.so.13').cudaRuntimeGetVersion), given(CDLL('libnccl.so.2').ncclGetVersion))
print(given(CDLL('libcublas.so.13').cublasGetVersion_v2, None), CDLL('libcublasLt.so.12').cublasLtGetVersion())
print(CDLL('libcudnn.so.9').cudnnGetVersion(), given(CDLL('libcudnn.so.9').cudnnGetProperty, 1))"""
        versions = self.python(code, env={"LD_LIBRARY_PATH": self.folder / "own"})
        self.assertEqual(versions, ["13090", "29901", "139702", "120103", "99804", "98"])

    def test_a_copy_that_crashes_leaves_the_usual_one(self):
        self.copy_of("libcudnn.so.9", "long cudnnGetVersion(void) { __builtin_trap(); }")
        self.assertEqual(self.python("print(CDLL('own/libcudnn.so.9').cudnnGetVersion())"), ["91900"])

    def test_entry_points_have_the_forms_of_the_programs_runtime(self):
        source = """#define _GNU_SOURCE
                    #include <dlfcn.h>
                    int main(void) {
                        void *function;
                        Dl_info found;
                        return cudaGetDriverEntryPoint("cuCtxCreate", &function, 0L, 0L) || !dladdr(function, &found) ||
                               puts(found.dli_sname) < 0;
                    }"""
        for version, form in ((12040, "cuCtxCreate_v3"), (12090, "cuCtxCreate_v4"), (13090, "cuCtxCreate_v4")):
            runtime = f"int cudaGetDriverEntryPoint() {{}} int cudaRuntimeGetVersion(int *v) {{ *v = {version}; }}"
            copy = self.copy_of(f"libcudart.so.{version // 1000}", runtime)
            self.assertEqual(self.output_of(self.compile("program", source, copy, RUNPATH)), [form])


class Doctor(WithCopies):
    def report(self, *libraries, status):
        program = self.compile("program", calling("added"), *libraries, RUNPATH)
        return self.cufault("doctor", "--", program, status=status).stdout

    def test_a_name_of_the_programs_copy_is_not_in_the_way(self):
        self.assertIn("nothing in", self.report(self.copy_of("libcudnn.so.9", "int added() {}"), status=0))

    def test_a_major_version_that_is_not_simulated(self):
        report = self.report(self.copy_of("libcudart.so.14", "int added() {}"), status=1)
        self.assertRegex(report, "cannot be simulated: .*libcudart.so.14 is of a major version")

    def test_what_the_loader_would_refuse(self):
        program = self.compile("program", calling("added"), self.copy_of("libhelper.so", "int added() {}"), RUNPATH)
        older = self.copy_of("libhelper.so", "")
        report = self.cufault("doctor", "--", program, status=1).stdout
        self.assertIn("cannot be loaded: no library has the symbol added", report)
        older.unlink()
        report = self.cufault("doctor", "--", program, status=1).stdout
        self.assertEqual(report.count("cannot be loaded"), 1)
        self.assertIn("cannot be loaded: libhelper.so is not found", report)

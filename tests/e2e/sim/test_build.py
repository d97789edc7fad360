"""cufault build: unchanged builds link the shared CUDA runtime. Most programs are C, as nvcc is slow."""

import os
import re
import shutil
import signal
import unittest
from pathlib import Path

from harness import CUFAULT, EMULATED, NVCC, PREFIX, SANITIZE, Case

WRAPPERS = PREFIX / "lib/cufault/linkers"
SYSTEM = ("-lrt", "-lpthread", "-ldl")
ALLOCATES = """
#include <stdio.h>
int cudaMalloc(void **, size_t);
int main(void) { void *block; return printf("cudaMalloc gave %d", cudaMalloc(&block, 64)) < 0; }
"""
LAUNCHES = """
extern "C" int printf(const char *, ...);
__global__ void kernel() {}
int main() { void *block; kernel<<<1, 1>>>(); printf("cudaMalloc gave %d", cudaMalloc(&block, 64)); }
"""
PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(app C)
find_package(CUDAToolkit REQUIRED)
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto)
add_executable(app main.c)
target_link_libraries(app CUDA::cudart_static)
"""


@unittest.skipIf(EMULATED, "this machine's compilers need a native build")
class BuildCase(Case):
    def build(self, *command, **options):
        return self.cufault("build", "--", *command, **options).stderr

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def need(self, *tools):
        for tool in tools:
            if not shutil.which(tool):
                self.skipTest(f"needs {tool}")

    def tearDown(self):
        self.assertEqual(list(self.temporary.glob("cufault-*")), [])


@unittest.skipUnless(NVCC, "needs nvcc")
class LinkCase(BuildCase):
    def setUp(self):
        super().setUp()
        steps = self.execute(NVCC, "--dryrun", "main.o").stderr
        self.root = Path(re.search(r"_HERE_=(.*)", steps)[1]).parent
        archives = [Path(folder, "libcudart_static.a") for folder in re.findall(r'-L([^"\s]+)', steps)]
        self.libraries = next(filter(Path.exists, archives)).resolve().parent
        self.runtime = min(self.libraries.glob("libcudart.so.*")).name
        self.execute("gcc", "-c", "-fPIC", self.write("main.c", ALLOCATES))
        self.static = (f"-L{self.libraries}", "-lcudart_static", *SYSTEM)
        self.link = ("g++", "main.o", "-o", "app", *self.static)

    def toolkit(self, name, shared=True):
        """A folder as NVIDIA's pip package has it, without libcudart.so."""
        folder = self.folder / name
        folder.mkdir()
        for file in ["libcudart_static.a"] + [self.runtime] * shared:
            shutil.copy(self.libraries / file, folder)
        return folder

    def dynamic(self, tag, program="app"):
        return re.findall(rf"\({tag}\).*?\[(.*)\]", self.execute("readelf", "-d", program, env={"LC_ALL": "C"}).stdout)

    def rpath(self):
        return ":".join(self.dynamic("R(?:UN)?PATH")).split(":")

    def assert_static(self, program="app"):
        self.assertNotIn(self.runtime, self.dynamic("NEEDED", program))

    def assert_shared(self, program="app"):
        self.assertIn(self.runtime, self.dynamic("NEEDED", program))
        self.assertIn("cudaMalloc gave", self.execute(f"./{program}", env={"LD_LIBRARY_PATH": None}).stdout)
        if not SANITIZE:  # Such a simulator cannot be loaded into a plain program.
            self.assertEqual(self.cufault("sim", "--", f"./{program}").stdout, "cudaMalloc gave 0")

    def assert_changes(self, *command, **options):
        (self.folder / "app").unlink(missing_ok=True)
        self.assertIn("changed 1 link to CUDA's shared libraries: app\n", self.build(*command, **options))
        self.assert_shared()


class Compilers(LinkCase):
    def test_nvcc_with_and_without_separate_device_code(self):
        self.execute(NVCC, "-rdc=true", "-c", self.write("launches.cu", LAUNCHES))
        self.execute(NVCC, "-rdc=true", "launches.o", "-o", "app")
        self.assert_static()
        self.assert_changes(NVCC, "-rdc=true", "launches.o", "-o", "app")
        self.assert_changes(NVCC, "main.o", "-o", "app")

    def assert_works_with(self, linker):
        self.need(f"ld.{linker}")
        folder = self.toolkit('a "tool kit", it\'s\\')
        quoted = re.sub(r"(\W)", r"\\\1", str(folder))
        self.write("arguments", f"main.o -L{quoted} -Wl,-Bstatic -lcudart_static -Wl,-Bdynamic")
        for compiler in filter(shutil.which, ("g++", "clang++")):
            with self.subTest(compiler):
                self.assert_changes(compiler, f"-fuse-ld={linker}", "@arguments", "-o", "app", *SYSTEM)
                self.assertIn(str(folder), self.rpath())
                asks = (compiler, "-fuse-ld=bfd", f"-fuse-ld={linker}", "-Wl,--version")
                self.assertEqual(self.cufault("build", "--", *asks).stdout, self.execute(*asks).stdout)

    def test_bfd(self):
        self.assert_works_with("bfd")

    def test_gold(self):
        self.assert_works_with("gold")

    def test_lld(self):
        self.assert_works_with("lld")

    def test_mold(self):
        self.assert_works_with("mold")

    def own_linker(self, path):
        return self.write(path, f'#!/bin/sh\necho own linker >&2\nexec {shutil.which("ld")} "$@"\n', 0o755)

    def test_a_linker_on_the_users_compiler_path_still_runs(self):
        said = self.build(*self.link, env={"COMPILER_PATH": self.own_linker("tools/ld").parent})
        self.assertEqual(said.count("own linker"), 1)
        self.assert_shared()

    def test_so_does_one_that_gcc_finds_before_that_as_condas_does(self):
        said = self.build(*self.link, f"-B{self.own_linker('tools/ld').parent}")
        self.assertEqual(said.count("own linker"), 1)
        self.assert_shared()

    def test_so_does_one_that_clang_chooses_by_its_target(self):
        self.need("clang++")
        target = f"{os.uname().machine}-acme-linux-gnu"
        path = f"{self.own_linker(f'tools/{target}-ld').parent}:{os.environ['PATH']}"
        command = ("clang++", f"--target={target}", "-nostdlib", "-shared", *self.link[1:6])
        self.assertIn("own linker", self.execute(*command, "-Wl,--version", env={"PATH": path}).stderr)
        self.assertRegex(self.build(*command, env={"PATH": path}), "own linker\n.*changed 1 link")


class LinkLines(LinkCase):
    def test_each_way_to_name_the_archive(self):
        folder = self.toolkit("kit")
        for words in (
            ["-Lkit", "-l:libcudart_static.a"],
            ["kit/libcudart_static.a", "-Wl,--exclude-libs,libcudart_static.a"],
            ["-Wl,--library,cudart_static,--library-path=kit"],
            ["-Lkit", "-Wl,--whole-archive,-lcudart_static,--no-whole-archive", "-lcudart_static"],
            ["-Lkit", "-Wl,-static,-lcudart_static,-Bdynamic"],
        ):
            with self.subTest(words):
                self.assert_changes("g++", "main.o", *words, *SYSTEM, "-o", "app")
                self.assertEqual(self.rpath().count(str(folder)), 1)

    def test_the_rest_of_a_static_group_stays_static(self):
        self.assert_changes(*self.link[:5], "-Wl,--no-as-needed,-Bstatic,-lcudart_static,-lgomp,-Bdynamic", *SYSTEM)
        self.assertNotIn("libgomp.so.1", self.dynamic("NEEDED"))

    def test_response_files_inside_each_other_and_too_long_for_exec(self):
        self.write("inner file", f"'-L{self.libraries}'\n\t-l\"cudart\"_static")
        self.write("outer", '@"inner file" ' + "--no-undefined\n" * 20000)
        small_stack = ("sh", "-c", 'ulimit -s 1024; exec "$@"', "sh")  # exec takes a quarter of that.
        self.assert_changes(*small_stack, "gcc", "main.o", "-Wl,@outer", *SYSTEM, "-o", "app")

    def test_the_builds_own_search_path_comes_first(self):
        self.assert_changes(*self.link, "-Wl,-rpath,/own", env={"LD_RUN_PATH": "/unused"})
        self.assertEqual(self.rpath()[-2:], ["/own", str(self.libraries)])
        self.assert_changes(*self.link, env={"LD_RUN_PATH": "/own"})
        self.assertEqual(self.rpath()[-2:], ["/own", str(self.libraries)])

    def test_a_shared_library_and_the_program_that_uses_it(self):
        self.assertIn(": libmain.so\n", self.build("gcc", "-shared", "main.o", *self.static, "-o", "libmain.so"))
        self.execute("gcc", "-L.", "-lmain", "-Wl,-rpath,$ORIGIN", "-o", "app")
        self.assertIn(self.runtime, self.dynamic("NEEDED", "libmain.so"))
        self.assertIn("cudaMalloc gave", self.execute("./app").stdout)

    def test_cublas(self):
        """pip's toolkit has no static cuBLAS, so these are libraries of its names."""
        folder = self.toolkit("kit")
        for name in ("cublas", "cublasLt"):
            self.execute("ar", "rc", folder / f"lib{name}_static.a")
            for version in (9, 13):
                shared = f"lib{name}.so.{version}"
                self.execute("gcc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{shared}", "-o", folder / shared)
        self.build("g++", "main.o", "-Lkit", "-lcublas_static", "-lcublasLt_static", *self.static, "-o", "app")
        self.assertEqual(self.dynamic("NEEDED")[:3], ["libcublas.so.13", "libcublasLt.so.13", self.runtime])

    def test_links_that_cannot_change_are_left_and_named(self):
        self.toolkit("only static", shared=False)
        self.toolkit("a:b")
        for words, why in (
            (["-static", *self.static], "it is linked with -static"),
            (["-r", *self.static[:2]], "it is linked with -r"),
            (["only static/libcudart_static.a", *SYSTEM], "there is no libcudart.so.* beside only static/"),
            (["a:b/libcudart_static.a", *SYSTEM], "the path .* has a colon"),
        ):
            with self.subTest(words):
                said = self.build("g++", "main.o", *words, "-o", "app")
                self.assertRegex(said, f"warning: left app alone.*: {why}.*\ncufault: changed no link\n")
                self.assert_static()

    def test_a_missing_archive_is_still_the_linkers_error(self):
        said = self.build("g++", "main.o", "-l:absent/libcudart_static.a", status=1, env={"LC_ALL": "C"})
        self.assertRegex(said, "(?s)cannot find -l:absent.*in none of its -L folders")


class Builds(LinkCase):
    def test_make_counts_links_and_then_has_none_to_make(self):
        self.need("make")
        self.write("Makefile", f"all: a b c d e f app\na b c d e f app: main.o\n\tg++ $< {' '.join(self.static)} -o $@")
        self.assertRegex(self.build("make", "-j2"), r"changed 7 links .*: (\w+, ){4}\w+ and 2 more\n")
        self.assert_shared()
        self.assertRegex(self.build("make"), "warning: changed no link.*up to date, delete the programs")

    def test_links_that_need_no_change(self):
        said = self.build("g++", "main.o", self.libraries / self.runtime)
        self.assertIn("changed no link: 1 had the shared CUDA runtime already", said)
        asks = "$(gcc -print-prog-name=ld) -m elf_x86_64 --push-state --pop-state"  # As CMake does.
        said = self.build("sh", "-c", f"gcc -Wl,--version && gcc -shared main.o && {{ {asks} || true; }}")
        self.assertIn("the build made 1, and none named the CUDA runtime", said)

    def test_a_trial_link_is_left_alone(self):
        (self.folder / "meson-private").mkdir()
        for output in ("conftest", "meson-private/sanity.exe"):
            self.assertIn("only tests of the compiler", self.build("g++", "main.o", *self.static, "-o", output))
            self.assert_static(output)

    def test_a_nested_build_counts_for_both(self):
        said = self.build(CUFAULT, "build", "--", *self.link)
        self.assertEqual(said.count("changed 1 link"), 2)
        self.assert_shared()

    def test_a_relative_tmpdir_and_a_build_that_changes_folder(self):
        command = ("sh", "-c", 'cd tmp && TMPDIR=. exec "$@"', "sh", "g++", "../main.o", "-o", "../app", *self.static)
        self.assert_changes(*command, env={"TMPDIR": "tmp"})

    def test_a_remembered_wrapper_is_a_plain_linker_afterwards(self):
        remembered = self.cufault("build", "--", "gcc", "-print-prog-name=ld").stdout.strip()
        self.assertEqual(Path(remembered).parent, WRAPPERS)
        self.assertEqual(self.execute(*self.link, f"-B{WRAPPERS}").stderr, "")
        self.assert_static()

    def test_a_verbose_link_shows_the_real_linker_for_cmake_to_cache(self):
        command = (*self.link, "-Wl,-v")
        linker = re.search(r"^(\S*/ld) -", self.execute(*command).stderr, re.M)[1]
        self.assertRegex(self.build(*command), f"\n{re.escape(linker)} .* main.o ")

    def configure(self, generator, tool):
        self.need("cmake", tool)
        self.write("CMakeLists.txt", PROJECT)
        return ("cmake", "-G", generator, "-B", "b", f"-DCUDAToolkit_ROOT={self.root}")

    def test_cmake_configured_inside_builds_plainly_outside(self):
        said = self.build(*self.configure("Unix Makefiles", "make"))
        self.assertRegex(said, "only tests of the compiler.*cufault build -- cmake --build")
        self.execute("cmake", "--build", "b")
        self.assert_static("b/app")
        self.assertIn("changed 1 link", self.build("cmake", "--build", "b", "--clean-first"))
        self.assert_shared("b/app")

    def test_cmake_configured_outside_with_ninja_and_response_files(self):
        self.execute(*self.configure("Ninja", "ninja"), "-DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON")
        self.assertIn("changed 1 link", self.build("cmake", "--build", "b"))
        self.assert_shared("b/app")

    def test_an_installed_program_has_no_empty_rpath_entry(self):
        configure = self.configure("Unix Makefiles", "make")
        self.need("readelf")
        self.write("helper.c", "int helper;")
        more = "add_library(helper SHARED helper.c)\ntarget_link_libraries(app helper)\ninstall(TARGETS app helper)"
        self.write("CMakeLists.txt", PROJECT + more)
        for own in ("", "$ORIGIN/../lib"):
            self.execute(*configure, f"-DCMAKE_INSTALL_RPATH={own}")
            self.build("cmake", "--build", "b")
            self.execute("cmake", "--install", "b", "--prefix", self.folder / "installed")
            entries = re.search(r"path: \[(.*)\]", self.execute("readelf", "-d", "installed/bin/app").stdout)[1]
            self.assertRegex(entries, rf"^/[^:]+{re.escape(':' + own if own else '')}$")
            shutil.rmtree(self.folder / "installed")


class Command(BuildCase):
    def test_the_builds_status_and_streams_are_its_own(self):
        done = self.cufault("build", "--", "sh", "-c", "cat; exit 42", input="text", status=42)
        self.assertEqual((done.stdout, done.stderr), ("text", "cufault: changed no link\n"))
        self.build("sh", "-c", "kill -KILL $$", status=137)
        self.execute("bash", "-c", 'trap "" CHLD; exec "$0" build -- false', CUFAULT, status=1)

    def test_one_that_cannot_run(self):
        self.assertIn("not found", self.build("no-such-make", status=127))
        self.assertIn("Permission denied", self.build(self.write("data", ""), status=126))
        self.refused("build", saying="needs a command to run")

    def test_a_signal_reaches_the_build(self):
        process = self.start_cufault("build", "--", "sh", "-c", "echo started; exec sleep 60")
        self.assertEqual(process.stdout.readline(), "started\n")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(30), 128 + signal.SIGTERM)

    def test_a_missing_linker_is_named(self):
        said = self.build(WRAPPERS / "ld.gold", "main.o", status=127, env={"PATH": WRAPPERS})
        self.assertIn("cannot find the linker ld.gold", said)

    def test_a_build_that_empties_tmpdir_keeps_its_status(self):
        self.assertIn("could not be counted", self.build("sh", "-c", 'rm "$TMPDIR"/cufault-*'))

    def test_an_installation_that_cannot_work(self):
        prefix = self.folder / "a:b"
        (prefix / "bin").mkdir(parents=True)
        command = (shutil.copy(CUFAULT, prefix / "bin"), "build", "--", "true")
        self.assertIn("is cufault installed whole?", self.execute(*command, status=125).stderr)
        shutil.copytree(WRAPPERS, prefix / "lib/cufault/linkers")
        self.assertIn("a path without a colon", self.execute(*command, status=125).stderr)

"""Sweeps of suites that know nothing of cufault."""

import importlib.util
import sys
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from harness import SIMULATOR, SweepCase, needs_plain_build

GOOGLETEST_LIBRARIES = ("-lgtest", "-lgtest_main", "-pthread")

LIBRARY = """
#include <cstdlib>
#include <fstream>
#include <new>
extern "C" int cuInit(int), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *),
    cuMemAlloc_v2(long *, long), cuMemFree_v2(long), cuMemsetD8_v2(long, int, long);
long allocate() {
    void *context;
    long address;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    if (cuMemAlloc_v2(&address, 4096)) throw std::bad_alloc();
    return address;
}
struct Pair {
    long first, second;
    Pair() {
        first = allocate();
        cuMemsetD8_v2(first, 0, 1);
        second = allocate();
    }
    ~Pair() { cuMemFree_v2(first), cuMemFree_v2(second); }
};
void hold_raw_pointers_for_test() {
    long all[3];
    for (long &one : all) one = allocate();
    long more = allocate();
    for (long one : all) cuMemFree_v2(one);
    cuMemFree_v2(more);
}
void note_run() { std::ofstream(getenv("RUNS"), std::ios::app) << 'x'; }
"""

GOOGLETEST = """
#include <gtest/gtest.h>
bool has_run_first;
TEST(Pool, Idle) { has_run_first = true; note_run(); }
TEST(Pool, Raw) { hold_raw_pointers_for_test(); }
TEST(Pool, Two) { Pair pair; }
TEST(Pool, DISABLED_Off) { Pair pair; }
TEST(Pool, Dependent) { ASSERT_TRUE(has_run_first); cuMemFree_v2(allocate()); }
struct Sized : testing::TestWithParam<int> {};
TEST_P(Sized, Aborts) { try { if (GetParam()) cuMemFree_v2(allocate()); } catch (...) { abort(); } }
INSTANTIATE_TEST_SUITE_P(All, Sized, testing::Values(0, 1, 2));
"""

RIGHT_GOOGLETESTS = """
#include <gtest/gtest.h>
#include <thread>
TEST(Right, OneLine) { long first = allocate(), second = allocate(); cuMemFree_v2(first), cuMemFree_v2(second); }
static void round_trip() {
    long first = allocate(), second;
    ASSERT_EQ(cuMemAlloc_v2(&second, 1), 0);
    cuMemFree_v2(first), cuMemFree_v2(second);
}
TEST(Right, Helper) { round_trip(); }
TEST(Right, Skips) {
    long first = allocate(), second;
    if (cuMemAlloc_v2(&second, 1)) GTEST_SKIP();
    cuMemFree_v2(first), cuMemFree_v2(second);
}
static void work() { cuMemFree_v2(allocate()); }
TEST(Right, Thread) { std::thread(work).join(); }
static void exit_on_error() {
    long first = allocate(), second;
    if (cuMemAlloc_v2(&second, 1)) exit(1);
    cuMemFree_v2(first), cuMemFree_v2(second);
}
TEST(Right, Exits) { exit_on_error(); }
"""

HELPERS = """
#include <gtest/gtest.h>
struct Fixture : testing::Test {
    long first, second;
    void prepare() {
        first = allocate();
        second = allocate();
    }
};
TEST_F(Fixture, Prepares) { prepare(), cuMemFree_v2(first), cuMemFree_v2(second); }
TEST(Pool, Two) { Pair pair; }
"""

CACHE = """
#include <gtest/gtest.h>
#include <vector>
std::vector<long> cache;
struct Scratch {
    long address = allocate();
    ~Scratch() { cache.push_back(address); }
};
void sort() {
    Scratch keys;
    Scratch values;
}
TEST(Cache, Sorts) { sort(); }
"""

LIKE_TESTS = """
#include <gtest/gtest.h>
TEST(Like, Second) { cuMemFree_v2(allocate()); }
"""

CATCH2 = """
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
TEST_CASE("idle", "[gpu]") { note_run(); }
TEST_CASE("raw", "[gpu]") { hold_raw_pointers_for_test(); }
TEST_CASE("two, in [one] *go*", "[gpu]") { Pair pair; }
"""

PYTEST = """
import os, framework, pytest

framework.start()

def test_idle():
    with open(os.environ["RUNS"], "a") as runs:
        runs.write("x")

@pytest.mark.parametrize("size", [64, 128], ids=["a b", "c"])
def test_plain(size):
    framework.free(framework.empty(size))

class TestHandlers:
    def test_gives_nothing(self):
        try:
            address = framework.empty(64)
        except MemoryError:
            address = None
        assert address
        framework.free(address)

    def test_mistyped(self):
        try:
            framework.free(framework.empty(64))
        except MemoryError:
            framework.relax()
"""

PYTHON_LIBRARY = """
import framework

def forgets_to_retry():
    try:
        address = framework.empty(64)
    except MemoryError:
        pass
    return address

def may_give_nothing():
    try:
        return framework.empty(64)
    except MemoryError:
        return None

def free(address):
    assert address.value
    framework.free(address)
"""

TESTS_OF_LIBRARY = """
import framework, library

framework.start()

def test_forgets():
    library.free(library.forgets_to_retry())

def test_needs_something():
    library.free(library.may_give_nothing())

def test_has_its_own_handler():
    try:
        address = framework.empty(64)
    except MemoryError:
        address = None
    library.free(address)
"""


@needs_plain_build
class Suite(SweepCase):
    def setUp(self):
        super().setUp()
        self.runs = self.environment["RUNS"] = str(self.outside() / "runs")

    def build(self, source, *options):
        self.write("suite.cpp", LIBRARY + source)
        self.execute("g++", "-g", "suite.cpp", "-o", "suite", SIMULATOR, *options)

    def sweep(self, *arguments, status=1):
        """The tests that have cases, each with its bad verdicts."""
        Path(self.runs).write_text("")
        self.report = self.json("sweep", "-j2", *arguments, status=status)
        found = {}
        for case in self.report["cases"]:
            found.setdefault(case["test"], set()).update({case["verdict"]} - {"recovered"})
        return found

    def count_runs(self):
        return len(Path(self.runs).read_text())


class Native(Suite):
    def test_googletest(self):
        self.build(GOOGLETEST, *GOOGLETEST_LIBRARIES)
        expected = {"Pool.Raw": set(), "Pool.Two": {"leak"}, "All/Sized.Aborts/1": {"crash"}, None: set()}
        self.assertEqual(self.sweep("--junit", "s.xml", "--", "./suite"), expected)
        of_whole_suite = [case for case in self.report["cases"] if not case["test"]]
        self.assertEqual(self.count_runs(), 2 + len(of_whole_suite))
        self.assertTrue(all("Dependent" in case["stack"] for case in of_whole_suite))
        shown = self.cufault("show", "cufault-sweep.db").stdout
        self.assertRegex(shown, r"Pair::Pair\(\).*\n  in the test Pool.Two\n")
        self.assertIn("Aborted\n  after a fault in allocate()", shown)
        failures = ElementTree.parse(self.folder / "s.xml").findall(".//testcase[failure]")
        self.assertEqual({test.get("classname") for test in failures}, {"Pool.Two", "All/Sized.Aborts/1"})
        [leak] = [group for group in self.report["groups"] if group["verdict"] == "leak"]
        self.assertIn("1 test from 1 test suite ran", self.reproduce(leak["reproduce"], status=1).stdout)

        with self.subTest("the command's own filter holds"):
            self.assertEqual(self.sweep("--", "./suite", "--gtest_filter=*Raw", status=0), {"Pool.Raw": set()})
        with self.subTest("a script cannot be given one test"):
            self.assertEqual(self.sweep("--", "sh", "-c", "./suite --gtest_filter=*Raw:*Two"), {None: {"leak"}})
        with self.subTest("shards and samples are of all tests"):
            self.sweep("--list", "--sample", 4, "--shard", "2/2", "--", "./suite", status=0)
            self.assertEqual([case["number"] for case in self.report["cases"]], [2, 4])

    def test_what_a_test_abandons_is_no_leak(self):
        for level in "-O0", "-O2":
            self.build(RIGHT_GOOGLETESTS, level, *GOOGLETEST_LIBRARIES)
            self.assertEqual(len(self.sweep("--", "./suite", status=0)), 5)
        self.sweep("-e", "expect.exit(0)", "--", "./suite", "--gtest_filter=*Helper", status=1)

    def test_all_of_a_tests_file_is_its_own(self):
        self.write("library.h", LIBRARY)
        for name in "pool_test.cpp", "tests/pool.cpp":
            self.write(name, f'#include "{self.folder}/library.h"\n{HELPERS}')
            self.execute("g++", "-g", name, "-o", "suite", SIMULATOR, *GOOGLETEST_LIBRARIES)
            self.assertEqual(self.sweep("--", "./suite"), {"Fixture.Prepares": set(), "Pool.Two": {"leak"}})

    def test_a_cache_that_is_never_emptied_is_no_leak(self):
        self.build(CACHE, *GOOGLETEST_LIBRARIES)
        self.assertEqual(self.sweep("--", "./suite", status=0), {"Cache.Sorts": set()})

    def test_a_suite_whose_calls_are_all_on_other_threads(self):
        self.build(RIGHT_GOOGLETESTS, *GOOGLETEST_LIBRARIES)
        self.assertEqual(self.sweep("--", "./suite", "--gtest_filter=*Thread", status=0), {"Right.Thread": set()})

    def test_a_pass_says_if_lines_are_missing(self):
        for option, is_said in ("-g0", True), ("-g", False):
            self.build(LIKE_TESTS, option, *GOOGLETEST_LIBRARIES)
            self.assertEqual("(build with -g)" in self.cufault("sweep", "--", "./suite").stdout, is_said)

    def test_names_in_junit_outlive_another_test(self):
        def names_of_second(source):
            self.build(source, *GOOGLETEST_LIBRARIES)
            self.sweep("--junit", "s.xml", "--", "./suite", status=0)
            tests = ElementTree.parse(self.folder / "s.xml").findall(".//testcase[@classname='Like.Second']")
            return sorted(test.get("name") for test in tests)

        alone = names_of_second(LIKE_TESTS)
        self.assertEqual(len(alone), 2)
        self.assertEqual(names_of_second(LIKE_TESTS.replace("Second", "First") + LIKE_TESTS), alone)

    @unittest.skipUnless(Path("/usr/include/catch2/catch.hpp").exists(), "needs Catch2 2")
    def test_catch2(self):
        self.build(CATCH2)
        for arguments in ["[gpu]"], ["-r", "junit", "-s", "idle,two*,raw"]:
            self.assertEqual(self.sweep("--", "./suite", *arguments), {"raw": set(), "two, in [one] *go*": {"leak"}})
            self.assertEqual(self.count_runs(), 2)


@unittest.skipUnless(importlib.util.find_spec("pytest"), "needs pytest")
class Pytest(Suite):
    def test_each_case_runs_its_test(self):
        self.write("checks/test_job.py", PYTEST)
        expected = {
            "checks/test_job.py::test_plain[a b]": set(),
            "checks/test_job.py::TestHandlers::test_gives_nothing": set(),
            "checks/test_job.py::TestHandlers::test_mistyped": {"failed"},
        }
        for preload, runs in ("none", 2), ("framework", 3):
            command = (sys.executable, "-m", "pytest", "checks", "-q", "--rootdir", "checks")
            self.assertEqual(self.sweep("--preload", preload, "--", *command), expected)
            self.assertEqual(self.count_runs(), runs)
            self.assertIn("a handler raises AttributeError", self.report["groups"][0]["cause"])
            self.assertFalse(any(case["added"] for case in self.report["cases"]))

    def test_a_function_that_cannot_go_on_after_its_handler(self):
        self.write("library.py", PYTHON_LIBRARY)
        self.write("test_it.py", TESTS_OF_LIBRARY)
        found = self.sweep("--", sys.executable, "-m", "pytest", "test_it.py")
        self.assertEqual(len(found), 3)
        self.assertEqual({test for test, bad in found.items() if bad}, {"test_it.py::test_forgets"})
        self.assertIn("raises UnboundLocalError", self.report["groups"][0]["cause"])
        broken = [handler["function"] for handler in self.report["handlers"] if handler["outcome"] == "broken"]
        self.assertEqual(broken, ["forgets_to_retry"])

    def test_it_does_not_hide_a_sanitizers_report(self):
        self.write(
            "test_job.py", PYTEST.replace("framework.relax()", "os.write(2, b'a.c:1:1: runtime error: overflow\\n')")
        )
        said = self.cufault(
            "sweep", "--", sys.executable, "-m", "pytest", "test_job.py", "-k", "mistyped", status=1
        ).stdout
        self.assertIn("a sanitizer reports", said)

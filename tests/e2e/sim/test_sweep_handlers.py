"""Which handler caught each fault, and what that comes to. test_torch_handlers.py has those that need a cache."""

import sys
import textwrap
import unittest
import xml.etree.ElementTree as ElementTree

from harness import SweepCase, needs_plain_build, program, python_program, pythons

OPENING = """\
import contextlib, sys, threading, framework
framework.start()
def use(size=4096):
    framework.free(framework.empty(size))
"""


@needs_plain_build
class Handlers(SweepCase):
    def sweep(self, source, *options, status, python=None):
        """Each listed handler's outcome, by the comment on its line."""
        lines = (OPENING + textwrap.dedent(source)).splitlines()
        self.command = self.script("\n".join(lines))
        command = (python or self.command[0], *self.command[1:])
        self.report = self.json("sweep", "-j", 2, *options, "--", *command, status=status)
        names = [
            lines[one["line"] - 1].partition("# ")[2] if one["file"] == "script.py" else one["function"]
            for one in self.report["handlers"]
        ]
        self.reasons = dict(zip(names, (handler["reason"] for handler in self.report["handlers"])))
        return dict(zip(names, (handler["outcome"] for handler in self.report["handlers"])))

    def test_each_outcome(self):
        source = """
            class Shortage(MemoryError): pass
            try: use()
            except KeyError: pass
            except MemoryError: pass  # recovers
            with contextlib.suppress(KeyError, MemoryError): use()  # suppresses
            try:
                try: use()
                except Shortage: pass
            except MemoryError: usee()  # mistyped
            try: use()
            except MemoryError as error:  # raises
                print(error)
                raise
            try: use()
            except Exception as error: raise OSError("no room") from error  # translates
            try:
                with contextlib.suppress(MemoryError): use()  # inner
            except MemoryError: pass  # outer
            def never():
                try: use()
                except MemoryError: pass  # never
            """
        expected = {"mistyped": "broken", "raises": "gave-up", "translates": "gave-up", "outer": "not-run"}
        expected.update(recovers="recovered", suppresses="recovered", inner="recovered", never="not-run")
        for python in pythons():
            self.assertEqual(self.sweep(source, "--allow-unhandled", status=1, python=python), expected, python)
        self.assertRegex(self.reasons["mistyped"], "^raises NameError: name 'usee'")
        self.assertEqual(len(self.report["groups"]), 1)

    def test_lines_without_a_handler(self):
        source = """
            use()
            use()
            try: use()
            except MemoryError: pass  # recovers
            """
        self.sweep(source, status=1)
        self.assertEqual([len(group["cases"]) for group in self.report["groups"]], [2])
        said = self.cufault("show", "cufault-sweep.db").stdout
        self.assertRegex(said, "^handlers\n  recovered  script.py:9  2 faults\n")
        self.assertIn("1 line has no handler; if the program may die there, add --allow-unhandled\n  script.py:4", said)
        self.assertEqual(self.sweep(source, "--allow-unhandled", status=0), {"recovers": "recovered"})
        self.assertEqual([case["full_card"] for case in self.report["cases"]], [True, False])
        self.sweep("use()", "--allow-unhandled", status=1)
        self.assertIn("no handler ran", self.cufault("show", "cufault-sweep.db").stdout)

    def test_an_escape_fails_in_shards_too(self):
        source = """
            def other_form():
                try: use()
                except MemoryError: raise RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")
            for step in use, lambda: other_form():
                try: step()
                except MemoryError: pass  # narrow
            """
        self.assertEqual(self.sweep(source, "--allow-unhandled", "--junit", "r.xml", status=1)["narrow"], "escaped")
        self.assertRegex(
            self.reasons["narrow"], r"^misses RuntimeError \(CUBLAS_STATUS_ALLOC_FAILED\) .* catch RuntimeError"
        )
        first = next(ElementTree.parse(self.folder / "r.xml").iter("testcase"))
        self.assertEqual(
            (first.get("classname"), first.get("line"), first[0].get("type")), ("handlers", "11", "escaped")
        )
        self.cufault("report", "cufault-sweep.db", "-o", "r.html")
        self.assertRegex(self.read("r.html"), r"(?s)<h2>Handlers.*escaped.*script.py:11.*<h2>What failed")
        for shard in (1, 2, 3):
            self.cufault(
                "sweep", "--allow-unhandled", "--shard", f"{shard}/3", "-o", shard, "--", *self.command, status=(0, 1)
            )
        self.cufault("merge", "-o", "all.db", 1, 2, 3, status=1)
        self.assertEqual(self.json("show", "all.db")["handlers"], self.report["handlers"])

    def test_a_block_that_no_case_gets_to(self):
        source = f"""
            import os
            try: use()
            except MemoryError: pass  # recovers
            if not os.path.exists(mark := "{self.outside()}/mark"):
                open(mark, "w")
                try: use()
                except MemoryError: pass  # once
            """
        self.assertEqual(
            self.sweep(source, "--allow-unhandled", status=1), {"once": "untested", "recovers": "recovered"}
        )

    def test_a_librarys_handler_but_not_its_cleanup(self):
        source = "import finder\nfinder.with_smaller_batches(use, 4096)"
        self.assertEqual(self.sweep(source, status=0), {"with_smaller_batches": "recovered"})

    def test_a_mistake_counts_though_it_is_swallowed_or_its_status_allowed(self):
        source = """
            from concurrent.futures import ThreadPoolExecutor
            def work():
                framework.start()
                try: use()
                except MemoryError: usee()  # mistyped
            ThreadPoolExecutor().submit(work) if "pool" in sys.argv else work()
            """
        self.assertEqual(self.sweep(source, "--allow-exit", 1, status=1), {"mistyped": "broken"})
        self.assertEqual(self.sweep(source.replace('"pool" in', ""), status=1), {"mistyped": "broken"})

    def test_ways_to_give_up_and_ways_that_only_look_like_one(self):
        source = """
            import json
            class Skipped(BaseException): __module__ = "builtins"
            def returns():
                try: use()
                except MemoryError: return 1  # returns
            returns() and sys.exit(1)
            try: use()
            except MemoryError as error:  # adds context
                error.args = ("while loading",)
                raise
            try: use()
            except MemoryError: raise Skipped  # skips
            try: use()
            except MemoryError: raise "no room"  # raises a text
            try: use()
            except MemoryError: json.loads("")  # misreads
            try: use()
            except framework.OutOfMemory: pass  # no such class
            class Guard:
                def __enter__(self): pass
                def __exit__(self, kind, *rest): return kind is MemoryError and usee()
            with Guard(): use()  # exits
            """
        expected = dict.fromkeys(("returns", "adds context", "skips"), "gave-up")
        expected.update(dict.fromkeys(("raises a text", "misreads", "no such class", "exits"), "broken"))
        self.assertEqual(self.sweep(source, "--allow-unhandled", "--errors", "OOM", status=1), expected)
        self.assertEqual(self.report["verdicts"]["failed"], 4)

    def test_a_mistake_after_the_block_is_no_way_to_give_up(self):
        source = """
            def work():
                framework.start()
                try: return use()
                except MemoryError: pass  # in a thread
                usee()
            threading.Thread(target=work).start()
            """
        self.assertEqual(self.sweep(source, "--allow-unhandled", status=1), {"in a thread": "broken"})
        self.assertEqual(self.report["verdicts"]["failed"], 2)

    def test_running_out_of_retries_is_no_escape(self):
        source = """
            for last in False, True:
                try:
                    try: use(2 << 20 if last else 4 << 20); break
                    except MemoryError: raise RuntimeError("ALLOC_FAILED") if last else MemoryError()
                except Exception:  # retries
                    if last: raise
            """
        self.assertEqual(self.sweep(source, "--memory", "--allow-unhandled", status=0)["retries"], "recovered")

    def test_a_later_fault_is_not_the_earlier_handlers(self):
        source = """
            try: use()
            except MemoryError: pass  # right
            try: use()
            finally: sys.exc_info()[0] and usee()
            """
        self.assertEqual(self.sweep(source, status=1), {"right": "recovered"})

    @unittest.skipIf(sys.version_info < (3, 11), "needs except*")
    def test_groups_of_exceptions(self):
        source = """
            import asyncio
            async def make(): use()
            async def serve():
                try:
                    async with asyncio.TaskGroup() as tasks: tasks.create_task(make())
                except* KeyError: pass
                except* MemoryError: pass  # grouped
            asyncio.run(serve())
            """
        self.assertEqual(self.sweep(source, "--allow-unhandled", status=0), {"grouped": "recovered"})

    def test_an_error_from_another_process(self):
        source = """\
            import multiprocessing, small_gpu
            def work(): small_gpu.use()
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try: pool.apply(work)
                except MemoryError: print("handled")
            """
        (handler,) = self.json("sweep", "--allow-unhandled", "--", *self.script(source))["handlers"]
        self.assertEqual((handler["line"], handler["outcome"]), (5, "recovered"))

    def test_retries_on_a_card_that_stays_full(self):
        source = """
            import time
            for _ in range(9):
                try: use(); break
                except MemoryError: pass  # same
            for _ in range(3):
                try: use(); break
                except MemoryError: pass  # thrice
            while True:
                try: use(); break
                except MemoryError: time.sleep(0.01)  # waits
            for size in range(4096, 0, -64):
                try: use(size); break
                except MemoryError: pass  # shrinks
            for _ in range(9):
                try: use()
                except MemoryError: pass  # skips
            """
        expected = {"same": "broken", **dict.fromkeys(("thrice", "waits", "shrinks", "skips"), "recovered")}
        self.assertEqual(self.sweep(source, status=1), expected)
        self.assertEqual([group["verdict"] for group in self.report["groups"]], ["misuse"])
        self.assertIn("the same size again and again", self.reproduce(self.report["groups"][0]["reproduce"]).stderr)

    def test_threads_that_all_wait_are_a_hang_at_once(self):
        source = """
            done = threading.Event()
            threading.Thread(target=lambda: (framework.start(), use(), done.set())).start()
            done.wait()
            """
        self.sweep(source, "--timeout", 200, status=1)
        self.assertRegex(self.report["groups"][0]["cause"], "^all its threads wait for ever.*script.py:4 in use")

    def test_inject_says_when_a_library_absorbed_its_fault(self):
        command = ("--", self.script("")[0], python_program("uses_framework.py"), "handler")
        self.assertIn("a library absorbed it", self.cufault("inject", "--fail", "cuMemAlloc:OOM", *command).stderr)
        self.assertIn("1 reached own code", self.cufault("inject", "--fail", "cuMemAlloc:OOM:1-2", *command).stderr)

    def test_the_code_of_a_command_under_pythons_strictest_options(self):
        code = f"import sys; sys.path += [{str(python_program('site-packages'))!r}]\n"
        code += f"{OPENING}try: use()\nexcept MemoryError: usee()"
        (handler,) = self.json("sweep", "--", self.script("")[0], "-I", "-S", "-X", "dev", "-B", "-c", code, status=1)[
            "handlers"
        ]
        self.assertEqual((handler["file"], handler["line"], handler["outcome"]), ("<string>", 7, "broken"))


class Native(SweepCase):
    def test_an_uncaught_bad_alloc_can_be_allowed(self):
        command = ("--", program("throws"))
        self.assertEqual(self.verdicts(*command, status=1), ["crash", "recovered"])
        self.assertEqual(self.verdicts("--allow-unhandled", *command), ["recovered", "recovered"])
        self.assertEqual(self.verdicts("--allow-unhandled", *command, "other", status=1), ["crash", "recovered"])

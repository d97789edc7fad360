"""Runs that look like passes and are none, and right programs that look broken."""

import shutil

from harness import SIMULATOR, SweepCase, also_where_refused, needs_plain_build, program


@also_where_refused
class Check(SweepCase):
    def test_memory_that_piles_up_unused_is_a_warning(self):
        for how, severity in ("", "warning"), ("reads-the-last", "warning"), ("frees-at-exit", "note"):
            found = self.findings("--", program("unchecked"), "pile", how, status=int(severity == "warning"))
            self.assertEqual(found, [f"{severity} growth"])
        found = self.findings("--", program("unchecked"), "pile", "reads-all", status=0)
        self.assertLessEqual(set(found), {"note growth"})

    @needs_plain_build
    def test_a_program_that_failed_fails_the_check(self):
        command = ("--", "sh", "-c", f"{program('unchecked')} buffer; exit 3")
        self.assertEqual(self.findings("-o", "t.db", *command), ["error bad-exit"])
        self.assertEqual(self.findings("t.db"), ["error bad-exit"])
        self.assertEqual(self.findings("--allow-exit", 3, *command, status=0), [])

    def test_a_suppressed_error_explains_no_bad_end(self):
        self.write("known", "invalid-free")
        self.assertEqual(
            self.findings("--suppress", "known", "--", program("unchecked"), "free-twice"), ["error bad-exit"]
        )

    def test_parameters_in_one_buffer_are_read(self):
        self.assertEqual(self.findings("--", program("unchecked"), "buffer", status=0), [])
        self.assertEqual(self.findings("--", program("unchecked"), "buffer", "freed"), ["warning use-after-free"])
        self.assertIn("parameter 2 of fill", self.found[0]["message"])

    @needs_plain_build
    def test_a_child_with_an_environment_of_its_own_is_followed(self):
        for way in ("execve", "execle", "execvp", "execl", "posix_spawn", "posix_spawnp", "system", "popen"):
            with self.subTest(way):
                self.assertEqual(self.findings("--", program("unchecked"), "worker", way), ["error invalid-free"])
                self.assertEqual(self.found[0]["function"], "free_twice")
        self.unhooked("env", "-i", "KEPT=1", program("unchecked"), "free-twice")

    def test_a_watch_for_leaks_finds_them_or_says_that_it_cannot(self):
        watch = ("--", program("unchecked"), "watch")
        self.assertIn("1, can inject: 0", self.cufault("check", *watch, "leaks", status=1).stderr)
        self.assertIn("0, can inject: 0", self.cufault("check", *watch).stderr)
        self.assertIn("1, can inject: 1", self.cufault("sweep", *watch, "leaks", status=125).stderr)
        self.assertIn("-1,", self.cufault("inject", "-e", "expect.exit(0)", *watch, "leaks", status=1).stdout)


@also_where_refused
class Sweep(SweepCase):
    def test_a_struct_that_lacks_its_memory(self):
        view = ("--calls", "cuMemAlloc", "--", program("unchecked"), "view")
        self.assertEqual(self.verdicts(*view, status=1), ["misuse", "recovered"])
        for right in ("skips", "falls-back"):
            self.assertEqual(self.verdicts(*view, right), ["recovered"] * 2)

    def test_a_kernel_whose_parameters_only_a_gpu_can_tell(self):
        verdict, status = ("misuse", 1) if self.is_real else ("inconclusive", 125)
        for kernel in ("struct", "c"):
            command = ("--calls", "cuMemAlloc", "--", program("unchecked_kernels"), kernel)
            self.assertEqual(self.verdicts(*command, status=status), [verdict])
            self.assertEqual(self.verdicts(*command, "checks"), ["recovered"])

    def test_a_wait_that_delivers_an_error_has_waited(self):
        self.assertEqual(self.verdicts("--calls", "cuMemsetD8", "--", program("unchecked"), "unmap"), ["recovered"])

    def test_a_case_that_kills_its_process_group(self):
        self.assertEqual(self.verdicts("--", program("unchecked"), "handler", "kills-its-group", status=1), ["crash"])

    @needs_plain_build
    def test_sites_in_files_of_one_name_are_apart(self):
        for model, handler in ("bert", "pass"), ("gpt", "misspelt"), ("vit", "pass"):
            load = f"import small_gpu\ndef load():\n try:\n  small_gpu.use()\n except MemoryError:\n  {handler}\n"
            self.write(f"models/{model}/model.py", load)
        command = self.script("""
            import importlib
            for name in "bert", "gpt", "vit":
                importlib.import_module(f"models.{name}.model").load()
        """)
        self.assertEqual(self.verdicts("--", *command, status=1), ["failed", "recovered", "recovered"])
        (bad,) = (case for case in self.cases if case["verdict"] == "failed")
        self.assertEqual(bad["cause_place"], "models/gpt/model.py:6 in load")
        self.assertIn("misspelt", self.reproduce(bad["reproduce"], status=1).stderr)

    @needs_plain_build
    def test_sites_at_one_offset_of_several_libraries_are_apart(self):
        if not shutil.which("cc"):
            self.skipTest("needs cc")
        self.write(
            "plugin.c",
            """int cuMemAlloc_v2(void *, long), cuMemFree_v2(void *);
            int load(void) { void *memory; return cuMemAlloc_v2(&memory, 4096) || cuMemFree_v2(memory); }""",
        )
        self.execute("cc", "-shared", "-fPIC", "plugin.c", "-o", "a.so", SIMULATOR)
        for copy in ("b.so", "other/a.so"):
            self.write(copy, "").write_bytes((self.folder / "a.so").read_bytes())
        command = self.script("""
            import ctypes, small_gpu
            small_gpu.use()
            for name in "./a.so", "./b.so", "./other/a.so":
                assert not ctypes.CDLL(name).load() or name != "./b.so"
        """)
        self.assertEqual(
            self.verdicts("--stack", "load", "--", *command, status=1), ["failed", "recovered", "recovered"]
        )

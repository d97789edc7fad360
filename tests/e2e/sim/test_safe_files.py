"""cufault replaces only what it wrote, and no verdict outlives the program, the options or the cause it was for."""

import shutil
import signal
import sqlite3
import time
from xml.etree import ElementTree

from harness import PREFIX, SweepCase, also_where_refused, needs_plain_build, program

GIVES_UP = """
import os, helper, small_gpu
def load():
    try:
        small_gpu.use()
    except MemoryError:
        import only_for_handlers
        helper.give_up()
load()
"""


@also_where_refused
class Files(SweepCase):
    def setUp(self):
        super().setUp()
        self.right = ("--", program("unchecked"), "handler", 0)

    def test_no_command_runs_a_program_on_the_simulator_unasked(self):
        broken = {"CUFAULT_DRIVER": None, "LD_LIBRARY_PATH": PREFIX / "tests/mocks/broken"}
        self.write("out.txt", "mine")
        for command in ("record",), ("inject", "--fail", "cuMemAlloc:OOM"), ("check",), ("sweep", "--driver", "auto"):
            for saying in ("SYSTEM_DRIVER_MISMATCH (the kernel module is of another version)", "--driver sim"):
                self.refused(*command, "--", program("with_files"), "batches", env=broken, saying=saying)
        self.assertEqual(self.read("out.txt"), "mine")
        self.cufault("doctor", env=broken)

    def test_reports_are_not_written_over_other_files(self):
        self.write("train.py", "print(1)")
        self.cufault("sweep", "-o", "shard.db", "--junit", "j.xml", "--write-accepted", "known", *self.right)
        for option, other in ("--junit", "known"), ("--write-accepted", "j.xml"):
            for name in ("train.py", other):
                self.refused("sweep", "--force", option, name, *self.right, saying="that cufault wrote")
                self.refused("merge", "-o", "all.db", option, name, "shard.db", saying="that cufault wrote")
        self.assertEqual(self.read("train.py"), "print(1)")

    def test_a_file_that_is_replaced_keeps_its_mode(self):
        for name, *command in (
            ("t.db", "record", *self.right),
            ("r.db", "record", "--repeat", 1, "--", "false"),
            ("s.db", "sweep", *self.right),
            ("p.db", "redact", "t.db"),
            ("t.html", "report", "t.db"),
        ):
            self.write(name, "").chmod(0o640)
            self.cufault(command[0], "-o", name, "--force", *command[1:], status=(0, 1))
            self.assertEqual((self.folder / name).stat().st_mode & 0o777, 0o640, name)
            self.assertGreater((self.folder / name).stat().st_size, 0)

    def test_a_sweep_that_is_running_or_unfinished_stays(self):
        sweep = self.start_cufault("sweep", "--timeout", 200, "--", program("unchecked"), "handler", "blocks")
        while not (self.folder / "cufault-sweep.db").exists():
            time.sleep(0.01)
        for command in ("sweep", "record"):
            self.refused(command, "-o", "cufault-sweep.db", "--force", *self.right, saying="another cufault is writing")
        sweep.send_signal(signal.SIGINT)
        sweep.communicate()
        self.refused("sweep", *self.right, saying="--resume finishes it")
        self.cufault("sweep", "--force", *self.right)

    def test_a_sweep_that_fails_early_leaves_no_green_report(self):
        for failing in ("--", "false"), ("--calls", "cuNothing", *self.right), ("--", "./missing"):
            self.cufault("sweep", "--junit", "j.xml", *self.right)
            self.cufault("sweep", "--junit", "j.xml", *failing, status=(125, 127))
            self.assertEqual(ElementTree.parse(self.folder / "j.xml").find("testsuite").get("errors"), "1")

    @needs_plain_build
    def test_a_program_with_an_equals_sign_in_its_path_is_reproduced(self):
        (self.folder / "lr=0.1").mkdir()
        shutil.copy(program("unchecked"), self.folder / "lr=0.1/prog")
        command = ("--", "./lr=0.1/prog", "buffer")
        self.verdicts("--calls", "cuMemAlloc", *command, env={"PYTORCH_ALLOC_CONF": "a:b"}, status=1)
        self.reproduce(self.cases[0]["reproduce"], status=99)


@needs_plain_build
@also_where_refused
class OldVerdicts(SweepCase):
    def setUp(self):
        super().setUp()
        self.write("helper.py", "def give_up():\n    raise SystemExit('no room')\n")
        self.write("only_for_handlers.py", "")
        self.write("config.yaml", "batch: 1")
        self.command = ("--", *self.script(GIVES_UP), "--config=config.yaml")

    def edit(self, name):
        self.write(name, self.read(name) + "\n# edited")

    def test_resume_after_an_edit(self):
        for name in ("script.py", "helper.py", "only_for_handlers.py", "config.yaml"):
            self.verdicts("--force", *self.command, status=1)
            self.verdicts("--resume", *self.command, status=1)
            self.edit(name)
            self.refused("sweep", "--resume", *self.command, saying=f"{name} has changed")

    def test_resume_after_a_rebuild(self):
        shutil.copy(program("sites"), self.folder / "sites")
        self.verdicts("--", "./sites", status=1)
        shutil.copy(program("sites_edited"), self.folder / "sites")
        self.refused("sweep", "--resume", "--", "./sites", saying="sites has changed")

    def test_resume_with_other_accepted_cases(self):
        self.verdicts("--write-accepted", "known", *self.command, status=1)
        self.verdicts("--resume", "--accept", "known", *self.command, status=0)
        self.verdicts("--resume", *self.command, status=1)
        self.refused("sweep", "--resume", "--timeout", 99, *self.command, saying="other options")

    def test_merge_takes_only_shards_of_one_sweep(self):
        self.write("known", "failed * * *")
        self.verdicts("--shard", "1/2", "-o", "1.db", *self.command, status=0)  # It has the full card.
        second = ("--shard", "2/2", "-o", "2.db", "--force")
        merge = ("merge", "-o", "all.db", "1.db", "2.db")
        for options, saying in (
            (("--allow-exit", 1, *self.command), "different options"),
            (("--accept", "known", *self.command), "accept different cases"),
            ((*self.command, "--more"), "different commands"),
        ):
            self.verdicts(*second, *options, status=int("--more" in options))
            self.refused(*merge, saying=saying)
        self.edit("helper.py")
        self.verdicts(*second, *self.command, status=1)
        self.refused(*merge, saying="differ in helper.py")

    def test_shards_may_run_in_other_checkouts(self):
        other = self.outside() / "checkout"
        shutil.copytree(self.folder, other)
        for shard, folder in (1, self.folder), (2, other):
            options = ("--shard", f"{shard}/2", "-o", self.folder / f"{shard}.db", "--allow-exit", 1)
            self.verdicts(*options, *self.command, folder / "data", cwd=folder)
        self.cufault("merge", "-o", "all.db", "1.db", "2.db")

    def test_a_written_line_accepts_only_its_cause(self):
        self.verdicts("--write-accepted", "known", *self.command, status=1)
        self.write("script.py", "\n\n" + GIVES_UP)
        self.verdicts("--accept", "known", *self.command, status=0)
        self.write("of_0.2", self.read("known").replace(" cause=", " #"))
        for handler in (
            "None.oops",
            "raise SystemExit('data lost')",
            "small_gpu.driver.cuMemFree_v2(4096); exit('no room')",
        ):
            self.write("helper.py", f"import small_gpu\ndef give_up():\n    {handler}\n")
            self.verdicts("--accept", "known", *self.command, status=1)
            self.verdicts("--accept", "of_0.2", *self.command, status=int("cuMemFree" in handler))


@needs_plain_build
@also_where_refused
class Secrets(SweepCase):
    ARGUMENTS = ("--hf-token", "FAKE-a", "--api_key=FAKE b'c", "postgres://me:FAKE-d@db/x", "--max-tokens", "128")
    VARIABLES = {"API_TOKEN": "FAKE-in-a-struct", "OUT_PASSWORD": "FAKE-printed"}  # noqa: RUF012

    def assert_no_secret(self, *names):
        for path in (path for name in names for path in self.folder.glob(name)):
            self.assertNotIn(b"FAKE", path.read_bytes(), path)

    def test_no_file_has_one(self):
        command = self.script("""
            import os, sys, small_gpu
            print("logging in with", os.environ["OUT_PASSWORD"], sys.argv, '{"secret": "FA' 'KE-made-up"}')
            assert sys.argv[2].startswith("FA" + "KE")
            try:
                small_gpu.use()
            except MemoryError:
                sys.exit(f"{sys.argv[2]} cannot go on")
        """)
        command += self.ARGUMENTS
        reports = ("--junit", "out.xml", "--write-accepted", "out.known")
        text = self.cufault("sweep", "-o", "out.db", *reports, "--", *command, env=self.VARIABLES, status=1).stdout
        self.record(*command, trace="out.trace", env=self.VARIABLES)
        self.cufault("report", "out.db", "-o", "out.html")
        self.cufault("report", "out.trace", "-o", "out.trace.html")
        self.cufault("export", "--format", "perfetto", "out.trace", "-o", "out.json")
        self.assert_no_secret("out.*[!s]", "out.db.traces/*")
        self.assertIn("postgres://me:***@db/x --max-tokens 128", self.facts("out.trace")["command"])
        said = self.reproduce(text.partition("reproduce: ")[2].splitlines()[0], env=self.VARIABLES, status=1).stderr
        self.assertIn("FAKE-a cannot go on", said)

    def test_nor_does_one_that_is_made_from_an_older_trace(self):
        self.record(program("unchecked"), "buffer")
        with sqlite3.connect(self.folder / "t.db") as database:
            database.execute("UPDATE process_rows SET command = 'train --token FAKE'")
            database.execute("UPDATE fact_rows SET value = 'env KEY=FAKE train' WHERE key = 'command'")
        database.close()
        self.cufault("report", "t.db", "-o", "out.html")
        self.cufault("export", "--format", "perfetto", "t.db", "-o", "out.json")
        self.cufault("merge", "t.db", "-o", "out.db")
        self.assert_no_secret("out.*")

    def test_a_struct_keeps_its_mistake_and_not_its_bytes(self):
        self.record(program("unchecked"), "struct", env=self.VARIABLES)
        self.assertNotIn(b"FAKE".hex(), self.cufault("show", "--json", "t.db").stdout)
        self.record(program("unchecked"), "struct", env={"API_TOKEN": "\x11\x22\x13"})
        self.assertIn("112213", self.cufault("show", "--json", "t.db").stdout)
        self.cufault("redact", "t.db", "-o", "public.db")
        self.assertNotRegex(self.cufault("show", "--json", "public.db").stdout, "112213|132211")
        self.assertEqual(self.findings("public.db"), ["error dirty-struct"])
        self.assert_replays("public.db")

    def test_redact_takes_a_sweep(self):
        command = self.script("import small_gpu\ndef private_name(): small_gpu.use()\nprint('private'), private_name()")
        self.verdicts("--", *command, "private-argument", status=1)
        self.cufault("redact", "cufault-sweep.db", "-o", "public.db")
        for word in (b"private", b"script.py", str(self.folder).encode()):
            self.assertNotIn(word, (self.folder / "public.db").read_bytes())
        self.assertIn("1 case: 1 failed", self.cufault("show", "public.db").stdout)
        self.cufault("report", "public.db")

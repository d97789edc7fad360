"""Options, statuses, the choice of driver, and where output goes."""

import shutil
import socket

from harness import PREFIX, Case, needs_plain_build, program

NO_GPU = {"CUFAULT_DRIVER": None, "CUDA_VISIBLE_DEVICES": ""}


class Usage(Case):
    def test_mistakes_are_refused_before_the_program_starts(self):
        run = ["--", program("linked")]
        for arguments, saying in [
            (["recrod"], "did you mean 'record'?"),
            (["record", "--froce", *run], "did you mean '--force'?"),
            (["record", "-o"], "-o needs a value"),
            (["record", "--"], "needs a command to run"),
            (["record", "--driver", "rael", *run], "must be auto, real or sim, not 'rael'; did you mean 'real'?"),
            (["record", "--sim-memory", "lots", *run], "must be a size such as 512M"),
            (["record", "--sim-memory=16", *run], "must be at least 2 MiB"),
            (["record", "--sim-devices", "0", *run], "from 1 to 16"),
            (["record", "-o", "no/such/t.db", *run], "cannot create no/such/t.db: No such file"),
            (["record", "-o", "/dev/null", "--force", *run], "not a regular file"),
            (["record", "-o", "t%r.db", *run], "has no rank"),
            (["record", "--until", "bad-exit", *run], "--until needs --repeat"),
            (["record", "--repeat", "2", "--until", "cuMemMap:NOTREADY", *run], "did you mean 'NOT_READY'?"),
            (["inject", *run], "needs something to inject"),
            (["inject", "--fail", "cuMemAlloc:OOM", "./program"], "needs a command to run, after '--'"),
            (["inject", "--fail", "cuMemAlloc", *run], "expected CALL:ERROR"),
            (["inject", "--fail", "cuMemAloc:OOM", *run], "did you mean 'cuMemAlloc'?"),
            (["inject", "--fail", "cuMemAlloc:OOM:0", *run], "counted from 1"),
            (["inject", "--fail", "cuMemAlloc:OOM:5-3", *run], "ends before it starts"),
            (["inject", "missing.lua", *run], "cannot read the Lua script missing.lua: No such file"),
            (["show"], "show needs a trace"),
            (["show", "a.db", "b.db"], "unexpected argument 'b.db'"),
            (["show", "a.db", "--range", "9-3"], "--range must be"),
            (["merge", "a.db"], "needs -o OUT"),
        ]:
            with self.subTest(arguments):
                self.refused(*arguments, saying=saying)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["tmp"])

    def test_every_command_has_help_with_an_example(self):
        overview = self.cufault("--help").stdout
        commands = [line.split()[0] for line in overview.splitlines() if line.startswith("  ")]
        self.assertLessEqual({"record", "inject", "replay", "show", "sim", "doctor"}, set(commands))
        for command in commands:
            self.assertIn(f"example: cufault {command} ", self.cufault(command, "--help").stdout)


class Program(Case):
    def test_its_status_is_passed_on(self):
        self.record(program("steps"), "exit:42", status=42)
        self.cufault("sim", program("steps"), "exit:42", status=42)

    def test_one_that_cannot_run_costs_no_trace(self):
        (self.folder / "t.db").write_text("precious")
        (self.folder / "data").write_text("")
        self.assertIn("not found", self.record("no-such-program", status=127).stderr)
        self.assertIn("Permission denied", self.record("./data", status=126).stderr)
        self.assertEqual((self.folder / "t.db").read_text(), "precious")

    @needs_plain_build
    def test_it_keeps_its_input_and_output(self):
        done = self.record("cat", input="some\ntext")
        self.assertEqual(done.stdout, "some\ntext")
        self.assertIn("no CUDA call was seen", done.stderr)

    @needs_plain_build
    def test_it_inherits_no_descriptor_and_no_blocked_or_ignored_signal(self):
        command = ["sh", "-c", "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status"]
        self.assertEqual(self.record(*command).stdout, self.execute(*command).stdout)


class Drivers(Case):
    def test_a_replay_falls_back_with_one_line_but_not_in_ci(self):
        self.record(program("linked"))
        self.assertEqual(self.cufault("replay", "t.db", env=NO_GPU).stderr.count("runs on the simulator"), 1)
        self.refused("replay", "t.db", env={**NO_GPU, "CI": "true"}, saying="choose --driver sim or")

    def test_real_does_not_fall_back_and_is_not_fooled(self):
        self.refused("record", "--driver", "real", "--", program("linked"), env=NO_GPU, saying="no real GPU")
        env = {"LD_LIBRARY_PATH": PREFIX / "lib/cufault/sim"}
        self.refused("doctor", "--driver", "real", env=env, saying="is cufault's own simulator")

    def test_simulated_memory_and_devices(self):
        self.assertEqual(
            self.cufault(
                "sim", "--sim-memory", "100M", "--", program("steps"), "alloc:64M", "free-mib", "alloc:64M"
            ).stdout.split(),
            ["0", "36", "2"],
        )
        self.assertIn("GPU 2:", self.cufault("doctor", "--sim-devices", "3").stdout)

    @needs_plain_build
    def test_doctor_names_what_cannot_be_hooked(self):
        static = shutil.which("ldconfig.real", path="/sbin") or shutil.which("ldconfig", path="/sbin")
        self.assertIn("is linked statically", self.cufault("doctor", "--", static, status=1).stdout)


class Paths(Case):
    def test_an_existing_trace_needs_force(self):
        self.cufault("record", "--", program("linked"))
        self.refused("record", "--", program("tour"), saying="cufault.db already exists")
        self.refused("replay", "cufault.db", "-o", "./cufault.db", "--force", saying="both the input and the output")
        self.assertEqual(self.column("SELECT count(*) FROM calls", trace="cufault.db"), [5])

    def test_odd_names(self):
        (self.folder / "Mes données").mkdir()
        for trace in ("Mes données/трасса 1.db", "file:x?mode=memory", ":memory:", "100% sure.db"):
            with self.subTest(trace):
                self.record(program("linked"), trace=trace, env={"TMPDIR": self.folder / "Mes données"})
                self.assert_replays(trace)

    def test_placeholders(self):
        self.record(program("linked"), trace="%h-%r-%p%%.db", env={"SLURM_PROCID": 9, "RANK": 3})
        (path,) = self.folder.glob("*.db")
        self.assertRegex(path.name, rf"^{socket.gethostname()}-3-\d+%\.db$")
        self.assertEqual(self.column("SELECT rank FROM processes", trace=path), [3])

    def test_a_trace_is_one_file_without_wal(self):
        self.record(program("linked"))
        self.cufault("show", "t.db")
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["t.db", "tmp"])
        self.assertEqual(self.column("PRAGMA journal_mode"), ["delete"])

    def test_a_moved_installation_with_spaces_in_its_path(self):
        self.execute("cmake", "--install", PREFIX, "--prefix", "first")
        moved = (self.folder / "first").rename(self.folder / "moved über here")
        done = self.execute(
            moved / "bin/cufault", "inject", "--fail", "cuMemAlloc:OOM", "-o", "t.db", "--", program("linked")
        )
        self.assertEqual(done.stdout, "2\n")
        self.execute(moved / "bin/cufault", "replay", "t.db", status=1)

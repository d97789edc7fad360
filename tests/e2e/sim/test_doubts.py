"""Every kind of doubt, with every command that runs a program or reads a trace. The statuses are the manual's."""

import json
import re
import shutil
import signal
import sys
from dataclasses import dataclass, field

from harness import (
    CUFAULT,
    EMULATED,
    PREFIX,
    SANITIZE,
    SIMULATOR,
    SNAPSHOT_SIGNAL,
    SOURCE,
    ResultsCase,
    program,
    python_program,
)

COLUMNS = ("run", "expectation", "check", "sweep", "check trace")
EXPECTATION = "expect.that('anything', function() return true end)"
HARMLESS_RULE = "delay { call = 'cuInit', ms = 0 }"
NOT_UNDER_QEMU = {
    "cut-trace": "the emulated program is so slow that the collector saves every block for it",
    "left-running": "qemu-user has no subreapers",
}


def manual():
    """For each doubt, the status in each column: a number, "stays", or None where it cannot happen."""
    section = (SOURCE / "docs/commands.md").read_text().split("## Doubts")[1].split("\n## ")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("| `")]
    return {
        row[0].strip("`"): {
            column: int(cell) if cell.isdigit() else {"stays": "stays"}.get(cell)
            for column, cell in zip(COLUMNS, row[2:])
        }
        for row in rows
    }


@dataclass
class Recipe:
    command: tuple
    options: tuple = ()
    env: dict = field(default_factory=dict)
    needs_rules: bool = False  # So `record` cannot have it.
    is_simulators: bool = False  # So `sim` has it too.


class Doubts(ResultsCase):
    def recipe(self, kind):
        doubtful = program("doubtful")
        if kind == "no-runtime":
            return Recipe((program("runtime_static"), "cudaMalloc"), is_simulators=True)
        if kind == "not-injected":
            (self.folder / "guard.lua").write_text("guard_managed()")
            return Recipe((doubtful, "unguarded"), ("--platform", "guard.lua"))
        if kind == "adapter":
            if SANITIZE or EMULATED:
                self.skipTest("needs a native build without sanitizers")
            (self.folder / "torch.py").write_text("")  # It has nothing of PyTorch's.
            self.add_to_python_path(python_program("site-packages"))
            code = "import torch, small_gpu; small_gpu.use()"
            rule = 'fail { call = "cuMemAlloc", error = 2, tensor = "a:1", site = ("1"):rep(16), optional = true }'
            return Recipe((sys.executable, "-B", "-c", code), ("-e", rule), needs_rules=True)
        if kind == "not-placed":
            command = (program("steps"), *["alloc:1"] * 201)
            self.cufault("inject", "--fail", "cuMemAlloc:999:1-", "-o", "many.db", "--", *command)
            return Recipe(command, ("--from-trace", "many.db"), needs_rules=True)
        if kind in ("results-misfit", "skipped-work", "unrecorded-results"):
            return self.recipe_with_results(kind)
        newer_driver = {
            "LD_LIBRARY_PATH": PREFIX / "tests/mocks/loader",
            "MOCK_INNER_DRIVER": SIMULATOR,
            "MOCK_NEWER": 1,
            "CUFAULT_DRIVER": "real",
        }
        return {
            "no-calls": Recipe((doubtful, "nothing")),
            "not-simulated": Recipe((doubtful, "lacking"), is_simulators=True),
            "lost-calls": Recipe((doubtful, "run", CUFAULT, "sim", "--", doubtful, "twice")),
            "cut-trace": Recipe((doubtful, "small-files")),
            "capped-trace": Recipe((doubtful, "ask", 30000), ("--max-size", "512K")),
            "dropped-calls": Recipe((doubtful, "ask", 300), ("--keep-last", 20)),
            "never-fired": Recipe((doubtful, "exit"), ("--fail", "cuMemMap:OOM"), needs_rules=True),
            "unhooked-call": Recipe((doubtful, "look-up"), env=newer_driver),
            "left-running": Recipe((doubtful, "linger")),
        }[kind]

    def recipe_with_results(self, kind):
        loop = (program("computing_loop"), "pageable", "unchecked")
        played = ("--sim-results", "results.db")
        if kind == "results-misfit":
            self.keep(program("computes"), "pieces")
            return Recipe(loop, played, is_simulators=True)
        self.keep(*loop)
        recovery = "forgetful" if kind == "skipped-work" else "spill"
        return Recipe((*loop, recovery), (*played, "--fail", "cuMemAlloc:OOM:8"), needs_rules=True)

    def assert_told(self, kind, cell, *arguments, in_json=False, **options):
        with self.subTest(" ".join(str(word) for word in arguments[:4])):
            done = self.cufault(*arguments, status=0 if cell == "stays" else cell, **options)
            if in_json:
                self.assertIn(kind, [doubt["kind"] for doubt in json.loads(done.stdout)["doubts"]])
            else:
                self.assertRegex(done.stdout + done.stderr, rf"\[{kind}\]|warning\[cut-trace\]: the trace is cut")

    def run_with_each_command(self, kind, row):
        recipe = self.recipe(kind)
        stored = ("-o", "t.db", "--force")

        def told(column, *command, in_json=False):
            if row[column] is not None:
                arguments = (*command, *recipe.options, "--", *recipe.command)
                self.assert_told(kind, row[column], *arguments, in_json=in_json, env=recipe.env)

        if recipe.is_simulators:
            told("run", "sim")
        if not recipe.needs_rules:
            told("run", "record", *stored)
        told("expectation", "inject", "-e", EXPECTATION, *stored)
        told("check", "check", *stored)
        told("check", "check", "--json", *stored, in_json=True)
        told("sweep", "sweep")
        if row["sweep"] != 125:  # With that there are no results.
            told("sweep", "sweep", "--json", in_json=True)
        told("run", "inject", "-e", HARMLESS_RULE, *stored)

    def record_a_repaired_trace(self):
        process = self.start_cufault("record", "-o", "t.db", "--", program("doubtful"), "wait")
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
        process.communicate("\n")
        self.cufault("repair", "t.db")

    def record_a_snapshot(self):
        process = self.start_cufault("record", "-o", "run.db", "--", program("doubtful"), "wait")
        process.stdout.readline()
        process.send_signal(SNAPSHOT_SIGNAL)
        process.stderr.readline()
        process.communicate("\n")
        (self.folder / "run.snapshot-1.db").rename(self.folder / "t.db")

    def read_with_each_command(self, kind, row):
        has_failure = bool(self.column("SELECT seq FROM failures"))
        for flags in ((), ("--json",)):
            self.assert_told(kind, row["check trace"], "check", "t.db", *flags, in_json=bool(flags))
            self.assert_told(kind, 0, "show", "t.db", "--summary", *flags, in_json=bool(flags))
            self.assert_told(kind, 0, "diff", "t.db", "t.db", *flags, in_json=bool(flags))
            self.assert_told(kind, (0, 1), "replay", "t.db", *flags, in_json=bool(flags))
        self.assert_told(kind, 125 if row["expectation"] == 125 else (0, 1), "replay", "t.db", "-e", EXPECTATION)
        self.assert_told(kind, 0, "repair", "t.db")
        self.assert_told(kind, 0, "export", "--format", "c", "t.db", "-o", "t.c")
        self.assert_told(kind, 0 if has_failure else 125, "export", "--format", "lua", "t.db")
        self.assert_told(kind, None, "shrink", "t.db", "-o", "small.db")
        self.assert_told(kind, None, "inject", "--from-trace", "t.db", "--", program("doubtful"), "exit")
        self.assert_told(kind, 0, "report", "t.db")
        self.assertIn(f"[{kind}]", (self.folder / "t.html").read_text())
        events = json.loads(self.cufault("export", "--format", "perfetto", "t.db").stdout)
        self.assertIn(kind, [doubt["kind"] for doubt in events["otherData"]["doubts"]])
        for command in ("merge", "redact"):
            self.assert_told(kind, 0, command, "t.db", "-o", f"{command}.db")
            self.assert_told(kind, row["check trace"], "check", "--json", f"{command}.db", in_json=True)

    def cross(self, kind):
        if EMULATED and kind in NOT_UNDER_QEMU:
            self.skipTest(NOT_UNDER_QEMU[kind])
        row = manual()[kind]
        if kind == "unknown-end":
            self.record_a_repaired_trace()
        elif kind == "snapshot":
            self.record_a_snapshot()
        elif kind == "lost-results":
            self.keep(program("computes"), *["pageable"] * 5, trace="t.db", options=("--max-results", "4K"))
        else:
            self.run_with_each_command(kind, row)
        self.read_with_each_command(kind, row)
        if kind == "left-running":  # Those processes were left a folder with a driver in it.
            shutil.rmtree(self.temporary)

    def test_the_manual_has_every_kind(self):
        kinds = re.findall(r'\[DOUBT_\w+\] =\s+\{\s*"([a-z-]+)"', (SOURCE / "core/session/doubts.c").read_text())
        self.assertEqual(list(manual()), kinds)

    def test_a_sound_run_has_none(self):
        self.assertNotIn("[", self.record(program("doubtful"), "lacking-and-on").stderr)
        for command in (("check", "t.db"), ("show", "t.db"), ("diff", "t.db", "t.db"), ("replay", "t.db")):
            self.assertEqual(self.json(*command)["doubts"], [])


for name in manual().keys() - {"not-computed"}:  # That one needs PyTorch, and is in test_torch_values.py.
    setattr(Doubts, f"test_{name.replace('-', '_')}", lambda self, kind=name: self.cross(kind))

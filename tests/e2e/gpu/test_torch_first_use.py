"""What a new user does first, which has to work with each version of PyTorch that the manual names."""

import importlib.metadata
import os
import re
import shutil
import sys
from pathlib import Path

from harness import PREFIX, SOURCE, TORCH_VERSION, Case, needs_plain_build, needs_torch, python_program, torchrun

KINDS = ["linear", "convolutional", "gru", "lstm", "attention"]
MISTYPED_HANDLER = """\
import torch
try:
    buffer = torch.empty(8 << 20, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    torch.cuda.empty_cashe()
"""


@needs_plain_build
@needs_torch
class FirstUse(Case):
    def simulate(self, *arguments, options=()):
        done = self.cufault("sim", *options, "--", sys.executable, *arguments)
        self.assertNotIn("cufault: warning", done.stderr)
        return done

    def test_each_kind_of_model_trains(self):
        done = self.simulate(python_program("torch_kinds.py"))
        self.assertEqual(done.stdout.split(), KINDS)
        self.assertNotIn("does not have", done.stderr)

    def test_each_kind_of_model_trains_on_two_ranks(self):
        done = self.simulate(*torchrun(2), python_program("torch_kinds.py"), options=("--sim-devices", 2))
        self.assertCountEqual(done.stdout.split(), KINDS * 2)
        self.assertNotIn("does not have", done.stderr)

    def test_the_readme_and_the_guide_show_what_is_printed(self):
        path = f"{PREFIX / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        if not shutil.which("python", path=path):
            (self.temporary / "python").symlink_to(sys.executable)
        said = self.follow_guide(SOURCE, "docs/handlers.md", f"{path}:{self.temporary}")
        self.assertIn("the smallest card that passes", said)
        for page, opening in ("README.md", r"\$ cufault sweep.*\n"), ("docs/handlers.md", "(?=handlers)"):
            for line in filter(None, re.search(f"```\n{opening}([^`]*)", (SOURCE / page).read_text())[1].splitlines()):
                self.assertRegex(
                    said, re.sub(r"\d+", r"\\d+", re.escape(line.partition("--driver")[0].partition(" Did you")[0]))
                )

    def test_a_sweep_finds_a_typing_mistake_in_a_handler(self):
        (self.folder / "handler.py").write_text(MISTYPED_HANDLER)
        (group,) = self.json("sweep", "--", sys.executable, "handler.py", status=1)["groups"]
        self.assertEqual(group["cause"], "a handler raises AttributeError, at handler.py:5 in <module>")

    def test_cudnn_has_the_version_that_came_with_it(self):
        package = f"nvidia-cudnn-cu{13 if TORCH_VERSION >= (2, 11) else 12}"
        major, minor, patch = map(int, importlib.metadata.version(package).split(".")[:3])
        done = self.simulate("-c", "import torch; print(torch.backends.cudnn.version())")
        self.assertEqual(int(done.stdout), major * 10000 + minor * 100 + patch)

    def test_the_profiler_goes_on_without_the_gpus_side(self):
        self.assertEqual(self.simulate(python_program("torch_profiled.py")).stdout, "0\n")

"""PyTorch's own retry, its threads and its cache. `./dev torch` runs these on the simulator."""

import importlib.util
import os
import sys

from harness import (
    PREFIX,
    SOURCE,
    TORCH_ALLOCATORS,
    Case,
    line_of,
    needs_plain_build,
    needs_torch,
    python_program,
)

REACH = python_program("torch_reach.py")


@needs_plain_build
@needs_torch
class OwnCode(Case):
    def setUp(self):
        super().setUp()
        self.add_to_python_path(SOURCE / "python", *sys.path)
        self.environment.update(
            PYTHONDONTWRITEBYTECODE="1",
            PATH=f"{PREFIX}/bin:{os.environ['PATH']}",
        )

    def reach(self, scene, keys="", allocator=""):
        calls = '{ "cudaMalloc", "cuMemCreate", "cudaMallocAsync" }'
        rule = f'fail {{ call = {calls}, error = "OOM", after = "now", reach = true, {keys} }}'
        command = ("--force", "-o", "t.db", "--", sys.executable, REACH, scene)
        done = self.cufault("inject", "-e", rule, *command, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
        return done.stdout.split(), done.stderr.strip().rsplit("; ", 1)[-1]

    def test_a_retry_from_the_same_line(self):
        for allocator in TORCH_ALLOCATORS:
            self.assertEqual(self.reach("same-line", "", allocator), (["handled", "done"], "it reached own code"))

    def test_cudnn_falls_back(self):
        self.assertEqual(self.reach("convolution"), (["handled", "done"], "it reached own code"))
        self.assertEqual(self.reach("convolution", 'stack = "*run_conv_plan*"'), (["done"], "a library absorbed it"))

    def test_a_backward_pass(self):
        self.assertEqual(self.reach("backward"), (["handled", "done"], "it reached own code"))
        self.assertRegex(
            self.cufault("check", "t.db").stdout, r"\(pt_autograd_0\), in PyTorch's backward pass \(\w+Backward0\)"
        )

    def test_a_small_card(self):
        script = SOURCE / "examples/torch/train.py"
        self.findings("-e", "limit { device = 800 * MiB }", "--", sys.executable, script, status=0)
        shortage = next(found for found in self.found if found["rule"] == "out-of-memory" and found["own_line"])
        self.assertEqual(shortage["own_file"], str(script))
        self.assertIn(line_of(script, "Classifier().cuda()"), [row.get("own_line") for row in shortage["details"]])

    def test_a_leak_is_one_finding(self):
        script = "import torch\nkept = []\nfor _ in range(30): kept.append(torch.ones(5 << 20, device='cuda'))"
        for allocator in TORCH_ALLOCATORS:
            self.environment["PYTORCH_CUDA_ALLOC_CONF"] = allocator
            found = self.findings("--", sys.executable, "-c", script, status=0)
            self.assertEqual(found.count("note growth"), 1, allocator)

    def pytest(self, tests, allocator=""):
        if not importlib.util.find_spec("pytest"):
            self.skipTest("pytest is not installed")
        options = ("-p", "cufault.pytest_plugin", "-p", "no:cacheprovider", "--cufault", "--require-cufault", tests)
        env = {"PYTORCH_CUDA_ALLOC_CONF": allocator, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
        return self.execute(sys.executable, "-m", "pytest", *options, env=env).stdout

    def test_the_example(self):
        for allocator in ("", "expandable_segments:True"):
            with self.subTest(allocator):
                self.assertIn("2 passed", self.pytest(SOURCE / "examples/pytest/test_out_of_memory.py", allocator))

    def test_blocks_after_other_tests(self):
        for allocator in TORCH_ALLOCATORS:
            with self.subTest(allocator):
                self.assertRegex(
                    self.pytest(python_program("torch_blocks.py"), allocator), r"10 passed|9 passed, 1 skipped"
                )

"""check raises no alarm on right PyTorch programs. `./dev torch` runs these on the simulator."""

import sys

from harness import TORCH_ALLOCATORS, TORCH_VERSION, Case, needs_plain_build, needs_torch, python_program, torchrun

HEALTHY = python_program("torch_healthy.py")


@needs_plain_build
@needs_torch
class Healthy(Case):
    def assert_clean(self, *words, allocators=TORCH_ALLOCATORS):
        for allocator in allocators:
            with self.subTest(allocator):
                self.environment["PYTORCH_CUDA_ALLOC_CONF"] = allocator
                self.findings("-o", "t.db", "--force", "--", sys.executable, *words, status=0)
                self.assertNotEqual(self.query("SELECT * FROM argument_rows WHERE length(pointers)"), [])

    def test_a_loader_with_pinned_memory(self):
        self.assert_clean(HEALTHY, "loaded")

    def test_a_side_stream(self):
        self.assert_clean(HEALTHY, "prefetched")

    def test_graphs(self):
        self.assert_clean(python_program("torch_graphs.py"))

    def test_compiled(self):
        self.environment.update(TORCHINDUCTOR_CACHE_DIR=str(self.folder / "cache"), TORCHINDUCTOR_COMPILE_THREADS="1")
        self.assert_clean(HEALTHY, "compiled", allocators=[""])

    def test_distributed(self):
        """With the third allocator, the process group of 2.16 aborts: it asks for a snapshot that there is not."""
        allocators = TORCH_ALLOCATORS[:2] if TORCH_VERSION >= (2, 16) else TORCH_ALLOCATORS
        self.assert_clean(*torchrun(1), python_program("torch_distributed.py"), allocators=allocators)

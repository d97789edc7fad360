"""PyTorch computes true values on the simulator, and what it does not compute is known."""

import json
import re
import sys
import unittest

from harness import (
    PREFIX,
    SOURCE,
    TORCH_VERSION,
    SweepCase,
    installed_version,
    needs_gpu,
    needs_plain_build,
    needs_torch,
    python_program,
)

SIM = ("--driver", "sim")

# Its product is too large to be cheap.
TRAINING = """
    import sys, torch
    weights = torch.rand(4096, 4096, device="cuda")
    for step in range(3):
        loss = (weights @ weights).mean()
        print(loss, loss.item())
        if "stops" in sys.argv and loss.item() < 1e-3:
            break
    if "saves" in sys.argv:
        open("loss.txt", "a").write(str(loss.item()))
"""


@needs_plain_build
@needs_torch
class Values(SweepCase):
    def simulate(self, *command, options=(), **rest):
        return self.cufault("sim", *options, "--", *command, **rest)

    def test_each_kind_of_operator(self):
        done = self.simulate(sys.executable, python_program("torch_values.py"))
        self.assertEqual(
            re.findall(r"not computed: (.*)", done.stderr),
            ["aten::cudnn_affine_grid_generator has no form for the CPU"],
        )

    @needs_gpu
    def test_a_gpu_passes_the_same(self):
        self.execute(sys.executable, python_program("torch_values.py"), "Forms", "Randomness", "Surroundings")

    def test_with_the_other_allocators(self):
        for allocator in ("expandable_segments:True", "backend:cudaMallocAsync"):
            with self.subTest(allocator):
                command = (sys.executable, python_program("torch_values.py"), "Forms", "Randomness")
                self.simulate(*command, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})

    @unittest.skipUnless(
        installed_version("transformers") and installed_version("torchvision"), "needs two more packages"
    )
    def test_everyday_programs_give_what_the_cpu_gives(self):
        command = (sys.executable, python_program("torch_everyday.py"))
        done = self.simulate(*command, "cuda")
        results = json.loads(done.stdout)
        self.assertEqual(results, json.loads(self.execute(*command, "cpu").stdout))
        self.assertEqual((results["fitted_weights"], results["sampled_shape"]), ([1] * 8, [2, 24]))
        self.assertRegex(done.stderr, r"computed (\d+) of \1 operators")

    @unittest.skipUnless(installed_version("expecttest"), "PyTorch's table of operators needs expecttest")
    def test_pytorchs_table_of_operators(self):
        done = self.simulate(sys.executable, python_program("torch_opinfo.py"))
        counts = json.loads(done.stdout.splitlines()[-1])
        self.assertEqual(re.findall(r"^(?:wrong|refused) (\S+)", done.stdout, re.M), ["sparse.sampled_addmm"])
        self.assertGreater(counts["same"] / (counts["same"] + counts.get("marked", 0) + counts["refused"]), 0.99)

    def printed_here_and_on_an_h100(self, name):
        printed = self.simulate(sys.executable, python_program(f"torch_{name}.py")).stdout
        both = [text.splitlines() for text in (printed, (SOURCE / f"traces/results-{name}.txt").read_text())]
        return both if TORCH_VERSION == (2, 11) else [lines[:-1] for lines in both]  # The last is its peak.

    def test_greedy_decoding_prints_what_an_h100_printed(self):
        self.assertEqual(*self.printed_here_and_on_an_h100("decoding"))

    def test_gradscaler_prints_what_an_h100_printed_but_for_rounding(self):
        """A GPU adds its products of halves up in another order."""
        here, there = self.printed_here_and_on_an_h100("scaler")
        self.assertEqual(len(here), len(there))
        for lines in zip(here, there):
            for number, expected in zip(*(re.findall(r"[\d.]+", line) for line in lines)):
                leeway = 1e-4 if "." in expected else 2 * (f"{expected} wrong" in lines[1])
                self.assertAlmostEqual(float(number), float(expected), delta=leeway)

    def test_a_sweep_gets_past_the_first_step(self):
        script = """
            import torch
            weights = torch.full((1024,), 5.0, device="cuda")
            while (weights * weights).mean().item() > 1:
                weights = weights * 0.5
                try:
                    torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
                except torch.OutOfMemoryError:
                    torch.cuda.empty_cashe()
        """
        done = self.cufault("sweep", *SIM, "--allow-unhandled", "--", *self.script(script), status=1)
        self.assertRegex(done.stdout, r"broken +script.py:8 +raises AttributeError")

    def test_all_and_none(self):
        script = self.script("import torch; print([torch.ones(n, device='cuda').sum().item() for n in (4, 1 << 24)])")
        for choice, sums in {"cheap": [4, 0], "all": [4, 1 << 24], "none": [0, 0]}.items():
            done = self.simulate(*script, options=("--sim-compute", choice))
            self.assertEqual(json.loads(done.stdout), sums)
            self.assertEqual("not computed, at script.py:1\n" in done.stderr, choice != "all")

    def test_the_trace_is_that_of_a_run_that_computes_nothing(self):
        script = """
            import sys
            if sys.argv[1:]:
                sys.modules["_cufault_adapters.values"] = sys
            import torch
            layer = torch.nn.TransformerEncoderLayer(32, 2, 64).cuda()
            torch.pow(2, layer(torch.randn(4, 2, 32, device="cuda"))).sum().backward()
            torch.optim.AdamW(layer.parameters()).step()
        """
        traces = []
        for arguments in ((), ("without",)):
            self.record(*self.script(script), *arguments, options=(*SIM, "--stacks", "all"))
            traces.append(sorted(self.column("SELECT name FROM calls")))
            self.assertEqual(self.column("SELECT function FROM frames WHERE function LIKE '%PythonKernelHolder%'"), [])
        self.assertEqual(*traces)

    def test_a_stalled_copy_gives_wrong_bytes_to_an_operator(self):
        script = """
            import sys, torch
            host, side = torch.ones(1000).pin_memory(), torch.cuda.Stream()
            x = torch.zeros(1000, device="cuda")
            torch.cuda.synchronize()
            with torch.cuda.stream(side):
                doubled = x.copy_(host, non_blocking=True) * 2
            if "waits" in sys.argv:
                torch.cuda.current_stream().wait_stream(side)
            print(x.sum().item())
            side.synchronize()
            print(doubled.sum().item())
        """
        stall = ("inject", *SIM, "-e", "stall { call = 'cuMemcpyHtoDAsync', ms = 500 }", "--", *self.script(script))
        self.assertEqual(self.cufault(*stall).stdout.split(), ["0.0", "2000.0"])
        self.assertEqual(self.cufault(*stall, "waits").stdout.split(), ["1000.0", "2000.0"])

    def test_pytest_computes_too(self):
        self.write(
            "test_sum.py", "import torch\ndef test(): assert torch.ones(1 << 24, device='cuda').sum() == 1 << 24"
        )
        self.add_to_python_path(SOURCE / "python")
        pytest = (sys.executable, "-m", "pytest", "-p", "cufault.pytest_plugin", "--cufault-driver", "sim")
        path = {"PATH": f"{PREFIX}/bin"}
        self.assertIn("--sim-compute all", self.execute(*pytest, status=1, env=path).stderr)
        self.execute(*pytest, "--cufault-sim-compute", "all", env=path)

    @needs_gpu
    def test_the_peaks_of_public_architectures_are_this_gpus(self):
        command = (sys.executable, python_program("torch_architectures.py"))
        real = json.loads(self.execute(*command).stdout)
        for name, (allocated, requested) in json.loads(self.simulate(*command).stdout).items():
            self.assertAlmostEqual(requested / real[name][1], 1, delta=0.001, msg=name)
            self.assertAlmostEqual(allocated / real[name][0], 1, delta=0.005, msg=name)


@needs_plain_build
@needs_torch
class ValuesInDoubt(SweepCase):
    def check(self, script, *arguments, status):
        return self.cufault("check", *SIM, "--", *self.script(script), *arguments, status=status).stderr

    def test_printing_a_loss_is_no_doubt(self):
        said = self.check(TRAINING, status=0)
        self.assertIn("read values that were not computed, at script.py:6\n", said)
        self.assertNotIn("[not-computed]", said)

    def test_stopping_on_it_is_one(self):
        doubt = r"at script.py:6, script.py:7; .* other calls at script.py:5 .*--sim-compute all.*\[not-computed\]"
        self.assertRegex(self.check(TRAINING, "stops", status=1), doubt)
        sweep = ("sweep", *SIM, "--force", "--calls", "cuMemHostAlloc", "--allow-exit", 1)
        self.assertRegex(self.cufault(*sweep, "--", *self.script(TRAINING), "stops", status=1).stdout, doubt)
        self.cufault(*sweep, "--allow-inconclusive", "--", *self.script(TRAINING), "stops")

    def test_the_second_run_leaves_the_first_ones_files(self):
        self.need_private_view()
        self.check(TRAINING, "saves", status=0)
        self.assertEqual(self.read("loss.txt"), "0.0")

    def test_without_a_private_view_only_a_program_that_writes_nothing_runs_again(self):
        self.refuse_namespaces()
        self.check(TRAINING, status=0)
        self.assertIn("it writes loss.txt, and this system refuses", self.check(TRAINING, "saves", status=1))
        self.assertEqual(self.read("loss.txt"), "0.0")

    def test_a_program_that_resumes_from_its_files_is_no_doubt(self):
        self.need_private_view()
        script = """
            import os, torch
            for step in range(1 if os.path.exists("done") else 3):
                print(torch.rand(1 << 24, device="cuda")[0].item())
            open("done", "w")
        """
        self.check(script, status=0)


@needs_plain_build
@needs_torch
class ValuesInCases(SweepCase):
    """The handler spoils a tensor that is cheap, but not small."""

    SCRIPT = """
        import sys, torch
        x = torch.full((1 << 20,), 2.0, device="cuda")
        try:
            torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError:
            x = (-x).sqrt()
            {in_handler}
        {at_end}
    """

    def sweep(self, status, in_handler="pass", at_end="pass"):
        command = self.script(self.SCRIPT.format(in_handler=in_handler, at_end=at_end))
        return self.cufault("sweep", *SIM, "--allow-unhandled", "--calls", "cuMemAlloc", "--", *command, status=status)

    def test_they_leave_out_what_is_only_printed(self):
        sums = self.outside() / "sums"
        self.sweep(0, at_end=f"print(x.sum().item(), file=open({str(sums)!r}, 'a'))")
        first, *_, last = sums.read_text().split()
        self.assertEqual((first, last), ("2097152.0", "0.0"))

    def test_a_check_of_a_value_gets_it(self):
        self.assertIn("AssertionError", self.sweep(1, at_end="assert x.mean().item() == 2").stdout)

    def test_a_check_for_nan_gets_it(self):
        self.assertIn("AssertionError", self.sweep(1, at_end="assert not x.sum().isnan()").stdout)

    def test_a_check_in_the_handler_gets_it(self):
        self.assertIn("AssertionError", self.sweep(1, in_handler="assert not x.sum().isnan()").stdout)

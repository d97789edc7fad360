"""Simulated ranks exchange their data, and are stopped when they part ways."""

import sys

from harness import SOURCE, SweepCase, line_of, needs_plain_build, needs_torch, python_program, torchrun

EXAMPLE = "examples/torch/skip_batch.py"
TWO = ("--driver", "sim", "--sim-devices", 2)


@needs_plain_build
@needs_torch
class Ranks(SweepCase):
    def test_models_give_the_cpus_losses(self):
        for count in (2, 4):
            command = (sys.executable, *torchrun(count), python_program("torch_ranks.py"))
            self.cufault("sim", "--sim-devices", count, "--", *command)

    def skipping(self, *words):
        """The arguments for a run in which the second card refuses the first batch."""
        fault = "fail { call = 'cuMemAlloc', error = 'OOM', device = 1, size = '64M', times = 2 }"
        return (*TWO, "-e", fault, "--", sys.executable, *torchrun(2), SOURCE / EXAMPLE, *words)

    def test_a_rank_that_skips_alone(self):
        found = self.cufault("check", *self.skipping(), status=1).stdout
        self.assertRegex(
            found, r"error\[collective-mismatch\]: rank 0 waits in its collective number 3, .* 1 has ended"
        )
        operation, failure = line_of(EXAMPLE, "all_reduce(gradient)"), line_of(EXAMPLE, "torch.empty")
        self.assertRegex(found, rf"last of the 3 operations .*skip_batch.py:{operation}")
        self.assertRegex(found, rf"last of the 2 operations .*:{operation} .*\n(.*\n)?.*last failure.*py:{failure}")

    def test_ranks_that_skip_together(self):
        self.findings(*self.skipping("vote"), status=0)

    def test_a_sweep_tells_the_two_apart(self):
        sweep = (
            "sweep",
            *TWO,
            "-j2",
            "--force",
            "--allow-unhandled",
            "--",
            sys.executable,
            *torchrun(2),
            SOURCE / EXAMPLE,
        )
        self.assertRegex(
            self.cufault(*sweep, status=1).stdout, r"broken .*skip_batch.py:\d+ +hang: its ranks part ways"
        )
        self.assertRegex(self.cufault(*sweep, "vote").stdout, r"recovered .*skip_batch.py:\d+")

    def test_the_watchdogs_polls_make_no_case(self):
        """Whether it or the program is the first to see that a collective has ended is a matter of timing."""
        script = """
            import time, torch, torch.distributed as dist
            dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
            dist.all_reduce(torch.ones(4, device="cuda"))
            time.sleep(0.5)
            torch.cuda.synchronize()
            dist.destroy_process_group()
        """
        listing = ("sweep", *TWO, "--list", "--allow-unhandled", "--", *self.script(script))
        self.assertNotIn(" then ", self.cufault(*listing).stdout)

"""A sweep runs each handler of a PyTorch program, though its tensors come from the cache, and judges the recovery."""

import os
import sys

from harness import SOURCE, SweepCase, installed_version, line_of, needs_plain_build, needs_torch, python_program

SCENES = python_program("torch_handlers.py")
JOBS = ("-j", min(os.cpu_count(), 8))


@needs_plain_build
@needs_torch
class Handlers(SweepCase):
    def sweep(self, *command, options=("--allow-unhandled",), allocator=None, status):
        """The outcome of each handler that was entered, by its line. `self.report` has the rest."""
        environment = {"PYTORCH_CUDA_ALLOC_CONF": allocator, "PYTHONDONTWRITEBYTECODE": None}
        self.report = self.json(
            "sweep", *JOBS, *options, "--", sys.executable, *command, status=status, env=environment
        )
        self.reasons = {handler["line"]: handler["reason"] for handler in self.report["handlers"]}
        return {one["line"]: one["outcome"] for one in self.report["handlers"] if one["outcome"] != "not-run"}

    def assert_outcomes(self, outcomes, **options):
        """`outcomes` has for each scene its handler's outcome, and a pattern for the reason."""
        lines = {scene: line_of(SCENES, f"# {scene}") for scene in outcomes}
        is_bad = any(outcome in ("broken", "escaped") for outcome, _ in outcomes.values())
        found = self.sweep(SCENES, *outcomes, status=int(is_bad), **options)
        for scene, (outcome, reason) in outcomes.items():
            self.assertEqual((scene, found.get(lines[scene])), (scene, outcome), self.reasons.get(lines[scene]))
            self.assertRegex(self.reasons[lines[scene]], reason)

    def test_mistakes_are_found_wherever_the_tensor_is_made(self):
        scenes = ("mistyped", "backward_only", "optimizer_only", "guarded", "in_thread", "in_coroutine", "in_capture")
        self.assert_outcomes(dict.fromkeys(scenes, ("broken", "^raises AttributeError")))
        case = next(case for case in self.report["cases"] if "tensor =" in case["reproduce"] and not case["full_card"])
        self.assertIn("empty_cashe", self.reproduce(case["reproduce"], status=1).stderr)

    def test_in_a_worker_process(self):
        self.assertEqual(self.sweep(SCENES, "in_worker", status=1), {line_of(SCENES, "# mistyped"): "broken"})

    def test_right_handlers_are_green(self):
        scenes = ("right", "shrinks_within_a_segment", "halves_to_nothing", "waits", "empties_on_the_same_line")
        self.assert_outcomes(
            {
                **dict.fromkeys(scenes, ("recovered", r"^\d+ faults$")),
                **dict.fromkeys(("skips", "keeps_and_uses"), ("recovered", "left work out")),
            }
        )
        self.assertTrue(all(case["reach"] == "reached" for case in self.report["cases"]))

    def test_bad_recoveries(self):
        held = r"^leak: .* of tensors from torch_handlers.py:\d+ in train.* held by the exception's traceback"
        same = "^misuse: .* each retry asks for the same size, with nothing freed"
        self.assert_outcomes(
            {
                "same_size": ("broken", same),
                "never_shrinks": ("broken", same),
                "stores_the_error": ("broken", held),
                "holds": ("broken", held),
                "forgets": ("broken", r"^leak: 8 MiB of tensors from torch_handlers.py:\d+ in megabytes are neither"),
            }
        )

    def test_the_stream_ordered_allocator(self):
        outcomes = {"right": ("recovered", "faults"), "same_size": ("broken", "same size")}
        outcomes.update(backward_only=("broken", "AttributeError"), holds=("broken", "held by the exception"))
        self.assert_outcomes(outcomes, allocator="backend:cudaMallocAsync")

    def test_expandable_segments(self):
        """PyTorch raises OutOfMemoryError only for cuMemCreate, so a handler for a new segment lets the others by."""
        outcomes = {"right": ("escaped", "^misses RuntimeError .CUDA driver error"), "waits": ("recovered", "faults")}
        outcomes.update(mistyped=("broken", "AttributeError"), same_size=("broken", "same size"))
        self.assert_outcomes(outcomes, allocator="expandable_segments:True")

    def test_the_program_is_left_as_it_is(self):
        self.cufault("sweep", "--list", "--preload", "none", "--", sys.executable, SCENES, "unharmed")

    def test_a_right_training_script_is_green_with_one_option(self):
        self.assertEqual(list(self.sweep(SOURCE / "examples/torch/accumulate.py", status=0).values()), ["recovered"])

    def test_a_forked_case_has_the_programs_last_words(self):
        source = """
            import sys, torch, torch._dynamo
            for size in (1, 2, 30):
                try:
                    torch.empty(size << 20, dtype=torch.uint8, device="cuda")
                except torch.OutOfMemoryError:
                    sys.exit("no room")
            """
        self.sweep(*self.script(source)[1:], options=("--allow-output", "^no room$"), status=0)

    def test_cards_that_skip_work_are_told_from_those_that_do_it(self):
        source = """
            import torch
            for size in (2, 30):
                try:
                    torch.empty(size << 20, dtype=torch.uint8, device="cuda").zero_()
                except torch.OutOfMemoryError:
                    if size == 2:
                        raise
            """
        self.sweep(*self.script(source)[1:], options=("--memory", "--allow-unhandled"), status=0)
        ranges = [(one["outcome"], one["verdict"]) for one in self.report["ranges"]]
        self.assertEqual(ranges, [("passes", "recovered"), ("skips-work", "recovered"), ("gives-up", "gave-up")])
        self.assertEqual(self.report["smallest"], 30 << 20)

    def library_handler(self, scene):
        if not installed_version("transformers") or not installed_version("accelerate"):
            self.skipTest("needs Transformers and accelerate")
        self.sweep(python_program("batch_finder.py"), scene, status=1)
        (handler,) = self.report["handlers"]
        self.assertRegex(f"{handler['file']} {handler['function']}", "accelerate/utils/memory.py decorator$")
        self.assertEqual(self.report["reach"]["unknown"], 0)
        return handler

    def test_accelerates_handler(self):
        handler = self.library_handler("accelerate")
        self.assertEqual(handler["outcome"], "escaped")
        self.assertIn("raises RuntimeError (CUBLAS_STATUS_ALLOC_FAILED) again", handler["reason"])

    def test_the_trainer_retries_with_half_an_optimizer(self):
        handler = self.library_handler("trainer")
        self.assertEqual(handler["outcome"], "broken")
        self.assertIn("later raises KeyError", handler["reason"])

"""PyTorch's models, through cuBLAS, cuDNN and NCCL. `./dev torch` runs on the simulator what can run there."""

import json
import shutil
import sys

from harness import (
    SOURCE,
    TORCH_VERSION,
    Case,
    needs_gpu,
    needs_measured_torch,
    needs_plain_build,
    needs_torch,
    python_program,
    torchrun,
)

# The most that PyTorch 2.11 had allocated on an H100, in bytes. "plain" is with cuDNN switched off.
H100_WITHOUT_WORKSPACES = {
    "linear:fp32:cudnn": 196582400,
    "linear:fp32:plain": 196582400,
    "linear:bf16:cudnn": 196582400,
    "linear:bf16:plain": 196582400,
    "convolution:fp32:plain": 220314624,
    "convolution:bf16:plain": 153392128,
    "attention:fp32:cudnn": 794503680,
    "attention:fp32:plain": 794503680,
    "attention:bf16:cudnn": 519389696,
    "attention:bf16:plain": 519389696,
}
H100_WITH_WORKSPACES = {
    "convolution:fp32:cudnn": 245620736,
    "convolution:bf16:cudnn": 161441280,
    "residual:fp32:cudnn": 675273216,
    "residual:bf16:cudnn": 377806848,
    "separable:fp32:cudnn": 537820160,
    "separable:bf16:cudnn": 306964992,
    "upsampling:fp32:cudnn": 360430592,
    "upsampling:bf16:cudnn": 232015872,
    "long-attention:fp32:cudnn": 365319680,
    "long-attention:bf16:cudnn": 265704960,
    "lstm:fp32:cudnn": 429036544,
    "lstm:bf16:cudnn": 290658304,
    "gru:fp32:cudnn": 560805376,
    "gru:bf16:cudnn": 368708608,
    "deep-gru:fp32:cudnn": 696558592,
    "deep-gru:bf16:cudnn": 448978944,
    "two-way-lstm:fp32:cudnn": 975369728,
    "two-way-lstm:bf16:cudnn": 623198208,
    "projected-lstm:fp32:cudnn": 640128000,
    "projected-lstm:bf16:cudnn": 405552128,
    "tanh:fp32:cudnn": 621967872,
    "tanh:bf16:cudnn": 409425408,
}


@needs_plain_build
@needs_measured_torch
class Peaks(Case):
    def peaks(self, rows, driver):
        command = (sys.executable, python_program("torch_peaks.py"), *rows)
        done = self.execute(*command) if driver == "real" else self.cufault("sim", "--", *command)
        return json.loads(done.stdout)

    def assert_near(self, peaks, tolerance):
        errors = {row: round(peaks[row] / peak - 1, 3) for row, peak in H100_WITH_WORKSPACES.items()}
        self.assertEqual({row: error for row, error in errors.items() if abs(error) > tolerance}, {})
        return errors

    def test_without_workspaces_they_are_the_h100s(self):
        self.assertEqual(self.peaks(H100_WITHOUT_WORKSPACES, "sim"), H100_WITHOUT_WORKSPACES)

    def test_with_workspaces_they_are_near_the_h100s(self):
        """With no workspaces at all some would be only 10% low, so the promised 20% would show little."""
        errors = self.assert_near(self.peaks(H100_WITH_WORKSPACES, "sim"), 0.06)
        self.assertLess(max(abs(error) for row, error in errors.items() if row.startswith("convolution:")), 0.02)

    @needs_gpu
    def test_this_gpus_are_near_them_too(self):
        self.assert_near(self.peaks(H100_WITH_WORKSPACES, "real"), 0.14)


@needs_plain_build
@needs_torch
class Simulated(Case):
    """These are about the simulated libraries, so they use the simulator on a machine with a GPU too."""

    def kernels(self, *arguments, options=(), **rest):
        self.done = self.record(sys.executable, *arguments, options=("--driver", "sim", *options), **rest)
        self.assertNotRegex(self.done.stderr, "does not have|cufault: warning")
        return set(self.column("SELECT kernel FROM call_details WHERE kernel IS NOT NULL"))

    def test_each_kind_of_operation(self):
        passes = [f"Convolution{name}" for name in ("Forward", "BackwardData", "BackwardFilter")]
        passes += ["AttentionForward", "AttentionBackward", "RNNForward", "RNNBackwardData", "RNNBackwardWeights"]
        passes += ["BatchNormalizationBackwardEx", "SpatialTfSamplerBackward", "CTCLoss"]
        products = "Sgemm Zgemm GemmEx GemmStridedBatchedEx LtMatmul Dgemv Cdotc DotEx StrsmBatched".split()
        if TORCH_VERSION >= (2, 16):  # It gives products of floats to cuBLASLt.
            products.remove("Sgemm")
        expected = {f"cudnn{name}" for name in passes} | {f"cublas{name}" for name in products}
        for older_interface in (0, 1):
            env = {"TORCH_CUDNN_V8_API_DISABLED": older_interface}
            self.assertEqual(expected - self.kernels(python_program("torch_operations.py"), env=env), set())

    def test_recurrent_models_train_with_autocast(self):
        kernels = self.kernels(python_program("torch_peaks.py"), "lstm:fp16:cudnn", "gru:fp32:cudnn")
        self.assertIn("cudnnRNNBackwardWeights", kernels)
        for peak in json.loads(self.done.stdout).values():
            self.assertLess(peak, 1 << 30)

    def test_two_ranks_train_under_torchrun(self):
        kernels = self.kernels(*torchrun(2), python_program("torch_distributed.py"), options=("--sim-devices", 2))
        self.assertCountEqual(self.done.stdout.splitlines(), ["rank 0 of 2 trained", "rank 1 of 2 trained"])
        self.assertLessEqual({"ncclBroadcast", "ncclAllReduce"}, kernels)
        self.assertEqual("ncclAllGather" in kernels, TORCH_VERSION < (2, 16))  # It gathers by broadcasts.
        self.assertEqual(
            self.column("SELECT DISTINCT device FROM allocations WHERE kind = 'handle' ORDER BY 1"), [0, 1]
        )

    @needs_measured_torch
    def test_a_small_card_is_asked_for_what_the_h200_was(self):
        """As far as the first workspace that stays refused: then cuDNN tries many algorithms, and the stand-in one."""
        shutil.copy(SOURCE / "traces/torch-small-card.db", self.folder / "h200.db")
        options = ("--driver", "sim", "-e", "limit { device = 800 * MiB }", "-o", "t.db")
        self.cufault("inject", *options, "--", sys.executable, SOURCE / "examples/torch/train.py")
        requests = "SELECT size, result FROM calls WHERE name = 'cuMemAlloc' ORDER BY seq LIMIT 51"
        self.assertEqual(self.query(requests), self.query(requests, trace="h200.db"))

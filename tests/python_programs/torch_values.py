"""What PyTorch computes, on the simulator as on a GPU. The last two classes are for the simulator alone."""

import copy
import os
import sys
import threading
import traceback
import unittest
import warnings

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint

torch.backends.cudnn.allow_tf32 = False
TRUE, DERIVED, BLANK = range(3)


def with_gradients(function, inputs):
    inputs = tree_map_only(torch.Tensor, lambda x: x.detach().requires_grad_(x.is_floating_point()), inputs)
    outputs = [leaf for leaf in tree_leaves(function(*inputs)) if leaf is not None and leaf.is_floating_point()]
    sum(
        (output.float() * torch.arange(output.numel()).cos().view(output.shape).to(output.device)).sum()
        for output in outputs
    ).backward()
    parameters = list(function.parameters()) if isinstance(function, nn.Module) else []
    buffers = list(function.buffers()) if isinstance(function, nn.Module) else []
    return [*outputs, *(x.grad for x in [*tree_leaves(inputs), *parameters] if isinstance(x, torch.Tensor)), *buffers]


def state_of(tensor):
    torch.cuda.synchronize()
    return sys.modules["_cufault_adapters.native"].state_of(tensor.data_ptr(), tensor.nbytes)


def blank(size=4):
    """Too many random numbers to be cheap."""
    return torch.rand(1 << 24, device="cuda")[:size]


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def assert_close(self, found, expected, tolerance=1e-4):
        torch.testing.assert_close(
            found, expected, rtol=tolerance, atol=tolerance, check_device=False, check_dtype=False
        )

    def assert_as_on_cpu(self, function, *inputs, dtype=torch.float32, tolerance=1e-4):
        def to_gpu(x):
            return x.to("cuda", dtype if x.is_floating_point() else None)

        twin = copy.deepcopy(function).to("cuda", dtype) if isinstance(function, nn.Module) else function
        found = with_gradients(twin, tree_map_only(torch.Tensor, to_gpu, inputs))
        with sdpa_kernel(SDPBackend.MATH):
            self.assert_close(found, with_gradients(function, inputs), tolerance)


class Forms(Case):
    def test_attention(self):
        rows = [(SDPBackend.EFFICIENT_ATTENTION, torch.float32), (SDPBackend.FLASH_ATTENTION, torch.float16)]
        for backend, dtype in [*rows, (SDPBackend.CUDNN_ATTENTION, torch.float16)]:
            for is_causal in (False, True):
                with self.subTest(backend=backend, is_causal=is_causal), sdpa_kernel(backend):

                    def attend(*qkv, is_causal=is_causal):
                        return F.scaled_dot_product_attention(*qkv, is_causal=is_causal)

                    self.assert_as_on_cpu(attend, *torch.randn(3, 2, 4, 64, 64), dtype=dtype, tolerance=1e-2)

    def test_attention_with_a_bias_or_shared_heads(self):
        with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
            self.assert_as_on_cpu(
                F.scaled_dot_product_attention, *torch.randn(3, 2, 4, 24, 16), torch.randn(2, 1, 24, 24)
            )
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            self.assert_as_on_cpu(
                lambda *qkv: F.scaled_dot_product_attention(*qkv, enable_gqa=True),
                *(torch.randn(2, heads, 16, 32) for heads in (4, 2, 2)),
                dtype=torch.float16,
                tolerance=1e-2,
            )

    def test_attentions_backward_pass_drops_what_its_forward_pass_dropped(self):
        for backend in (SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION):
            query, key = torch.randn(2, 1, 1, 16, 16, device="cuda", dtype=torch.float16)
            value = torch.eye(16).to(query)[None, None].requires_grad_()
            with self.subTest(backend=backend), sdpa_kernel(backend):
                weights = F.scaled_dot_product_attention(query, key, value, dropout_p=0.5)
                weights.backward(value.detach())
                self.assertTrue(64 < (weights == 0).sum() < 192)
                self.assert_close(value.grad, weights.mT, 1e-2)

    def test_convolutions_and_norms(self):
        layers = [nn.Conv2d(4, 8, 3, 2, 1), nn.Conv2d(4, 4, 3, groups=4), nn.ConvTranspose2d(4, 2, 3, 2, 1, 1)]
        layers += [nn.BatchNorm2d(4), nn.BatchNorm2d(4).eval(), nn.InstanceNorm2d(4, affine=True), nn.GroupNorm(2, 4)]
        for layer in [*layers, nn.LayerNorm(6), nn.RMSNorm(6)]:
            for uses_cudnn in (True, False):
                with self.subTest(layer=layer), torch.backends.cudnn.flags(enabled=uses_cudnn, allow_tf32=False):
                    self.assert_as_on_cpu(copy.deepcopy(layer), torch.randn(3, 4, 6, 6))

    def test_recurrent_layers(self):
        layers = [nn.LSTM(5, 8, 2, bidirectional=True), nn.LSTM(5, 8, proj_size=3), nn.GRU(5, 8, 2, batch_first=True)]
        for layer in [*layers, nn.RNN(5, 8, bias=False)]:
            with self.subTest(layer=layer), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.assert_as_on_cpu(layer, torch.randn(4, 3, 5))
        for cell in (nn.LSTMCell(5, 8), nn.GRUCell(5, 8)):
            with self.subTest(cell=cell):
                self.assert_as_on_cpu(cell, torch.randn(3, 5))

    def test_a_packed_sequence(self):
        layer, packed = nn.LSTM(5, 8), nn.utils.rnn.pack_sequence([torch.randn(length, 5) for length in (4, 2, 1)])
        expected = layer(packed)[0].data
        self.assert_close(layer.cuda()(packed.to("cuda"))[0].data, expected)

    def test_the_steps_of_sync_batch_norm(self):
        x, weight, bias, above = torch.randn(6, 3, 4), torch.randn(3), torch.randn(3), torch.randn(6, 3, 4)
        expected = F.batch_norm(x.requires_grad_(), None, None, weight, bias, True)
        expected.backward(above)
        y, weight, bias, above = (tensor.detach().cuda() for tensor in (x, weight, bias, above))
        means, inverses = map(torch.stack, zip(*(torch.batch_norm_stats(part, 1e-5) for part in y.split([2, 4]))))
        counts, running = torch.tensor([8.0, 16.0]).cuda(), torch.zeros(2, 3).cuda()
        mean, inverse = torch.batch_norm_gather_stats_with_counts(y, means, inverses, *running, 1.0, 1e-5, counts)
        self.assert_close(torch.batch_norm_elemt(y, weight, bias, mean, inverse, 1e-5), expected)
        self.assert_close(running[1], x.var((0, 2)))
        sums = torch.batch_norm_backward_reduce(above, y, mean, inverse, weight, True, True, True)[:2]
        self.assert_close(torch.batch_norm_backward_elemt(above, y, mean, inverse, weight, *sums, counts.int()), x.grad)

    def test_optimizers(self):
        for options in ({"fused": True}, {"foreach": True}, {"foreach": False}):
            weights = []
            for device in ("cpu", "cuda"):
                weights.append(weight := torch.arange(4.0, device=device).requires_grad_())
                optimizer = torch.optim.AdamW([weight], lr=0.1, **options)
                for _ in range(3):
                    weight.square().sum().backward()
                    optimizer.step()
            self.assert_close(*weights)

    def test_operators_that_read_a_value_inside(self):
        x = torch.tensor([3.0, 0.0, 1.0, 3.0, 0.0, 2.0])
        for function in (
            torch.nonzero,
            lambda x: x[x > 1],
            lambda x: x.unique(return_inverse=True, return_counts=True),
            lambda x: x.view(3, 2).unique(dim=0),
            lambda x: x.repeat_interleave(x.long()),
            lambda x: x.long().bincount(),
            lambda x: (torch.equal(x, x + 0), torch.equal(x, x + 1)),
        ):
            self.assert_close(function(x.cuda()), function(x))

    def test_solvers_and_transforms(self):
        x = torch.randn(8, 8)
        for function in (torch.linalg.inv, torch.linalg.svdvals, torch.linalg.det, torch.fft.rfft):
            self.assert_close(function(x.cuda()), function(x), 1e-3)
        with self.assertRaisesRegex(torch.linalg.LinAlgError, "singular"):
            torch.linalg.inv(torch.zeros(3, 3, device="cuda"))

    def test_numbers_count_as_little_as_on_the_cpu(self):
        for x in (torch.tensor(3, dtype=torch.int8), torch.tensor(3.0, dtype=torch.float16), torch.arange(3)):
            for function in (
                lambda x: x * 2.5,
                lambda x: x + 1,
                lambda x: torch.pow(2, x),
                lambda x: torch.pow(0.5, x),
            ):
                torch.testing.assert_close(function(x.cuda()).cpu(), function(x))


class Randomness(Case):
    def test_it_follows_the_cuda_generator_alone(self):
        of_cpu, of_cuda = torch.get_rng_state(), torch.cuda.get_rng_state()
        first, second = (torch.randn(100, device="cuda") for _ in range(2))
        self.assertFalse(torch.equal(first, second))
        torch.cuda.set_rng_state(of_cuda)
        self.assertTrue(torch.equal(torch.randn(100, device="cuda"), first))
        torch.cuda.manual_seed(1)
        self.assertFalse(torch.equal(torch.randn(100, device="cuda"), first))
        F.dropout(first), torch.randperm(9, device="cuda"), first.abs().multinomial(3)
        nn.functional.rrelu(first, training=True)
        self.assertTrue(torch.equal(torch.get_rng_state(), of_cpu))

    def test_checkpointing_recomputes_the_same_dropout(self):
        x = torch.ones(1000, device="cuda", requires_grad=True)
        y = checkpoint(F.dropout, x, use_reentrant=False)
        y.sum().backward()
        self.assertTrue(400 < y.count_nonzero() < 600)
        self.assert_close(x.grad, y)

    def test_sampling(self):
        samples = torch.tensor([0.0, 0.25, 0.0, 0.75], device="cuda").multinomial(2000, True)
        self.assert_close(samples.bincount() / 2000, torch.tensor([0.0, 0.25, 0.0, 0.75]), 0.05)


class Surroundings(Case):
    def test_another_thread(self):
        sums = []
        thread = threading.Thread(target=lambda: sums.append(torch.arange(5, device="cuda").sum().item()))
        thread.start()
        thread.join()
        self.assertEqual(sums, [10])

    def test_modes_that_the_program_has_on(self):
        from torch.utils.flop_counter import FlopCounterMode

        for mode in (
            torch.inference_mode(),
            torch.device("cuda"),
            torch.autocast("cpu"),
            FlopCounterMode(display=False),
        ):
            with self.subTest(mode=mode), mode:
                x = torch.full((1, 2, 2), 1.001, device="cuda")
                self.assertAlmostEqual(torch.bmm(x, x).sum().item(), 8 * 1.001**2, places=4)
        self.assertEqual(torch.vmap(torch.func.grad(torch.square))(torch.arange(3.0).cuda()).tolist(), [0, 2, 4])

    def test_a_traceback_has_only_the_programs_frames(self):
        try:
            torch.ones(1 << 20, 1, device="cuda") + torch.ones(1 << 20, device="cuda")
        except torch.OutOfMemoryError as error:
            self.assertEqual([frame.filename for frame in traceback.extract_tb(error.__traceback__)], [__file__])
        else:
            self.fail("4 TiB were allocated")


class Simulated(Case):
    def test_a_blank_reads_as_zeros_whatever_the_memory_held(self):
        torch.ones(1 << 24).cuda()
        self.assertEqual((blank().tolist(), state_of(blank())), ([0] * 4, BLANK))

    def test_what_is_derived_is_marked_and_computed(self):
        y = (blank() + 1).clone()
        self.assertEqual((y.tolist(), state_of(y)), ([1] * 4, DERIVED))
        self.assertEqual(state_of(y.fill_(2)), TRUE)

    def test_a_slice_is_marked_alone(self):
        x = torch.ones(3, 4, device="cuda")
        x[:, 1] = blank(3)
        self.assertEqual(x[0].tolist(), [1, 0, 1, 1])
        self.assertEqual([state_of(element) for element in x[1]], [TRUE, DERIVED, TRUE, TRUE])

    def test_any_number_of_zeros_is_true(self):
        self.assertEqual(state_of(torch.zeros(1 << 30, device="cuda")), TRUE)

    def test_a_graphs_outputs_are_blank_after_each_replay(self):
        x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = F.dropout(x * 2)
        y.fill_(5)
        graph.replay()
        self.assertEqual((y.tolist(), state_of(y), x.tolist(), state_of(x)), ([0] * 4, BLANK, [1] * 4, TRUE))

    def test_an_operator_without_a_cpu_form_is_blank(self):
        theta = torch.ones(1, 2, 3, device="cuda")
        self.assertEqual(state_of(torch.cudnn_affine_grid_generator(theta, 1, 1, 2, 2)), BLANK)

    def test_only_a_true_index_can_be_out_of_range(self):
        x = torch.ones(3, device="cuda")
        self.assertEqual(state_of(x[blank(1).long() + 7]), BLANK)
        with self.assertRaisesRegex(RuntimeError, "device-side assert"):
            x[torch.tensor([7]).cuda()]

    def test_blanks_are_not_a_singular_matrix(self):
        self.assertNotEqual(state_of(torch.linalg.inv(blank().view(2, 2))), TRUE)

    def test_a_fork_can_use_the_cpus_threads(self):
        torch.ones(1 << 22, device="cuda").cos().sum().item()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if not (child := os.fork()):
                os._exit(int(torch.ones(1 << 22).sum() != 1 << 22))
        self.assertEqual(os.waitpid(child, 0)[1], 0)


class Compiled(Case):
    def test_inductors_outputs_are_blank_and_its_inputs_stay(self):
        x = torch.ones(64, device="cuda")
        y = torch.compile(lambda x: x.sin() + 1)(x)
        self.assertEqual((y.sum().item(), state_of(y), x.sum().item(), state_of(x)), (0, BLANK, 64, TRUE))


if __name__ == "__main__":
    unittest.main()

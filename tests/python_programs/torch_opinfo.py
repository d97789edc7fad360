"""Runs PyTorch's own table of operators on the simulator and on the CPU, in float32, and compares.

usage: torch_opinfo.py [--samples N] [--shard I/N] [--dtype NAME] [NAME...]

It prints a line for each operator that is not the same on both, and then the counts as JSON. The forward pass, the form
that works in place and the gradients all count.
"""

import argparse
import collections
import contextlib
import itertools
import json
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

SAME, RANDOM, MARKED, REFUSED, WRONG = OUTCOMES = ["same", "random", "marked", "refused", "wrong"]
native = sys.modules["_cufault_adapters.native"]


def moved(value, device):
    """With its strides, which some samples are about."""
    if isinstance(value, torch.device) or (type(value) is str and value == "cpu"):
        return device
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or value.is_conj():
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    return whole.as_strided(value.shape, value.stride(), value.storage_offset()).requires_grad_(value.requires_grad)


def arguments_on(device, op, sample):
    parts = (sample.input, list(sample.args), sample.kwargs)
    first, rest, keywords = tree_map(lambda value: moved(value, device), parts)
    if op.name == "tensor_split":  # It wants its indices on the CPU.
        rest = list(sample.args)
    return first, rest, keywords


def results_on(device, op, sample):
    first, rest, keywords = arguments_on(device, op, sample)
    result = op(first, *rest, **keywords)
    results = tree_leaves(result)
    sources = [leaf for leaf in tree_leaves((first, rest, keywords)) if getattr(leaf, "requires_grad", False)]
    ends = [leaf for leaf in tree_leaves(sample.output_process_fn_grad(result)) if getattr(leaf, "requires_grad", 0)]
    if sources and ends and all(end.layout == torch.strided for end in ends):
        weights = [torch.arange(end.numel()).cos().reshape(end.shape).to(end) for end in ends]
        results += torch.autograd.grad(ends, sources, weights, allow_unused=True)
    if op.inplace_variant and not sample.broadcasts_input:
        first, rest, keywords = arguments_on(device, op, sample)
        with torch.no_grad():
            try:
                op.inplace_variant(first, *rest, **keywords)
                results += tree_leaves(first)
            except RuntimeError:  # The result has another type or shape, or the input overlaps itself.
                pass
    return results


def is_marked(value):
    if not isinstance(value, torch.Tensor) or not value.is_cuda or not value.numel():
        return False
    if value.layout != torch.strided:
        return is_marked(value._values() if value.is_sparse else value.values())
    span = 1 + sum((length - 1) * stride for length, stride in zip(value.shape, value.stride()))
    return bool(native.state_of(value.data_ptr(), span * value.element_size()))


def judge(op, sample):
    try:
        expected = results_on("cpu", op, sample)
    except Exception:
        return None, ""
    try:
        torch.cuda.manual_seed(0)
        found = results_on("cuda", op, sample)
    except NotImplementedError:  # The table is wrong about it.
        return None, ""
    except Exception as error:
        return REFUSED, str(error)
    if any(map(is_marked, found)):
        return MARKED, ""
    if torch.cuda.default_generators[0].get_offset() or "empty" in op.name:
        return RANDOM, ""
    if "batch_norm" in op.name:  # In evaluation, only a GPU saves statistics.
        found = [one if other is None or other.numel() else other for one, other in zip(found, expected)]
    tolerance = 1e-4 if options.dtype in ("float32", "complex64") else 5e-2
    try:
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_device=False)
    except (AssertionError, TypeError) as error:
        return WRONG, f"{error} {sample.summary()}"
    return SAME, ""


def outcome_of(op):
    torch.manual_seed(0)
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=has_gradient))
    spread = samples[:: -(-len(samples) // options.samples) or 1]
    judged = [verdict for verdict in (judge(op, sample) for sample in spread) if verdict[0]]
    return max(judged, key=lambda verdict: OUTCOMES.index(verdict[0]), default=(None, ""))


parser = argparse.ArgumentParser()
parser.add_argument("--samples", type=int, default=sys.maxsize)
parser.add_argument("--shard", default="0/1")
parser.add_argument("--dtype", default="float32")
parser.add_argument("names", nargs="*")
options = parser.parse_args()
dtype = getattr(torch, options.dtype)
shard, shards = map(int, options.shard.split("/"))
warnings.simplefilter("ignore")
torch.testing._utils.freeze_rng_state = contextlib.nullcontext  # To see which calls draw random numbers.
counts = collections.Counter()
for op in itertools.islice(op_db, shard, None, shards):
    if op.name == "nonzero_static" and torch.__version__ < "2.7":  # Its host code divides by zero.
        continue
    if dtype in op.supported_dtypes("cuda") and (not options.names or op.name in options.names):
        outcome, detail = outcome_of(op)
        counts[outcome or "not on both"] += 1
        if outcome != SAME:
            print(outcome, op.full_name, " ".join(detail.split())[:400], flush=True)
print(json.dumps(counts))

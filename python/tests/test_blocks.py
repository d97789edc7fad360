"""tests/e2e/sim/test_suites.py runs these too."""

import ctypes
import os
import sys
from pathlib import Path

import cufault
import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "tests/python_programs/site-packages"))
pytestmark = pytest.mark.cufault
MiB = 1 << 20


@pytest.fixture
def framework():
    import framework

    framework.start()
    return framework


def test_out_of_memory_reaches_the_handler_and_no_further(framework):
    def load(size):
        try:
            return size, framework.empty(size)
        except MemoryError:
            return load(size // 2)

    with cufault.out_of_memory():
        assert load(64)[0] == 32
    with cufault.out_of_memory(times=2):
        assert load(64)[0] == 16
    with pytest.raises(MemoryError), cufault.out_of_memory():
        framework.looped(64)
    with pytest.raises(cufault.NeverFired, match="no memory that could be refused"), cufault.out_of_memory():
        pass


def test_out_of_memory_raises_once_under_a_librarys_handler(framework):
    import finder

    with cufault.out_of_memory() as fault:
        finder.with_smaller_batches(framework.empty, 64)
    assert fault.fired == 2  # The framework asks twice before it raises.


def test_a_limit_counts_what_is_held(framework):
    held = framework.empty(600 * MiB)
    with cufault.limit(device="1G") as limit:
        with pytest.raises(MemoryError):
            framework.empty(600 * MiB)
        with cufault.limit(device=700 * MiB), pytest.raises(MemoryError):
            framework.empty(200 * MiB)
        framework.free(framework.empty(200 * MiB))
    assert limit.fired == 2
    framework.free(framework.empty(600 * MiB))
    framework.free(held)
    with pytest.raises(cufault.NeverFired), cufault.limit(device="1G", optional=False):
        pass
    with pytest.raises(ValueError, match="plenty"), cufault.limit(device="plenty"):
        pass


def test_a_leak_names_its_line(framework):
    with cufault.no_leaks():
        framework.free(framework.empty(MiB))
    leak = r"3 MiB from cuMemAlloc: test_blocks.py:\d+ in test_a_leak_names_its_line"
    with pytest.raises(cufault.Leaked, match=leak), cufault.no_leaks():
        framework.empty(3 * MiB)
    with pytest.raises(KeyError), cufault.no_leaks():
        raise KeyError(framework.empty(MiB))


def test_a_python_function_is_refused():
    with pytest.raises(TypeError, match="'when' cannot be a Python function"):
        cufault.fail("cuMemAlloc", "OOM", when=lambda call: True)


@pytest.mark.cufault_isolated
@pytest.mark.parametrize("error", ["ILLEGAL_ADDRESS", "LAUNCH_FAILED"])
def test_a_sticky_fault_stays_in_its_process(framework, error):
    with cufault.defer("cuMemsetD8Async", error):
        framework.fill(framework.empty(1))
        assert framework.cuda.cuCtxSynchronize()
        assert framework.cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 1)
    os.environ["STUCK"] = "1"


def test_the_next_is_unharmed(framework):
    assert "STUCK" not in os.environ
    assert framework.empty(1)

"""`pytest --cufault`, and the markers. It has to load under pytest 6.2, which lacks the types that are named here."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

import cufault

from . import _caches, _isolation

RESTARTED = "CUFAULT_PYTEST_RESTARTED"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cufault")
    group.addoption("--cufault", action="store_true", help="run under cufault, so that tests can inject CUDA faults")
    group.addoption("--cufault-driver", choices=["auto", "real", "sim"], help="which GPU to use; implies --cufault")
    group.addoption("--cufault-sim-compute", choices=["cheap", "all", "none"], help="as cufault's --sim-compute")
    group.addoption("--require-cufault", action="store_true", help="stop if faults cannot be injected")


def _is_asked_for(options: argparse.Namespace) -> bool:
    return bool(options.cufault or options.cufault_driver)


def _runs_tests(options: argparse.Namespace) -> bool:
    return not (options.help or options.version or options.collectonly or options.markers)


def _find_command() -> str:
    """The one that was installed with this package, whether or not its environment is active."""
    beside = [str(folder / "bin") for folder in Path(__file__).parents if (folder / "lib/cufault").is_dir()]
    command = shutil.which("cufault", path=os.pathsep.join([*beside, *os.get_exec_path()]))
    if not command:
        raise pytest.UsageError("--cufault: the cufault command is not on PATH; the wheel has both it and this plugin")
    return command


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The driver can only be replaced as a process starts, so this one starts again, before a conftest loads CUDA."""
    options = early_config.known_args_namespace
    if not _is_asked_for(options) or not _runs_tests(options) or cufault.can_inject():
        return
    if cufault.is_present() or RESTARTED in os.environ:
        raise pytest.UsageError("--cufault: this already runs under a cufault command that cannot inject faults")
    driver = ["--driver", options.cufault_driver] if options.cufault_driver else []
    driver += ["--sim-compute", options.cufault_sim_compute] if options.cufault_sim_compute else []
    # Unlike sys.argv, this has the interpreter's own options, and whatever started pytest, such as coverage.
    arguments = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[1:-1]
    command = [_find_command(), "inject", "--from-program", *driver, "--", sys.executable, *arguments]
    if capture := early_config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    sys.stdout.flush()
    os.execve(command[0], command, {**os.environ, RESTARTED: "1"})


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    _isolation.narrow_to_one_test(config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cufault: injects CUDA faults, and is skipped before its fixtures if it cannot")
    config.addinivalue_line("markers", "cufault_isolated: the same, in a process of its own, for a fault that sticks")
    if config.getoption("--require-cufault") and not cufault.can_inject() and _runs_tests(config.option):
        raise pytest.UsageError(f"--require-cufault: this {cufault.HOW_TO_RUN}")
    if _is_asked_for(config.option) and not cufault.can_inject() and _runs_tests(config.option):
        raise pytest.UsageError("--cufault: the plugin was loaded too late; install it, or load it with -p")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    _isolation.take_inner_verdict(item, outcome.get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Generator[None, Any, None]:
    with _caches.leftovers_noted():
        yield


def pytest_report_header() -> str:
    return f"cufault: faults {'can' if cufault.can_inject() else 'cannot'} be injected"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if _isolation.keep_its_test(config, items):
        return
    for item in items:
        is_isolated = item.get_closest_marker("cufault_isolated")
        if (is_isolated or item.get_closest_marker("cufault")) and not cufault.can_inject():
            item.add_marker(pytest.mark.skip(reason=cufault.HOW_TO_RUN))
        elif is_isolated:
            _isolation.isolate(item)

"""Runs one test in another pytest, with the same options. A fork would not do: CUDA cannot be used after one."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ORDERS = "CUFAULT_PYTEST_ISOLATED"
VERDICT = "_cufault_verdict"
OUTCOMES = ["failed", "skipped", "passed"]

# The outer pytest writes the reports and spreads the tests. Options of absent plugins do no harm.
INNER_OPTIONS: dict[str, object] = {
    "xmlpath": None,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "lf": False,
    "stepwise": False,
    "usepdb": False,
}


class _Inner:
    """A plugin of the inner pytest."""

    def __init__(self, folder: Path, test: str) -> None:
        self.folder = folder
        self.test = test

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        why = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        line: dict[str, object] = {
            "when": report.when,
            "outcome": report.outcome,
            "why": why,
            "sections": report.sections,
        }
        line["xfail"] = getattr(report, "wasxfail", None)
        with open(self.folder / "reports", "a") as reports:
            print(json.dumps(line), file=reports)


def narrow_to_one_test(config: pytest.Config) -> None:
    """In the inner pytest. What its test starts in turn is not meant."""
    if ORDERS not in os.environ:
        return
    folder, test, path = json.loads(os.environ.pop(ORDERS))
    vars(config.option).update(INNER_OPTIONS, basetemp=f"{folder}/tmp", pyargs=False)
    config.args = [path]
    config.pluginmanager.register(_Inner(Path(folder), test), ORDERS)


def keep_its_test(config: pytest.Config, items: list[pytest.Item]) -> bool:
    """False unless this is the inner pytest."""
    inner = config.pluginmanager.getplugin(ORDERS)
    if inner:
        items[:] = [item for item in items if _name_in_file(item) == inner.test]
    return bool(inner)


def _name_in_file(item: pytest.Item) -> str:
    """Other plugins add to a node's id."""
    return "::".join(node.name for node in item.listchain() if isinstance(node, (pytest.Class, pytest.Item)))


def _run_elsewhere(item: pytest.Item) -> None:
    __tracebackhide__ = True
    invocation = item.config.invocation_params
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_XDIST_")}
    with tempfile.TemporaryDirectory() as folder:
        environment[ORDERS] = json.dumps([folder, _name_in_file(item), str(item.fspath)])
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *map(str, invocation.args)],
            cwd=invocation.dir,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="backslashreplace",
        )
        written = Path(folder, "reports")
        reports = [json.loads(line) for line in written.read_text().splitlines()] if written.exists() else []
    if done.returncode < 0 or not reports or reports[-1]["when"] != "teardown":
        ending = f"died of signal {-done.returncode}" if done.returncode < 0 else "did not finish it"
        pytest.fail(f"the test's own process {ending}:\n{done.stdout}", pytrace=False)
    reports = [report for report in reports if report["outcome"] in OUTCOMES]  # Other plugins have more.
    for title, text in reports[-1]["sections"]:
        print(f"{title}:\n{text}")
    verdict = min(reports, key=lambda report: (OUTCOMES.index(report["outcome"]), report["xfail"] is None))
    vars(item)[VERDICT] = verdict
    if verdict["outcome"] == "failed":
        pytest.fail(verdict["why"], pytrace=False)
    if verdict["outcome"] == "skipped" and verdict["xfail"] is None:
        pytest.skip(verdict["why"].removeprefix("Skipped: "))


def take_inner_verdict(item: pytest.Item, report: pytest.TestReport) -> None:
    """Only the inner pytest saw which exception the test raised, so it has judged xfail, and this one must not."""
    verdict = vars(item).pop(VERDICT, None)
    if not verdict:
        return
    report.outcome = verdict["outcome"]
    vars(report).pop("wasxfail", None)
    if verdict["xfail"] is not None:
        report.wasxfail = verdict["xfail"]
        report.longrepr = verdict["why"] or None


def isolate(item: pytest.Item) -> None:
    """Its fixtures are made in the other process too, and not in this one."""
    vars(item).update(setup=lambda: None, runtest=lambda: _run_elsewhere(item), teardown=lambda: None)

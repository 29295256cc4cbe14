"""The pytest plugin of judge.py: it runs only the listed tests, and tells how each went."""

import json
from pathlib import Path

import pytest

_outcomes: dict[str, str] = {}


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if (chosen := Path("chosen.json")).exists():
        nodeids = set(json.loads(chosen.read_bytes()))
        items[:] = [item for item in items if item.nodeid in nodeids]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        _outcomes[report.nodeid] = "failed"


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.failed or (report.when != "teardown" and _outcomes.get(report.nodeid, "passed") == "passed"):
        _outcomes[report.nodeid] = "skipped" if hasattr(report, "wasxfail") else report.outcome


def pytest_sessionfinish(session: pytest.Session) -> None:
    (session.config.rootpath / "outcomes.json").write_text(json.dumps(_outcomes))

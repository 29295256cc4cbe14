"""With --llmgen-refresh or --llmgen-prune, a generated test that fails may be mended before the run ends.

So its failure is held back. Whatever is left of it runs again afterwards, and that result is reported.
"""

from collections.abc import Generator
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from pytest_llmgen._session.late import log_reports


class Stale:
    """A pytest plugin, for the process that runs the user's suite."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self.held: list[str] = []
        """Node ids of tests, and of files that could not be collected."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.failed and isinstance(collector, pytest.File) and collector.path.is_relative_to(self._out):
            self.held.append(collector.nodeid)
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not item.path.is_relative_to(self._out):
            return None
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if any(report.failed for report in reports):
            self.held.append(item.nodeid)
        else:
            log_reports(item, reports)
        return True

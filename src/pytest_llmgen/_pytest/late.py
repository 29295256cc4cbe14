"""Collecting and running the new tests as items of the current session.

A second `perform_collect` loses conftest fixtures, which pytest ties to the Directory nodes of the first.
So we remember those nodes, and hang the new files below them.
"""

import importlib
import linecache
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal

import pytest
from _pytest.runner import runtestprotocol

_PHASES: tuple[Literal["setup", "call", "teardown"], ...] = ("setup", "call", "teardown")


class _NotCollected(Exception):
    pass


class _RanElsewhere(pytest.Item):
    """A test in another language, which its own runner has just seen pass."""

    def runtest(self) -> None:
        pass

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name


class LateItems:
    """A pytest plugin."""

    _session: pytest.Session

    def __init__(self, root: Path, outs: Sequence[Path]) -> None:
        self._root = root
        self._outs = outs
        self._folders: dict[Path, pytest.Collector] = {}
        self._held: dict[pytest.Item, list[pytest.TestReport]] = {}

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Directory):
            self._folders.setdefault(collector.path, collector)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # After this hook, pytest forgets the fixtures of conftests whose folder it has not collected.
        if not (session.shouldfail or session.shouldstop):
            for out in self._outs:
                self.nearest_folder(out)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """Hold back a new test's reports: if it fails it is withdrawn, and is no failure of the user's."""
        if item not in self._held:
            return None
        self._held[item] = runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    def nearest_folder(self, out: Path) -> pytest.Collector:
        """The node of the output folder or, while that does not exist, of the closest one above it."""
        session = self._session
        node: pytest.Collector = session
        for path in (*reversed(out.parents), out):
            if path in self._folders:
                node = self._folders[path]
            elif path.is_relative_to(self._root) and path.is_dir():
                node = session.gethookproxy(path.parent).pytest_collect_directory(path=path, parent=node)
                _report_of(node)  # loads the folder's conftest
                self._folders[path] = node
        return node

    def run(self, nodeids: Sequence[str], may_fail: Collection[str]) -> dict[str, str]:
        """Run new tests. Returns those that fail, with the reason; of them, only `may_fail` are reported."""
        session = self._session
        items, failures = self._collect(nodeids)
        # Before any fixture runs: pytest-django picks its test databases from this list.
        session.items.extend(items)
        self._held = {item: [] for item in items}
        for item, nextitem in zip(items, [*items[1:], None], strict=False):
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
            for report in self._held[item]:
                if report.failed:
                    failures.setdefault(self._function_id(item), _last_error(report))

        withdrawn = failures.keys() - may_fail
        kept = [item for item in items if self._function_id(item) not in withdrawn]
        session.items[len(session.items) - len(items) :] = kept
        session.testscollected += len(kept)
        for item in kept:
            _log(item, self._held[item])
        return failures

    def run_files(self, paths: Sequence[Path]) -> None:
        """Collect and run whole files of the output folder, as pytest itself would have."""
        existing = [path for path in paths if path.is_file()]
        if not existing:
            return
        session = self._session
        files = [file for path in existing for file in _files(self._fresh_folder(path), path)]
        items = [item for file in files for item in session.genitems(file)]
        session.config.hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
        session.items.extend(items)
        session.testscollected += len(items)
        for item, nextitem in zip(items, [*items[1:], None], strict=False):
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)

    def report_passed(self, nodeids: Sequence[str]) -> None:
        """Count tests in another language as items. No Python fixture or set-up applies to them."""
        session = self._session
        for nodeid in nodeids:
            file, _, name = nodeid.partition("::")
            item = _RanElsewhere.from_parent(session, name=name, nodeid=nodeid, path=self._root / file)
            session.items.append(item)
            session.testscollected += 1
            calls = (pytest.CallInfo.from_call(item.runtest, when) for when in _PHASES)
            _log(item, [pytest.TestReport.from_item_and_call(item, call) for call in calls])

    def _fresh_folder(self, file: Path) -> pytest.Collector:
        # With --lf, these collect a file that had no failure as empty.
        for name in ("lfplugin-collwrapper", "lfplugin-collskip"):
            if self._session.config.pluginmanager.has_plugin(name):
                self._session.config.pluginmanager.unregister(name=name)
        importlib.invalidate_caches()
        return self.nearest_folder(file.parent)

    def _collect(self, nodeids: Sequence[str]) -> tuple[list[pytest.Item], dict[str, str]]:
        by_file: dict[Path, set[str]] = {}
        for nodeid in nodeids:
            by_file.setdefault(self._root / nodeid.partition("::")[0], set()).add(nodeid)

        items: list[pytest.Item] = []
        failures: dict[str, str] = {}
        for path, wanted in sorted(by_file.items()):
            folder = self._fresh_folder(path)
            try:
                found, reason = self._collect_file(folder, path, wanted), "pytest does not collect it"
            except _NotCollected as error:
                found, reason = [], str(error)
            items += found
            failures |= dict.fromkeys(sorted(wanted - {self._function_id(item) for item in found}), reason)
        for item in items:
            item.ihook.pytest_itemcollected(item=item)
        return items, failures

    def _collect_file(
        self, folder: pytest.Collector, path: Path, wanted: Collection[str]
    ) -> list[pytest.Item]:
        files = _files(folder, path)
        return [item for file in files for item in _items_of(file) if self._function_id(item) in wanted]

    def _function_id(self, item: pytest.Item) -> str:
        name = item.nodeid.partition("::")[2].partition("[")[0]
        return f"{item.path.relative_to(self._root).as_posix()}::{name}"


def _files(folder: pytest.Collector, path: Path) -> Sequence[pytest.Collector]:
    _forget_module(path)
    return list(folder.session.gethookproxy(path).pytest_collect_file(file_path=path, parent=folder))


def _log(item: pytest.Item, reports: Sequence[pytest.TestReport]) -> None:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def _report_of(collector: pytest.Collector) -> pytest.CollectReport:
    collector.ihook.pytest_collectstart(collector=collector)
    report: pytest.CollectReport = collector.ihook.pytest_make_collect_report(collector=collector)
    return report


def _items_of(node: pytest.Item | pytest.Collector) -> Iterator[pytest.Item]:
    if isinstance(node, pytest.Item):
        yield node
        return
    report = _report_of(node)
    if not report.passed:
        raise _NotCollected(_last_error(report))
    for child in report.result:
        yield from _items_of(child)


def _forget_module(path: Path) -> None:
    """A generated file that has gained tests was imported when the session began."""
    linecache.checkcache(str(path))
    for name, module in list(sys.modules.items()):
        if name.rpartition(".")[2] == path.stem and getattr(module, "__file__", None) == str(path):
            del sys.modules[name]


def _last_error(report: pytest.TestReport | pytest.CollectReport) -> str:
    """The kind of error, and the line that raised it.

    The test ran unconfined and read the real private files, so any value in the message may be a secret.
    """
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = (crash.message if crash else report.longreprtext).strip().splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    message = next(iter(marked or lines), "")
    if message.startswith("[XPASS(strict)]"):
        return "it passes, but is expected to fail"
    named = re.match(r"[A-Za-z_][\w.]*(?=:|$)", message)
    kind = named[0] if named else "AssertionError" if message.startswith("assert ") else "it failed"
    return f"{kind} at {Path(crash.path).name}:{crash.lineno}" if crash else kind

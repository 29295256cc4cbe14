"""The pytest runs that a workspace asks for. Each is a job, and runs in a process of its own."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from os import fsdecode, getcwd  # bound now, because tests patch them
from pathlib import Path
from typing import Any

import pytest

from pytest_llmgen._core.changes import Comparison
from pytest_llmgen._pytest.reading import PythonProject, Reader, Reading
from pytest_llmgen._pytest.settings.values import Value
from pytest_llmgen._python.prove.loaded import loaded_files
from pytest_llmgen._workspace.files import editable

_WRITING = os.O_WRONLY | os.O_RDWR


@dataclass(frozen=True)
class Failure:
    nodeid: str
    """Or the path of a file that cannot be collected."""
    message: str


@dataclass(frozen=True)
class Session:
    """What came of one run. Paths are absolute."""

    exit_code: int
    root: Path | None
    """None where pytest did not get to start."""
    passed: int
    failures: tuple[Failure, ...]
    green_files: frozenset[str]
    """The files whose tests ran, and none of them failed."""
    python_files: tuple[str, ...]
    """pytest's patterns for the names of test files."""
    imported: frozenset[str]
    written: frozenset[str]
    diff: str | None
    """The reference of --llmgen-diff, from a flag or the ini file."""
    is_distributed: bool = False
    """xdist's workers ran the tests, so `imported` and `written` lack most."""
    reading: Reading | None = None
    error: str | None = None
    report: dict[str, Any] | None = None

    @property
    def test_files(self) -> frozenset[str]:
        red = (each.nodeid.partition("::")[0] for each in self.failures)
        return self.green_files | {os.path.normpath(f"{self.root}/{file}") for file in red}

    def is_test_file(self, path: str) -> bool:
        name = os.path.basename(path)
        is_special = name in ("conftest.py", "__init__.py")
        return not is_special and name.endswith(".py") and any(fnmatch(name, p) for p in self.python_files)


@dataclass(frozen=True)
class Read:
    """Runs the suite and generates nothing. With --llmgen among the options, that gives a `Reading`."""

    options: tuple[str, ...]
    held_back: tuple[str, ...] = ()
    wants_requests: bool = False
    builds_java: bool = True
    """Without this, the reading of a Java project has only its settings."""

    def run(self, scratch: Path) -> Session:
        reader = Reader(self.held_back, wants_requests=self.wants_requests, builds_java=self.builds_java)
        witness = _Witness()
        exit_code = _run_pytest(self.options, scratch, [reader, witness])
        return witness.session(exit_code, reading=reader.reading, error=reader.error)


@dataclass(frozen=True)
class Generate:
    options: tuple[str, ...]

    def run(self, scratch: Path) -> Session:
        report, witness = scratch / "report.json", _Witness()
        exit_code = _run_pytest([*self.options, f"--llmgen-report={report}"], scratch, [witness])
        return witness.session(exit_code, report=json.loads(report.read_bytes()) if report.exists() else None)


@dataclass(frozen=True)
class Compare:
    """No pytest run itself. It is a job so that it can be cancelled."""

    project: PythonProject
    reference: str

    def run(self, scratch: Path) -> Comparison:
        # Not above: it loads a pytest plugin, which must not be there before the other jobs start pytest.
        from pytest_llmgen._python.changes.comparer import compare

        return compare(self.project.index(), self.project.launch, self.reference, tests=self.project.passed)


def _run_pytest(options: Sequence[str], scratch: Path, plugins: list[object]) -> int:
    arguments = ["-q", f"--override-ini=cache_dir={scratch / 'cache'}", *options]
    sys.argv[:] = ["pytest", *arguments]
    try:
        return int(pytest.main(arguments, plugins=plugins))
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)


class _Witness:
    """A pytest plugin. It listens to reports, which xdist also delivers."""

    def __init__(self) -> None:
        self._root: Path | None = None
        self._python_files: tuple[str, ...] = ()
        self._diff: str | None = None
        self._is_distributed = False
        self._passed: set[str] = set()
        self._failures: dict[str, Failure] = {}
        self._files: set[str] = set()
        self._written: set[tuple[str, str]] = set()
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            paths = arguments[:1] if arguments[2] & _WRITING else ()
        elif event == "os.rename":
            paths = arguments[:2]
        elif event in ("os.remove", "sqlite3.connect"):
            paths = arguments[:1]
        else:
            return
        try:
            for path in paths:
                self._written.add((getcwd(), fsdecode(path)))
        except (TypeError, OSError):  # a descriptor, or a working folder that is gone
            return

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._root = session.config.rootpath
        self._python_files = tuple(session.config.getini("python_files"))
        self._is_distributed = session.config.pluginmanager.has_plugin("dsession")
        if hasattr(session.config.option, "llmgen_diff"):
            self._diff = Value(session.config, "diff").text()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._fail(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._files.add(report.fspath)
        if report.failed:
            self._fail(report)
        elif report.passed and report.when == "call":
            self._passed.add(report.nodeid)

    def _fail(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        message = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
        if message is None:
            lines = report.longreprtext.splitlines() or [""]
            message = next((line[1:] for line in reversed(lines) if line.startswith("E  ")), lines[-1])
        self._failures.setdefault(report.nodeid, Failure(report.nodeid, message.strip().partition("\n")[0]))

    def session(self, exit_code: int, **answers: Any) -> Session:
        red = {nodeid.partition("::")[0] for nodeid in self._failures}
        root = self._root or Path()
        return Session(
            exit_code,
            self._root,
            len(self._passed - self._failures.keys()),
            tuple(self._failures.values()),
            frozenset(os.path.normpath(root / file) for file in self._files - red),
            self._python_files,
            editable(loaded_files(), root),
            frozenset(os.path.normpath(os.path.join(*place)) for place in list(self._written)),
            self._diff,
            self._is_distributed,
            **answers,
        )

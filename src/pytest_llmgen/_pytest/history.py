"""What the user's own tests did in this session, and whether that was the whole suite."""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_llmgen._pytest.settings.configuration import configured_test_paths
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._pytest.xdist.worker import OUTPUT_KEY

_DESELECTING = {"keyword": "-k", "markexpr": "-m", "deselect": "--deselect"}
_LEAVING_OUT = {"lf": "--lf", "stepwise": "--sw", "ignore": "--ignore", "ignore_glob": "--ignore-glob"}


class History:
    """A pytest plugin. It listens to reports, which xdist also delivers."""

    def __init__(self, start: Start) -> None:
        self._config = start.config
        self._start = start
        self._passed: set[str] = set()
        self._failed: set[str] = set()
        self._files: set[str] = set()
        self.deselected = 0
        self.left_out: list[str] = []
        """Node ids of the tests that we deselected."""
        self.deferred: list[str] = []
        """Generated files that are still to run, relative to the output folder."""
        self._worker_trouble: str | None = None
        self.collection_failed = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.collection_failed |= report.failed

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self.deselected += len(items)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._files.add(report.fspath)
        if report.failed:
            self._failed.add(report.nodeid)
        elif report.passed and report.when == "call":
            self._passed.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {}).get(OUTPUT_KEY)
        if output is None:
            self._worker_trouble = "an xdist worker died with its coverage"
        else:
            for executed in output["executed"]:
                self._start.measurement.add(executed)
            self.add(output)
            if output["folder"] != self._start.folder:
                self._worker_trouble = (
                    "an xdist worker ran in another folder (its --tx needs //chdir=CHECKOUT)"
                )

    def add(self, account: dict[str, Any]) -> None:
        """From the process that collected. xdist's workers all collect the same."""
        self.deselected, self.left_out = account["deselected"], account["left_out"]
        self.deferred = list(dict.fromkeys(account["deferred"]))
        self._files.update(nodeid.partition("::")[0] for nodeid in self.left_out)

    @property
    def failed(self) -> tuple[str, ...]:
        return tuple(sorted(self._failed))

    @property
    def passed(self) -> tuple[str, ...]:
        return tuple(sorted(self._passed - self._failed))

    @property
    def test_files(self) -> tuple[Path, ...]:
        """Without the source files that `--doctest-modules` runs."""
        paths = (self._config.rootpath / name for name in sorted(self._files))
        return tuple(path for path in paths if self._is_test_file(path))

    def why_partial(self, typed: argparse.Namespace) -> str | None:
        """Why tested code may look untested. What the project's `addopts` leave out is its normal suite."""
        if self.collection_failed:
            return "some tests could not be collected"
        if self._worker_trouble:
            return self._worker_trouble
        flags = _LEAVING_OUT | (_DESELECTING if self.deselected > len(self.left_out) else {})
        for name, flag in flags.items():
            if getattr(typed, name, None):
                return f"{flag} left out part of the suite"
        if any("::" in arg for arg in self._config.args):
            return "a node id left out part of the suite"
        if missed := next(self._missed_files(), None):
            return f"part of the suite did not run, such as {os.path.relpath(missed, self._config.rootpath)}"
        return None

    def _missed_files(self) -> Iterator[Path]:
        """Test files that a bare `pytest` in the root would run, outside the paths of this run."""
        config = self._config
        here = config.invocation_params.dir
        if here == config.rootpath and config.args_source is not pytest.Config.ArgsSource.ARGS:
            return
        reached = [*(Path(os.path.abspath(here / arg)) for arg in config.args), *self.test_files]
        for top in configured_test_paths(config) or [config.rootpath]:
            yield from self._test_files_below(top, frozenset(reached))

    def _test_files_below(self, path: Path, reached: frozenset[Path]) -> Iterator[Path]:
        if not reached.isdisjoint((path, *path.parents)):
            return
        if self._is_test_file(path):
            yield path
        elif path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK):
            for child in sorted(path.iterdir()):
                if not self._config.hook.pytest_ignore_collect(collection_path=child, config=self._config):
                    yield from self._test_files_below(child, reached)

    def _is_test_file(self, path: Path) -> bool:
        patterns = self._config.getini("python_files")
        return path.suffix == ".py" and any(path.match(pattern) for pattern in patterns)

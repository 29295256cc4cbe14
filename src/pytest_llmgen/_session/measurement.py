"""The session's coverage: measured by pytest-cov, by `coverage run`, or else by us."""

import contextlib
import glob
import importlib.util
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pytest
from coverage import Coverage, CoverageData, CoverageException
from coverage.files import GlobMatcher, prep_patterns

from pytest_llmgen._python.layout import resolve_source

Executed = dict[str, list[Any]]
"""Arcs, or only lines, by path relative to the root. Plain data, so that xdist can send it."""

_PYTEST_COV = "pytest-cov (--cov)"


class Scope:
    """Who measures this run, and what coverage's configuration says about it."""

    def __init__(self, config: pytest.Config) -> None:
        options = config.known_args_namespace
        self.owner: str | None = None
        """The user's own measuring tool. A second Coverage would pause it and lower their figure."""
        self.home = config.invocation_params.dir
        """Where coverage's configuration and relative paths start."""
        if getattr(options, "cov_source", None) and not options.no_cov:
            self.owner = _PYTEST_COV
            names = None if True in options.cov_source else options.cov_source
            reader = Coverage(data_file=None, source=names, config_file=options.cov_config)
        elif running := Coverage.current():
            self.owner = "coverage run"
            reader = running
        else:
            self.home = config.rootpath
            with contextlib.chdir(self.home):
                reader = Coverage(data_file=None)
        self.config_file = reader.config.config_file
        sources = _listed(reader, "run:source", "run:source_pkgs", "run:source_dirs")
        self.roots = tuple(path for name in sources if (path := resolve_source(name, self.home)))
        with contextlib.chdir(self.home):
            self.omit = tuple(prep_patterns(_listed(reader, "run:omit", "report:omit")))
            self._include = prep_patterns(_listed(reader, "run:include"))

    def measures(self, file: Path) -> bool:
        if self.owner and self.roots:
            return any(file.is_relative_to(root) for root in self.roots)
        return not (self.owner and self._include) or GlobMatcher(self._include).match(str(file))

    def reaches(self, source: Path) -> bool:
        """Whether any part of a file or folder is measured."""
        return self.measures(source) or any(self.measures(file) for file in source.rglob("*.py"))


class Measurement:
    def __init__(self, scope: Scope, root: Path, sources: Sequence[Path], library: Sequence[Path]) -> None:
        self._scope = scope
        self._root = root.resolve()
        self._library = {file.resolve(): Path(os.path.relpath(file, root)).as_posix() for file in library}
        self._from_elsewhere: list[Executed] = []
        self._live: Coverage | None = None
        if scope.owner is None and (sources or library):
            folders = sorted({str(source if source.is_dir() else source.parent) for source in sources})
            with contextlib.chdir(scope.home):
                self._live = self._private_coverage(None if library else folders, branch=True)
                if library:
                    # As a source, a library's folder would be traced whole, and searched for unused files.
                    included = [*(f"{folder}/*" for folder in folders), *map(str, self._library)]
                    self._live.set_option("run:include", included)
                    self._live.set_option("run:omit", [])
                self._live.start()

    def attach(self) -> None:
        """Find the user's Coverage. Call it once the session has started, as pytest-cov's then has too."""
        if self._scope.owner:
            self._live = Coverage.current()

    def close(self) -> None:
        if self._scope.owner is None and self._live and self._live is Coverage.current():
            self._live.stop()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Our own work neither crawls under the tracer nor counts as coverage."""
        live = self._live
        if live is None or live is not Coverage.current():
            yield
            return
        live.stop()
        try:
            yield
        finally:
            live.start()

    def executed(self) -> Executed:
        """What this process has run so far."""
        return self._read(self._live.get_data()) if self._live else {}

    def add(self, executed: Executed) -> None:
        self._from_elsewhere.append(executed)

    def blank(self, *, branch: bool = True) -> Coverage:
        """As if nothing had run."""
        with contextlib.chdir(self._scope.home):
            coverage = self._private_coverage(None, branch=branch)
            coverage.get_data()
        return coverage

    def snapshot(self) -> Coverage:
        """All that has run so far, in a copy: making reports changes the state of a Coverage."""
        own_branch = self._live is None or bool(self._live.get_option("run:branch"))
        parts = [self.executed(), *self._from_elsewhere, *self._from_subprocesses(own_branch)]
        branch = own_branch and not any(isinstance(ran[0], int) for p in parts for ran in p.values() if ran)
        copy = self.blank(branch=branch)
        for executed in parts:
            absolute: Mapping[str, Any] = {str(self._root / path): ran for path, ran in executed.items()}
            if branch:
                copy.get_data().add_arcs(absolute)
            else:
                copy.get_data().add_lines({name: _lines(ran) for name, ran in absolute.items()})
        return copy

    def _private_coverage(self, folders: list[str] | None, *, branch: bool) -> Coverage:
        """With the project's exclusions, but in memory and with absolute paths."""
        coverage = Coverage(data_file=None, config_file=self._scope.config_file or False, branch=branch)
        overrides: dict[str, Any] = {
            "run:source": folders,
            "run:source_pkgs": [],
            "run:source_dirs": [],
            "run:include": [],
            "run:relative_files": False,
            "run:parallel": False,
            "run:patch": [],
            "run:plugins": installed_plugins(coverage),
            "run:sigterm": False,
            "run:dynamic_context": None,
            "run:concurrency": [c for c in _listed(coverage, "run:concurrency") if c != "multiprocessing"],
            "report:include": None,
            "report:contexts": None,
            "paths": {},
        }
        for name, setting in overrides.items():
            coverage.set_option(name, setting)
        return coverage

    def _from_subprocesses(self, branch: bool) -> Iterator[Executed]:
        """The data files that pytest-cov will combine with its own at the end."""
        if self._scope.owner != _PYTEST_COV or self._live is None:
            return
        stem = self._scope.home / str(self._live.get_option("run:data_file"))
        for name in sorted(glob.glob(glob.escape(str(stem)) + ".*")):
            data = CoverageData(name)
            # pytest-cov warns of an unreadable file itself.
            with contextlib.suppress(CoverageException), contextlib.closing(data):
                data.read()
                if data.has_arcs() == branch:
                    yield self._read(data)

    def _read(self, data: CoverageData) -> Executed:
        executed: Executed = {}
        for name in sorted(data.measured_files()):
            path = Path(os.path.realpath(self._scope.home / name))
            ran = data.arcs(name) if data.has_arcs() else data.lines(name)
            if ran and path in self._library:
                executed[self._library[path]] = list(ran)
            elif ran and path.is_relative_to(self._root):
                executed[path.relative_to(self._root).as_posix()] = list(ran)
        return executed


def installed_plugins(coverage: Coverage) -> list[str]:
    """Plain pytest runs without those that are missing, and so must we."""
    names = _listed(coverage, "run:plugins")
    return [name for name in names if importlib.util.find_spec(name.partition(".")[0])]


def _lines(ran: Sequence[Any]) -> set[int]:
    return {line for each in ran for line in ([each] if isinstance(each, int) else each) if line > 0}


def _listed(coverage: Coverage, *options: str) -> list[str]:
    return [entry for name in options for entry in cast("list[str] | None", coverage.get_option(name)) or ()]

"""The session's coverage: measured by pytest-cov, by `coverage run`, or else by us."""

import contextlib
import glob
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pytest
from coverage import Coverage
from coverage.files import GlobMatcher, PathAliases, prep_patterns

from pytest_llmgen._pytest.coverage import child, early
from pytest_llmgen._pytest.coverage.child import Ran
from pytest_llmgen._pytest.coverage.children import Children, contents, read_data_files
from pytest_llmgen._pytest.coverage.greenlets import follow_switches
from pytest_llmgen._python.source.layout import resolve_source

Executed = dict[str, list[Any]]
"""Arcs, or only lines, by path relative to the root. Plain data, so that xdist can send it."""

_PYTEST_COV = "pytest-cov (--cov)"
_GREENLETS = ("greenlet", "gevent", "eventlet")
# coverage's patterns cannot escape these.
_GLOB_CHARACTERS = re.compile(r"[][*?]")


class Scope:
    """Who measures this run, and what coverage's configuration says about it."""

    def __init__(self, config: pytest.Config) -> None:
        options = config.known_args_namespace
        self.owner: str | None = None
        """The user's own measuring tool. A second Coverage would pause it and lower their figure."""
        self.home = config.invocation_params.dir
        """Where coverage's configuration and relative paths start."""
        named_file = getattr(options, "cov_config", True)
        if getattr(options, "cov_source", None) and not options.no_cov:
            self.owner = _PYTEST_COV
            names = None if True in options.cov_source else options.cov_source
            reader = Coverage(source=names, config_file=named_file)
        elif running := Coverage.current():
            self.owner = "coverage run"
            reader = running
        else:
            self.home, reader = _find_configuration(self.home, config.rootpath, named_file)
        self.config_file = reader.config.config_file
        with contextlib.chdir(self.home):
            if reader is not Coverage.current():
                reader.set_option("run:plugins", installed_plugins(reader))
                # The first question lets those plugins change the configuration.
                reader.get_exclude_list()
            self.omit = tuple(prep_patterns(_listed(reader, "run:omit", "report:omit")))
            sources = _listed(reader, "run:source", "run:source_pkgs", "run:source_dirs")
            # coverage.py ignores this `include` beside a source.
            self._include = _matcher([] if sources else _listed(reader, "run:include"))
            self._reported = _matcher(_listed(reader, "report:include"))
        self.roots = tuple(path for name in sources if (path := resolve_source(name, self.home)))
        self.data_file = self.home / str(reader.get_option("run:data_file"))
        self.knows_greenlets = any(name in _GREENLETS for name in _listed(reader, "run:concurrency"))
        self.has_branches = bool(reader.get_option("run:branch") or getattr(options, "cov_branch", False))
        """Whether the user's own figure counts branches."""
        self.core = "pytrace" if reader.get_option("run:timid") else reader.get_option("run:core")
        self._copies = [
            (pattern.rstrip("/\\"), Path(os.path.realpath(self.home / original)))
            for original, *patterns in filter(None, reader.config.paths.values())
            for pattern in patterns
        ]
        """From `[paths]`: a pattern for copies of a folder, and that folder."""
        self._aliases = PathAliases()
        with contextlib.chdir(self.home):
            for pattern, original in self._copies:
                self._aliases.add(pattern, str(original))

    def measures(self, file: Path) -> bool:
        if self.owner and self.roots:
            return any(file.is_relative_to(root.resolve()) for root in self.roots)
        return not self.owner or self._include is None or self._include.match(str(file))

    def reaches(self, source: Path) -> bool:
        """Whether any part of a file or folder is measured."""
        source = source.resolve()
        return self.measures(source) or any(self.measures(file) for file in source.rglob("*.py"))

    def includes(self, file: Path) -> bool:
        """Whether the `include` settings let it into coverage's report."""
        matchers = filter(None, (self._include, self._reported))
        return all(matcher.match(os.path.realpath(file)) for matcher in matchers)

    def leaves_out(self, file: Path) -> bool:
        """Whether the configuration says that the file does not count."""
        return not self.includes(file) or bool(
            self.omit and GlobMatcher(self.omit).match(str(file.resolve()))
        )

    def original_of(self, name: str) -> str:
        """The project's file, where `[paths]` says that `name` is a copy of one. Else `name`."""
        return self._aliases.map(name)

    def patterns_for(self, source: Path) -> Iterator[str]:
        """For `include`: a file or folder, and the copies of it that `[paths]` knows."""
        source = source.resolve()
        below = "/*" if source.is_dir() else ""
        yield _GLOB_CHARACTERS.sub("?", str(source)) + below
        for pattern, original in self._copies:
            start = pattern if pattern.startswith("*") else str(self.home / pattern)
            if source.is_relative_to(original):
                yield Path(start, source.relative_to(original)).as_posix() + below
            elif original.is_relative_to(source):
                yield f"{start}/*"


class Measurement:
    """Of this process from now on, of the processes that it starts, and of what ran before."""

    def __init__(
        self, config: pytest.Config, scope: Scope, own: Sequence[Path], library: Sequence[Path]
    ) -> None:
        root = config.rootpath
        self._scope = scope
        self._root = root.resolve()
        self._library = {file.resolve(): Path(os.path.relpath(file, root)).as_posix() for file in library}
        self._from_elsewhere: list[Executed] = []
        self._live: Coverage | None = None
        self._tracer: Any = None
        self._children: Children | None = None
        self._old_data_files = self._data_files()
        self._replay: early.EarlyStart | None = None
        self._folder, self._environment = config.invocation_params.dir, dict(os.environ)
        self.doubts: list[str] = []
        """Why code that ran may look untested all the same."""
        if not (own or library):
            return
        options = _tracing(scope, own, library)
        if scope.owner in (None, _PYTEST_COV) and (modules := early.imported_already(own)):
            args = [*map(os.fspath, config.invocation_params.args)]
            # pytest-cov would erase the data file that it is writing here.
            self._replay = early.EarlyStart(["--no-cov"] * bool(scope.owner) + args, sys.path[:], modules)
        self._children = Children(options)
        if scope.owner is None:
            with contextlib.chdir(scope.home):
                self._live = self._private_coverage(options)
                self._live.start()
            self._tracer = sys.gettrace()
            if "greenlet" in options["concurrency"]:
                config.add_cleanup(follow_switches())

    def attach(self) -> None:
        """Find the user's Coverage. Call it once the session has started, as pytest-cov's then has too."""
        if self._scope.owner:
            self._live = Coverage.current()

    def recover(self) -> None:
        """A test that ends with `sys.settrace(None)` would leave all later ones unmeasured."""
        if self._tracer and sys.gettrace() is None and self._live is Coverage.current():
            sys.settrace(self._tracer)

    def close(self) -> None:
        if self._children:
            self._children.close()
        if self._scope.owner is None and self._live and self._live is Coverage.current():
            self._live.stop()

    @contextlib.contextmanager
    def not_needed(self) -> Iterator[None]:
        """For a suite of which only the outcomes count. The user's own measurement goes on."""
        if self._scope.owner:
            yield
            return
        self._tracer = None  # or `recover` would put it back
        with self.paused():
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Our own work neither crawls under the tracer nor counts as coverage.

        Only this thread pauses. `Coverage.stop` would end the tracing of the project's threads for good.
        """
        tracer, for_new_threads = sys.gettrace(), threading.gettrace()
        sys.settrace(None)
        threading.settrace(None)
        try:
            with self._children.paused() if self._children else contextlib.nullcontext():
                yield
        finally:
            sys.settrace(tracer)
            threading.settrace(for_new_threads)

    def executed(self) -> list[Executed]:
        """What this process and its children have run so far."""
        parts = [contents(self._live.get_data())] if self._live else []
        # In an xdist worker, pytest-cov has a second Coverage, for the conftests.
        parts += child.unsaved() if self._scope.owner == _PYTEST_COV else ()
        parts += self._children.ran() if self._children else ()
        return [self._by_path(ran) for ran in parts]

    def add(self, executed: Executed) -> None:
        self._from_elsewhere.append(executed)

    def blank(self, *, branch: bool = True) -> Coverage:
        """As if nothing had run."""
        with contextlib.chdir(self._scope.home):
            coverage = self._private_coverage({"branch": branch})
            coverage.get_data()
        return coverage

    def snapshot(self) -> Coverage:
        """All that has run so far, in a copy: making reports changes the state of a Coverage."""
        self._replay_early_start()
        own_branch = self._live is None or bool(self._live.get_option("run:branch"))
        new_files = sorted(file for file, _ in self._data_files() - self._old_data_files)
        parts = [*self.executed(), *self._from_elsewhere, *map(self._by_path, read_data_files(new_files))]
        branch = own_branch and not any(isinstance(ran[0], int) for p in parts for ran in p.values() if ran)
        merged: dict[str, set[Any]] = {}
        for executed in parts:
            for path, ran in executed.items():
                merged.setdefault(str(self._root / path), set()).update(ran if branch else _lines(ran))
        copy = self.blank(branch=branch)
        if branch:
            copy.get_data().add_arcs(merged)
        else:
            copy.get_data().add_lines(merged)
        return copy

    def _replay_early_start(self) -> None:
        replay, self._replay = self._replay, None
        if replay and self._children:
            # With this variable our plugin stays idle, though --llmgen is among the arguments.
            environment = {**self._environment, "LLMGEN_TRIAL": "1"}
            if not self._children.run(["-m", early.__name__], replay.as_json(), self._folder, environment):
                self.doubts.append(
                    f"What {replay.modules[-1]} runs on import may look untested: it was imported before "
                    "the measurement began, and importing it again in a subprocess failed."
                )

    def _private_coverage(self, options: Mapping[str, Any]) -> Coverage:
        """With the project's exclusions, but in memory and with absolute paths."""
        coverage = Coverage(data_file=None, config_file=self._scope.config_file or False)
        overrides: dict[str, Any] = {
            "source": None,
            "source_pkgs": [],
            "source_dirs": [],
            "include": [],
            "omit": [],
            "relative_files": False,
            "parallel": False,
            # `Children` does the work of these, and leaves no data file in the project.
            "patch": [],
            "sigterm": False,
            "concurrency": [],
            # Contexts change nothing about what ran.
            "dynamic_context": None,
            "plugins": installed_plugins(coverage),
            **options,
        }
        for name, setting in overrides.items():
            coverage.set_option(f"run:{name}", setting)
        coverage.set_option("report:contexts", None)
        coverage.set_option("paths", {})
        return coverage

    def _data_files(self) -> set[tuple[Path, int]]:
        """Those that the user's own settings make subprocesses write, each with its time of change."""
        found = set()
        for name in glob.glob(glob.escape(str(self._scope.data_file)) + ".*"):
            with contextlib.suppress(OSError):
                found.add((Path(name), os.stat(name).st_mtime_ns))
        return found

    def _by_path(self, by_name: Ran) -> Executed:
        executed: Executed = {}
        for name, ran in by_name.items():
            if not ran:
                continue
            path = Path(os.path.realpath(self._scope.home / name))
            if path in self._library:
                executed[self._library[path]] = ran
            elif (path := Path(self._scope.original_of(str(path)))).is_relative_to(self._root):
                executed.setdefault(path.relative_to(self._root).as_posix(), []).extend(ran)
        return executed


def _find_configuration(here: Path, root: Path, named_file: str | bool) -> tuple[Path, Coverage]:
    """coverage.py looks in the working folder. Where it finds nothing, that of pytest's root holds."""
    for folder in (here, root):
        with contextlib.chdir(folder):
            exists = isinstance(named_file, str) and os.path.isfile(named_file)
            reader = Coverage(config_file=named_file if exists else True)
        if reader.config.config_file is not None:
            break
    return folder, reader


def _tracing(scope: Scope, own: Sequence[Path], library: Sequence[Path]) -> dict[str, Any]:
    """The options of coverage's `[run]` section for our own measurement, here and in subprocesses."""
    # The sysmon core loses track of lines in rewritten functions, and knows no greenlets.
    core = scope.core or "ctrace"
    has_greenlets = importlib.util.find_spec("greenlet") is not None
    if has_greenlets and scope.knows_greenlets:
        core = "ctrace"
    # gevent and eventlet run on greenlets too.
    greenlets = ["greenlet"] if has_greenlets and core == "ctrace" and _has_c_tracer() else []
    environments = [f"{_GLOB_CHARACTERS.sub('?', str(path.resolve()))}/**/site-packages/*" for path in own]
    return {
        "branch": True,
        "core": core,
        "concurrency": ["thread", *greenlets],
        "include": [pattern for path in (*own, *library) for pattern in scope.patterns_for(path)],
        "omit": [] if library else environments,
    }


def _has_c_tracer() -> bool:
    return importlib.util.find_spec("coverage.tracer") is not None


def _matcher(patterns: list[str]) -> GlobMatcher | None:
    return GlobMatcher(prep_patterns(patterns)) if patterns else None


def installed_plugins(coverage: Coverage) -> list[str]:
    """Plain pytest runs without those that are missing, and so must we."""
    names = _listed(coverage, "run:plugins")
    return [name for name in names if importlib.util.find_spec(name.partition(".")[0])]


def _lines(ran: Sequence[Any]) -> set[int]:
    return {line for each in ran for line in ([each] if isinstance(each, int) else each) if line > 0}


def _listed(coverage: Coverage, *options: str) -> list[str]:
    return [entry for name in options for entry in cast("list[str] | None", coverage.get_option(name)) or ()]

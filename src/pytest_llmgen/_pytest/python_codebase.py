"""The Python code of a run: its gaps come from this session's coverage, and its new tests run in it."""

import contextlib
import copy
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import starmap
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import FileCoverage, KeptTest, Problem, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Survey
from pytest_llmgen._engine.language import Language
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._pytest.blind_spots import (
    ADVICE,
    changed_beside_the_source,
    not_importable,
    untested_outside_functions,
)
from pytest_llmgen._pytest.coverage.recorded import read_recorded
from pytest_llmgen._pytest.guards import own_work
from pytest_llmgen._pytest.history import History
from pytest_llmgen._pytest.late import LateItems
from pytest_llmgen._pytest.narrowing import names_that_reach
from pytest_llmgen._pytest.python_source import PythonSource
from pytest_llmgen._pytest.reading import PythonProject
from pytest_llmgen._pytest.selection import Selection
from pytest_llmgen._pytest.settings.configuration import configured_test_paths
from pytest_llmgen._pytest.settings.values import Value
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._pytest.suite import describe_suite
from pytest_llmgen._pytest.xdist.executor import XdistExecutor
from pytest_llmgen._python.changes.edits import Edits
from pytest_llmgen._python.source.gaps import Gaps
from pytest_llmgen._python.source.goals import Place

# With xdist workers at hand, this process only checks imports and verifies the finished files.
_WORKERS_BESIDE_XDIST = 2
_FILES_NAMED = 3


class PythonCodebase:
    uses_pytest_suite = True

    def __init__(
        self, start: Start, settings: Settings, history: History, late: LateItems, executor: XdistExecutor
    ) -> None:
        self._start, self._settings = start, settings
        self._mode = MODES[settings.mode]
        self._history, self._late, self._executor = history, late, executor
        self._source = PythonSource(start, settings)
        self.index = self._source.index
        self._selection = Selection(self.index, settings, start.sources, self._source.natives)
        self._selected = self._selection.functions
        self._paths = None if self._selected is None else {function.path for function in self._selected}
        self._unchecked: list[Problem] = []
        self._wrote_conftest = False
        self._out = settings.out
        self._is_measured = cache(lambda path: start.scope.measures(Path(settings.root, path).resolve()))
        if settings.coverage_file:
            start.measurement.add(read_recorded(settings.coverage_file, self.index, start.scope.original_of))

    def names_that_reach(self) -> frozenset[str] | None:
        if self._settings.coverage_file and not self._mode.kills_survivors:
            return frozenset()
        if self._selected is None:
            return None
        edits = self._selection.edits.by_target.values() if self._selection.edits else ()
        functions = [*self._selected, *(edit.function for edit in edits)]
        if not functions and not any(map(self._selection.outside_functions, self.index.files)):
            return frozenset()
        # Names can miss a test, and a check must not fail code that one runs.
        return None if self._settings.check else names_that_reach(self.index, functions)

    def has_news(self, ledger: Ledger) -> bool:
        tried = {(name, attempt.fingerprint) for name, attempt in ledger.targets.items()}
        return any((function.name, function.fingerprint) not in tried for function in self._selected or ())

    def survey(self) -> Survey:
        settings = self._settings
        gaps = self._gaps()
        covered_too = not self._mode.fills_gaps or settings.refresh
        found = gaps.targets(exact=self._exact, covered_too=covered_too)
        names = None if self._selected is None else {function.name for function in self._selected}
        settled = self._settled_natives()
        unseen: dict[Problem, None] = {}
        targets = []
        for target in found:
            if names is not None and target.name not in names:
                continue
            if target.name in self._source.natives:
                if (target.name, target.fingerprint) not in settled:
                    targets.append(target)
            elif problem := self._why_unseen(target.path):
                unseen[problem] = None
            else:
                targets.append(target)
        if unseen and not targets:
            first = next(iter(unseen))
            raise LlmgenError(f"{first.path}: {first.message}")
        never_run = frozenset(
            each.name for each in targets if each.goals and not self._was_entered(each, gaps)
        )
        coverage = self._coverage(gaps)
        notes = [*self._measurement_notes(gaps)]
        if settings.check:
            untested = [target for target in targets if target.name in never_run]
            self._unchecked = [*unseen, *self._blind_spots(gaps, untested)]
        elif not (settings.refresh or settings.prune) and (self._exact or not targets):
            notes += self._outside_notes(gaps, has_targets=bool(targets))
        folders = self._selection.diff.unseen.items() if self._selection.diff else ()
        return Survey(
            targets=tuple(targets),
            coverage=coverage,
            never_run=never_run,
            branch=gaps.branch,
            problems=(*self.index.problems, *self._source.problems, *unseen, *starmap(Problem, folders)),
            notes=tuple(notes),
        )

    def unchecked(self) -> Sequence[Problem]:
        return list(dict.fromkeys(self._unchecked))

    def _gaps(self) -> Gaps:
        snapshot = self._start.measurement.snapshot()
        return Gaps(self.index, snapshot, self._paths, scripts_branch=self._start.scope.has_branches)

    def _why_unseen(self, path: str) -> Problem | None:
        """Why a file would look untested whatever the suite does."""
        scope, top = self._start.scope, self.index.module_of(path).partition(".")[0]
        if not self._is_measured(path):
            return Problem(path, f"{scope.owner} does not measure it")
        elsewhere = self._source.importability.elsewhere.get(top)
        if not elsewhere:
            return None
        # A copy that `[paths]` knows is measured, but a trial would run it in place of the source.
        is_known_copy = scope.original_of(os.path.realpath(elsewhere)) != os.path.realpath(elsewhere)
        if is_known_copy and self._settings.check:
            return None
        return Problem(
            top,
            f"Python imports it from {elsewhere}, not from this project; "
            "if that is an installed copy, use `pip install -e .`",
        )

    def _blind_spots(self, gaps: Gaps, untested: Sequence[Target]) -> Iterator[Problem]:
        selection, start = self._selection, self._start
        yield from self._source.problems
        yield from not_importable(gaps, untested)
        for path in self._own_files():
            if not selection.outside_functions(path):
                continue
            only_scripts = selection.diff is None
            if place := untested_outside_functions(
                self.index, selection, gaps, path, only_scripts=only_scripts
            ):
                yield self._why_unseen(path) or Problem(
                    place, f"is outside any function, and no test runs it. {ADVICE}"
                )
        # After the counting above, which can find more of them.
        yield from (problem for problem in self.index.problems if selection.may_touch(problem.path))
        yield from starmap(Problem, selection.diff.unseen.items() if selection.diff else ())
        if start.scope.owner and not Value(start.config, "source").texts():
            for path in changed_beside_the_source(self.index, selection, start.scope):
                yield Problem(
                    path,
                    f"has changed, and {start.scope.owner} does not measure it; "
                    "to leave it out on purpose, name the rest with --llmgen-source",
                )

    def _outside_notes(self, gaps: Gaps, *, has_targets: bool) -> Iterator[str]:
        """Beside other gaps, only scripts are worth a word."""
        only_scripts = has_targets or self._selected is not None
        places = []
        for path in self._own_files():
            may_be_script = not self.index.in_file(path) or "__main__" in self.index.text(path)
            if (may_be_script or not only_scripts) and not self._why_unseen(path):
                selection = self._selection
                places.append(
                    untested_outside_functions(self.index, selection, gaps, path, only_scripts=only_scripts)
                )
        if found := [place for place in places if place]:
            more = f" and {len(found) - _FILES_NAMED:,} more" if len(found) > _FILES_NAMED else ""
            yield f"Untested code is outside any function: {'; '.join(found[:_FILES_NAMED])}{more}."
            yield ADVICE

    def _own_files(self) -> Iterator[str]:
        paths = (path for path in self.index.files if not self._source.is_library(path))
        return filter(self._selection.may_touch, paths)

    def _measurement_notes(self, gaps: Gaps) -> Iterator[str]:
        scope, file = self._start.scope, self._settings.coverage_file
        if self._source.natives:
            yield "Native functions have no coverage. A test of one must notice a wrong result."
        if not gaps.branch:
            owner = file.name if file else scope.owner or "Your subprocesses' coverage"
            yield f"{owner} measures lines only; with branches, more gaps are found."
        if scope.owner and not (file or scope.knows_greenlets) and "greenlet" in sys.modules:
            yield (
                f"{scope.owner} loses lines that run in greenlets; "
                "if yours do, set `concurrency = thread,greenlet` in coverage's configuration."
            )
        yield from self._start.measurement.doubts

    def turn_to(self, out: Path) -> None:
        self._out = out

    @contextlib.contextmanager
    def language(self) -> Iterator[Language]:
        suite = describe_suite(self._late.nearest_folder(self._out), self._history)
        workers = _WORKERS_BESIDE_XDIST if self._executor.size else None
        language = self._language = self._source.language(
            suite, workers, self._edits_here(), self._history.failed, self._out
        )
        try:
            self._executor.share(replace(self._settings, out=self._out), suite, self._source.digest)
            yield language
        finally:
            with own_work(self._start.measurement):
                self._executor.dismiss()
                language.close()

    def _edits_here(self) -> Edits | None:
        """Those of the package whose turn it is."""
        if (edits := copy.copy(self._selection.edits)) is None:
            return None
        edits.by_target = {
            name: edit
            for name, edit in edits.by_target.items()
            if self._settings.out_for(edit.function.path) == self._out
        }
        if self._out != self._settings.out:
            edits.notes = []
        return edits

    def python_project(self) -> PythonProject:
        source, sys_path = self._source, self._start.sys_path_with_conftests
        return PythonProject(
            source.sources, source.omit, self._settings.cache, sys_path, source.launch(), self._history.passed
        )

    def warm(self) -> None:
        self._language.warm()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._source.importability.conftest(self._out) as conftest:
            self._wrote_conftest = conftest is not None
            yield

    def run_new_tests(self, tests: Sequence[KeptTest]) -> Mapping[str, str]:
        self._executor.dismiss()
        may_fail = {test.nodeid for test in tests if test.may_fail}
        return self._late.run([test.nodeid for test in tests], may_fail)

    def measure(self) -> Mapping[str, FileCoverage]:
        return self._coverage(self._gaps())

    def advice(self) -> Sequence[str]:
        out = self._out
        shown = out.relative_to(self._settings.root).as_posix()
        notes = []
        if self._wrote_conftest:
            notes.append(f"{shown}/conftest.py was written too: it lets the tests import your source.")
        test_paths = configured_test_paths(self._start.config)
        if test_paths and not any(out.is_relative_to(path) for path in test_paths):
            notes.append(f"Add {shown} to pytest's testpaths, or a plain `pytest` will not run these tests.")
        return notes

    @property
    def _exact(self) -> bool:
        """An estimate is for a dry run over a whole project."""
        return not self._settings.dry_run or self._settings.check or self._selected is not None

    def _settled_natives(self) -> set[tuple[str, str]]:
        """No coverage shows that a native function has its test, so the ledger must."""
        if not self._source.natives or not self._mode.fills_gaps or self._settings.refresh:
            return set()
        tests = [test for out in self._settings.outs for test in Ledger.load(out).tests.values()]
        return {pair for test in tests for pair in test.covers.items()}

    def _coverage(self, gaps: Gaps) -> dict[str, FileCoverage]:
        """Of only the selected functions, since the tests of the others may not have run."""
        native = {self.index.functions[name].path for name in self._source.natives}
        by_file = gaps.by_file(exact=self._exact).items()
        files = {path: file for path, file in by_file if self._is_measured(path) and path not in native}
        chosen: dict[str, set[str]] = defaultdict(set)
        for function in self._selected or ():
            chosen[function.path].add(function.name)
        partial = {
            path
            for path, names in chosen.items()
            if path in files and (len(names) < len(self.index.in_file(path)) or self._source.is_library(path))
        }
        if not partial:
            return files
        nothing_ran = Gaps(self.index, self._start.measurement.blank(), partial)
        nothing_ran.branch = gaps.branch
        missing = {goal for target in gaps.targets() for goal in target.goals}
        goals: dict[str, set[str]] = {path: set() for path in partial}
        for target in nothing_ran.targets():
            if target.name in chosen[target.path]:
                goals[target.path] |= target.goals
        return files | {path: FileCoverage(len(each - missing), len(each)) for path, each in goals.items()}

    def _was_entered(self, target: Target, gaps: Gaps) -> bool:
        function = self.index.functions[target.name]
        body = range(self.index.definition(function).body_line, function.last_line + 1)
        if not any(line in gaps.lines_run(function.path) for line in body):
            return False
        # Defining a function runs its header, which is all of a function on one line.
        way_out = Place(function.path, body[0], -function.first_line).goal
        return not (way_out in target.goals and self.index.node(function).lineno == body[0])

"""The Python code of a run: its gaps come from this session's coverage, and its new tests run in it."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from coverage import Coverage

from pytest_llmgen._domain import FileCoverage, KeptTest, Problem, Target
from pytest_llmgen._engine.codebase import Survey
from pytest_llmgen._engine.language import Language
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._errors import LlmgenError
from pytest_llmgen._python.gaps import Gaps
from pytest_llmgen._python.source import Function
from pytest_llmgen._session.bench import Bench
from pytest_llmgen._session.configuration import configured_test_paths
from pytest_llmgen._session.crew import Crew
from pytest_llmgen._session.guards import own_work
from pytest_llmgen._session.history import History
from pytest_llmgen._session.late import LateItems
from pytest_llmgen._session.narrowing import names_that_reach
from pytest_llmgen._session.recorded import read_recorded
from pytest_llmgen._session.selection import selected_functions
from pytest_llmgen._session.start import Start
from pytest_llmgen._session.suite import describe_suite
from pytest_llmgen._settings import Settings

# With xdist workers at hand, this process only checks imports and verifies the finished files.
_WORKERS_BESIDE_CREW = 2


class PythonCodebase:
    uses_pytest_suite = True

    def __init__(
        self, start: Start, settings: Settings, history: History, late: LateItems, crew: Crew
    ) -> None:
        self._start, self._settings = start, settings
        self._history, self._late, self._crew = history, late, crew
        self._bench = Bench(start, settings)
        self.index = self._bench.index
        self._selected = selected_functions(self.index, settings, start.sources, self._bench.natives)
        self._paths = None if self._selected is None else {function.path for function in self._selected}
        self._notes: list[str] = []
        self._wrote_conftest = False
        self._is_measured = cache(lambda path: start.scope.measures(Path(settings.root, path).resolve()))
        if settings.coverage_file:
            start.measurement.add(read_recorded(settings.coverage_file, self.index, start.scope.original_of))

    def names_that_reach(self) -> frozenset[str] | None:
        if self._settings.coverage_file and self._settings.mode != "mutants":
            return frozenset()
        return None if self._selected is None else names_that_reach(self.index, self._selected)

    def has_news(self, ledger: Ledger) -> bool:
        tried = {(name, attempt.fingerprint) for name, attempt in ledger.targets.items()}
        return any((function.name, function.fingerprint) not in tried for function in self._selected or ())

    def survey(self) -> Survey:
        settings, scope = self._settings, self._start.scope
        snapshot = self._start.measurement.snapshot()
        gaps = Gaps(self.index, snapshot, self._paths)
        covered_too = settings.mode != "coverage" or settings.refresh
        found = gaps.targets(exact=self._exact, covered_too=covered_too)
        names = None if self._selected is None else {function.name for function in self._selected}
        settled = self._settled_natives()
        problems: dict[str, str] = {}
        targets = []
        for target in found:
            if names is not None and target.name not in names:
                continue
            top = self.index.module_of(target.path).partition(".")[0]
            if target.name in self._bench.natives:
                if (target.name, target.fingerprint) not in settled:
                    targets.append(target)
            elif not self._is_measured(target.path):
                problems[target.path] = f"{scope.owner} does not measure it"
            elif elsewhere := self._bench.importability.elsewhere.get(top):
                problems[top] = (
                    f"Python imports it from {elsewhere}, not from this project; "
                    "if that is an installed copy, use `pip install -e .`"
                )
            else:
                targets.append(target)
        if problems and not targets:
            raise LlmgenError("{}: {}".format(*next(iter(problems.items()))))
        if self._bench.natives:
            self._notes.append("Native functions have no coverage. A test of one must notice a wrong result.")
        if not gaps.branch:
            owner = settings.coverage_file.name if settings.coverage_file else scope.owner
            self._notes.append(f"{owner} measures lines only; with branches, more gaps are found.")
        return Survey(
            targets=tuple(targets),
            coverage=self._coverage(gaps),
            never_run=self._never_run(targets, snapshot),
            branch=gaps.branch,
            problems=(
                *self.index.problems,
                *self._bench.problems,
                *(Problem(*problem) for problem in problems.items()),
            ),
            notes=tuple(self._notes),
        )

    @contextlib.contextmanager
    def language(self) -> Iterator[Language]:
        suite = describe_suite(self._late.nearest_folder(), self._history)
        workers = _WORKERS_BESIDE_CREW if self._crew.size else None
        language = self._language = self._bench.language(suite, workers)
        try:
            yield self._crew.spread(language, self._settings, suite, self._bench.digest)
        finally:
            with own_work(self._start.measurement):
                self._crew.dismiss()
                language.close()

    def warm(self) -> None:
        self._language.warm()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._bench.importability.conftest(self._settings.out) as conftest:
            self._wrote_conftest = conftest is not None
            yield

    def run_new_tests(self, tests: Sequence[KeptTest]) -> Mapping[str, str]:
        self._crew.dismiss()
        may_fail = {test.nodeid for test in tests if test.may_fail}
        return self._late.run([test.nodeid for test in tests], may_fail)

    def measure(self) -> Mapping[str, FileCoverage]:
        return self._coverage(Gaps(self.index, self._start.measurement.snapshot(), self._paths))

    def advice(self) -> Sequence[str]:
        out = self._settings.out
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
        return not self._settings.dry_run or self._selected is not None

    def _settled_natives(self) -> set[tuple[str, str]]:
        """No coverage shows that a native function has its test, so the ledger must."""
        if not self._bench.natives or self._settings.mode != "coverage" or self._settings.refresh:
            return set()
        tests = Ledger.load(self._settings.out).tests.values()
        return {pair for test in tests for pair in test.covers.items()}

    def _coverage(self, gaps: Gaps) -> dict[str, FileCoverage]:
        """Of only the selected functions, since the tests of the others may not have run."""
        native = {self.index.functions[name].path for name in self._bench.natives}
        by_file = gaps.by_file(exact=self._exact).items()
        files = {path: file for path, file in by_file if self._is_measured(path) and path not in native}
        chosen: dict[str, set[str]] = defaultdict(set)
        for function in self._selected or ():
            chosen[function.path].add(function.name)
        partial = {
            path
            for path, names in chosen.items()
            if path in files and (len(names) < len(self.index.in_file(path)) or self._bench.is_library(path))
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

    def _never_run(self, targets: Sequence[Target], snapshot: Coverage) -> frozenset[str]:
        data, root = snapshot.get_data(), self._settings.root.resolve()
        lines = {path: set(data.lines(str(root / path)) or ()) for path in {each.path for each in targets}}
        functions = (self.index.functions[target.name] for target in targets if target.goals)
        return frozenset(each.name for each in functions if not self._was_entered(each, lines[each.path]))

    def _was_entered(self, function: Function, lines: Collection[int]) -> bool:
        body = range(self.index.definition(function).body_line, function.last_line + 1)
        return any(line in lines for line in body)

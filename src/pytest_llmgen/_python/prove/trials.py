"""The coordinator's side of each kind of trial."""

import ast
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pytest_llmgen._core.records import Effort, Goal, Rejected, Rejection
from pytest_llmgen._python.explore.search import Explore, Found, Material
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.prove.observation import Observation
from pytest_llmgen._python.prove.pins import pinned
from pytest_llmgen._python.prove.scope import owner_of, paths_of
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.hazards import Hazards
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.worker.instrument import instrument
from pytest_llmgen._python.worker.jobs import (
    Control,
    DecidingLines,
    MutateSuite,
    Observe,
    Passed,
    Prove,
    Reach,
    RunSuite,
    Verdict,
)
from pytest_llmgen._python.worker.project import Subject
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Job, T, Trial

LOST = Rejected(Rejection.CRASH, "its trial ended without a result")
# After this many mutants have crashed a trial or damaged its state, the test's other mutants go untried.
RESTARTS = 6
PINNINGS = 4
_REMEMBERED_RUNS = 256


@dataclass(frozen=True)
class Proof:
    reached: frozenset[Goal]
    noticed_by: Mapping[Goal, frozenset[int]]
    effort: Effort


class Trials:
    def __init__(
        self,
        pool: Pool,
        index: SourceIndex,
        modules: Sequence[str],
        test_prefix: str,
        oldest_python: int = sys.version_info.minor,
    ) -> None:
        self._pool, self._index, self.oldest_python = pool, index, oldest_python
        self._hazards = Hazards(index)
        self._unsafe_modules: Mapping[str, str] = {}
        files = tuple((os.path.realpath(index.root / path), path) for path in index.files)
        packages = frozenset(module.partition(".")[0] for module in index.modules)
        self._subject = Subject(files, tuple(modules), packages, test_prefix)
        self._paths = {module: index.modules[module] for module in modules}
        # Replies, seeds and exploring often come to the same call.
        self._observed = lru_cache(_REMEMBERED_RUNS)(self._observe)

    def run(self, job_for: Callable[[Subject], Job[T]], *, varied: bool = False) -> Trial[T]:
        return self._pool.run(job_for(self._subject), varied=varied)

    def hazard(self, reached: Iterable[Goal]) -> str | None:
        """A harmful call that the functions of these goals could make."""
        return self._hazards.in_functions(self.functions(reached))

    def settle(self, case: Case) -> tuple[Case, Observation]:
        """The case with the pins that it needs, and its run. A pin may lead to code that needs another."""
        original = case, (run := self.observe(case))
        for _ in range(PINNINGS):
            needed = [each for each in run.dependencies if each.firm]
            settled = pinned(case, (pin for each in needed for pin in each.pins))
            if settled is case:
                break
            case, run = settled, self.observe(settled)
        misses_a_file = any(
            seen.raised and seen.raised.kind == "FileNotFoundError" for seen in run.steps.values()
        )
        # Then it needs what is in the real folder, and the first rejection says how to allow that.
        return original if misses_a_file and _is_a_write(original[1]) else (case, run)

    def observe(self, case: Case, *, varied: bool = False, staged: Iterable[Goal] = ()) -> Observation:
        """A run that depends on anything outside the test is rejected, and shows nothing of what it saw.

        The functions that hold the `staged` goals run as another build of Python would run them.
        """
        if refused := self.unsafe_import(case.source):
            return Observation(rejected=refused)
        return self._observed(case, varied, self.lines_in(staged))

    def _observe(self, case: Case, varied: bool, staged: frozenset[Place]) -> Observation:
        named = frozenset(path for module, path in self._paths.items() if f"{module} " in case.source)
        source = _instrumented(case, self._subject.test_prefix, watch_values=True)
        job = Observe(self._subject, named, case, source, int(varied), staged)
        trial = self._pool.run(job, varied=varied)
        return self.vetted(trial.results[0]) if trial.results else Observation(rejected=trial.fault or LOST)

    def unsafe_import(self, source: str) -> Rejected | None:
        imports = _imports(source) if self._unsafe_modules else []
        for module, reason in self._unsafe_modules.items():
            if any(f"{name}.".startswith(f"{module}.") for name in imports):
                return Rejected(Rejection.OUTSIDE, f"{module} {reason}")
        return None

    def find_unsafe_modules(self) -> Mapping[str, str]:
        """Those whose import could do harm elsewhere, and why. From now on, no test may import them."""
        deciding = next(iter(self._pool.run(DecidingLines(self._subject, frozenset())).results), {})
        # The user's suite has imported these, so one more test that does changes nothing.
        new = {module: lines for module, lines in deciding.items() if module not in sys.modules}
        self._unsafe_modules = {
            module: f"may call {harmful} on import, depending on what it finds outside the test"
            for module, harmful in self._hazards.on_import(new).items()
        }
        return self._unsafe_modules

    def vetted(self, run: Observation) -> Observation:
        found, danger = run.dependencies, ""
        in_passing = any(not each.firm and not each.is_draw for each in found)
        if in_passing and (harmful := self.hazard(run.reached)):
            found = tuple(replace(each, firm=not each.is_draw) for each in found)
            danger = f", and with another answer it may call {harmful}"
        firm = sorted((each for each in found if each.firm), key=lambda each: bool(each.pins))
        if not firm:
            return run
        rejected = run.rejected  # confinement's reason names the flag that would allow it
        if rejected is None or rejected.reason in (Rejection.FAILED, Rejection.SKIPPED):
            detail = f"it consults {firm[0].what}{danger}; use tmp_path and monkeypatch"
            rejected = Rejected(Rejection.OUTSIDE, detail)
        return Observation(rejected=rejected, dependencies=found)

    def lines_in(self, goals: Iterable[Goal]) -> frozenset[Place]:
        """One in each function."""
        return frozenset(Place(each.path, each.last_line) for each in self.functions(goals))

    def functions(self, goals: Iterable[Goal]) -> list[Function]:
        owners = (owner_of(self._index, place) for place in sorted({*map(line_of, goals)}))
        return list(dict.fromkeys(filter(None, owners)))

    def prove(self, case: Case, mutants: Sequence[Goal], likely: frozenset[Goal]) -> Proof | Rejected:
        """A mutant is killed only by a failing test, in a trial whose control run passes afterwards."""
        noticed_by: dict[Goal, frozenset[int]] = {}
        remaining, careful, effort = tuple(mutants), False, Effort()
        lines, paths = self.lines_in(likely), paths_of(likely)
        source = _instrumented(case, self._subject.test_prefix, watch_values=False)
        for _ in range(RESTARTS):
            job = Prove(self._subject, paths, remaining, source, careful, lines, self.oldest_python)
            trial = self._pool.run(job)
            start = trial.results[0] if trial.results else trial.fault or LOST
            if not isinstance(start, Passed):
                assert isinstance(start, Rejected)
                return start
            reached = start.reached
            verdicts = [result for result in trial.results if isinstance(result, Verdict)]
            control = trial.results[-1] if isinstance(trial.results[-1], Control) else None
            effort += Effort(mutant_runs=len(verdicts), mutant_seconds=control.seconds if control else 0.0)
            if careful or (control and control.passed):
                noticed_by |= {verdict.mutant: verdict.failing for verdict in verdicts if verdict.failing}
                remaining = remaining[len(verdicts) + (control is None) :]
            elif control is None:  # the next mutant took the process down
                remaining = remaining[: len(verdicts)] + remaining[len(verdicts) + 1 :]
            careful = True
            if not remaining:
                break
        return Proof(reached, noticed_by, effort)

    def explore(
        self,
        skeleton: Case,
        focus: Place,
        wanted: frozenset[Goal],
        mutants: Sequence[Goal],
        material: Material,
        likely: frozenset[Goal],
    ) -> tuple[list[Found], Effort]:
        job = Explore(self._subject, paths_of(likely), tuple(mutants), skeleton, focus, wanted, material)
        results = self._pool.run(job).results
        executions = sum(result for result in results if isinstance(result, int))
        return [result for result in results if isinstance(result, Found)], Effort(explored_inputs=executions)

    def run_suite(self, nodeids: Sequence[str]) -> dict[str, Reach]:
        """What each of these tests of the user's reaches, for those that pass in a trial."""
        return dict(self._pool.run(RunSuite(self._subject, frozenset(), tuple(nodeids))).results)

    def survivors(self, tests: Mapping[Goal, Sequence[str]]) -> list[Verdict]:
        """Of the mutants that their tests, which are the user's, do not notice."""
        survivors, remaining = [], tuple(tests)
        while remaining:
            theirs = tuple(tuple(tests[mutant]) for mutant in remaining)
            trial = self._pool.run(MutateSuite(self._subject, frozenset(), remaining, theirs))
            survivors += [verdict for verdict in trial.results if not verdict.failing]
            remaining = remaining[len(trial.results) + (trial.fault is not None) :]
        return survivors


@lru_cache(64)
def _instrumented(case: Case, test_prefix: str, *, watch_values: bool) -> str:
    """Here, since the same work takes several times as long in a process that has just forked."""
    return instrument(case.tree(), test_prefix, watch_values=watch_values)


def _is_a_write(run: Observation) -> bool:
    return run.rejected is not None and run.rejected.reason is Rejection.WRITE


def _imports(source: str) -> list[str]:
    nodes = list(ast.walk(ast.parse(source)))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return [*modules, *imported_names(nodes).values()]

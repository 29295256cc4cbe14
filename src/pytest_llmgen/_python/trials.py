"""The coordinator's side of each kind of trial."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_llmgen._domain import Effort, Goal, Rejected, Rejection
from pytest_llmgen._python.case import Case
from pytest_llmgen._python.explore.search import Explore, Found, Material
from pytest_llmgen._python.goals import Place
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._python.inside.jobs import Control, MutateSuite, Observe, Passed, Prove, RunSuite, Verdict
from pytest_llmgen._python.inside.project import Subject
from pytest_llmgen._python.observation import Observation
from pytest_llmgen._python.scope import paths_of
from pytest_llmgen._trial.pool import Pool

_LOST = Rejected(Rejection.CRASH, "its trial ended without a result")
# After this many mutants have crashed a trial or damaged its state, the test's other mutants go untried.
_RESTARTS = 6


@dataclass(frozen=True)
class Proof:
    reached: frozenset[Goal]
    noticed_by: Mapping[Goal, frozenset[int]]
    effort: Effort


class Trials:
    def __init__(self, pool: Pool, index: SourceIndex, modules: Sequence[str], test_prefix: str) -> None:
        self._pool = pool
        files = tuple((os.path.realpath(index.root / path), path) for path in index.files)
        packages = frozenset(module.partition(".")[0] for module in index.modules)
        self._subject = Subject(files, tuple(modules), packages, test_prefix)
        self._paths = {module: index.modules[module] for module in modules}

    def observe(self, case: Case, *, shaken: bool = False) -> Observation:
        named = frozenset(path for module, path in self._paths.items() if f"{module} " in case.source)
        trial = self._pool.run(Observe(self._subject, named, case, seed=int(shaken)), shaken=shaken)
        return trial.results[0] if trial.results else Observation(rejected=trial.fault or _LOST)

    def prove(self, case: Case, mutants: Sequence[Goal], likely: frozenset[Goal]) -> Proof | Rejected:
        """A mutant is killed only by a failing test, in a trial whose control run passes afterwards."""
        noticed_by: dict[Goal, frozenset[int]] = {}
        remaining, careful, effort = tuple(mutants), False, Effort()
        for _ in range(_RESTARTS):
            trial = self._pool.run(Prove(self._subject, paths_of(likely), remaining, case, careful))
            start = trial.results[0] if trial.results else trial.fault or _LOST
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

    def run_suite(self, nodeids: Sequence[str]) -> dict[str, frozenset[Goal]]:
        """What each of these tests of the user's reaches, for those that pass in a trial."""
        return dict(self._pool.run(RunSuite(self._subject, frozenset(), tuple(nodeids))).results)

    def survivors(self, nodeids: Sequence[str], mutants: Sequence[Goal]) -> list[Goal]:
        """The mutants that these tests of the user's do not notice."""
        survivors, remaining = [], tuple(mutants)
        while remaining:
            trial = self._pool.run(MutateSuite(self._subject, frozenset(), remaining, tuple(nodeids)))
            survivors += [verdict.mutant for verdict in trial.results if not verdict.failing]
            remaining = remaining[len(trial.results) + (trial.fault is not None) :]
        return survivors

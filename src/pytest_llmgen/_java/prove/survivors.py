"""Which mutants the project's own tests let live.

A mutant can turn a harmless test into one that deletes files, so here those tests run confined. One that
does not pass like that cannot judge.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_llmgen._core.records import Goal
from pytest_llmgen._java.prove.mutants import Mutant, Mutants
from pytest_llmgen._java.prove.runner import PRIVATE, Run, Runner
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.project import Project

# Tests that share a class loader start faster, but all of them run, even if the first kills the mutant.
_FIRST_BATCH = 8


@dataclass(frozen=True)
class _Test:
    selector: str
    goals: frozenset[Goal]
    turns: int
    rows: int


class Suite:
    def __init__(
        self,
        project: Project,
        probes: Probes,
        mutants: Mutants,
        runs: Mapping[str, Run],
        held_back: Sequence[str] = (),
    ) -> None:
        """`runs` are those of the test classes, unconfined and without the tests that are `held_back`."""
        self._project, self._probes, self._mutants, self._runs = project, probes, mutants, runs
        self._lines = {name: probes.reached(run.hits) for name, run in runs.items()}
        self._runner = Runner(project, confined=True, held_back=held_back)
        self._usable: dict[str, list[_Test]] = {}
        self.unusable: list[str] = []
        """Of the tests that were needed so far, those that pass only when they are not confined."""

    def close(self) -> None:
        self._runner.close()

    def survivors(self, name: str) -> frozenset[Goal]:
        """Not those whose lines only unusable tests run, since those may well kill them."""
        known = (each for each in self._mutants.of(name) if self.runs(each) or not self._classes(each))
        return frozenset(mutant.id for mutant in known if self.lets_live(mutant))

    def runs(self, mutant: Mutant) -> bool:
        return bool(self._tests(mutant))

    def lets_live(self, mutant: Mutant) -> bool:
        """The most focused tests of a line come first, since they kill most of its mutants."""
        tests = sorted(self._tests(mutant), key=lambda test: len(test.goals))
        batches = (tests[:1], tests[1:_FIRST_BATCH], tests[_FIRST_BATCH:])
        return not any(self._kills(batch, mutant) for batch in batches if batch)

    def _kills(self, tests: Sequence[_Test], mutant: Mutant) -> bool:
        run = self._runner.run(
            [self._mutants.folder(mutant)],
            [test.selector for test in tests],
            seconds=self._project.settings.trial_seconds * sum(test.rows for test in tests),
            most_turns=sum(test.turns for test in tests),
            portable=False,
        )
        failed = {result.selector for result in run.results if result.status == "failed"}
        if len(tests) == 1 or not (failed or run.stopped):
            return bool(failed or run.stopped)
        # Each is only known to pass by itself. It may have failed for what another left behind.
        suspects = sorted(tests, key=lambda test: test.selector not in failed)
        return any(self._kills([test], mutant) for test in suspects)

    def _classes(self, mutant: Mutant) -> list[str]:
        return [name for name, lines in self._lines.items() if mutant.line_goal in lines]

    def _tests(self, mutant: Mutant) -> list[_Test]:
        for name in self._classes(mutant):
            if name not in self._usable:
                self._usable[name] = self._try_class(name)
        usable = (test for name in self._classes(mutant) for test in self._usable[name])
        # A class may be a suite of others.
        return list({test.selector: test for test in usable if mutant.line_goal in test.goals}.values())

    def _try_class(self, name: str) -> list[_Test]:
        seconds = self._project.settings.trial_seconds
        usual = [(re.split(r"[(\[]", each.name)[0], each.status) for each in self._runs[name].results]
        listing = self._runner.tests_of(name, seconds)
        selectors = [result.name for result in listing.results if result.status == "listed"]
        if not selectors:
            self.unusable.append(name)
        usable = []
        for selector in selectors:
            statuses = [status for method, status in usual if method == selector.partition("#")[2]]
            run = self._runner.run([], [selector], seconds=seconds * max(1, len(statuses)), portable=False)
            # A private file can be read only once, so the test would seem to kill every mutant.
            if (
                run.results
                and run.dependency != PRIVATE
                and all(each.status != "failed" for each in run.results)
            ):
                goals = self._probes.reached(run.hits)
                usable.append(_Test(selector, goals, run.turns_for_a_mutant, len(run.results)))
            elif "failed" not in statuses:
                self.unusable.append(selector)
        return usable

"""Which mutants the project's own tests let live.

A mutant can turn a harmless test into one that deletes files, so here those tests run confined. One that
does not pass like that cannot judge. A mutant that only it might kill is not called a survivor.
"""

from collections import Counter
from collections.abc import Mapping

from pytest_llmgen._core.records import Goal
from pytest_llmgen._java.prove.mutants import Mutant, Mutants
from pytest_llmgen._java.prove.runner import Run, Runner
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.project import Project


class Suite:
    def __init__(self, project: Project, probes: Probes, mutants: Mutants, runs: Mapping[str, Run]) -> None:
        """`runs` are those of the test classes, unconfined."""
        self._project, self._mutants, self._runs = project, mutants, runs
        self._lines = {name: probes.reached(run.hits) for name, run in runs.items()}
        self._runner = Runner(project, confined=True)
        self._confined: dict[str, Run] = {}

    def close(self) -> None:
        self._runner.close()

    def survivors(self, name: str) -> frozenset[Goal]:
        return frozenset(mutant.id for mutant in self._mutants.of(name) if self._survives(mutant))

    def _survives(self, mutant: Mutant) -> bool:
        classes = [name for name, lines in self._lines.items() if mutant.line_goal in lines]
        classes.sort(key=lambda name: len(self._runs[name].results))
        return all(self._lets_live(name, mutant) for name in classes)

    def _lets_live(self, name: str, mutant: Mutant) -> bool:
        seconds = self._project.settings.trial_seconds * max(1, len(self._runs[name].results))
        if name not in self._confined:
            self._confined[name] = self._runner.run([], [name], seconds=seconds, portable=False)
        usual = self._confined[name]
        if usual.stopped or _passed(usual) != _passed(self._runs[name]):
            return False
        folders, turns = [self._mutants.folder(mutant)], usual.turns_for_a_mutant
        run = self._runner.run(folders, [name], seconds=seconds, most_turns=turns, portable=False)
        return not run.stopped and _passed(run) >= _passed(usual)


def _passed(run: Run) -> Counter[str]:
    """Tests in different nested classes may share a name."""
    return Counter(result.name for result in run.results if result.status == "passed")

"""Python, for a run that compares the working tree with the merge base."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Choice, Rendering
from pytest_llmgen._python.changes.comparer import Comparer
from pytest_llmgen._python.changes.edits import Edits
from pytest_llmgen._python.language import PythonLanguage
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.write.printing import Changed
from pytest_llmgen._sandbox.protocol import Launch


class ComparingLanguage(PythonLanguage):
    def __init__(
        self,
        settings: Settings,
        index: SourceIndex,
        suite: Suite,
        launch: Launch,
        workers: int | None,
        edits: Edits,
        failed: Sequence[str],
    ) -> None:
        super().__init__(settings, index, suite, launch, workers)
        self._comparer = Comparer(index, suite, launch, edits, self._pool, failed)
        self.has_edits = bool(edits.by_target)
        self._in_doubt = set(edits.by_target)
        self._recalled: dict[Case, Case] = {}

    def versions(self) -> Comparer:
        return self._comparer

    def accept_changes(self, names: Collection[str]) -> None:
        self._in_doubt.difference_update(names)

    def render(self, choices: Sequence[Choice]) -> Rendering:
        return super().render([self._with_old_values(choice) for choice in choices])

    def _with_old_values(self, choice: Choice) -> Choice:
        """A reviewer must not take a recorded value for one that the function has always given."""
        test = choice.test
        if not test.observed or self._in_doubt.isdisjoint(test.runs):
            return choice
        case = test.payload.case
        if case not in self._recalled:
            past = self._comparer.old_values(case)
            marks = (
                Changed(**vars(mark), past=past[number])
                if number in past and mark.oracle is Oracle.OBSERVED
                else mark
                for number, mark in enumerate(case.marks)
            )
            self._recalled[case] = replace(case, marks=tuple(marks))
        return replace(choice, test=replace(test, payload=replace(test.payload, case=self._recalled[case])))

    def close(self) -> None:
        self._comparer.close()
        super().close()

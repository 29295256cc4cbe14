"""A chosen test, cut down to what it is kept for. One that its author named stays whole."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._engine.language import Choice, Proven
from pytest_llmgen._java.explore.seeds import calls_only
from pytest_llmgen._java.prove.case import Case, Step
from pytest_llmgen._java.prove.examine import Examiner
from pytest_llmgen._java.rescue.mend import tidied

_ACCESSOR = re.compile(r"(\w+)\.\w+\(\)")


def trim(choice: Choice, examiner: Examiner) -> Choice:
    if choice.test.authored or choice.test.payload.name:
        return choice
    if endings := _earlier_endings(choice.test.payload):
        choice = _first_that_serves(choice, examiner.prove(endings, mend=False).tests)
    if briefer := _with_fewer_calls(choice.test.payload):
        choice = _first_that_serves(choice, examiner.examine(briefer).tests)
    return choice


def _first_that_serves(choice: Choice, tests: Sequence[Proven]) -> Choice:
    enough = next((test for test in tests if choice.kept_for <= test.goals | test.kills), None)
    return Choice(replace(enough, key=choice.test.key), choice.kept_for) if enough else choice


def _earlier_endings(case: Case) -> list[Case]:
    return [
        case.with_steps(tidied(case.steps[:end]))
        for end, step in enumerate(case.steps[:-1], 1)
        if step.oracle and not _describes_further(step, case.steps[end])
    ]


def _describes_further(check: Step, following: Step) -> bool:
    """The checks of one object's accessors stay together: any one of them says little."""
    first, second = (_ACCESSOR.fullmatch(step.subject) for step in (check, following))
    return following.subject.startswith("result") or bool(first and second and first[1] == second[1])


def _with_fewer_calls(case: Case) -> list[Case]:
    """A small model fills an object many times over. With less in it, its values are recorded anew."""
    if any(step.kind == "check" or step.oracle not in (None, Oracle.OBSERVED) for step in case.steps):
        return []
    unchecked = [at for at, step in enumerate(case.steps) if step.kind == "call"]
    return [
        calls_only(case.with_steps([s for at, s in enumerate(case.steps) if at not in unchecked[kept:]]))
        for kept in range(1, len(unchecked))
    ]

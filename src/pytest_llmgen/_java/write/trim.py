"""A chosen test, cut down to what it is kept for. One that its author named stays whole."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._engine.language import Choice, Proven
from pytest_llmgen._java.explore.variations import calls_only
from pytest_llmgen._java.prove.case import Case, Step, repeated_arguments
from pytest_llmgen._java.prove.examine import Examiner
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.source import syntax

_ACCESSOR = re.compile(r"(\w+)(?:\.\w+(?:\(0?\))?)+")


def trim(choice: Choice, examiner: Examiner) -> Choice:
    if choice.test.authored or choice.test.payload.name:
        return choice
    for with_the_same_checks in (_earlier_endings, _with_less_preparation):
        if cases := with_the_same_checks(choice.test.payload):
            choice = _first_that_serves(choice, examiner.prove(cases, mend=False).tests)
    steps = choice.test.payload.steps
    if all(step.kind != "check" and step.oracle in (None, Oracle.OBSERVED) for step in steps):
        for recorded_anew in (_with_fewer_calls, _with_distinct_inputs):
            if cases := recorded_anew(choice.test.payload):
                choice = _first_that_serves(choice, examiner.examine(cases).tests)
    return choice


def _first_that_serves(choice: Choice, tests: Sequence[Proven]) -> Choice:
    old = choice.test
    for test in tests:
        if choice.kept_for <= test.goals | test.kills and old.shows in ("", test.payload.outcome):
            return Choice(replace(test, key=old.key, shows=old.shows), choice.kept_for)
    return choice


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


def _with_less_preparation(case: Case) -> list[Case]:
    """Seeds prepare an object on the off chance. The checks stay as they are, so only idle calls can go."""
    calls = [at for at, step in enumerate(case.steps) if step.kind == "other" and not case.origin]
    gone = [calls, *([each for each in calls if each != at] for at in calls), *([at] for at in calls)]
    return [
        case.with_steps(tidied([step for at, step in enumerate(case.steps) if at not in dropped]))
        for dropped in dict.fromkeys(map(tuple, filter(None, gone)))
    ]


def _with_distinct_inputs(case: Case) -> list[Case]:
    """`of(3, 3, 3)` passes with its arguments mixed up. It stays only if it is kept for their being equal."""
    bare = calls_only(case)
    steps, repeated = list(bare.steps), repeated_arguments(bare)
    # From the end, so that the places of the others stay.
    for number, (at, node) in sorted(enumerate(repeated, 1), key=lambda each: -each[1][1].start_byte):
        step = steps[at]
        code, new = (step.subject or step.code).encode(), _another(syntax.text(node), number)
        changed = (code[: node.start_byte] + new.encode() + code[node.end_byte :]).decode()
        steps[at] = replace(step, subject=changed) if step.subject else replace(step, code=changed)
    return [bare.with_steps(steps)] if repeated else []


def _another(literal: str, number: int) -> str:
    if literal.startswith('"'):
        return f'{literal[:-1]}{number + 1}"'
    return re.sub(r"\d+", lambda digits: str(int(digits[0]) + number), literal, count=1)


def _with_fewer_calls(case: Case) -> list[Case]:
    """A small model fills an object many times over."""
    unchecked = [at for at, step in enumerate(case.steps) if step.kind == "call"]
    return [
        calls_only(case.with_steps([s for at, s in enumerate(case.steps) if at not in unchecked[kept:]]))
        for kept in range(1, len(unchecked))
    ]

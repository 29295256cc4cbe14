"""Turns a call, and what came of it, into a test under a name that says so."""

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._python.frameworks.calls import Call
from pytest_llmgen._python.prove.case import Case, Mark
from pytest_llmgen._python.prove.observation import VALUE, Fact, Observation
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.write.naming import snake_case, subject_name

_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}")
_MAX_FACTS = 5
_MAX_MESSAGES = 2
_MAX_NAME = 72
_MAX_WORDS = 5


@dataclass(frozen=True)
class Outcome:
    code: int
    """The status, or the exit code."""
    location: str
    checks: tuple[str, ...]
    imports: tuple[str, ...]
    words: str

    @property
    def is_refusal(self) -> bool:
        is_sent_away = re.search(r"log[-_]?in|sign[-_]?in", self.location) is not None
        return is_sent_away or self.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def as_case(call: Call, checks: Sequence[str], fixtures: Collection[str], name: str = "call") -> Case:
    body = [*call.setup, f"{call.variable} = {call.code}", *(f"assert {check}" for check in checks)]
    imports = dict.fromkeys([*(["import pytest"] if call.marks else []), *call.imports])
    bound = {line.rpartition(" ")[2] for line in imports} | {line.partition(" = ")[0] for line in body}
    used = (node.id for node in ast.walk(ast.parse("\n".join(body))) if isinstance(node, ast.Name))
    taken = sorted({each for each in used if each in fixtures and each not in bound})
    lines = [
        *imports,
        *(f"@pytest.mark.{mark}" for mark in call.marks),
        f"def test_{name}({', '.join(taken)}):",
    ]
    case = Case.of(ast.parse("\n".join([*lines, *(f"    {line}" for line in body)])), "hints", named=True)
    return replace(case, marks=(Mark(Oracle.OBSERVED),) * len(checks))


def outcome_of(call: Call, run: Observation) -> Outcome | None:
    """`run` is of the call with its hopes as checks. None where it crashed."""
    number = len(call.setup)
    seen = run.steps.get(number)
    facts = _telling(seen.facts, call) if seen and not seen.raised and not run.rejected else []
    values = {fact.path.removeprefix(VALUE): fact.test.partition(" == ")[2] for fact in facts}
    code = values.get(".status_code") or values.get(".exit_code") or ""
    if not code.isdigit() or int(code) == HTTPStatus.INTERNAL_SERVER_ERROR:
        return None
    location = values.get(".headers['Location']", "")
    steps = [run.steps.get(number + 1 + offset) for offset in range(len(call.hopes))]
    held = [hope for hope, step in zip(call.hopes, steps, strict=True) if step and not step.raised]
    if len(facts) > 1:  # then the body is checked as it is, or is a redirect's
        held = [hope for hope in held if location and "Location" in hope]
    checks = [fact.test.replace(VALUE, call.variable) for fact in facts] + held[:_MAX_MESSAGES]
    imports = tuple(line for fact in facts for line in sorted(fact.imports))
    said = values.get(".output") or next((hope.rpartition(" in ")[0] for hope in held), "")
    if ".exit_code" in values:
        words = "fails" if int(code) else f"prints {_opening(said)}" if _opening(said) else "succeeds"
    elif location:
        words = f"redirects to {_opening(location.partition('?')[0]) or 'home'}"
    else:
        words = f"shows {_opening(said)}" if said and int(code) < 400 else f"returns {_phrase(int(code))}"
    return Outcome(int(code), location, tuple(checks), imports, words)


def recorded(call: Call, outcome: Outcome, subject: str, fixtures: Collection[str]) -> Case:
    words = re.findall(r"[a-z0-9]+", " ".join([*call.words, outcome.words]).lower())
    while words and (len("_".join([subject, *words])) > _MAX_NAME or words[-1].isdigit()):
        words.pop()
    call = replace(call, imports=(*call.imports, *outcome.imports))
    return as_case(call, outcome.checks, fixtures, "_".join([subject, *words]))


def is_recorded(case: Case) -> bool:
    """Its name was written for what it does, and is all that names the function under test."""
    return case.named and case.origin == "hints"


def subject_of(function: Function, *, is_handler: bool) -> str:
    """How a test's name begins. Where a library's view does the work, the project's class stands for it."""
    *owners, name = function.qualname.split(".")
    if function.kind == "nested":
        return snake_case(name)
    return subject_name(function) if is_handler or not owners else snake_case(owners[-1])


def named_by(test_name: str, functions: Iterable[Function]) -> Function | None:
    subjects = [(subject_of(each, is_handler=flag), each) for each in functions for flag in (True, False)]
    fitting = [pair for pair in subjects if test_name.startswith(f"test_{pair[0]}_")]
    return max(fitting, key=lambda pair: len(pair[0]))[1] if fitting else None


def _telling(facts: Sequence[Fact], call: Call) -> list[Fact]:
    """Whole values; of one that is too long, or holds a fresh time or id, its first other parts."""
    sent = " ".join([*call.setup, call.code])
    telling, taken_apart = [], {""}
    for fact in facts:
        if any(stamp not in sent for stamp in _STAMP.findall(fact.test)):
            taken_apart.add(fact.path)
        elif not fact.weak and fact.part_of in taken_apart:
            telling.append(fact)
    return telling[:_MAX_FACTS]


def _opening(literal: str) -> str:
    first_line = literal.partition("\\n")[0]
    return " ".join(re.findall(r"[A-Za-z]+", first_line)[:_MAX_WORDS])


def _phrase(status: int) -> str:
    return next((each.phrase for each in HTTPStatus if each == status), f"status {status}")

"""Cuts a found call down to the statements that it needs.

A find inherits all of the test that it started from, and most of that served checks which are gone.
"""

import ast
from collections.abc import Callable, Hashable

from pytest_llmgen._python.prove.case import Case, TestDef, statements, test_of
from pytest_llmgen._python.prove.pins import is_pin
from pytest_llmgen._python.prove.steps import assigned_name, is_block, uses
from pytest_llmgen._python.rescue.pruning import prune

Outcome = Callable[[Case], Hashable | None]
"""What a case's last step gives; None where the case no longer does its job."""


def shorter_forms(case: Case, outcome: Outcome) -> tuple[Case, ...]:
    """Shortest first. The job may be done by an early call, whose effect only a later one can show."""
    cut = case
    while (shorter := _without(cut, len(_parts(test_of(cut.tree()))) - 1)) and outcome(shorter) is not None:
        cut = shorter
    forms = (_without_bystanders(each, outcome) for each in dict.fromkeys([cut, case]))
    return tuple(form for form in dict.fromkeys(forms) if form != case)


def _without_bystanders(case: Case, outcome: Outcome) -> Case:
    """A statement that changes what the last one gives is its set-up, and stays."""
    expected = None
    for at in reversed(range(len(_parts(test_of(case.tree()))) - 1)):
        # Pruning may have taken earlier parts along.
        parts = _parts(test_of(case.tree()))
        if at >= len(parts) - 1 or parts[-1] in statements(parts[at]):
            continue
        if shorter := _without(case, at):
            expected = outcome(case) if expected is None else expected
            if expected is not None and outcome(shorter) == expected:
                case = shorter
    return case


def _parts(holder: TestDef | ast.With | ast.AsyncWith) -> list[ast.stmt]:
    """In source order, with a `with` before its own statements."""
    parts = []
    for step in holder.body:
        if not is_pin(step):
            parts.append(step)
        if isinstance(step, ast.With | ast.AsyncWith) and is_block(step):
            parts += _parts(step)
    return parts


def _without(case: Case, at: int) -> Case | None:
    """None where nothing would be left, or the rest plainly needs that part."""
    tree = case.tree()
    test = test_of(tree)
    parts = _parts(test)
    if at < 0 or isinstance(parts[at], TestDef | ast.ClassDef):
        return None
    if (name := assigned_name(parts[at])) and any(uses(later, name) for later in parts[at + 1 :]):
        return None
    test.body = _dropping(test.body, parts[at])
    if not _parts(test):
        return None
    prune(tree)
    return case.edited(tree)


def _dropping(body: list[ast.stmt], gone: ast.stmt) -> list[ast.stmt]:
    kept = []
    for step in body:
        if isinstance(step, ast.With | ast.AsyncWith):
            step.body = _dropping(step.body, gone)
        if step is not gone and getattr(step, "body", True):
            kept.append(step)
    return kept

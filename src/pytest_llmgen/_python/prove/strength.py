"""Whether the checks that we recorded tell a reader anything."""

import ast
import builtins
from collections.abc import Collection

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._python.prove.case import TestDef, is_check, mark_of
from pytest_llmgen._python.prove.steps import steps, uses


def why_weak(test: TestDef, noticing: Collection[int]) -> str | None:
    """`noticing` are the steps that fail for some mutant. Other optional checks will be dropped."""
    numbered = [(number, step) for number, step in enumerate(steps(test)) if is_check(step)]
    staying = [check for number, check in numbered if number in noticing or not mark_of(check).optional]
    if staying and all(checks_only_a_plain_type(check, test) for check in staying):
        return "only the result's type is stable"
    if noticing and numbered and not staying and not any(tells_a_value(check) for _, check in numbered):
        return "nothing in it shows what the call does"
    return None


def tells_a_value(check: ast.stmt) -> bool:
    text = ast.unparse(check)
    is_a_shape = text.startswith(("assert isinstance(", "assert len(", "assert set("))
    return not is_a_shape and not text.endswith(" is None")


def checks_only_a_plain_type(check: ast.stmt, test: TestDef) -> bool:
    """That a result is a `str`, or of the class that the test itself made, tells a reader nothing."""
    match check:
        case ast.Assert(test=ast.Call(func=ast.Name(id="isinstance"), args=[_, ast.Name(id=kind)])):
            is_plain = hasattr(builtins, kind) or uses(test, kind) > 1
            return is_plain and mark_of(check).oracle is Oracle.OBSERVED
    return False

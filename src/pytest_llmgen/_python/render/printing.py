"""A test function as text, with its observed values marked."""

import ast
import re
from collections.abc import Sequence

from pytest_llmgen._domain import Oracle
from pytest_llmgen._python.case import Case, TestDef, checks, mark_of, statements, test_of
from pytest_llmgen._python.render.tables import Table
from pytest_llmgen._python.steps import substitute

OBSERVED = "# observed"

_MARKER = "llmgen_observed"
_LINE_LENGTH = 88
# Shorter text reads well enough with its newlines escaped.
_MULTILINE_LENGTH = 50


def print_test(test: TestDef) -> str:
    observed = [check for check in checks(test) if mark_of(check).oracle is Oracle.OBSERVED]
    throughout = len(observed) == len(checks(test)) > 1
    for holder in (test, *statements(test)):
        body = getattr(holder, "body", [])
        for check in () if throughout else filter(body.__contains__, observed):
            body.insert(body.index(check), ast.Expr(ast.Name(_MARKER)))
    lines = print_code(test).split("\n")
    if throughout:
        lines.insert(len(test.decorator_list), _MARKER)
    printed: list[str] = []
    for previous, line in zip(["", *lines], lines, strict=False):
        if previous.strip() == _MARKER and len(line) + len(OBSERVED) + 2 <= _LINE_LENGTH:
            printed.append(f"{line}  {OBSERVED}")
        elif previous.strip() == _MARKER:
            printed += [previous.replace(_MARKER, OBSERVED), line]
        elif line.strip() != _MARKER:
            printed.append(line)
    return "\n".join(printed)


def print_table(table: Table, cases: Sequence[Case]) -> str:
    observed = [any(mark.oracle is Oracle.OBSERVED for mark in case.marks) for case in cases]
    single = len(table.columns) == 1
    rows = [print_code(row[0] if single else ast.Tuple(list(row), ast.Load())) for row in table.rows]
    names = repr(table.columns[0] if single else table.columns)
    if any(observed) and not all(observed):
        listed = "".join(
            f"{row},{f'  {OBSERVED}' * mark}\n" for row, mark in zip(rows, observed, strict=True)
        )
    else:
        listed = ", ".join(rows)
    comment = f"  {OBSERVED}" if all(observed) else ""
    return (
        f"@pytest.mark.parametrize(\n{names},{comment}\n[\n{listed}],\n)\n{print_code(test_of(table.tree))}"
    )


def print_code(node: ast.AST) -> str:
    """Like `ast.unparse`, with long text split at its newlines and patterns as raw strings."""
    holder = ast.Module([node], [])  # type: ignore[list-item]
    formatted = {
        part for each in ast.walk(node) if isinstance(each, ast.JoinedStr) for part in ast.walk(each)
    }
    docstrings = {each.value for each in ast.walk(node) if isinstance(each, ast.Expr)}
    patterns = {
        each.value for each in ast.walk(node) if isinstance(each, ast.keyword) and each.arg == "match"
    }
    for constant in list(ast.walk(node)):
        if not isinstance(constant, ast.Constant) or not isinstance(text := constant.value, str):
            continue
        if constant in patterns and re.search(r"[\\.^$*+?{}\[\]|()]", text) and _can_be_raw(text):
            substitute(holder, constant, ast.Name(f'r"{text}"'))
        elif "\n" in text[:-1] and len(text) > _MULTILINE_LENGTH and constant not in formatted | docstrings:
            pieces = " ".join(map(repr, re.findall(r"\n*[^\n]+\n*|\n+", text)))
            substitute(holder, constant, ast.Name(f"({pieces})"))
    return ast.unparse(ast.fix_missing_locations(holder.body[0]))


def _can_be_raw(text: str) -> bool:
    return text.isprintable() and '"' not in text and not text.endswith("\\")

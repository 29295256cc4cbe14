"""A test function as text, with its observed or guessed values marked."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._python.prove.case import Case, Mark, TestDef, checks, mark_of, statements, test_of
from pytest_llmgen._python.prove.steps import substitute
from pytest_llmgen._python.source.syntax import statement
from pytest_llmgen._python.write.as_unittest import as_method
from pytest_llmgen._python.write.tables import Table, is_result

_COMMENTS = {Oracle.OBSERVED: "# observed", Oracle.PREDICTED: "# guessed"}
_MARKER, _ROWS = "llmgen_observed", "llmgen_rows"
_GAP_AFTER_HEADER = re.compile(r"^((?:async )?def .*:\n)\n", re.MULTILINE)
_LINE_LENGTH = 88
# Shorter text reads well enough with its newlines escaped.
_MULTILINE_LENGTH = 50


@dataclass(frozen=True)
class Changed(Mark):
    """Of an observed value that was another on the merge base."""

    past: str = ""
    """Such as `was 3`."""


def print_test(
    test: TestDef, restyle: Callable[[TestDef], None] | None = None, marked: Oracle = Oracle.OBSERVED
) -> str:
    observed = [check for check in checks(test) if mark_of(check).oracle is marked]
    comments = [_comment([mark_of(check)], marked) for check in observed]
    throughout = len(observed) == len(checks(test)) > 1 and set(comments) == {_COMMENTS[marked]}
    for holder in (test, *statements(test)):
        body = getattr(holder, "body", [])
        for check in () if throughout else filter(body.__contains__, observed):
            body.insert(body.index(check), ast.Expr(ast.Name(f"{_MARKER}{observed.index(check)}")))
    if restyle:
        restyle(test)
    lines = print_code(test).split("\n")
    if throughout:
        lines.insert(len(test.decorator_list), f"{_MARKER}0")
    markers = {f"{_MARKER}{number}": comment for number, comment in enumerate(comments)}
    printed: list[str] = []
    for previous, line in zip(["", *lines], lines, strict=False):
        comment = markers.get(previous.strip())
        if comment and len(line) + len(comment) + 2 <= _LINE_LENGTH:
            printed.append(f"{line}  {comment}")
        elif comment:
            printed += [previous.replace(previous.strip(), comment), line]
        elif line.strip() not in markers:
            printed.append(line)
    return "\n".join(printed)


def _comment(marks: Iterable[Mark], marked: Oracle) -> str:
    """Empty where none of them is of that kind."""
    observed = [mark for mark in marks if mark.oracle is marked]
    pasts = [mark.past for mark in observed if isinstance(mark, Changed)]
    return "; ".join([_COMMENTS[marked], *pasts]) if observed else ""


def print_table(table: Table, cases: Sequence[Case], marked: Oracle = Oracle.OBSERVED) -> str:
    rows, comment = _rows(table, cases, marked)
    names = repr(table.columns[0] if len(table.columns) == 1 else table.columns)
    return f"@pytest.mark.parametrize(\n{names},{comment}\n[\n{rows}],\n)\n{print_code(test_of(table.tree))}"


def print_subtests(table: Table, cases: Sequence[Case], marked: Oracle = Oracle.OBSERVED) -> str:
    """A unittest method that loops over the rows."""
    rows, comment = _rows(table, cases, marked)
    test = test_of(table.tree)
    test.args.args = [argument for argument in test.args.args if argument.arg not in table.columns]
    as_method(test)
    labels = ", ".join(f"{name}={name}" for name in table.columns if not is_result(name))
    loop = f"for {', '.join(table.columns)} in {_ROWS}:\n with self.subTest({labels}): pass"
    body, test.body = test.body, [statement(loop)]
    test.body[0].body[0].body = body  # type: ignore[attr-defined]
    return print_code(test).replace(_ROWS, f"[{comment}\n{rows}]", 1)


def _rows(table: Table, cases: Sequence[Case], marked: Oracle) -> tuple[str, str]:
    """With the comment for the whole table."""
    comments = [f"  {_comment(case.marks, marked)}".rstrip() for case in cases]
    single = len(table.columns) == 1
    rows = [print_code(row[0] if single else ast.Tuple(list(row), ast.Load())) for row in table.rows]
    if set(comments) in ({""}, {f"  {_COMMENTS[marked]}"}):
        return ", ".join(rows), comments[0]
    return "".join(f"{row},{comment}\n" for row, comment in zip(rows, comments, strict=True)), ""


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
    return _GAP_AFTER_HEADER.sub(r"\1", ast.unparse(ast.fix_missing_locations(holder.body[0])))


def _can_be_raw(text: str) -> bool:
    return text.isprintable() and '"' not in text and not text.endswith("\\")

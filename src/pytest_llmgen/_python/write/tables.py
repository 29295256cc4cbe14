"""Tests that differ only in their values become one parametrized test."""

import ast
import keyword
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_llmgen._python.explore.skeleton import positional_names
from pytest_llmgen._python.frameworks.recording import is_recorded
from pytest_llmgen._python.prove.case import Case, TestDef, statements, test_of
from pytest_llmgen._python.prove.steps import assigned_name, is_literal, subject_of, substitute, uses
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.source.syntax import FunctionNode, called_name

# Past these, a row no longer reads at a glance, and separate named tests are clearer.
_MAX_COLUMNS = 4
_MAX_STATEMENTS = 5
_MAX_VALUE_LENGTH = 90
# A call of one of these is one value, however many arguments it has.
_VALUE_TYPES = {
    "datetime.date",
    "datetime.datetime",
    "datetime.time",
    "datetime.timedelta",
    "fractions.Fraction",
}


@dataclass(frozen=True)
class Table:
    tree: ast.Module
    """With the columns' names in place of the values."""
    columns: tuple[str, ...]
    rows: tuple[tuple[ast.expr, ...], ...]


def group(cases: Sequence[Case]) -> list[list[int]]:
    """Positions of the cases that belong in one table, or alone."""
    by_shape: dict[object, list[int]] = defaultdict(list)
    for position, case in enumerate(cases):
        by_shape[_shape(case) or position].append(position)
    groups = []
    for positions in by_shape.values():
        varying = _varying([_values(cases[position].tree()) for position in positions])
        groups += [positions] if 0 < len(varying) <= _MAX_COLUMNS else [[position] for position in positions]
    return groups


def tabulate(cases: Sequence[Case], callees: Mapping[str, FunctionNode]) -> Table:
    values = [_values(case.tree()) for case in cases]
    tree = cases[0].tree()
    test = test_of(tree)
    holes = _values(tree)
    taken = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"request"}
    taken |= {argument.arg for argument in test.args.args}
    columns = []
    varying = _varying(values)
    for places in varying:
        replacement = _column_name(test, holes[places[0]], callees).strip("_")
        if len(places) == 1 and (relay := _relay(test, replacement, holes[places[0]])):
            test.body.remove(relay)
            taken.remove(replacement)
        names = (
            replacement,
            f"{replacement}_value",
            *(f"{replacement}_{number}" for number in range(2, 2 + _MAX_COLUMNS)),
        )
        name = next(name for name in names if name not in taken and not keyword.iskeyword(name))
        taken.add(name)
        columns.append(name)
        for place in places:
            substitute(test, holes[place], ast.Name(name, ast.Load()))
    ordered = sorted(zip(columns, varying, strict=True), key=lambda column: is_result(column[0]))
    test.args.args += (ast.arg(name) for name, _ in ordered)
    rows = tuple(tuple(row[places[0]] for _, places in ordered) for row in values)
    return Table(tree, tuple(name for name, _ in ordered), rows)


def is_result(column: str) -> bool:
    return column.startswith(("expected", "message"))


def _relay(test: TestDef, name: str, value: ast.expr) -> ast.stmt | None:
    """`name = value`, where that is read once and never set again. A column of that name can replace it."""
    mentions = sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(test))
    assignments = (step for step in test.body if assigned_name(step) == name and subject_of(step) is value)
    return next(assignments, None) if mentions == 2 and uses(test, name) else None


def _shape(case: Case) -> str | None:
    tree = ast.parse(case.source)
    test = test_of(tree)
    values = _values(tree)
    too_long = any(len(ast.unparse(value)) > _MAX_VALUE_LENGTH for value in values)
    if too_long or is_recorded(case) or test.args.defaults or len(list(statements(test))) > _MAX_STATEMENTS:
        return None
    for value in values:
        # Only the first case's imports are kept, so all must call the same type.
        kind = "" if is_literal(value) else ast.unparse(value).partition("(")[0]
        substitute(test, value, ast.Constant(kind))
    test.name = "test"
    return "\n".join(
        ast.dump(node) for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)
    )


def _values(tree: ast.Module) -> list[ast.expr]:
    imported = imported_names(tree.body)

    def is_value(node: ast.expr) -> bool:
        if not isinstance(node, ast.Call):
            return is_literal(node)
        head, dot, rest = ast.unparse(node.func).partition(".")
        arguments = [*node.args, *(each.value for each in node.keywords)]
        return imported.get(head, "") + dot + rest in _VALUE_TYPES and all(map(is_literal, arguments))

    def below(node: ast.AST) -> Iterator[ast.expr]:
        if isinstance(node, ast.expr) and is_value(node):
            yield node
        elif isinstance(node, ast.Subscript):
            yield from below(node.value)
        elif not isinstance(node, ast.JoinedStr | ast.pattern | ast.ClassDef | TestDef | ast.Lambda):
            for child in ast.iter_child_nodes(node):
                yield from below(child)

    return [value for step in test_of(tree).body for value in below(step)]


def _varying(rows: Sequence[Sequence[ast.expr]]) -> list[list[int]]:
    """The places whose values differ between rows. Inputs that always agree share a column."""
    places: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for place, column in enumerate(zip(*rows, strict=True)):
        if len(set(texts := tuple(map(ast.unparse, column)))) > 1:
            places[texts].append(place)
    return list(places.values())


def _column_name(test: TestDef, value: ast.expr, callees: Mapping[str, FunctionNode]) -> str:
    parents = {child: node for node in ast.walk(test) for child in ast.iter_child_nodes(node)}
    node: ast.AST = value
    while node in parents:
        match parent := parents[node]:
            case ast.keyword(arg=str(name)):
                return "message" if name == "match" else name
            case ast.Call(args=arguments) if node in arguments and called_name(parent) in callees:
                names, at = positional_names(callees[called_name(parent)]), arguments.index(node)
                return names[at] if at < len(names) else "value"
            case ast.Compare(left=left) if node is not left:
                several = sum(isinstance(each, ast.Assert) for each in statements(test)) > 1
                return f"expected_{left.attr}" if several and isinstance(left, ast.Attribute) else "expected"
            case ast.stmt() if variable := assigned_name(parent):
                return variable if node is value else "value"
        node = parent
    return "value"

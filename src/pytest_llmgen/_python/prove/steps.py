"""A test as a straight run of steps, each of which can be watched and edited by itself."""

import ast
import re
from collections.abc import Iterator

from pytest_llmgen._python.prove.case import TestDef, is_expectation
from pytest_llmgen._python.source.syntax import statement

_TRANSPARENT_CALLS = {"isinstance", "hasattr", "callable", "issubclass"}
_COMPARING_CALL = re.compile(r"(np|numpy|jnp|torch|math)\.(array_equal|equal|allclose|isclose)")


def steps(test: TestDef) -> list[ast.stmt]:
    """Statements that run at most once: those at the top and inside `with`. A loop is one step."""

    def walk(body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for node in body:
            if not is_block(node):
                yield node
            if isinstance(node, ast.With | ast.AsyncWith):
                yield from walk(node.body)

    return list(walk(test.body))


def is_block(statement: ast.stmt) -> bool:
    """A `with` that only sets the scene, such as a patch."""
    return isinstance(statement, ast.With | ast.AsyncWith) and not is_expectation(statement)


def subject_of(step: ast.stmt) -> ast.expr | None:
    """The value that a step produces, or that an assertion is about."""
    match step:
        case ast.Assert(test=test):
            return _asserted(test)
        case ast.Expr(value=value) | ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            return value
    return None


def _asserted(test: ast.expr) -> ast.expr:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _asserted(operand)
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            if isinstance(op, ast.In | ast.NotIn):
                return left if is_literal(right) else right
            return right if is_literal(left) else left
        case ast.Call(func=ast.Name(id=name), args=[first, *_]) if name in _TRANSPARENT_CALLS:
            return first
        case ast.Call(func=func, args=[first, second, *_]) if _COMPARING_CALL.fullmatch(ast.unparse(func)):
            is_swapped = is_literal(first) or (
                isinstance(second, ast.Name) and not isinstance(first, ast.Name)
            )
            actual = second if is_swapped else first
            return test if is_literal(actual) else actual
    return test


def is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def has_call(node: ast.AST) -> bool:
    return any(isinstance(child, ast.Call | ast.Await) for child in ast.walk(node))


def assigned_name(step: ast.stmt) -> str | None:
    match step:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def is_final_value(step: ast.stmt, later: list[ast.stmt], test: TestDef) -> bool:
    """Nothing uses what this step produces."""
    if isinstance(step, ast.Expr):
        return True
    name = assigned_name(step)
    if name is None:
        return False
    # The head of a `with` is no step.
    if any(isinstance(node, ast.withitem) and uses(node, name) for node in ast.walk(test)):
        return False
    for node in later:
        if uses(node, name):
            return False
        if assigned_name(node) == name:
            break
    return True


def uses(node: ast.AST, name: str) -> int:
    nodes = list(ast.walk(node))
    read = [each for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)]
    updated = [each.target for each in nodes if isinstance(each, ast.AugAssign)]
    return sum(getattr(each, "id", None) == name for each in (*read, *updated))


def substitute(root: ast.AST, old: ast.AST, new: ast.AST) -> None:
    """Put `new` wherever the very node `old` is below `root`."""
    for parent in list(ast.walk(root)):
        for name, value in ast.iter_fields(parent):
            if value is old:
                setattr(parent, name, new)
            elif isinstance(value, list):
                value[:] = [new if child is old else child for child in value]


def add_imports(tree: ast.Module, imports: frozenset[str] | set[str]) -> None:
    present = {ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)}
    start = sum(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)
    tree.body[start:start] = [statement(line) for line in sorted(imports - present)]

"""The small changes to a function that a good test notices."""

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.source.goals import Place, place_of

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_OPERATORS: dict[type[ast.AST], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
}
# An ordering moves its boundary; the other comparisons are negated.
_COMPARISONS: dict[type[ast.AST], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
}
# Nobody wants a test that pins a log line.
_LOG_METHODS = {"debug", "info", "warning", "error", "exception", "critical", "log"}
_ANNOTATION_FIELDS = {"annotation", "returns"}


@dataclass(frozen=True)
class Mutant:
    """`original` replaced by `replacement`. Both keep the function's free variables."""

    id: Goal
    line: int
    parent: ast.AST
    original: ast.AST
    replacement: ast.AST
    description: str


def is_mutant(goal: Goal) -> bool:
    return "#" in goal.rpartition(":")[2]


def line_of(goal: Goal) -> Place:
    """Where a line, branch or mutant is."""
    place = place_of(goal.rpartition("#")[0] if is_mutant(goal) else goal)
    return Place(place.path, place.line)


def mutants_of(function: FunctionNode, path: str) -> list[Mutant]:
    """The mutants of the function's own statements, not of the functions nested in it."""
    found = []
    on_line: Counter[int] = Counter()
    for parent, node, line in _sites(function):
        for replacement, description in _changes(node):
            on_line[line] += 1
            ast.fix_missing_locations(ast.copy_location(replacement, node))
            goal = f"{Place(path, line).goal}#{on_line[line]}"
            found.append(Mutant(goal, line, parent, node, replacement, description))
    return found


def _sites(function: FunctionNode) -> Iterator[tuple[ast.AST, ast.AST, int]]:
    def below(parent: ast.AST, node: ast.AST, line: int) -> Iterator[tuple[ast.AST, ast.AST, int]]:
        if isinstance(node, FunctionNode | ast.ClassDef | ast.pattern | ast.Assert) or _is_logging(node):
            return
        if isinstance(node, ast.stmt):
            line = node.lineno
        yield parent, node, line
        if isinstance(node, ast.Raise):  # its arguments are only wording
            return
        for name, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and name not in _ANNOTATION_FIELDS:
                    yield from below(node, child, line)

    for statement in function.body:
        yield from below(function, statement, statement.lineno)


def _is_logging(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method))):
            return method in _LOG_METHODS and "log" in ast.unparse(owner).lower()
    return False


def _changes(node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    def changed(**fields: object) -> ast.AST:
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield changed(op=_OPERATORS[type(op)]()), "becomes"
        case ast.BoolOp(op=op):
            yield changed(op=ast.Or() if isinstance(op, ast.And) else ast.And()), "becomes"
        case ast.Compare(ops=ops):
            for at, comparison in enumerate(ops):
                yield changed(ops=[*ops[:at], _COMPARISONS[type(comparison)](), *ops[at + 1 :]]), "becomes"
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value), "becomes"
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1), "becomes"
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
            yield changed(test=ast.UnaryOp(ast.Not(), test)), "has its condition negated"
        case ast.Return(value=ast.Constant(value=None | bool() | int() | float())):
            pass
        case ast.Return(value=ast.expr() as value):
            yield changed(value=_none_after(value)), "returns None"
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            if not isinstance(value, ast.Constant) or isinstance(value.value, str):
                yield changed(value=_none_after(value)), "assigns None"
    if isinstance(node, ast.stmt) and _can_delete(node):
        # Unlike removing it, this keeps free variables and generators what they are.
        yield ast.If(ast.Constant(False), [node], []), "is deleted"


def _can_delete(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.Return):
        return statement.value is None
    return isinstance(statement, ast.AugAssign | ast.Raise | ast.Break | ast.Continue | ast.Delete)


def _none_after(value: ast.expr) -> ast.expr:
    pair = ast.Tuple([value, ast.Constant(None)], ast.Load())
    return ast.Subscript(pair, ast.Constant(1), ast.Load())


def describe(mutant: Mutant) -> str:
    """For a prompt: "`a < b` becomes `a <= b`"."""
    text = f"`{ast.unparse(mutant.original).splitlines()[0]}` {mutant.description}"
    return f"{text} `{ast.unparse(mutant.replacement)}`" if mutant.description == "becomes" else text

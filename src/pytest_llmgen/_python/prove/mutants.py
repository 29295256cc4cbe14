"""The small changes to a function that a good test notices.

There are slips, such as `<` for `<=`, and the mistakes that matter, which `mistakes` finds. A mutant is tried
against each test that reaches its line. A decorator's line counts as reached when its wrapper is called,
since the test that shows a guard at work never gets as far as the function.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.prove.mistakes import Mistakes, changed, guards_of
from pytest_llmgen._python.source.goals import Place, place_of
from pytest_llmgen._python.source.syntax import FunctionNode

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
_REMOVED = "is removed"


@dataclass(frozen=True)
class Mutant:
    """`original` replaced by `replacement`. Both keep the function's kind and its local variables."""

    id: Goal
    line: int
    parent: ast.AST
    original: ast.AST
    replacement: ast.AST
    description: str
    matters: bool = False
    """It is more than a slip. Where not all can be tried, these go first."""

    @property
    def is_decorator(self) -> bool:
        return self.description == _REMOVED

    @property
    def body_line(self) -> int:
        """Its line; for a decorator, the function's first statement, which coverage can find missing."""
        if not (self.is_decorator and isinstance(self.parent, FunctionNode)):
            return self.line
        body = self.parent.body
        has_docstring = ast.get_docstring(self.parent) is not None
        return body[1].lineno if has_docstring and len(body) > 1 else body[0].lineno


class _Site(NamedTuple):
    parent: ast.AST
    node: ast.AST
    line: int


def is_mutant(goal: Goal) -> bool:
    return "#" in goal.rpartition(":")[2]


def line_of(goal: Goal) -> Place:
    """Where a line, branch or mutant is."""
    place = place_of(goal.rpartition("#")[0] if is_mutant(goal) else goal)
    return Place(place.path, place.line)


def mutants_of(function: FunctionNode, path: str) -> list[Mutant]:
    """Of its decorators and its own statements, not of the functions in it. Those that matter come first."""
    on_line: Counter[int] = Counter()

    def mutant(site: _Site, replacement: ast.AST, description: str, *, matters: bool) -> Mutant:
        parent, node, line = site
        on_line[line] += 1
        ast.fix_missing_locations(ast.copy_location(replacement, node))
        goal = f"{Place(path, line).goal}#{on_line[line]}"
        return Mutant(goal, line, parent, node, replacement, description, matters)

    # Slips take the first numbers of a line, so that their ids hold when a kind of mistake is added.
    sites = list(_sites(function))
    slips = []
    for site in sites:
        for replacement, description in _slips(site.node):
            slips.append(mutant(site, replacement, description, matters=False))

    found = []
    for decorator in guards_of(function):
        site = _Site(function, decorator, decorator.lineno)
        found.append(mutant(site, _second_of(decorator, _identity()), _REMOVED, matters=True))
    mistakes = Mistakes(function)
    kinds = mistakes.in_query, mistakes.call_skipped, mistakes.argument_dropped, mistakes.arguments_swapped
    for kind in kinds:
        for site in sites:
            for replacement in kind(site.parent, site.node):
                found.append(mutant(site, replacement, "becomes", matters=True))
    return found + slips


def _sites(function: FunctionNode) -> Iterator[_Site]:
    def below(parent: ast.AST, node: ast.AST, line: int) -> Iterator[_Site]:
        if isinstance(node, FunctionNode | ast.ClassDef | ast.pattern | ast.Assert) or _is_logging(node):
            return
        if isinstance(node, ast.stmt):
            line = node.lineno
        yield _Site(parent, node, line)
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


def _slips(node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield changed(node, op=_OPERATORS[type(op)]()), "becomes"
        case ast.BoolOp(op=op):
            yield changed(node, op=ast.Or() if isinstance(op, ast.And) else ast.And()), "becomes"
        case ast.Compare(ops=ops):
            for at, comparison in enumerate(ops):
                yield (
                    changed(node, ops=[*ops[:at], _COMPARISONS[type(comparison)](), *ops[at + 1 :]]),
                    "becomes",
                )
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value), "becomes"
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1), "becomes"
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
            yield changed(node, test=ast.UnaryOp(ast.Not(), test)), "has its condition negated"
        case ast.Return(value=ast.Constant(value=None | bool() | int() | float())):
            pass
        case ast.Return(value=ast.expr() as value):
            yield changed(node, value=_none_after(value)), "returns None"
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            if not isinstance(value, ast.Constant) or isinstance(value.value, str):
                yield changed(node, value=_none_after(value)), "assigns None"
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
    return _second_of(value, ast.Constant(None))


def _second_of(first: ast.expr, second: ast.expr) -> ast.expr:
    """`(first, second)[1]`, which keeps the effects and the free variables of `first`."""
    return ast.Subscript(ast.Tuple([first, second], ast.Load()), ast.Constant(1), ast.Load())


def _identity() -> ast.expr:
    parameters = ast.arguments([], [ast.arg("function")], None, [], [], None, [])
    return ast.Lambda(parameters, ast.Name("function", ast.Load()))


def describe(mutant: Mutant) -> str:
    """For a prompt: "`a < b` becomes `a <= b`"."""
    sign = "@" if mutant.is_decorator else ""
    text = f"`{sign}{ast.unparse(mutant.original).splitlines()[0]}` {mutant.description}"
    return f"{text} `{ast.unparse(mutant.replacement)}`" if mutant.description == "becomes" else text

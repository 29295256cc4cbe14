"""Expand `parametrize` and loops over literal cases into one test a row."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, product
from keyword import iskeyword
from typing import Any

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.prove.case import TestDef, checks
from pytest_llmgen._python.rescue.limits import MAX_CASES, MAX_STATEMENTS, MAX_UNROLLED_NODES, Unfit
from pytest_llmgen._python.source.syntax import (
    assignment,
    bindings,
    callee,
    clone,
    dotted,
    drop_parameters,
    is_constant,
    is_literal,
    keyword,
    parameters,
    reads,
    rewrite,
    rewrite_body,
    substitute,
    text_of,
    walk,
    walk_scope,
)

Row = dict[str, ast.expr]
Lookup = Callable[[str], ast.expr | None]

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: lambda a, b: type(a) is type(b) and a == b,
    ast.IsNot: lambda a, b: type(a) is not type(b) or a != b,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
# A value that is used more often reads better under its name.
_MAX_COPIES = 4
_TYPES = {kind.__name__: kind for kind in (bool, bytes, dict, float, int, list, set, str, tuple, type)}


def expand(test: TestDef, constant: Lookup) -> Iterator[TestDef]:
    """Yields the test itself where there is nothing to expand."""
    marks = [item for item in test.decorator_list if callee(item).endswith("parametrize")]
    if not marks:
        yield from _unrolled(test, constant)
        return
    test.decorator_list = [item for item in test.decorator_list if item not in marks]
    for rows in islice(product(*(_table(mark, constant) for mark in marks)), MAX_CASES + 1):
        row = {name: value for part in rows for name, value in part.items()}
        case = clone(test)
        drop_parameters(case, row)
        case.body = _inlined(case.body, row)
        yield from _unrolled(case, constant)


def _table(mark: ast.expr, constant: Lookup) -> list[Row]:
    args = mark.args if isinstance(mark, ast.Call) else []
    header = args[0] if args else keyword(mark, "argnames")
    values = args[1] if len(args) > 1 else keyword(mark, "argvalues")
    if isinstance(header, ast.List | ast.Tuple):
        names = [text_of(item) or "" for item in header.elts]
    else:
        names = (text_of(header) or "").replace(",", " ").split()
    is_bare = len(names) == 1 and "," not in (text_of(header) or ",")
    rows = []
    for item in (None if keyword(mark, "indirect") else _items(values, constant)) or ():
        if isinstance(item, ast.Call) and callee(item).endswith("param"):
            cells = item.args
        elif is_bare or not isinstance(item, ast.Tuple | ast.List):
            cells = [item]
        else:
            cells = item.elts
        if len(cells) == len(names) and not any(isinstance(cell, ast.Starred) for cell in cells):
            rows.append(dict(zip(names, cells, strict=True)))
    if not rows or not all(name.isidentifier() for name in names):
        raise Unfit(Rejection.UNMERGEABLE, "give `parametrize` a literal list with one value for each name")
    return rows


def _items(values: ast.expr | None, constant: Lookup) -> list[ast.expr] | None:
    if isinstance(values, ast.Name):
        values = constant(values.id)
    match values:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return None if any(isinstance(item, ast.Starred) for item in items) else items
        case ast.Call(ast.Attribute(owner, "items"), []):
            table = constant(owner.id) if isinstance(owner, ast.Name) else owner
            if isinstance(table, ast.Dict) and all(table.keys):
                pairs = zip(table.keys, table.values, strict=True)
                return [ast.Tuple([key, value], ast.Load()) for key, value in pairs if key]
    return None


def _unrolled(test: TestDef, constant: Lookup) -> Iterator[TestDef]:
    """Write a loop's rounds one after another. Splitting parts them where they are independent."""
    loops = [node for node in test.body if isinstance(node, ast.For)]
    if not loops or not checks(test):
        yield test
        return
    uses = Counter(node.id for node in walk(*test.body) if isinstance(node, ast.Name))
    local = {*bindings(*test.body), *parameters(test)}
    assigned = {dotted(node.targets[0]): node.value for node in test.body if isinstance(node, ast.Assign)}

    def lookup(name: str) -> ast.expr | None:
        if name not in local:
            return constant(name)
        return assigned.get(name) if uses[name] == 2 else None

    body: list[ast.stmt] = []
    tables = set()
    for at, node in enumerate(test.body):
        rows = _rounds(node, lookup) if isinstance(node, ast.For) and len(body) < MAX_STATEMENTS else None
        if isinstance(node, ast.For) and rows and not reads(*test.body[at + 1 :]) & _leaked(node, test):
            body += [part for row in rows for part in _inlined([clone(inner) for inner in node.body], row)]
            tables |= (
                reads(node.iter) & assigned.keys()
                if not isinstance(node.iter, ast.List | ast.Tuple)
                else set()
            )
        else:
            body.append(node)
    case = clone(test)
    case.body = [
        node for node in body if not (isinstance(node, ast.Assign) and dotted(node.targets[0]) in tables)
    ]
    yield test if body == test.body else case


def _leaked(loop: ast.For, test: TestDef) -> set[str]:
    """The loop's variables, unless a later loop binds them anew."""
    later = [node.target for node in test.body[test.body.index(loop) + 1 :] if isinstance(node, ast.For)]
    return set(bindings(loop.target)).difference(bindings(*later))


def _rounds(loop: ast.For, lookup: Lookup) -> list[Row] | None:
    items = _items(loop.iter, lookup)
    nodes = walk_scope(*loop.body)
    if not items or loop.orelse or any(isinstance(node, ast.Break | ast.Continue) for node in nodes):
        return None
    if len(items) * len(nodes) > MAX_UNROLLED_NODES or not any(
        isinstance(node, ast.Assert | ast.With) for node in nodes
    ):
        return None
    if isinstance(loop.target, ast.Name):
        return [{loop.target.id: item} for item in items]
    names = [dotted(name) for name in getattr(loop.target, "elts", ())]
    rows = [
        item.elts for item in items if isinstance(item, ast.Tuple | ast.List) and len(item.elts) == len(names)
    ]
    if len(rows) < len(items) or not all(name.isidentifier() for name in names):
        return None
    return [dict(zip(names, row, strict=True)) for row in rows]


def _inlined(body: list[ast.stmt], row: Row) -> list[ast.stmt]:
    nodes = walk(*body)
    rebound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    rebound |= {
        node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
    }
    free = {name: value for name, value in row.items() if name not in rebound and not reads(value) & rebound}
    body = rewrite_body(body, lambda node: _decided(node, free))
    uses = Counter(node.id for node in walk(*body) if isinstance(node, ast.Name))
    # An object that is used twice must stay one object.
    values = {
        name: value
        for name, value in free.items()
        if uses[name] <= 1 or dotted(value) or (uses[name] <= _MAX_COPIES and is_constant(value))
    }
    body = [rewrite(substitute(node, values), _folded) for node in body]
    return [*(assignment(name, clone(value)) for name, value in row.items() if name not in values), *body]


def _decided(node: ast.stmt, row: Row) -> list[ast.stmt]:
    if isinstance(node, ast.If) and (truth := _truth(substitute(clone(node.test), row))) is not None:
        return node.body if truth else node.orelse
    return [node]


def _folded(node: ast.AST) -> ast.AST:
    match node:
        case ast.IfExp(condition, yes, no) if (truth := _truth(condition)) is not None:
            return yes if truth else no
        case ast.JoinedStr(parts):
            texts = [
                text_of(
                    part.value if _is_plain_field(part) and isinstance(part, ast.FormattedValue) else part
                )
                for part in parts
            ]
            if None not in texts:
                return ast.Constant("".join(filter(None, texts)))
        case ast.Call():
            node.args = [part for arg in node.args for part in _spread(arg)]
            node.keywords = [part for item in node.keywords for part in _spread_keywords(item)]
    return node


def _is_plain_field(part: ast.expr) -> bool:
    return isinstance(part, ast.FormattedValue) and part.conversion == -1 and not part.format_spec


def _spread(arg: ast.expr) -> list[ast.expr]:
    return (
        arg.value.elts
        if isinstance(arg, ast.Starred) and isinstance(arg.value, ast.Tuple | ast.List)
        else [arg]
    )


def _spread_keywords(item: ast.keyword) -> list[ast.keyword]:
    if item.arg is None and isinstance(table := item.value, ast.Dict):
        names = [text_of(key) or "" for key in table.keys]
        if all(name.isidentifier() and not iskeyword(name) for name in names):
            return [ast.keyword(name, value) for name, value in zip(names, table.values, strict=True)]
    return [item]


def _truth(condition: ast.expr) -> bool | None:
    """None where only running it would tell."""
    try:
        match condition:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (truth := _truth(operand)) is None else not truth
            case ast.BoolOp(kind, values):
                for value in values:
                    if (truth := _truth(value)) is not isinstance(kind, ast.And):
                        return truth
                return isinstance(kind, ast.And)
            case ast.Compare(left, [ast.Is() | ast.IsNot() as kind], [ast.Constant(None)]) if _is_error(left):
                return isinstance(kind, ast.IsNot)
            case ast.Compare(left, [ast.Is() | ast.Eq()], [right]) if _is_error(right) and (
                _is_error(left) or is_literal(left)
            ):
                return dotted(left) == dotted(right)
            case ast.Compare(left, [kind], [right]):
                return bool(_COMPARISONS[type(kind)](ast.literal_eval(left), ast.literal_eval(right)))
            case ast.Call(ast.Name("isinstance"), [value, ast.Name(name)]) if name in _TYPES:
                return (
                    name == "type" if _is_error(value) else isinstance(ast.literal_eval(value), _TYPES[name])
                )
            case ast.Call(ast.Name("issubclass"), [value, ast.Name("Exception")]) if _is_error(value):
                return True
        return _is_error(condition) or bool(ast.literal_eval(condition))
    except (ValueError, TypeError):
        return None


def _is_error(node: ast.expr) -> bool:
    return dotted(node).endswith(("Error", "Exception"))

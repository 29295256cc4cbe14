"""Write each check the way a pytest user would, and drop what checks nothing."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterator, Set

from pytest_llmgen._python.prove.case import Mark, TestDef, is_check, is_expectation, set_mark, statements
from pytest_llmgen._python.source.syntax import (
    Definition,
    bindings,
    callee,
    comment_of,
    commented,
    dotted,
    expression,
    fingerprint,
    is_constant,
    is_literal,
    parameters,
    reads,
    rewrite_body,
    substitute,
    text_of,
    walk,
    with_block,
)

_MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.Eq,
    ast.NotEq: ast.NotEq,
    ast.Is: ast.Is,
    ast.IsNot: ast.IsNot,
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.Gt: ast.Lt,
    ast.GtE: ast.LtE,
}
_MAX_LEADING = 20
_BUILTINS = frozenset(vars(builtins))
_INSPECTORS = frozenset({"bool", "dict", "float", "int", "isinstance", "len", "list", "str", "tuple", "type"})


def tidy(test: TestDef) -> None:
    """Rewrite the test's idioms, and give each check its mark."""
    docstring = ast.get_docstring(test) or ""
    test.body = rewrite_body(test.body, _without_try)
    test.body = rewrite_body(test.body, _plain) or [ast.Pass()]
    test.returns = None
    for arg in test.args.args:
        arg.annotation = None
    _mark_checks(test, docstring or comment_of(test))


def simplify_checks(test: TestDef) -> None:
    """For after values were put in place of names."""
    bound = Counter([*bindings(*test.body), *parameters(test)])
    constants = [node for node in test.body if isinstance(node, ast.Assign) and is_constant(node.value)]
    fixed = _INSPECTORS - bound.keys() | {name for name in bindings(*constants) if bound[name] == 1}
    if any(isinstance(node, Definition) for node in test.body):  # It may rebind them, with `nonlocal`.
        fixed -= bound.keys()
    body = rewrite_body(test.body, lambda node: _simplified(node, fixed))
    if body and isinstance(body[-1], ast.Expr) and callee(body[-1].value) == "monkeypatch.undo":
        body.pop()
    test.body = list(_without_repeats(body)) or [ast.Pass()]


def _without_repeats(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A check says nothing new until something has run."""
    seen: set[str] = set()
    for node in body:
        if isinstance(node, ast.Assert) and not _does_work(node) and "next" not in reads(node):
            text = fingerprint(node)
            if text in seen:
                continue
            seen.add(text)
        else:
            seen.clear()
        yield node


def is_noise(node: ast.stmt) -> bool:
    """`pass`, a docstring, a `print`, or an edit of `sys.path`."""
    if isinstance(node, ast.Expr):
        name = callee(node.value) if isinstance(node.value, ast.Call) else ""
        return (
            isinstance(node.value, ast.Constant | ast.Name) or name == "print" or name.startswith("sys.path.")
        )
    return isinstance(node, ast.Pass)


def _plain(node: ast.stmt) -> list[ast.stmt]:
    match node:
        case ast.Expr(ast.Call(ast.Name("print"), args) as call) if not any(
            item.arg == "file" for item in call.keywords
        ):
            shown = [part for arg in args for part in getattr(arg, "values", [arg])]
            values = [part.value if isinstance(part, ast.FormattedValue) else part for part in shown]
            return [commented(ast.Expr(value), comment_of(node)) for value in values if _does_work(value)]
        case ast.Expr(ast.Call(ast.Name("print"))):
            return [node]
        case ast.Expr(ast.Compare() as comparison):
            return [commented(ast.Assert(comparison), comment_of(node))]
        case ast.Expr(ast.Call(func, [error, function, *args], keywords)) if dotted(func) == "pytest.raises":
            body: list[ast.stmt] = [ast.Expr(ast.Call(function, args, keywords))]
            return [commented(with_block(ast.Call(func, [error], []), None, body), comment_of(node))]
        case ast.Assert(ast.Tuple([condition, message])) if text_of(message):
            node.test, node.msg = condition, message
        case ast.If(condition, [only], []) if _is_failure(only):
            if isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
                return [commented(ast.Assert(condition.operand), comment_of(node))]
            return [commented(ast.Assert(ast.UnaryOp(ast.Not(), condition)), comment_of(node))]
        case ast.With(body=body) if is_expectation(node):
            # What follows the call that raises never runs.
            node.body = [inner for inner in body if not _is_failure(inner)] or body
    return [] if is_noise(node) else [node]


def _does_work(value: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) and dotted(part.func) not in _BUILTINS for part in walk(value))


def _is_failure(node: ast.stmt) -> bool:
    match node:
        case ast.Assert(ast.Constant(value)):
            return not value
        case ast.Expr(ast.Call() as call):
            return callee(call) in ("pytest.fail", "fail")
        case ast.Raise(ast.expr() as error):
            return callee(error) == "AssertionError"
    return False


def _without_try(node: ast.stmt) -> list[ast.stmt]:
    if not isinstance(node, ast.Try):
        return [node]
    if node.finalbody and all(isinstance(inner, ast.Pass) for inner in node.finalbody):
        node.finalbody = []
    expected = [handler for handler in node.handlers if not _forbids(handler)]
    if not expected:
        body = [*node.body, *node.orelse]
    elif len(expected) == 1 and (raising := _as_raises(node, expected[0])):
        body = raising
    else:
        return [node]
    commented(body[0], comment_of(node), comment_of(body[0]))
    return [ast.Try(body, [], [], node.finalbody)] if node.finalbody else body


def _forbids(handler: ast.ExceptHandler) -> bool:
    body = [node for node in handler.body if not is_noise(node)]
    return len(body) == 1 and (_is_failure(body[0]) or (isinstance(body[0], ast.Raise) and not body[0].exc))


def _as_raises(node: ast.Try, handler: ast.ExceptHandler) -> list[ast.stmt] | None:
    insists = _is_failure(node.body[-1]) or any(map(_is_failure, node.orelse))
    body = [inner for inner in node.body if not _is_failure(inner)]
    if not body or not all(_is_failure(inner) or is_noise(inner) for inner in node.orelse):
        return None
    after = [inner for inner in handler.body if not is_noise(inner)]
    if not all(isinstance(inner, ast.Assert) for inner in after):
        return None
    error = handler.type or expression("Exception")
    if not insists and (any(map(is_check, body)) or (not after and dotted(error) == "Exception")):
        return body
    target = None
    if handler.name and handler.name in reads(*after):
        target = ast.Name("excinfo", ast.Store())
        after = [substitute(inner, {handler.name: expression("excinfo.value")}) for inner in after]
    return [with_block(ast.Call(expression("pytest.raises"), [error], []), target, body), *after]


def _mark_checks(test: TestDef, fallback: str) -> None:
    leading: list[ast.stmt] = []
    checked = False
    for node in statements(test):
        if not is_check(node):
            leading = [node] if checked else [*leading, node]
            checked = False
            continue
        inside = node.body if isinstance(node, ast.With) else []
        words = list(filter(None, map(comment_of, (node, *inside))))
        for inner in inside:
            commented(inner)
        before = [step for step in leading[-_MAX_LEADING:] if comment_of(step)]
        # Statements also lead up to each later check of what they produced.
        if checked and before and not reads(node).intersection(bindings(*leading[-_MAX_LEADING:])):
            before = []
        words = [text for text in map(comment_of, before) if not words or "docs:" in text] + words or [
            fallback
        ]
        if isinstance(node, ast.Assert) and node.msg:
            words.append(" ".join(filter(None, map(text_of, walk(node.msg)))))
            node.msg = None
        set_mark(node, Mark(quote="\n".join(filter(None, words))))
        checked = True


def _simplified(node: ast.stmt, fixed: Set[str]) -> list[ast.stmt]:
    if isinstance(node, ast.Pass):
        return []
    if not isinstance(node, ast.Assert):
        return [node]
    result: list[ast.stmt] = []
    for condition in _conjuncts(node.test):
        if call := _compared_with_itself(condition):
            result.append(ast.Expr(call))
        elif not _is_vacuous(condition, fixed):
            check = ast.Assert(condition)
            vars(check).update(vars(node), test=_conventional(condition))
            result.append(check)
    return result


def _compared_with_itself(condition: ast.expr) -> ast.Call | None:
    """`f(1) == f(1)` holds for almost any `f`. With a class, it tests equality."""
    match condition:
        case ast.Compare(ast.Call() as call, [ast.Eq()], [other]) if ast.dump(call) == ast.dump(other):
            return call if callee(call).islower() else None
    return None


def _conjuncts(condition: ast.expr) -> list[ast.expr]:
    if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
        return [part for value in condition.values for part in _conjuncts(value)]
    return [condition]


def _is_vacuous(condition: ast.expr, fixed: Set[str]) -> bool:
    match condition:
        case ast.Constant(value):
            return bool(value)  # `assert False` marks a path that must not be taken.
        case ast.BoolOp(ast.Or(), values) if any(_is_vacuous(value, fixed) for value in values):
            return not _does_work(condition)
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if dotted(left) and dotted(left) == dotted(
            right
        ):
            return True
        case ast.Call(ast.Name("isinstance"), [ast.Name(), ast.Name("object")]):
            return True
    return reads(condition) <= fixed


def _conventional(condition: ast.expr) -> ast.expr:
    match condition:
        case ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.NotEq()], [right])):
            return _conventional(ast.Compare(left, [ast.Eq()], [right]))
        case ast.Compare(left, [operator], [right]):
            is_expected = is_literal(left) or dotted(left).startswith("expected")
            if is_expected and not is_literal(right) and type(operator) in _MIRRORED:
                left, operator, right = right, _MIRRORED[type(operator)](), left
            if isinstance(right, ast.Constant):
                is_singleton = isinstance(right.value, bool | None)
                if is_singleton and isinstance(operator, ast.Eq | ast.NotEq):
                    operator = ast.Is() if isinstance(operator, ast.Eq) else ast.IsNot()
                elif not is_singleton and right.value is not ... and isinstance(operator, ast.Is | ast.IsNot):
                    operator = ast.Eq() if isinstance(operator, ast.Is) else ast.NotEq()
            return ast.Compare(left, [operator], [right])
    return condition

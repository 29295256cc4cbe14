"""Edits that make a test easier to read, and leave what it does as it is."""

import ast
import builtins
from collections import Counter

from pytest_llmgen._python.prove.case import TestDef, statements
from pytest_llmgen._python.prove.steps import (
    add_imports,
    assigned_name,
    is_literal,
    steps,
    subject_of,
    substitute,
    uses,
)
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import dotted

# A longer value is easier to read with a name.
_INLINE_LENGTH = 50
# Not `==` and `<`: a class defines each of those apart from its opposite.
_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


def drop_checks(test: TestDef, needless: list[ast.stmt]) -> None:
    for holder in (test, *statements(test)):
        if isinstance(holder, TestDef | ast.With | ast.AsyncWith):
            holder.body = [step for step in holder.body if step not in needless] or [ast.Pass()]
    # A result that nothing looks at any more needs no name.
    for at, step in enumerate(test.body):
        name, value = assigned_name(step), subject_of(step)
        if name and isinstance(value, ast.Call | ast.Await) and not uses(test, name):
            test.body[at] = ast.Expr(value)


def inline_single_uses(test: TestDef) -> None:
    """`x = 3; result = f(x); assert result == 4` is `assert f(3) == 4`."""
    stores = Counter(n.id for n in ast.walk(test) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    for step in list(test.body):
        name, value = assigned_name(step), subject_of(step)
        later = test.body[test.body.index(step) + 1 :]
        if not name or value is None or stores[name] != 1 or uses(test, name) != 1 or not later:
            continue
        use = next(
            n for n in ast.walk(test) if isinstance(n, ast.Name) and n.id == name and n is not _target(step)
        )
        if is_literal(value):
            user = next((each for each in steps(test) if use in ast.walk(each)), None)
            simple = isinstance(user, ast.Assert | ast.Assign | ast.Expr | ast.With)
            fits = (
                simple and len(ast.unparse(value)) <= _INLINE_LENGTH and _is_argument_or_expected(test, use)
            )
        else:
            fits = isinstance(later[0], ast.Assert) and subject_of(later[0]) is use and len(later) == 1
        if fits:
            test.body.remove(step)
            substitute(test, use, value)


def _target(step: ast.stmt) -> ast.expr:
    assert isinstance(step, ast.Assign | ast.AnnAssign)
    return step.targets[0] if isinstance(step, ast.Assign) else step.target


def _is_argument_or_expected(test: TestDef, use: ast.Name) -> bool:
    for node in ast.walk(test):
        if isinstance(node, ast.Lambda | ast.GeneratorExp | ast.ListComp) and use in ast.walk(node):
            return False
    return any(
        (isinstance(node, ast.Call) and use in node.args)
        or (isinstance(node, ast.keyword) and node.value is use)
        or (isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq) and use in node.comparators)
        for node in ast.walk(test)
    )


def assert_comparisons_directly(test: TestDef) -> None:
    """`assert (a < b) is True` is `assert a < b`, and `assert (a in b) is False` is `assert a not in b`."""
    for check in statements(test):
        match check:
            case ast.Assert(
                test=ast.Compare(
                    left=ast.Compare(ops=[op]) as inner,
                    ops=[ast.Is()],
                    comparators=[ast.Constant(bool(truth))],
                )
            ) if truth or type(op) in _OPPOSITES:
                inner.ops = [op if truth else _OPPOSITES[type(op)]()]
                check.test = inner


def import_by_name(tree: ast.Module, index: SourceIndex) -> None:
    """`import shop.cart as c; c.total()` becomes `from shop.cart import total; total()`."""
    if "patch" in ast.unparse(tree):  # a patch of the module's attribute would miss an imported name
        return
    modules = {}
    for node in tree.body:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            modules[alias.asname or alias.name] = package + alias.name
    taken = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | modules.keys()
    taken |= {getattr(node, "name", "") for node in tree.body} | {*dir(builtins)}
    sources: dict[str, str] = {}
    for use in list(ast.walk(tree)):
        if isinstance(use, ast.Attribute) and isinstance(use.ctx, ast.Load) and use.attr not in taken:
            module = modules.get(dotted(use.value), "")
            if index.origin(module, use.attr) and sources.setdefault(use.attr, module) == module:
                substitute(tree, use, ast.Name(use.attr, ast.Load()))
    add_imports(tree, {f"from {module} import {name}" for name, module in sources.items()})

"""Tests in unittest's idiom, and back. They are proved as pytest tests first."""

import ast

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._python.prove.case import Case, TestDef, is_expectation, test_of
from pytest_llmgen._python.prove.pins import is_pin
from pytest_llmgen._python.prove.steps import is_literal, substitute, uses
from pytest_llmgen._python.rescue.classes import plain_asserts
from pytest_llmgen._python.rescue.pruning import requested_fixtures
from pytest_llmgen._python.source import syntax
from pytest_llmgen._python.source.syntax import called_name, expression, statement

_ASSERTIONS: dict[type[ast.cmpop], str] = {
    ast.Eq: "Equal",
    ast.NotEq: "NotEqual",
    ast.Is: "Is",
    ast.IsNot: "IsNot",
    ast.In: "In",
    ast.NotIn: "NotIn",
    ast.Lt: "Less",
    ast.LtE: "LessEqual",
    ast.Gt: "Greater",
    ast.GtE: "GreaterEqual",
}
_FIXTURES = {
    "tmp_path": "tmp_path = Path(self.enterContext(tempfile.TemporaryDirectory()))",
    "capsys": "stdout = self.enterContext(contextlib.redirect_stdout(io.StringIO()))",
}
_IMPORTS = {
    "tempfile.": "import tempfile",
    "Path(": "from pathlib import Path",
    "contextlib.": "import contextlib",
    "io.StringIO": "import io",
    "mock.patch": "from unittest import mock",
    "os.environ,": "import os",
    "os.environ)": "import os",
}
# Django's `TestCase` gives the same database, and has the same client.
_DATABASE_MARK = "pytest.mark.django_db"
# pytest.approx's own tolerance.
_RELATIVE, _ABSOLUTE = 1e-6, 1e-12


def unfit(case: Case) -> Rejected | None:
    """Why the case cannot be written without pytest."""
    tree = case.tree()
    _pins_without_pytest(test_of(tree))
    if others := sorted(set(requested_fixtures(test_of(tree))) - _FIXTURES.keys()):
        return Rejected(Rejection.UNMERGEABLE, f"unittest has no `{others[0]}` fixture; use unittest.mock")
    is_async = isinstance(test_of(tree), ast.AsyncFunctionDef)
    as_method(test_of(tree))
    if is_async or uses(tree, "pytest") or uses(tree, "capsys") or any(map(_is_from_pytest, tree.body)):
        return Rejected(Rejection.UNMERGEABLE, "it uses a part of pytest that unittest lacks")
    return None


def can_be_a_plain_method(case: Case, *, has_djangos_client: bool) -> bool:
    """It needs no fixture that a `TestCase` lacks, so `as_function` can bring it back to be refreshed."""
    tree = case.tree()
    test = test_of(tree)
    served = {"client"} if has_djangos_client and needs_django(test) else set()
    if isinstance(test, ast.AsyncFunctionDef) or not served.issuperset(requested_fixtures(test)):
        return False
    as_method(test)
    return not (uses(tree, "pytest") or any(map(_is_from_pytest, tree.body)))


def needs_django(test: TestDef) -> bool:
    return _DATABASE_MARK in map(ast.unparse, test.decorator_list)


def as_function(method: TestDef, row: int | None, *, is_djangos: bool) -> None:
    """Undoes `as_method` in place. With a `row`, the method is a loop of subtests, and that row is taken."""
    if row is not None and isinstance(loop := method.body[0], ast.For) and isinstance(loop.iter, ast.List):
        names = [ast.unparse(each) for each in getattr(loop.target, "elts", [loop.target])]
        values = loop.iter.elts[row]
        cells = values.elts if len(names) > 1 and isinstance(values, ast.Tuple) else [values]
        method.body = loop.body
        syntax.substitute(method, dict(zip(names, cells, strict=True)))
    method.body = plain_asserts(method.body)
    method.args.args = []
    if is_djangos:
        method.decorator_list.append(expression(_DATABASE_MARK))
        for node in [each for each in ast.walk(method) if syntax.dotted(each) == "self.client"]:
            substitute(method, node, expression("client"))
            method.args.args = [ast.arg("client")]


def imports_for(code: str) -> set[str]:
    setup = [line for line in code.split("\n") if "self.enterContext(" in line]
    return {line for name, line in _IMPORTS.items() if any(name in text for text in setup)}


def as_method(test: TestDef) -> None:
    """Rewrites the function in place."""
    _pins_without_pytest(test)
    if needs_django(test):
        test.decorator_list = [each for each in test.decorator_list if ast.unparse(each) != _DATABASE_MARK]
        if "client" in requested_fixtures(test):
            syntax.drop_parameters(test, ["client"])
            syntax.substitute(test, {"client": expression("self.client")})
    fixtures = [name for name in requested_fixtures(test) if name in _FIXTURES]
    test.args.args = [ast.arg("self"), *(each for each in test.args.args if each.arg not in fixtures)]
    caught = {
        item.optional_vars.id
        for node in ast.walk(test)
        if isinstance(node, ast.stmt) and is_expectation(node)
        for item in node.items
        if isinstance(item.optional_vars, ast.Name)
    }
    for node in list(ast.walk(test)):
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr="value") if name in caught:
                node.attr = "exception"
            case ast.Attribute(attr="out") if ast.unparse(node) == "capsys.readouterr().out":
                substitute(test, node, expression("stdout.getvalue()"))
            case ast.withitem(context_expr=ast.Call(args=[kind]) as call) if _is_pytest(
                call, "raises", "warns"
            ):
                node.context_expr = _expectation(call, kind)
    for node in list(ast.walk(test)):
        if isinstance(node, ast.Assert):
            substitute(test, node, ast.Expr(_assertion(node.test)))
    test.body[:0] = [statement(_FIXTURES[name]) for name in fixtures]


def _pins_without_pytest(test: TestDef) -> None:
    body: list[ast.stmt] = []
    for step in test.body:
        body += map(statement, _pin_without_pytest(step)) if is_pin(step) else [step]
    test.body = body
    if not any(getattr(node, "id", "") == "monkeypatch" for node in ast.walk(test)):
        test.args.args = [each for each in test.args.args if each.arg != "monkeypatch"]


def _pin_without_pytest(pin: ast.stmt) -> list[str]:
    assert isinstance(pin, ast.Expr) and isinstance(pin.value, ast.Call)
    name, *value = map(ast.unparse, pin.value.args)
    match called_name(pin.value):
        case "chdir":
            return [f"self.enterContext(contextlib.chdir({name}))"]
        case "setenv":
            return [f"self.enterContext(mock.patch.dict(os.environ, {{{name}: {value[0]}}}))"]
        case "delenv":
            return ["self.enterContext(mock.patch.dict(os.environ))", f"os.environ.pop({name}, None)"]
    return [f"self.enterContext(mock.patch({name}, {value[0]}))"]


def _is_from_pytest(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "pytest"


def _is_pytest(call: ast.Call, *names: str) -> bool:
    return ast.unparse(call.func) in (f"pytest.{name}" for name in names)


def _expectation(call: ast.Call, kind: ast.expr) -> ast.Call:
    patterns = [keyword.value for keyword in call.keywords if keyword.arg == "match"]
    return _method(called_name(call).title() + "Regex" * len(patterns), kind, *patterns)


def _assertion(test: ast.expr) -> ast.Call:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _method("False", operand)
        case ast.Call(func=ast.Name(id="isinstance"), args=[value, kind]):
            return _method("IsInstance", value, kind)
        case ast.Compare(
            left=left, ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(value=None)]
        ):
            return _method(f"{_ASSERTIONS[type(op)]}None", left)
        case ast.Compare(
            left=left, ops=[ast.Eq()], comparators=[ast.Call(args=[near], keywords=[]) as call]
        ) if _is_pytest(call, "approx") and not isinstance(near, ast.List | ast.Tuple | ast.Dict):
            delta: ast.expr = expression(f"{_RELATIVE} * abs({ast.unparse(near)}) + {_ABSOLUTE}")
            if is_literal(near):
                delta = ast.Constant(float(f"{max(_RELATIVE * abs(ast.literal_eval(near)), _ABSOLUTE):.1g}"))
            method = _method("AlmostEqual", left, near)
            method.keywords.append(ast.keyword("delta", delta))
            return method
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            return _method(_ASSERTIONS[type(op)], left, right)
    return _method("True", test)


def _method(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(expression(f"self.assert{name}"), list(arguments), [])

"""Reads a test whose checks no mutant has made false, to tell a sound one from an empty one.

Mutants cannot settle every case. `assert find("x") is None` is a real check, although each mutant of `find`
raises before the check is reached. So is a check of a constant, which has no mutant.
"""

import ast
import re
from collections.abc import Collection, Iterator

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.prove.steps import assigned_name
from pytest_llmgen._python.rescue.patches import patches
from pytest_llmgen._python.source.syntax import called_name

_DOUBLES = re.compile(r"\w*Mock|patch|object|create_autospec|stub|spy|SimpleNamespace")
_EXPECTS_AN_ERROR = re.compile(r"raises|warns|deprecated_call|assert(Raises|Warns|Logs|NoLogs)\w*")
_CHECKING_CALL = re.compile(r"assert\w*|\w+_assert\w*|_?check\w*|fnmatch_lines")
_BROAD = ("Exception", "BaseException", "AssertionError")


def why_empty(test: TestDef, ran: Collection[int], project_names: Collection[str] | None) -> str | None:
    """`project_names` is None where the test ran the project's functions; else the names that it imported."""
    if project_names is None and any(map(_is_a_trap, ast.walk(test))):
        return None
    checks = list(_checks(test.body))
    if not checks:
        return "it has no check that can fail it"
    reached = [check for check in checks if check.lineno in ran]
    if not reached and _checks_a_kept_error(test):
        return None
    if not reached:
        return f"its check on line {checks[0].lineno} never runs"
    telling = [check for check in reached if not _is_always_true(check)]
    if not telling:
        return f"its check on line {reached[0].lineno} is true whatever the code does"
    own = _own_values(test)
    if all(_is_only_about(check, own) or _calls_a_patch(check, test) for check in telling):
        return "it checks only its own mocks and values"
    mentioned = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)}
    has_fixtures = any(each.arg != "self" for each in test.args.args) or "self" in _receivers(test)
    if project_names is not None and mentioned.isdisjoint(project_names) and not has_fixtures:
        return "it runs none of the project's code"
    return None


def count_checks(test: TestDef) -> int:
    return len(list(_checks(test.body)))


def expects_an_error(test: TestDef) -> bool:
    calls = (check for check in _checks(test.body) if isinstance(check, ast.Call))
    return any(_EXPECTS_AN_ERROR.fullmatch(called_name(call)) for call in calls)


def _checks(block: list[ast.stmt]) -> Iterator[ast.Assert | ast.Call]:
    for node in block:
        if isinstance(node, ast.Assert):
            yield node
        elif isinstance(node, ast.Expr):
            call = node.value.value if isinstance(node.value, ast.Await) else node.value
            if isinstance(call, ast.Call) and _is_checking(call):
                yield call
        for item in getattr(node, "items", ()):
            if isinstance(item.context_expr, ast.Call) and _is_checking(item.context_expr):
                yield item.context_expr
        for part in ("body", "orelse", "finalbody"):
            if not (part == "body" and _swallows(node)):
                yield from _checks(getattr(node, part, []))
        for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            yield from _checks(part.body)


def _is_a_trap(node: ast.AST) -> bool:
    """A check that passes by never being reached."""
    match node:
        case ast.Assert(test=ast.Constant(value)):
            return not value
        case ast.Raise(exc=ast.expr() as error):
            return "AssertionError" in ast.unparse(error)
    return isinstance(node, ast.Call) and called_name(node) == "fail"


def _checks_a_kept_error(test: TestDef) -> bool:
    """A handler only keeps the error, and a later `if` checks it. That too passes by never being reached."""
    handlers = [node for node in ast.walk(test) if isinstance(node, ast.ExceptHandler)]
    kept = {assigned_name(step) for handler in handlers for step in handler.body}
    conditions = (node for node in test.body if isinstance(node, ast.If) and _names(node.test) & kept)
    return any(next(_checks(node.body), None) for node in conditions)


def _is_checking(call: ast.Call) -> bool:
    name = called_name(call)
    return bool(_EXPECTS_AN_ERROR.fullmatch(name) or _CHECKING_CALL.fullmatch(name))


def _swallows(node: ast.stmt) -> bool:
    """A failed check in its body would go unnoticed."""
    for handler in getattr(node, "handlers", ()):
        catches = handler.type is None or any(name in ast.unparse(handler.type) for name in _BROAD)
        if catches and not re.search(r"\b(raise|fail)\b", ast.unparse(handler)):
            return True
    managers = (ast.unparse(item.context_expr) for item in getattr(node, "items", ()))
    return any(re.search(rf"suppress\(.*\b({'|'.join(_BROAD)})\b", text) for text in managers)


def _is_always_true(check: ast.Assert | ast.Call) -> bool:
    if isinstance(check, ast.Assert):
        return _is_tautology(check.test)
    arguments = list(map(ast.unparse, check.args))
    if _EXPECTS_AN_ERROR.fullmatch(called_name(check)):
        return len(arguments) == 1 and arguments[0] in _BROAD[:2] and not check.keywords
    if called_name(check) == "assertTrue" and check.args:
        return _is_tautology(check.args[0])
    return len(arguments) == 2 and arguments[0] == arguments[1] and "Not" not in called_name(check)


def _is_tautology(test: ast.expr) -> bool:
    match test:
        case ast.Constant() | ast.Tuple(elts=[_, *_]) | ast.Lambda() | ast.GeneratorExp():
            return True
        case ast.BoolOp(op=ast.Or(), values=values):
            texts = set(map(ast.unparse, values))
            opposites = {f"not {text}" for text in texts} | {
                text.replace(" is ", " is not ") for text in texts if " is None" in text
            }
            return any(map(_is_tautology, values)) or bool(texts & opposites)
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="len")), ops=[ast.GtE()], comparators=[ast.Constant(0)]
        ):
            return True
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
            return ast.dump(left) == ast.dump(right)
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, ast.Name(id="object")]):
            return True
    return False


def _own_values(test: TestDef) -> set[str]:
    """The names that hold a double or a literal, or what was computed from those alone."""
    own = {each.arg for each in test.args.args if "mock" in each.arg.lower()}
    for node in ast.walk(test):
        if isinstance(node, ast.withitem) and isinstance(node.optional_vars, ast.Name):
            own |= {node.optional_vars.id} if _is_double(node.context_expr) else set()
        elif isinstance(node, ast.Assign) and (name := assigned_name(node)):
            is_literal = isinstance(node.value, ast.Constant)
            is_derived = _names(node.value) and _names(node.value) <= own
            own |= {name} if _is_double(node.value) or is_literal or is_derived else set()
    return own


def _is_double(value: ast.expr) -> bool:
    return isinstance(value, ast.Call) and _DOUBLES.fullmatch(called_name(value)) is not None


def _is_only_about(check: ast.Assert | ast.Call, own: set[str]) -> bool:
    # That the code has left a double alone is a fact about the code.
    if re.search(r"assert_not_|not .*\.called|call_count == 0", ast.unparse(check)):
        return False
    if isinstance(check, ast.Call) and _EXPECTS_AN_ERROR.fullmatch(called_name(check)):
        return False
    names = _names(check) - {"len", "sum", "str", "int", "list", "sorted", "isinstance"}
    return names - ({"self"} - _receivers(check)) <= own


def _calls_a_patch(check: ast.AST, test: TestDef) -> bool:
    """All that it calls, the test has replaced."""
    replaced = {patch.attribute for patch in patches(list(ast.walk(test)), {}) if patch.replaces}
    called = {called_name(node) for node in ast.walk(check) if isinstance(node, ast.Call)}
    called = {name for name in called if not name.startswith("assert")}
    return bool(called) and called <= replaced


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _receivers(node: ast.AST) -> set[str]:
    """The names whose attributes are read, other than unittest's assertions."""
    attributes = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
    return {getattr(each.value, "id", "") for each in attributes if not each.attr.startswith("assert")}

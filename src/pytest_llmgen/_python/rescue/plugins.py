"""Fit a test to the plugins, marks and fixtures that the project has."""

import ast

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.rescue.idioms import is_noise
from pytest_llmgen._python.rescue.limits import Unfit
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.source.syntax import (
    bindings,
    callee,
    dotted,
    drop_parameters,
    expression,
    fixture_decorator,
    function_def,
    is_constant,
    keyword,
    mentions,
    parameters,
    reads,
    rewrite,
    statement,
    walk,
    walk_scope,
    with_block,
)

_NEVER_KEPT = {"skip", "skipif", "xfail", "asyncio", "anyio", "trio", "timeout"}
_UNITTEST_SKIPS = {"skip", "skipIf", "skipUnless", "expectedFailure"}
_ALWAYS_REGISTERED = {"parametrize", "usefixtures", "filterwarnings"}
_MOCK_NAMES = {
    "ANY",
    "AsyncMock",
    "MagicMock",
    "Mock",
    "PropertyMock",
    "call",
    "create_autospec",
    "mock_open",
}
_PATCHES = {"mocker.patch", "mocker.patch.object", "mocker.patch.dict", "mocker.patch.multiple"}


def drop_marks(test: TestDef, suite: Suite) -> None:
    def is_kept(decorator: ast.expr) -> bool:
        owner, _, name = callee(decorator).rpartition(".")
        if owner in ("pytest.mark", "mark"):
            return name not in _NEVER_KEPT and (name in _ALWAYS_REGISTERED or name in suite.markers)
        return name not in _UNITTEST_SKIPS

    test.decorator_list = list(filter(is_kept, test.decorator_list))


def is_autouse(node: ast.stmt) -> bool:
    decorator = fixture_decorator(node)
    flag = keyword(decorator, "autouse") if decorator else None
    return isinstance(flag, ast.Constant) and bool(flag.value)


def does_nothing(fixture: TestDef) -> bool:
    def is_idle(node: ast.stmt) -> bool:
        value = getattr(node, "value", None)
        return is_noise(node) or (isinstance(value, ast.Yield) and value.value is None)

    return all(map(is_idle, fixture.body))


def fit_fixture(fixture: TestDef, suite: Suite) -> None:
    """A kept fixture shares its file with other tests, so it is neither automatic nor wider than a test."""
    decorator = fixture_decorator(fixture)
    if decorator and keyword(decorator, "params"):
        raise Unfit(Rejection.UNMERGEABLE, f"use `parametrize` in place of the params of `{fixture.name}`")
    is_async = isinstance(fixture, ast.AsyncFunctionDef)
    if is_async and suite.async_mark is None:
        raise Unfit(
            Rejection.FAILED, f"the project cannot run the async fixture `{fixture.name}`; set up in the test"
        )
    plain = expression(
        "pytest_asyncio.fixture" if is_async and suite.async_mark == "asyncio" else "pytest.fixture"
    )
    fixture.decorator_list = [plain, *(item for item in fixture.decorator_list if item is not decorator)]
    replace_mocker(fixture, suite)


def replace_mocker(function: TestDef, suite: Suite) -> None:
    """Use unittest.mock where the project lacks pytest-mock."""
    if "mocker" in suite.plugin_fixtures or any(fixture.name == "mocker" for fixture in suite.fixtures):
        return
    if "mocker" not in parameters(function) and "mocker" not in reads(function):
        return
    body: list[ast.stmt] = []
    for node in reversed(function.body):
        call = getattr(node, "value", None)
        targets = node.targets if isinstance(node, ast.Assign) else [None]
        is_patch = isinstance(call, ast.Call) and callee(call) in _PATCHES
        if (
            is_patch
            and isinstance(call, ast.Call)
            and isinstance(node, ast.Assign | ast.Expr)
            and len(targets) == 1
        ):
            call.func = expression(callee(call).removeprefix("mocker."))
            body = [with_block(call, targets[0], _yielding(body) if fixture_decorator(function) else body)]
        elif is_patch and isinstance(call, ast.Call) and isinstance(node, ast.Return):
            call.func = expression(callee(call).removeprefix("mocker."))
            body = [with_block(call, ast.Name("mocked", ast.Store()), [statement("yield mocked")])]
        else:
            body.insert(0, node)
    function.body = body
    rewrite(function, _from_unittest)
    drop_parameters(function, ["mocker"])
    if "mocker" in reads(function):
        raise Unfit(Rejection.UNAVAILABLE_IMPORT, "the project has no `mocker` fixture; use unittest.mock")


def _from_unittest(node: ast.AST) -> ast.AST:
    if isinstance(node, ast.Attribute) and dotted(node.value) == "mocker" and node.attr in _MOCK_NAMES:
        return ast.Name(node.attr, ast.Load())
    return node


def _yielding(body: list[ast.stmt]) -> list[ast.stmt]:
    """A patch must outlast the fixture that makes it."""
    if any(isinstance(node, ast.Yield) for node in walk_scope(*body)):
        return body
    if body and isinstance(body[-1], ast.Return):
        return [*body[:-1], ast.Expr(ast.Yield(body[-1].value))]
    return [*body, ast.Expr(ast.Yield())]


def fit_async(test: TestDef, suite: Suite) -> TestDef:
    nodes = walk_scope(*test.body)
    waits = [node for node in nodes if _waits(node)]
    if isinstance(test, ast.FunctionDef) and not waits:
        return test
    if suite.async_mark:
        if suite.async_mark != "auto":
            test.decorator_list.insert(0, expression(f"pytest.mark.{suite.async_mark}"))
        return ast.AsyncFunctionDef(**{name: getattr(test, name, None) for name in test._fields}, lineno=0)  # type: ignore[arg-type]
    plain = function_def(test.name, test.body)
    plain.args, plain.decorator_list = test.args, test.decorator_list
    if _can_run_apart(test, waits):
        run = expression("asyncio.run")
        rewrite(plain, lambda node: ast.Call(run, [node.value], []) if node in waits else node)
    else:
        scenario = statement("async def scenario(): pass")
        assert isinstance(scenario, ast.AsyncFunctionDef)
        scenario.body = test.body
        if rebound := sorted(set(parameters(test)).intersection(bindings(*test.body))):
            scenario.body.insert(0, ast.Nonlocal(rebound))
        plain.body = [scenario, statement("asyncio.run(scenario())")]
    return plain


def _waits(node: ast.AST) -> bool:
    return isinstance(node, ast.Await | ast.AsyncWith | ast.AsyncFor) or bool(
        getattr(node, "is_async", False)
    )


def _can_run_apart(test: TestDef, waits: list[ast.AST]) -> bool:
    """Each `asyncio.run` has its own loop, and an object may be tied to the first that it meets."""
    if "asyncio" in mentions(*test.body):
        return False
    constants = [node for node in test.body if isinstance(node, ast.Assign) and is_constant(node.value)]
    objects = {*bindings(*test.body), *parameters(test)}.difference(bindings(*constants))
    seen: set[str] = set()
    for node in waits:
        if not isinstance(node, ast.Await) or not isinstance(node.value, ast.Call):
            return False
        used = reads(node) & objects
        if used & seen or any(map(_waits, walk(node.value))):
            return False
        seen |= used
    return True

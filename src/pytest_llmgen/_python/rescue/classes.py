"""Turn the methods of unittest and pytest classes into plain functions."""

import ast
from collections.abc import Mapping

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.rescue.idioms import is_noise
from pytest_llmgen._python.rescue.limits import MAX_CASES, MAX_HELPERS
from pytest_llmgen._python.source.syntax import (
    add_parameter,
    assignment,
    bindings,
    callee,
    clone,
    comment_of,
    commented,
    dotted,
    drop_parameters,
    expression,
    fixture_decorator,
    keyword,
    parameters,
    reads,
    rewrite,
    rewrite_body,
    substitute,
    walk,
    with_block,
)

_SET_UP = ("setUpClass", "setup_class", "setUp", "asyncSetUp", "setup_method", "setup")
_TEAR_DOWN = ("teardown", "teardown_method", "asyncTearDown", "tearDown", "teardown_class", "tearDownClass")
_SELF = ("self", "cls")
_CONDITIONS = {
    "True": "a",
    "False": "not a",
    "IsNone": "a is None",
    "IsNotNone": "a is not None",
    "NotEqual": "a != b",
    "Is": "a is b",
    "IsNot": "a is not b",
    "In": "a in b",
    "NotIn": "a not in b",
    "IsInstance": "isinstance(a, b)",
    "NotIsInstance": "not isinstance(a, b)",
    "Greater": "a > b",
    "GreaterEqual": "a >= b",
    "Less": "a < b",
    "LessEqual": "a <= b",
    "Regex": "re.search(b, a)",
    "NotRegex": "not re.search(b, a)",
    "CountEqual": "sorted(a, key=repr) == sorted(b, key=repr)",
    "SequenceEqual": "list(a) == list(b)",
    "AlmostEqual": "a == pytest.approx(b)",
    "NotAlmostEqual": "a != pytest.approx(b)",
    **dict.fromkeys(
        ("Equal", "Equals", "DictEqual", "ListEqual", "SetEqual", "TupleEqual", "MultiLineEqual"), "a == b"
    ),
}
_EXPECTATIONS = {"Raises": "raises", "RaisesRegex": "raises", "Warns": "warns", "WarnsRegex": "warns"}


def is_test_class(node: ast.ClassDef) -> bool:
    is_named_so = "Test" in node.name or any(dotted(base).endswith("TestCase") for base in node.bases)
    return is_named_so and any(is_test(member) for member in node.body)


def is_test(node: ast.stmt) -> bool:
    return isinstance(node, TestDef) and node.name.startswith("test") and not fixture_decorator(node)


def flatten(node: ast.ClassDef, classes: Mapping[str, ast.ClassDef]) -> list[ast.stmt]:
    """The class's fixtures and tests as module-level functions."""
    inherited = [classes[name] for base in node.bases if (name := dotted(base)) in classes]
    members: dict[str, ast.stmt] = {}
    for owner in (*inherited, node):
        for member in owner.body:
            for name in bindings(member):
                members[name] = _joined(members.get(name), member)
    around = [member for member in members.values() if _is_autouse(member)]
    result: list[ast.stmt] = []
    for member in node.body[: MAX_CASES + MAX_HELPERS]:
        if (
            isinstance(member, TestDef)
            and member not in around
            and (is_test(member) or fixture_decorator(member))
        ):
            function = clone(member)
            if is_test(member):
                function.decorator_list += map(clone, node.decorator_list)
                before = [members[name] for name in _SET_UP if name in members]
                surround(
                    function, [*before, *around], [members[name] for name in _TEAR_DOWN if name in members]
                )
            _dissolve_self(function, members)
            result.append(function)
    return result


def surround(test: TestDef, before: list[ast.stmt], after: list[ast.stmt]) -> None:
    """Inline set-up and tear-down functions. A `yield` parts the two halves of a fixture."""
    opening: list[ast.stmt] = []
    closing = [node for function in after for node in _steps(function)]
    for function in before:
        steps = _steps(function)
        pause = next((at for at, node in enumerate(steps) if _is_yield(node)), len(steps))
        opening += steps[:pause]
        closing = steps[pause + 1 :] + closing
        if isinstance(function, TestDef) and fixture_decorator(function):
            for name in parameters(function)[1:]:
                add_parameter(test, name)
    closing = [node for node in closing if not _only_forgets(node)]
    docstring = test.body[:1] if ast.get_docstring(test) else []
    body = [ast.Try(test.body, [], [], closing)] if closing else test.body
    test.body = [*docstring, *opening, *body]


def _joined(inherited: ast.stmt | None, member: ast.stmt) -> ast.stmt:
    if isinstance(inherited, TestDef) and isinstance(member, TestDef) and any(map(_calls_super, member.body)):
        member = clone(member)
        member.body = [
            part for node in member.body for part in (inherited.body if _calls_super(node) else [node])
        ]
    return member


def _steps(function: ast.stmt) -> list[ast.stmt]:
    body = function.body if isinstance(function, TestDef) else []
    return [clone(node) for node in body if not is_noise(node) and not _calls_super(node)]


def _calls_super(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and "super" in reads(node)


def _is_yield(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield)


def _only_forgets(node: ast.stmt) -> bool:
    match node:
        case ast.Delete([ast.Attribute(ast.Name(owner))]):
            return owner in _SELF
        case ast.Assign([ast.Attribute(ast.Name(owner))], ast.Constant(None)):
            return owner in _SELF
    return False


def _is_autouse(node: ast.stmt) -> bool:
    decorator = fixture_decorator(node)
    return bool(decorator and keyword(decorator, "autouse") and isinstance(node, TestDef)) and any(
        name in reads(*getattr(node, "body", ())) for name in _SELF
    )


def _own_attributes(root: ast.AST) -> list[ast.Attribute]:
    """Each `self.x`, other than in the methods of a class that is defined inside."""
    nodes = walk(root)
    methods = [node for node in nodes[1:] if isinstance(node, TestDef) and set(parameters(node)) & set(_SELF)]
    foreign = set(walk(*methods))
    return [
        node
        for node in nodes
        if isinstance(node, ast.Attribute) and dotted(node.value) in _SELF and node not in foreign
    ]


def _dissolve_self(function: TestDef, members: Mapping[str, ast.stmt]) -> None:
    """Make the attributes local variables, and the helper methods inner functions."""
    function.decorator_list = [item for item in function.decorator_list if dotted(item) != "staticmethod"]
    inlined: dict[str, ast.stmt] = {}
    body = function.body
    while wanted := {node.attr for node in _own_attributes(function)} & members.keys() - inlined.keys():
        inlined |= {name: _as_local(members[name]) for name in wanted}
        function.body = [*(inlined[name] for name in members if name in inlined), *body]
    function.body = plain_asserts(function.body)
    for helper in inlined.values():
        if isinstance(helper, TestDef):
            helper.body = plain_asserts(helper.body)
    attributes = _own_attributes(function)
    taken = {node.id for node in walk(function) if isinstance(node, ast.Name)}.union(parameters(function))
    taken -= inlined.keys()
    known = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)} | inlined.keys()
    names = {
        node: ast.Name(f"the_{node.attr}" if node.attr in taken else node.attr, node.ctx)
        for node in attributes
        if node.attr in known
    }
    for helper in inlined.values():
        if isinstance(helper, TestDef):
            assigned = [node for node in walk(helper) if isinstance(node, ast.Attribute) and node in names]
            if shared := sorted({names[node].id for node in assigned if isinstance(node.ctx, ast.Store)}):
                helper.body.insert(0, ast.Nonlocal(shared))
                function.body[:0] = [assignment(name, ast.Constant(None)) for name in shared]
    rewrite(function, lambda node: names.get(node, node))
    drop_parameters(function, _SELF)
    if "request" in reads(*function.body) and "request" not in bindings(*function.body):
        add_parameter(function, "request")


def _as_local(member: ast.stmt) -> ast.stmt:
    member = clone(member)
    if isinstance(member, TestDef):
        member.decorator_list = [
            item for item in member.decorator_list if dotted(item) not in ("staticmethod", "classmethod")
        ]
        drop_parameters(member, _SELF)
    return member


def plain_asserts(body: list[ast.stmt]) -> list[ast.stmt]:
    """Replace unittest's `self.assertEqual` and its kin."""
    caught = {
        dotted(item.optional_vars)
        for node in walk(*body)
        if isinstance(node, ast.With)
        for item in node.items
        if item.optional_vars and callee(item.context_expr).startswith("self.assertRaises")
    }
    for node in walk(*body) if caught else ():
        if isinstance(node, ast.Attribute) and node.attr == "exception" and dotted(node.value) in caught:
            node.attr = "value"
    return rewrite_body(body, _translated)


def _translated(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.With):
        if callee(node.items[0].context_expr) == "self.subTest":
            return node.body
        for item in node.items:
            if isinstance(item.context_expr, ast.Call) and (found := _expectation(item.context_expr)):
                item.context_expr = found[0]
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        name = callee(call)
        if name in ("self.fail", "self.skipTest"):
            call.func = expression("pytest.fail" if name == "self.fail" else "pytest.skip")
        elif name == "self.addCleanup":
            if len(call.args) > 1 or call.keywords:
                call.args, call.keywords = [ast.Call(expression("partial"), call.args, call.keywords)], []
            call.func = expression("request.addfinalizer")
        elif (found := _expectation(call)) and found[1]:
            raising = ast.Expr(ast.Call(found[1][0], found[1][1:], call.keywords))
            return [commented(with_block(found[0], None, [raising]), comment_of(node))]
        elif name.startswith("self.assert") and (check := _assertion(name.removeprefix("self.assert"), call)):
            return [commented(check, comment_of(node))]
    return [node]


def _expectation(call: ast.Call) -> tuple[ast.expr, list[ast.expr]] | None:
    """pytest's context manager, and the arguments that are left."""
    kind = callee(call).removeprefix("self.assert")
    count = 2 if kind.endswith("Regex") else 1
    if not callee(call).startswith("self.") or kind not in _EXPECTATIONS or len(call.args) < count:
        return None
    match = [ast.keyword("match", pattern) for pattern in call.args[1:count]]
    return ast.Call(expression(f"pytest.{_EXPECTATIONS[kind]}"), call.args[:1], match), call.args[count:]


def _assertion(kind: str, call: ast.Call) -> ast.Assert | None:
    if kind not in _CONDITIONS:
        return None
    condition = expression(_CONDITIONS[kind])
    count = 2 if "b" in reads(condition) else 1
    if len(call.args) < count or any(isinstance(arg, ast.Starred) for arg in call.args):
        return None
    rest = call.args[count:]
    if kind.endswith("AlmostEqual"):
        approx = next(node for node in walk(condition) if isinstance(node, ast.Call))
        places = rest.pop(0) if rest else keyword(call, "places")
        tolerance = keyword(call, "delta")
        if isinstance(places, ast.Constant) and isinstance(places.value, int) and 0 <= places.value < 20:
            tolerance = ast.Constant(float(f"1e-{places.value}"))
        approx.keywords = [ast.keyword("abs", tolerance)] if tolerance else []
    values = dict(zip("ab", call.args[:count], strict=False))
    return ast.Assert(substitute(condition, values), rest[0] if rest else keyword(call, "msg"))

"""A model's statements as steps, whichever JUnit or assertion library it had in mind."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._java.prove.case import Step, temporary_folder
from pytest_llmgen._java.source.syntax import (
    COMMENTS,
    dedented,
    descendants,
    field,
    is_literal,
    parse,
    parts,
    text,
    tokens,
)

_CALLS = ("method_invocation", "object_creation_expression")
_ASSERTS = re.compile(r"\b(assert[A-Z]\w*|verify\w*)\s*\(")
_UNARY = {"assertTrue": "true", "assertFalse": "false", "assertNull": "null"}
_FLUENT = {"isTrue": "true", "isFalse": "false", "isNull": "null"}
_PRINTING = re.compile(r"System\s*\.\s*(out|err)\s*\.|\w+\.printStackTrace\(")
_MOCK_SETUP = re.compile(r"MockitoAnnotations\.")
# Their results say nothing about the project.
_PREPARATION = re.compile(r"System\.(set|clear)Property\(|Files\.(write|create|delete|copy|move)")
_NEW_FOLDER = re.compile(r'Files\.createTempDirectory\((?:"[^"]*"|null)\)(\.toFile\(\))?')
_MOST_UNROLLED = 12


def steps_of(block: Node | None) -> list[Step]:
    """Statements that do not parse are left out."""
    steps: list[Step] = []
    comment = ""
    for node in block.named_children if block else ():
        if node.type in COMMENTS:
            comment += " " + text(node).strip("/* \r\n")
        elif not node.has_error and node.type != "ERROR":
            found = [replace(step, quote=comment.strip()) for step in _statement(node, steps)]
            steps += found
            if any(step.oracle for step in found):
                comment = ""
    return _with_messages(steps)


def expecting(steps: Sequence[Step], exception: str) -> list[Step]:
    """The last call is expected to throw."""
    for at in reversed(range(len(steps))):
        if steps[at].kind in ("call", "declare", "value") and "(" in steps[at].subject:
            step = Step("throws", subject=steps[at].subject, expected=exception, oracle=Oracle.PREDICTED)
            return [*steps[:at], replace(step, quote=steps[at].quote)]
    return list(steps)


def equality(subject: str, expected: str, *more: str, name: str = "assertEquals") -> Step:
    unary = next((check for check, value in _UNARY.items() if value == expected), None)
    code = f"{unary}({subject});" if unary else f"{name}({', '.join([expected, subject, *more])});"
    return Step("value", code, subject, expected, oracle=Oracle.PREDICTED)


def _statement(node: Node, before: Sequence[Step]) -> Iterator[Step]:
    if node.type == "block":
        yield from steps_of(node)
    elif node.type == "local_variable_declaration":
        yield from declarations(node)
    elif node.type == "expression_statement":
        yield from _expression(parts(node)[0])
    elif node.type == "assert_statement":
        yield from _comparison(parts(node)[0])
    elif node.type == "try_statement":
        yield from _try(node)
    elif node.type == "enhanced_for_statement" and (unrolled := _unrolled(node, before)):
        yield from unrolled
    elif node.type not in ("return_statement", "method_declaration", "import_declaration"):
        yield _opaque(dedented(node))


def declarations(node: Node) -> Iterator[Step]:
    """Of local variables or fields."""
    for declarator in node.children_by_field_name("declarator"):
        kind, value = (
            field(node, "type") + field(declarator, "dimensions"),
            declarator.child_by_field_name("value"),
        )
        name = field(declarator, "name")
        if value and value.type == "method_invocation" and field(value, "name") == "assertThrows":
            yield from (replace(s, variable=name) if s.kind == "throws" else s for s in _expression(value))
        elif folder := _NEW_FOLDER.fullmatch(text(value)):
            # JUnit removes its own, even when the test fails.
            yield temporary_folder("File" if folder[1] else "Path", name)
        else:
            subject = _indented(value, node) if value else ""
            yield Step("declare", subject=subject, type=kind, variable=name)


def _indented(node: Node, statement: Node) -> str:
    return re.sub(rf"\n[ \t]{{0,{statement.start_point.column}}}", "\n", text(node))


def _opaque(code: str) -> Step:
    return Step("check", code, oracle=Oracle.PREDICTED) if _ASSERTS.search(code) else Step("other", code)


def _call(node: Node) -> Iterator[Step]:
    if node.type in _CALLS:
        yield Step("call", subject=text(node))


def _expression(node: Node) -> Iterator[Step]:
    code = _indented(node, node.parent or node)
    arguments = parts(node.child_by_field_name("arguments"))
    name = field(node, "name") if node.type == "method_invocation" else ""
    if node.type == "assignment_expression" and field(node, "operator") == "=":
        variable = field(node, "left").removeprefix("this.")
        if variable.isidentifier():
            # Its type is that of the variable's declaration, which the caller knows.
            yield Step("declare", subject=field(node, "right"), variable=variable)
            return
    if _PRINTING.match(code):
        yield from (
            step for argument in arguments for call in _outermost_calls(argument) for step in _call(call)
        )
    elif name == "fail" or _MOCK_SETUP.match(code):
        return
    elif _PREPARATION.match(code):
        yield Step("other", f"{code};")
    elif name and not node.child_by_field_name("object") and name.startswith("assert"):
        yield from _assertion(node, name, arguments)
    elif name and (fluent := _fluent(node, name, arguments)):
        yield fluent
    elif (
        node.type in _CALLS and not _ASSERTS.match(code) and not re.match(r"(when|given|do[A-Z]\w+)\(", code)
    ):
        yield Step("call", subject=code)
    else:
        yield _opaque(f"{code};")


def _outermost_calls(node: Node) -> Iterator[Node]:
    if node.type in _CALLS:
        yield node
    else:
        for part in parts(node):
            yield from _outermost_calls(part)


def _is_text(node: Node) -> bool:
    return node.type == "lambda_expression" or text(node).startswith('"')


def _assertion(node: Node, name: str, arguments: list[Node]) -> Iterator[Step]:
    """Messages are dropped: JUnit 4 has them first and JUnit 5 last, and models mix them up."""
    lambdas = [each for each in arguments if each.type == "lambda_expression"]
    if name in ("assertEquals", "assertArrayEquals") and len(arguments) >= 2:
        if len(arguments) > 2 and _is_text(arguments[-1]) and not _is_text(arguments[1]):
            arguments = arguments[:-1]
        elif len(arguments) > 2 and _is_text(arguments[0]):
            arguments = arguments[:-1] if _is_text(arguments[-1]) else arguments[1:]
        expected, subject, *delta = arguments
        if is_literal(subject):
            expected, subject = subject, expected
        if tokens(expected) == tokens(subject):
            yield from _call(subject)
        elif not is_literal(subject):
            yield equality(text(subject), text(expected), *map(text, delta), name=name)
    elif name in (*_UNARY, "assertNotNull") and arguments:
        subject = arguments[1] if len(arguments) > 1 and _is_text(arguments[0]) else arguments[0]
        if name == "assertNotNull":
            # Nearly anything passes that, so the value itself is recorded.
            yield Step("call", subject=text(subject))
        elif not is_literal(subject):
            yield equality(text(subject), _UNARY[name])
    elif name == "assertThrows" and lambdas:
        classes = [text(each).removesuffix(".class") for each in arguments if each.type == "class_literal"]
        yield from expecting(_lambda(lambdas[0]), classes[0] if classes else "")
    elif name in ("assertAll", "assertDoesNotThrow") and lambdas:
        yield from (step for each in lambdas for step in _lambda(each))
    else:
        yield _opaque(f"{text(node)};")


def _lambda(node: Node) -> list[Step]:
    body = node.child_by_field_name("body")
    assert body
    return steps_of(body) if body.type == "block" else list(_expression(body))


def _fluent(node: Node, name: str, arguments: list[Node]) -> Step | None:
    """`assertThat(x).isEqualTo(y)` needs no library in JUnit's own words."""
    inner = node.child_by_field_name("object")
    if inner is None or inner.type != "method_invocation" or field(inner, "name") != "assertThat":
        return None
    subjects = parts(inner.child_by_field_name("arguments"))
    expected = text(arguments[0]) if name == "isEqualTo" and arguments else _FLUENT.get(name)
    return equality(text(subjects[0]), expected) if expected and subjects else None


def _comparison(node: Node) -> Iterator[Step]:
    """Java's own `assert`, which runs only where assertions are enabled."""
    while node.type == "parenthesized_expression":
        node = parts(node)[0]
    if node.type == "binary_expression" and field(node, "operator") == "==":
        yield equality(field(node, "left"), field(node, "right"))
    elif not is_literal(node):
        yield equality(text(node), "true")


def _try(node: Node) -> list[Step]:
    """A `catch` would swallow what the trial must see. With `fail`, it is an expectation."""
    body = node.child_by_field_name("body")
    steps = steps_of(body)
    caught = next(descendants(node, "catch_type"), None)
    if caught and re.search(r"\bfail\(", text(body)):
        steps = expecting(steps, text(parts(caught)[0]))
    last = parts(node)[-1]
    return steps + (steps_of(parts(last)[0]) if last.type == "finally_clause" else [])


def _unrolled(node: Node, before: Sequence[Step]) -> list[Step]:
    """A loop over a literal array, once for each item, so that each result can be recorded."""
    value = field(node, "value")
    value = next((step.subject for step in reversed(before) if step.variable == value), value)
    array = next(descendants(parse(f"Object it = {value};"), "array_initializer"), None)
    body = node.child_by_field_name("body")
    if array is None or body is None or any(descendants(body, "break_statement", "continue_statement")):
        return []
    kind, name = field(node, "type"), field(node, "name")
    return [
        step
        for item in parts(array)[:_MOST_UNROLLED]
        for step in (Step("declare", subject=text(item), type=kind, variable=name), *_statement(body, before))
    ]


def _with_messages(steps: list[Step]) -> list[Step]:
    """A caught exception serves only to check its message, which the step then holds itself."""
    result: list[Step] = []
    caught: dict[str, int] = {}
    for step in steps:
        if step.kind == "throws" and step.variable:
            caught[step.variable] = len(result)
            result.append(replace(step, variable=""))
        elif not (used := sorted(step.names & caught.keys())):
            result.append(step)
        elif step.kind == "value" and step.subject == f"{used[0]}.getMessage()":
            result[caught[used[0]]] = replace(result[caught[used[0]]], message=step.expected)
    return result

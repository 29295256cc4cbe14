"""Reads a test whose checks no mutant has made false, to tell a sound one from an empty one.

Mutants cannot settle every case: each may throw before a real check is reached, and a constant has none.
Where the source leaves a doubt, the test counts as sound.
"""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.syntax import field, parts, text, tokens

_CHECKING_CALL = re.compile(r"(assert|verify|check|should|expect|andExpect|then|test)([A-Z]\w*)?|fail")
_STUBBING = re.compile(r"then(Return|Throw|Answer|CallRealMethod)")
_ABOUT_CALLS = re.compile(r"verify\w*|then|should\w*")
_COMPARES = re.compile(r"assert(That|True|False|(Not|Array)?(Equals|Same|Null))")
_CATCHES_A_CHECK = re.compile(r"\b(Throwable|Error|AssertionError|AssertionFailedError)\b")
_AFTERWARDS = {"@After", "@AfterEach"}


def why_empty(test: Node, lines_run: Collection[int], *, runs_the_project: bool) -> str | None:
    """`lines_run` are those of the test's file."""
    classes = [node for node in _around(test) if node.type in syntax.TYPES]
    methods = [each for each in syntax.descendants(classes[-1], "method_declaration") if field(each, "body")]
    scope = _with_helpers(test, methods)
    helpers = {field(method, "name") for method in methods}
    if re.search(r"@[\w.]*Test\s*\([^)]*\bexpected\s*=", text(test)) or _may_inherit_checks(scope, classes):
        return None
    checks = [each for method in scope for each in _checks(method, helpers) if not _is_swallowed(each)]
    if runs_the_project and any(map(_is_a_trap, checks)):
        return None
    if not checks:
        return "it has no check that can fail it"
    # JaCoCo does not see the lines that an expected exception passes through.
    expects = any(field(check, "name").startswith("expect") for check in checks)
    reached = [check for check in checks if expects or any(line in lines_run for line in _lines(check))]
    if not reached:
        return f"its check on line {_lines(checks[0])[0]} never runs"
    telling = [check for check in reached if not _is_always_true(check)]
    if not telling:
        return f"its check on line {_lines(reached[0])[0]} is true whatever the code does"
    own = _own_values(test, classes)
    if all(_is_only_about(check, own, runs_the_project=runs_the_project) for check in telling):
        return "it checks only its own mocks and values"
    return None


def _around(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def _lines(node: Node) -> range:
    return range(node.start_point.row + 1, node.end_point.row + 2)


def _with_helpers(test: Node, methods: list[Node]) -> list[Node]:
    scope = [test, *(method for method in methods if syntax.modifiers(method) & _AFTERWARDS)]
    for method in scope:
        named = {text(each) for each in syntax.descendants(method, "identifier")} - {field(method, "name")}
        scope += [each for each in methods if field(each, "name") in named and each not in scope]
    return scope


def _may_inherit_checks(scope: list[Node], classes: list[Node]) -> bool:
    """It calls a method that may be a superclass's, whose source is elsewhere."""
    parents = [field(each, "superclass") + field(each, "interfaces") for each in classes]
    if all(not each or each.endswith(" TestCase") for each in parents):
        return False
    known = {field(method, "name") for method in scope}
    calls = (call for method in scope for call in syntax.descendants(method, "method_invocation"))
    names = {field(call, "name") for call in calls if field(call, "object") in ("", "this", "super")}
    return any(name not in known and not _COMPARES.fullmatch(name) for name in names)


def _checks(method: Node, helpers: Collection[str]) -> Iterator[Node]:
    for node in syntax.descendants(method, "method_invocation", "assert_statement", "throw_statement"):
        name = field(node, "name")
        if node.type == "method_invocation":
            is_a_helper = name in helpers and not field(node, "object")
            if _CHECKING_CALL.fullmatch(name) and not _STUBBING.fullmatch(name) and not is_a_helper:
                yield node
        elif node.type == "assert_statement" or "Assertion" in text(node):
            yield node


def _is_a_trap(check: Node) -> bool:
    """It passes by never being reached."""
    return check.type == "throw_statement" or field(check, "name") == "fail"


def _is_swallowed(check: Node) -> bool:
    for block in _around(check):
        if block.parent and block.parent.type.startswith("try_") and block.type == "block":
            for handler in (each for each in parts(block.parent) if each.type == "catch_clause"):
                catches = _CATCHES_A_CHECK.search(text(parts(handler)[0]))
                if catches and not re.search(r"\b(throw|fail)\b", field(handler, "body")):
                    return True
    return False


def _arguments(check: Node) -> list[Node]:
    return parts(check.child_by_field_name("arguments") or check)


def _chain(check: Node) -> list[Node]:
    """With the calls that follow it, as in `assertThat(x).isEqualTo(y)`."""
    calls = [check]
    while (outer := calls[-1].parent) and outer.child_by_field_name("object") == calls[-1]:
        calls.append(outer)
    return calls


def _is_always_true(check: Node) -> bool:
    name, chain = field(check, "name") or "assertTrue", _chain(check)
    arguments = [each for call in chain for each in _arguments(call)]
    # JUnit 4 has a message first, and JUnit 5 last.
    values = [each for each in arguments if each.type != "string_literal"] or arguments
    if name in ("assertTrue", "assertFalse"):
        return [text(each) for each in values] == [name.removeprefix("assert").lower()]
    if name == "assertNotNull":
        return len(values) == 1 and values[0].type == "object_creation_expression"
    if name == "assertThat" and len(chain) == len(arguments) == 1:
        return check.parent is not None and check.parent.type == "expression_statement"
    compares = name in ("assertEquals", "assertSame") or field(chain[-1], "name") in ("isEqualTo", "isSameAs")
    return compares and len(values) == 2 and tokens(values[0]) == tokens(values[1])


def _own_values(test: Node, classes: list[Node]) -> set[str]:
    """The names that hold a mock or a literal, or what was computed from those alone."""
    fields = [
        each for holder in classes for each in syntax.members(holder) if each.type == "field_declaration"
    ]
    mocks = (each for each in fields if "@Mock" in syntax.modifiers(each))
    own = {field(each.child_by_field_name("declarator") or each, "name") for each in mocks}
    changes = syntax.descendants(test, "assignment_expression", "update_expression")
    changed = {text(parts(each)[0]) for each in changes}
    for variable in syntax.descendants(test, "variable_declarator"):
        value = variable.child_by_field_name("value")
        if value and field(variable, "name") not in changed:
            is_made = next(syntax.descendants(value, "array_initializer", "lambda_expression"), None)
            if field(value, "name") == "mock" or (not is_made and set(syntax.names(text(value))) <= own):
                own.add(field(variable, "name"))
    return own


def _is_only_about(check: Node, own: set[str], *, runs_the_project: bool) -> bool:
    name = field(check, "name")
    # What the code has done with a mock is a fact about the code.
    if _ABOUT_CALLS.fullmatch(name):
        return not runs_the_project and bool(_arguments(check)) and text(_arguments(check)[0]) in own
    if name and not _COMPARES.fullmatch(name):
        return False
    arguments = (each for call in _chain(check) for each in _arguments(call))
    names = {word for each in arguments for word in syntax.names(text(each))} - {"true", "false", "null"}
    return names <= own

"""Reads the checks of a test as it was written."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from pytest_llmgen._core import oracle
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.syntax import field, parts, text

_CHECK = re.compile(r"assert(?!All$)[A-Z]\w*|verify\w*|fail|should\w*|expect")
_EXPECTS = re.compile(r"assertThrows\w*|assertThatExceptionOfType|expect|is(Exactly)?InstanceOf")
_EXPECTS_BY_NAME = re.compile(r"assertThat[A-Z]\w+Exception")
_EXPECTED = re.compile(r"\bexpected\s*=\s*([\w.]+)\.class")
_LOOSE = ("assertNotNull", "assertDoesNotThrow")


def checks_in(code: Node) -> list[Node]:
    calls = syntax.descendants(code, "method_invocation")
    found = [call for call in calls if _CHECK.fullmatch(field(call, "name"))]
    found += syntax.descendants(code, "assert_statement")
    return found + [each for each in syntax.descendants(code, "annotation") if _EXPECTED.search(text(each))]


def has_real_check(code: Node) -> bool:
    """One that says more than that there is a result, or that something went wrong."""
    return any(map(_is_real, checks_in(code))) or expects_an_error(code)


def expects_an_error(code: Node) -> bool:
    """A certain one, which no mistake in the test would raise just as well."""
    return any(not oracle.is_broad(name.rpartition(".")[2]) for name in _expected_errors(code))


def _expected_errors(code: Node) -> Iterator[str]:
    yield from _EXPECTED.findall(syntax.tokens(code).replace(" . ", "."))
    for call in syntax.descendants(code, "method_invocation"):
        name, arguments = field(call, "name"), parts(call.child_by_field_name("arguments"))
        is_about_an_error = not name.startswith("is") or "Thrown" in field(call, "object")
        if _EXPECTS.fullmatch(name) and is_about_an_error:
            yield from (
                text(each).removesuffix(".class") for each in arguments if each.type == "class_literal"
            )
        elif _EXPECTS_BY_NAME.fullmatch(name):
            yield name
    for attempt in syntax.descendants(code, "try_statement"):
        if re.search(r"\bfail\(", field(attempt, "body")):
            yield from map(text, syntax.descendants(attempt, "catch_type"))


def _is_real(check: Node) -> bool:
    name = field(check, "name")
    if check.type == "annotation" or name in _LOOSE or name.startswith("assertThrows") or name == "expect":
        return False
    if name.startswith("assertThat") and check.parent and field(check.parent, "name") == "isNotNull":
        return check.parent.parent is not None and check.parent.parent.type == "method_invocation"
    arguments = [syntax.tokens(each) for each in parts(check.child_by_field_name("arguments"))]
    return not (name == "assertEquals" and arguments[0:1] == arguments[1:2])

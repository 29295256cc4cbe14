"""Where a model's expectation and the code disagree: which method that is about, and the record of it."""

import re
from collections.abc import Sequence

from pytest_llmgen._core import oracle
from pytest_llmgen._core.records import Overruled
from pytest_llmgen._java.prove.runner import Thrown
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method

_CALL = re.compile(r"([\w$]+)\s*(?:<[^()]*>)?\(|::\s*([\w$]+)")
# JUnit's words, and AssertJ's old and new ones.
_DIFFERENCE = re.compile(
    r"expected: ?<?(?P<expected>.*?)>? but was: ?<?(?P<got>.*?)>?$"
    r"|Expecting: <(?P<actual>.*)> to be equal to: <(?P<wanted>.*)> but was not"
)


def subject_of(statements: Sequence[str], ran: Sequence[Method], asked: Method) -> Method:
    """The method that the last of these statements checks. `asked` is what the model was to test.

    In `cart.add(tea); assertEquals(1, cart.size())` that is `add`. A constructor or a getter is the subject
    only if it was asked about, or if nothing else is there.
    """
    called: list[Method] = []
    variables: set[str] | None = None
    for statement in reversed(statements):
        names = variables_in(statement)
        if variables is None or names & variables:
            variables = names | (variables or set())
            called += _called(statement, sorted(ran, key=lambda each: each != asked))
    for method in called:
        if method.member != "new" and (method == asked or method.parameters):
            return method
    return asked if asked in called or not called else called[0]


def outcomes(thrown: Thrown) -> tuple[str, str]:
    """What was expected, and what came."""
    if not thrown.is_failed_check:
        return "no exception", thrown.summary
    if found := _DIFFERENCE.search(thrown.details):
        return found["expected"] or found["wanted"] or "", found["got"] or found["actual"] or ""
    return "that it holds", thrown.details or thrown.kind


def overruled(
    method: Method, ran: Sequence[Method], subject: str, expected: str, got: str, *, reverses: bool, test: str
) -> Overruled:
    suspects = oracle.suspects("judgement", method.name, (each.name for each in ran))
    return Overruled(method.name, " ".join(subject.split()), expected, got, reverses, test, suspects)


def variables_in(statement: str) -> set[str]:
    found = set()
    for node in syntax.descendants(syntax.parse(statement), "identifier"):
        is_call = node.next_sibling is not None and node.next_sibling.type == "argument_list"
        if not is_call and syntax.text(node)[:1].islower():
            found.add(syntax.text(node))
    return found


def _called(statement: str, methods: Sequence[Method]) -> list[Method]:
    """The outermost call first, and the last of a chain."""
    found = []
    for call in _CALL.finditer(statement):
        name = call[1] or call[2]
        before = statement[: call.start()]
        depth = before.count("(") - before.count(")")
        found += [(depth, -call.start(), each) for each in methods if each.called == name][:1]
    return [method for _, _, method in sorted(found, key=lambda entry: entry[:2])]

"""Made-up calls of a route or a command, and the values in them."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pytest_llmgen._python.explore.seeds.guesses import texts_for
from pytest_llmgen._python.frameworks.protocol import Input
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode

_USUAL: dict[str, object] = {
    "integer": 3,
    "number": 2.5,
    "boolean": True,
    "date": "2024-01-31",
    "date-time": "2024-01-31T12:30:00",
    "time": "12:30",
    "uuid": "00000000-0000-0000-0000-000000000001",
    "email": "ada@example.com",
    "url": "https://example.com/docs",
}
_AN_ID = re.compile(r"(^|_)(id|pk)$")
_MAX_CALLEES = 8
_MAX_CHOICES = 4
_SHORTEST_MESSAGE, _LONGEST_MESSAGE = 8, 80


@dataclass(frozen=True)
class Call:
    """The body of a test, up to its checks."""

    setup: tuple[str, ...]
    variable: str
    code: str
    words: tuple[str, ...]
    """What sets it apart, for the test's name."""
    hopes: tuple[str, ...] = ()
    """Conditions that are worth asserting if they turn out to hold."""
    imports: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()


def plain_name(each: Input) -> str:
    return each.name.lstrip("-").replace("-", "_").lower()


def is_an_id(each: Input) -> bool:
    return each.kind in ("string", "integer") and _AN_ID.search(plain_name(each)) is not None


def usual(each: Input, known: Mapping[str, str] | None = None) -> object:
    """`known` are values that the suite uses, by name."""
    if each.values:
        return each.values[0]
    if is_an_id(each):
        return 1
    if each.kind in _USUAL:
        return _USUAL[each.kind]
    if known and each.name in known:
        return known[each.name]
    text = ast.literal_eval(texts_for(plain_name(each))[0])
    return text if each.place != "path" or text.isalnum() else "abc"


def unusual(each: Input, code: Sequence[FunctionNode]) -> list[object]:
    """Its other choices, and values on both sides of what the code compares it with."""
    if len(each.values) > 1:
        return list(each.values[1 : _MAX_CHOICES + 1])
    found: list[object] = [False] if each.kind == "boolean" else []
    mention = re.compile(rf"\b{re.escape(plain_name(each))}\b")
    for node in (node for function in code for node in ast.walk(function) if isinstance(node, ast.Compare)):
        if not mention.search(text := ast.unparse(node)):
            continue
        for constant in (part.value for part in ast.walk(node) if isinstance(part, ast.Constant)):
            if isinstance(constant, str) and constant != each.name:
                found.append(constant)
            elif type(constant) is int and text.startswith("len("):
                found += ["a" * length for length in (constant + 1, constant - 1) if 0 < length < 100]
            elif type(constant) is int:
                found += [constant + 1, constant - 1, constant]
    return list(dict.fromkeys(found))[:_MAX_CHOICES]


def code_of(index: SourceIndex, functions: Sequence[Function]) -> list[FunctionNode]:
    """These functions, and the project's functions that they name."""
    nodes = [index.node(function) for function in functions]
    names = (
        (function.module, each.id)
        for function, node in zip(functions, nodes, strict=True)
        for each in ast.walk(node)
        if isinstance(each, ast.Name)
    )
    origins = filter(None, (index.origin(*name) for name in dict.fromkeys(names)))
    callees = filter(None, (index.functions.get(f"{module}:{name}") for module, name in origins))
    return [*nodes, *(index.node(each) for each in islice(callees, _MAX_CALLEES) if each not in functions)]


def messages_in(code: Sequence[FunctionNode]) -> Iterator[str]:
    """Texts that may be meant for the user."""
    for function in code:
        docstring = ast.get_docstring(function, clean=False)
        for node in ast.walk(function):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value != docstring:
                # A page escapes quotes, and fills in placeholders.
                text = max(re.split(r"%\(?\w+\)?s?|\{\w*\}|\w*['\"<>&]\w*|\n", node.value), key=len).strip()
                if " " in text and _SHORTEST_MESSAGE <= len(text) <= _LONGEST_MESSAGE and not _is_sql(text):
                    yield text


def _is_sql(text: str) -> bool:
    return re.match(r"(SELECT|INSERT|UPDATE|DELETE|FROM|WHERE|ORDER)\b", text) is not None

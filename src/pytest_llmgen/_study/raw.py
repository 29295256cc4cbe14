"""A reply as it stands: its code, with nothing mended."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator

from pytest_llmgen._core.records import Reply
from pytest_llmgen._study.records import Exchange

TestDef = ast.FunctionDef | ast.AsyncFunctionDef

_BLOCK = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_PYTHON = ("", "py", "python", "python3")
_LAST_DEFINITION = re.compile(r"\A(.*)^[ \t]*(?:async def|def|class) ", re.MULTILINE | re.DOTALL)
_LAST_DECORATOR = re.compile(r"\A(.*)^[ \t]*@", re.MULTILINE | re.DOTALL)


def first_replies(exchanges: Iterable[Exchange]) -> list[Exchange]:
    """Those that were the first about some function, by its name."""
    answered: set[str] = set()
    first = []
    for exchange in exchanges:
        if exchange.reply and not answered.issuperset(exchange.targets):
            answered.update(exchange.targets)
            first.append(exchange)
    return sorted(first, key=lambda exchange: exchange.targets)


def code_of(reply: Reply) -> str | None:
    """Its Python blocks together, or all of it where it has no block. None if that does not parse."""
    text = reply.text.replace("\r\n", "\n").rpartition("</think>")[2]
    blocks = list(_BLOCK.finditer(text))
    code = (
        "\n".join(textwrap.dedent(block[2]) for block in blocks if block[1].lower() in _PYTHON)
        if blocks
        else text
    )
    ends_in_code = not blocks or blocks[-1].end(2) == len(text)
    forms = _without_loose_end(code) if reply.cut_off and ends_in_code else [code]
    return next(filter(parses, forms), None)


def _without_loose_end(code: str) -> Iterator[str]:
    """The token limit is ours, so what it cut in two is not held against the rest."""
    yield code.rpartition("\n")[0]
    if before := _LAST_DEFINITION.match(code):
        yield before[1]
    if before := _LAST_DECORATOR.match(code):
        yield before[1]


def parses(code: str) -> bool:
    try:
        return bool(parse(code).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code)


def tests_in(code: str) -> list[TestDef]:
    nodes = ast.walk(parse(code))
    return [node for node in nodes if isinstance(node, TestDef) and node.name.startswith("test")]


def has_test(reply: Reply) -> bool:
    """Whether or not it parses."""
    return re.search(r"^[ \t]*(async )?def test", reply.text, re.MULTILINE) is not None

"""Finds the Python in a document, without running any.

Docs put code between fences, behind prompts, in indented blocks and inside sentences, and much of it is not
valid as a whole. So no markup is trusted: a statement is whatever parses from the start of a line.
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from pytest_llmgen._python.rescue.limits import MAX_NESTING
from pytest_llmgen._python.source.syntax import children, parse

_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:) ?")
_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")
_OPENING = re.compile(
    r"\s*(?:(?:from|import|def|class|for|with|if|try|while|async|assert)\b|@"
    r"|[^\W\d][\w.]*(?:, ?\w+)* ?[-+|<=(\[:])"
)
_INLINE_CALL = re.compile(r"`([^\W\d][\w.]*\([^`\n]+\))`")
_UNFINISHED = re.compile(r"never closed|unterminated triple|unexpected EOF|expected 'except'")
# Beyond its indented lines, a statement may go on for this many, as in a string or an `except` clause.
_MORE_LINES = 30
# Bounds the time that one document can take.
_MOST_LINES = 5000


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    shows_output: bool = False
    """Then it is there for its value, and not for its effect."""


@lru_cache(256)
def statements_in(text: str) -> tuple[Statement, ...]:
    """The trees are shared between callers."""
    found = _statements(text.expandtabs().split("\n")[:_MOST_LINES])
    return tuple(statement for statement in found if _nesting(statement.node) <= MAX_NESTING)


def _nesting(root: ast.AST) -> int:
    depth, level = 0, [root]
    while level:
        depth, level = depth + 1, [child for node in level for child in children(node)]
    return depth


def _statements(lines: list[str]) -> Iterator[Statement]:
    at = 0
    while at < len(lines):
        if _PROMPT.match(lines[at]):
            found, at = _at_a_prompt(lines, at)
        else:
            found, at = _at_a_line(lines, at)
        yield from found


def _at_a_prompt(lines: list[str], start: int) -> tuple[list[Statement], int]:
    """With the number of the line after its output, which may look like code."""
    code, end = [_PROMPT.sub("", lines[start], count=1)], start + 1
    while end < len(lines) and _CONTINUATION.match(lines[end]):
        code.append(_CONTINUATION.sub("", lines[end], count=1))
        end += 1
    after = end
    while after < len(lines) and lines[after].strip(" `~") and not _PROMPT.match(lines[after]):
        after += 1
    try:
        return [Statement(node, after > end) for node in parse("\n".join(code).strip()).body], after
    except SyntaxError:
        return [], after


def _at_a_line(lines: list[str], start: int) -> tuple[list[Statement], int]:
    if _OPENING.match(lines[start]):
        end = start
        while end < len(lines) and (end == start or end <= start + _MORE_LINES):
            end = _end_of_block(lines, end, _depth(lines[start]))
            try:
                tree = parse(textwrap.dedent("\n".join(lines[start:end])))
            except SyntaxError as error:
                if not _UNFINISHED.search(str(error.msg)):
                    break
            else:
                return [Statement(node) for node in tree.body], end
    return list(_inline_calls(lines[start])), start + 1


def _inline_calls(line: str) -> Iterator[Statement]:
    for call in _INLINE_CALL.findall(line):
        try:
            yield from (Statement(node, shows_output=True) for node in parse(call).body)
        except SyntaxError:
            continue


def _end_of_block(lines: list[str], start: int, depth: int) -> int:
    end = start + 1
    while end < len(lines) and (not lines[end].strip() or _depth(lines[end]) > depth):
        end += 1
    return end


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())

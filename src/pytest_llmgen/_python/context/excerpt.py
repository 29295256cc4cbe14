"""A function's source with its gap marked, trimmed around the gap where it is too long."""

import ast
import re
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_llmgen._python.context.summaries import header
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.syntax import FunctionNode, start_line

MISSING = "MISSING"

_CLAUSE = re.compile(r"\s*(?:elif|else|except|finally)\b")
_BARE_CLAUSE = re.compile(r"\s*(?:(?:else|finally)\s*:|case\b)")
_DOCSTRING_NOISE = re.compile(r"\s*:r?type\b")
_LONG_STATEMENT_LINES = 10
_LONG_LINE = 240


def marks_for(function: FunctionNode, places: Collection[Place]) -> dict[int, str]:
    """Comments for missing lines, and for the missing branches that no missing line implies."""
    lines = {place.line for place in places if place.destination is None}
    marks = dict.fromkeys(lines, MISSING)
    branching = {
        node.pattern.lineno if isinstance(node, ast.match_case) else node.lineno: node
        for node in ast.walk(function)
        if isinstance(node, ast.If | ast.While | ast.For | ast.AsyncFor | ast.match_case)
    }
    for _, line, destination in sorted(place for place in places if place.destination is not None):
        if line not in lines and destination not in lines:
            case = _missing_case(branching.get(line), destination or 0)
            marks[line] = f"{marks[line]}, and {case}" if line in marks else f"{MISSING}: {case}"
    return marks


def _missing_case(node: ast.AST | None, destination: int) -> str:
    body = getattr(node, "body", None)
    if not body:
        return "another way out of this line"
    enters = body[0].lineno <= destination <= body[-1].end_lineno
    if isinstance(node, ast.For | ast.AsyncFor):
        return "a loop that runs" if enters else "a loop that runs to its end"
    if isinstance(node, ast.match_case):
        return "a match" if enters else "no match"
    return "the case where this is true" if enters else "the case where this is false"


def marked(lines: Sequence[str], function: FunctionNode, marks: Mapping[int, str]) -> dict[int, str]:
    """The lines that get a comment, by number."""
    strings = (node for node in ast.walk(function) if isinstance(node, ast.Constant | ast.JoinedStr))
    open_ended = {node.lineno for node in strings if node.lineno != node.end_lineno}
    changed = {}
    for number, mark in marks.items():
        line = lines[number - 1].rstrip()
        above = number in open_ended or line.endswith("\\")
        changed[number] = f"{_indent(line)}# {mark} (next line)\n{line}" if above else f"{line}  # {mark}"
    return changed


@dataclass
class _Unit:
    """A simple statement, or the header of a block."""

    line: int
    text: str
    needs: "_Unit | None" = None
    """The header that must stand above it."""
    handler: "_Unit | None" = None
    """For a `try`, its first clause."""


class Excerpt:
    def __init__(
        self, lines: Sequence[str], function: FunctionNode, first_line: int, marks: Mapping[int, str]
    ):
        changed = marked(lines, function, marks)
        margin = _indent(lines[first_line - 1])

        def text(start: int, end: int) -> list[str]:
            found = "\n".join(changed.get(number, lines[number - 1]) for number in range(start, end + 1))
            return [line.removeprefix(margin).rstrip() for line in found.split("\n") if line.strip()]

        first, last_line = function.body[0], function.end_lineno or first_line
        inline = bool(lines[first.lineno - 1].encode()[: first.col_offset].strip())
        body_line = last_line + 1 if inline else start_line(first)
        self._head = text(first_line, body_line - 1)
        self._short_head = header(function) + (" ..." if inline else "")
        self._docstring: list[str] = []
        self._indent = "    " if inline else _indent(lines[first.lineno - 1]).removeprefix(margin)
        if not inline and ast.get_docstring(function) is not None:
            body_line = (first.end_lineno or 0) + 1
            self._docstring = text(first.lineno, body_line - 1)
        starts = sorted({body_line} | {one for one in _unit_starts(function, lines) if one > body_line})
        spans = zip(starts, [*starts[1:], last_line + 1], strict=True)
        self._units = [
            _Unit(start, "\n".join(found)) for start, end in spans if (found := text(start, end - 1))
        ]
        _link(self._units)

    def leave_out(self, first_line: int, last_line: int) -> None:
        """Drop the body of an inner function that is shown elsewhere."""
        inner = [unit for unit in self._units if first_line <= unit.line <= last_line]
        if inner and not inner[0].text.lstrip().startswith(("def ", "async def ", "@")):
            inner[0].text, inner[0].handler = f"{_indent(inner[0].text)}...", None
            self._units = [unit for unit in self._units if not inner[0].line < unit.line <= last_line]

    def declaration(self, characters: int) -> str:
        """The signature and the docstring, without the body."""
        head = self._head_within(characters * 2 // 3)
        room = characters - _size(head)
        return "\n".join([*head, *self._short_docstring(room), f"{self._indent}..."])

    def render(self, focus: Collection[int], characters: int) -> str:
        body = [unit.text for unit in self._units]
        head = self._head_within(max(characters - _size(body), characters // 2))
        room = characters - _size(head)
        docstring = self._short_docstring(max(room - _size(body), room * 2 // 5))
        if _size(body) > room - _size(docstring):
            body = self._around(sorted(focus), room - _size(docstring))
        return "\n".join([*head, *docstring, *body])

    def _head_within(self, room: int) -> list[str]:
        """A command's decorators, or a hundred parameters, can outweigh its body."""
        return self._head if _size(self._head) <= room else [self._short_head]

    def _short_docstring(self, room: int) -> list[str]:
        lines = [
            line for line in self._docstring if not _DOCSTRING_NOISE.match(line) or line.endswith(("'", '"'))
        ]
        if _size(lines) <= room:
            return lines
        quotes = re.search(r"\"\"\"|'''|\"|'", lines[0]) if lines else None
        kept = "\n".join(lines)[: max(room - len(self._indent) - 8, 0)].rpartition("\n")[0]
        return [kept, f"{self._indent}...{quotes[0]}"] if kept and quotes else []

    def _around(self, focus: Sequence[int], room: int) -> list[str]:
        def distance(unit: _Unit) -> tuple[int, int]:
            after = bisect_left(focus, unit.line)
            # What leads to a gap says more than what follows it.
            ahead = focus[after] - unit.line if after < len(focus) else None
            behind = 3 * (unit.line - focus[after - 1]) if after else None
            return min((one for one in (ahead, behind) if one is not None), default=0), unit.line

        kept: dict[int, str] = {}
        for unit in sorted(self._units, key=distance):
            added = {one.line: _shortened(one.text) for one in _with_headers(unit) if one.line not in kept}
            cost = sum(len(text) + len(_indent(text)) + 5 for text in added.values())
            if cost > room and kept:
                break
            kept.update(added)
            room -= cost
        lines, eliding = [], False
        for unit in self._units:
            if unit.line in kept:
                lines.append(kept[unit.line])
            elif not eliding:
                lines.append(f"{_indent(unit.text)}...")
            eliding = unit.line not in kept
        return lines


def _unit_starts(function: FunctionNode, lines: Sequence[str]) -> set[int]:
    nodes = [node for node in ast.walk(function) if isinstance(node, ast.stmt | ast.ExceptHandler)]
    simple = (node for node in nodes if not hasattr(node, "body") and not hasattr(node, "cases"))
    inside = {number for node in simple for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
    numbers = range(function.lineno, (function.end_lineno or 0) + 1)
    clauses = {number for number in numbers if _BARE_CLAUSE.match(lines[number - 1])}
    return ({start_line(node) for node in nodes} | clauses) - inside


def _link(units: Sequence[_Unit]) -> None:
    open_units: list[_Unit] = []
    for unit in units:
        depth, sibling = len(_indent(unit.text)), None
        while open_units and len(_indent(open_units[-1].text)) >= depth:
            sibling = open_units.pop()
        if sibling and _CLAUSE.match(unit.text):
            unit.needs = sibling
            if sibling.text.lstrip().startswith("try"):
                sibling.handler = unit
        elif open_units:
            unit.needs = open_units[-1]
        open_units.append(unit)


def _with_headers(unit: _Unit) -> list[_Unit]:
    found = []
    current: _Unit | None = unit
    while current:
        found += [current, current.handler] if current.handler else [current]
        current = current.needs
    return found


def _shortened(text: str) -> str:
    lines = [line if len(line) <= _LONG_LINE else f"{line[:_LONG_LINE]}..." for line in text.split("\n")]
    while len(lines) > 1 and lines[-1].lstrip().startswith("#") and MISSING not in lines[-1]:
        lines.pop()  # it speaks of the next statement, which may be left out
    if len(lines) > _LONG_STATEMENT_LINES:
        lines[_LONG_STATEMENT_LINES - 2 : -1] = [f"{_indent(lines[1])}# ..."]
    return "\n".join(lines)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _size(lines: Sequence[str]) -> int:
    return sum(len(line) + 1 for line in lines)

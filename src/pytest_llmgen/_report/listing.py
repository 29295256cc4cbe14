"""Source code for the page: coloured, and with what the new tests did to each line."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from pytest_llmgen._core.records import Goal
from pytest_llmgen._report.text import counted, printable

Place = tuple[str, int]
"""A path and a line."""

# A line, a branch from it, or a mutant on it. A goal in another form marks no line.
_GOAL = re.compile(r"(?P<path>.+):(?P<line>\d+)(?:(?P<kind>[>#])[^:]*)?")
_COLOURS = {
    Token.Keyword: "k",
    Token.Operator.Word: "k",
    Token.Literal.String: "s",
    Token.Literal.Number: "n",
    Token.Comment: "c",
    Token.Name.Function: "f",
    Token.Name.Decorator: "f",
}


@dataclass(frozen=True)
class Mark:
    style: str
    label: str


def gap_marks(missing: Iterable[Goal], reached: frozenset[Goal]) -> dict[Place, Mark]:
    """`missing` is what the suite had left, and `reached` what the new tests reach."""
    by_line: dict[Place, dict[str | None, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for goal, place, kind in _placed(missing):
        by_line[place][kind].append(goal in reached)
    return {place: _mark(goals[None], goals[">"]) for place, goals in by_line.items()}


def kill_marks(reached: Iterable[Goal]) -> dict[Place, Mark]:
    kills = Counter(place for _, place, kind in _placed(reached) if kind == "#")
    return {place: Mark("new", f"{counted(count, 'mutant')} killed") for place, count in kills.items()}


def _placed(goals: Iterable[Goal]) -> Iterator[tuple[Goal, Place, str | None]]:
    for goal in goals:
        if found := _GOAL.fullmatch(goal):
            yield goal, (found["path"], int(found["line"])), found["kind"]


def _mark(line: list[bool], branches: list[bool]) -> Mark:
    if not all(line):
        return Mark("missing", "not run")
    if not all(branches):
        return Mark("partial", "new; branch not taken" if line or any(branches) else "branch not taken")
    return Mark("new", "new" if line else "new branch")


def source_lines(path: Path) -> list[str]:
    """Empty where the file cannot be read any more: the rest of the report is still good."""
    try:
        return decode_source(path.read_bytes()).split("\n")
    except (OSError, SyntaxError, UnicodeError, LookupError):
        return []


def coloured(code: str, path: str) -> list[Markup]:
    """One piece of HTML for each line."""
    lines = [""]
    for kind, text in _lexer("java" if path.endswith(".java") else "python").get_tokens(printable(code)):
        colour = _colour(kind)
        for position, part in enumerate(text.split("\n")):
            if position:
                lines.append("")
            if part:
                lines[-1] += f'<i class="{colour}">{escape(part)}</i>' if colour else str(escape(part))
    return [Markup(line) for line in lines]


@functools.cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name, stripnl=False, ensurenl=False)


@functools.cache
def _colour(kind: tuple[str, ...]) -> str | None:
    return next((colour for family, colour in _COLOURS.items() if kind[: len(family)] == family), None)

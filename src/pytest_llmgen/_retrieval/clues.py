"""Exact matching: what guards the uncovered code, and how well a text speaks of that.

An embedding finds text on the same topic, which every document about an API is. Whether one tells how to
reach a branch shows in the very words: the parameter, the value that it is compared with, the error's text.
"""

import ast
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pytest_llmgen._python.source.syntax import FunctionNode, assigned, bindings, parameters, reads, walk

# They are added to a cosine, and passages about one API seldom differ by more than 0.3 in that.
_ERROR, _VALUE, _CALL, _PARAMETER = 0.4, 0.2, 0.15, 0.1
_MOST_WEIGHT = 0.6
_SHORTEST_VALUE, _SHORTEST_ERROR = 3, 3
_PLACEHOLDER = re.compile(r"%[-#(\w.)]*[a-z]|\{[^{}]*\}")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Clues:
    word: str = ""
    """By which the API is called."""
    parameters: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    """The source of the guards."""

    def weight(self, text: str) -> float:
        """Zero if the text has none of them."""
        return min(sum(weight for pattern, weight in self._patterns if pattern.search(text)), _MOST_WEIGHT)

    def is_named_in(self, text: str) -> bool:
        return bool(self.word) and re.search(rf"\b{re.escape(self.word)}\b", text) is not None

    def has_error(self, text: str) -> bool:
        return any(pattern.search(text) for pattern, weight in self._patterns if weight == _ERROR)

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], float]]:
        found = [(r"\W+".join(_WORD.findall(error)), _ERROR) for error in self.errors]
        found += [(_as_code(value), _VALUE) for value in self.values]
        found += [(_as_code(name), _PARAMETER) for name in self.parameters]
        if self.word:
            found.append((rf"(?<!def )\b{re.escape(self.word)}\([^)]", _CALL))
        return [(re.compile(pattern, re.MULTILINE), weight) for pattern, weight in found]


def _as_code(term: str) -> str:
    """A plain word such as `size` counts only where it is quoted, assigned or listed as a parameter."""
    word = re.escape(term)
    if not (term.isalpha() and term[1:].islower()) and len(term) > 1:
        return rf"(?<!\w){word}(?!\w)"
    return rf"[`'\"*]{word}[`'\"*]|\b{word}=|:param (?:\w+ )?{word}:|^\s*{word} ?[:(]"


def clues_in(function: FunctionNode, word: str, source: list[str], lines: Collection[int]) -> Clues:
    """`lines` are those that are missing, or lack a branch."""
    guards = sorted(_guards(function, lines), key=lambda guard: guard.lineno)
    nodes = walk(*guards)
    raised = [node for node in walk(function) if isinstance(node, ast.Raise) and node.lineno in lines]
    return Clues(
        word,
        tuple(sorted(_parameters_behind(guards, function))),
        tuple(dict.fromkeys(value for node in nodes if len(value := _value(node)) >= _SHORTEST_VALUE)),
        errors_among(map(_message, raised)),
        tuple(source[guard.lineno - 1].strip() for guard in guards),
    )


def errors_among(texts: Iterable[object]) -> tuple[str, ...]:
    """Of each, the longest part between placeholders. The others are often stock phrases."""
    parts = (max(_PLACEHOLDER.split(text), key=len) for text in texts if isinstance(text, str))
    return tuple(dict.fromkeys(part for part in parts if len(_WORD.findall(part)) >= _SHORTEST_ERROR))


def line_mention(api: str, line: str) -> str:
    """Links a commit to a line that it wrote. The index holds no source."""
    return "line " + hashlib.sha256(f"{api} {line.strip()}".encode(errors="replace")).hexdigest()[:16]


def _message(statement: ast.Raise) -> str:
    """With a placeholder between its literal parts."""
    values = (node.value for node in walk(statement) if isinstance(node, ast.Constant))
    return "{}".join(value for value in values if isinstance(value, str))


def _guards(function: FunctionNode, lines: Collection[int]) -> Iterator[ast.expr | ast.pattern]:
    """The conditions with a missing branch, and those around a missing line."""
    for node in walk(function):
        guard: ast.expr | ast.pattern
        match node:
            case ast.If(test=guard) | ast.While(test=guard) | ast.Match(subject=guard):
                end = node.end_lineno
            case ast.match_case(pattern=guard):
                end = node.body[-1].end_lineno
            case _:
                continue
        if any(guard.lineno <= line <= (end or 0) for line in lines):
            yield guard


def _parameters_behind(guards: Iterable[ast.AST], function: FunctionNode) -> set[str]:
    """Also those that a tested variable is computed from, and the attributes of `self`."""
    nodes = walk(*guards)
    names = reads(*nodes)
    for node in walk(function):
        if names.intersection(bindings(*assigned(node))):
            names |= reads(node)
    fields = {
        node.attr.lstrip("_")
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"
    }
    return (names.intersection(parameters(function)) | fields) - {"self", "cls", "args", "kwargs", ""}


def _value(node: ast.AST) -> str:
    match node:
        case ast.Constant(str() | float() as value):
            return str(value).strip()
        case ast.Constant(int() as value) if not isinstance(value, bool) and value.bit_length() <= 64:
            return str(value)
        case ast.Name(id=name) | ast.Attribute(attr=name) if name.isupper():
            return name
    return ""

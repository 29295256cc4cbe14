"""Finds where a reply starts to go round in circles, as those of small models do.

The verdict on a text is also the verdict on every longer text that starts with it, so it does not depend on
how a server splits its stream.
"""

import itertools
import re
from dataclasses import dataclass

_TEST_HEADER = re.compile(r"(async )?def test\w*")
# A digit at the end of a called name, as in sha256(), is no counter.
_STRING_OR_COUNTER = re.compile(r"""("[^"]*"|'[^']*')|(?<=[a-z_])\d+\b(?!\()|\s*#.*""")
_NUMBER = re.compile(r"\d{1,18}")
_LONGEST_BLOCK = 12
# Real tests repeat a call or a pair of lines a few times, to fill a queue or pass a limit.
_COPIES_OF_A_LINE = 5
_COPIES_OF_A_BLOCK = 4
_REPEATED_ASSERTS = 3
# Inputs that only count up or grow are a loop once there are this many.
_PROGRESSION = 12
_LONGEST_LINE = 1000
_STUTTER_LENGTH = 150


@dataclass(frozen=True)
class _Line:
    offset: int
    indent: int
    text: str
    """Without comments, the test's name and counters in names."""


def before_repetition(text: str) -> str | None:
    """What came before the repetition; None if there is none."""
    lines: list[_Line] = []
    tests = _Tests()
    offset = 0
    *whole, unfinished = text.split("\n")
    for raw in whole:
        if _is_endless(raw):
            return text[:offset]
        if stripped := raw.strip():
            lines.append(_Line(offset, len(raw) - len(raw.lstrip()), _normalized(stripped)))
            if first := tests.copy_ended_by(lines[-1]) or _repeated_asserts(lines) or _repeated_block(lines):
                return text[: first.offset]
        offset += len(raw) + 1
    return text[:offset] if _is_endless(unfinished) else None


def _normalized(line: str) -> str:
    if line.startswith("#"):
        return _NUMBER.sub("", line)
    return _STRING_OR_COUNTER.sub(lambda match: match[1] or "", _TEST_HEADER.sub("def test", line))


def _is_endless(line: str) -> bool:
    if len(line) > _LONGEST_LINE:
        return True
    for end in range(_STUTTER_LENGTH + 50, len(line) + 1, 50):
        tail = _NUMBER.sub("0", line[end - _STUTTER_LENGTH : end])[10:-10]
        if any(tail[period:] == tail[:-period] for period in range(1, len(tail) // 3 + 1)):
            return True
    return False


class _Tests:
    """Notices a test that is an earlier one under another name."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, ...]] = set()
        self._current: list[_Line] = []
        self._indent: int | None = None

    def copy_ended_by(self, line: _Line) -> _Line | None:
        if self._indent is not None and line.indent <= self._indent and not line.text.startswith(")"):
            code = tuple(each.text for each in self._current if not each.text.startswith(("#", '"""')))
            if code in self._seen:
                return self._current[0]
            self._seen.add(code)
            self._current, self._indent = [], None
        if self._indent is None and line.text.startswith("class "):
            # The same method means something else with another set-up.
            self._seen.clear()
        if self._indent is None and line.text.startswith("def test"):
            self._indent = line.indent
        if (
            self._current
            or self._indent is not None
            or line.text.startswith(("@pytest.mark", "@patch", "@mock"))
        ):
            self._current.append(line)
        return None


def _repeated_asserts(lines: list[_Line]) -> _Line | None:
    """With nothing but asserts between them, the same assert says nothing new."""
    recent = itertools.islice(reversed(lines), 100)
    run = list(itertools.takewhile(lambda line: line.text.startswith(("assert ", "#")), recent))
    asserts = [line for line in run if line.text.startswith("assert ") and line.text[-1] not in "([{,"]
    if len(asserts) <= _REPEATED_ASSERTS:
        return None
    texts = [line.text for line in asserts]
    if all(texts[index] in texts[index + 1 :] for index in range(_REPEATED_ASSERTS)):
        return asserts[_REPEATED_ASSERTS - 1]
    return None


def _repeated_block(lines: list[_Line]) -> _Line | None:
    for size in range(1, _LONGEST_BLOCK + 1):
        copies = _COPIES_OF_A_LINE if size == 1 else _COPIES_OF_A_BLOCK
        if len(lines) >= size * copies and all(
            lines[-back].text == lines[-back - size].text for back in range(1, size * (copies - 1) + 1)
        ):
            return lines[-size * (copies - 1)]
        if len(lines) >= size * _PROGRESSION and _is_progression(lines, size):
            return lines[-size]
    return None


def _is_progression(lines: list[_Line], size: int) -> bool:
    for back in range(size, 0, -1):
        column = (lines[-back - size * turn].text for turn in range(_PROGRESSION))
        steps = (_step(earlier, later) for later, earlier in itertools.pairwise(column))
        first = next(steps)
        if first is None or any(step != first for step in steps):
            return False
    return True


def _step(earlier: str, later: str) -> tuple[int, ...] | int | None:
    """How a line follows from the one before: by counting, or by growing. None if it doesn't."""
    if _NUMBER.sub("0", earlier) == _NUMBER.sub("0", later):
        pairs = zip(_NUMBER.findall(earlier), _NUMBER.findall(later), strict=True)
        return tuple(int(new) - int(old) for old, new in pairs)
    rest = iter(later)
    return len(later) - len(earlier) if all(character in rest for character in earlier) else None

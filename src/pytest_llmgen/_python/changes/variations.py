"""Edits of a value that look for the edge of a behaviour. None changes its type.

Exploring for coverage wants inputs that read well. Here a rounding, a sign or one odd character is the point.
"""

import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_llmgen._python.explore import variations

_CHARACTERS = " \t\n-_.,:/+'\"\\#%&()<=0aAé"
_DIGITS = re.compile(r"\d+")
_PUNCTUATION = re.compile(r"[:=,;]")
_ELEMENTS = 6
_LONGEST = 200


def edits_of(value: Any, constants: Sequence[object], chance: random.Random) -> Iterator[object]:
    yield from variations.similar(value, constants)
    yield from _edges(value, constants, chance)


def _edges(value: Any, constants: Sequence[object], chance: random.Random) -> Iterator[object]:
    numbers: list[Any] = [each for each in constants if type(each) in (int, float)]
    if type(value) is int:
        yield from _integers(value, [each for each in numbers if type(each) is int], chance)
    elif type(value) is float and abs(value) < 1e15:
        near = [each + step for each in numbers for step in (0, 0.5, -0.5, 0.001, -0.001)]
        others = (-value, value / 2, value / 10, value / 1000, value + 0.5, value + 0.005, round(value), 0.5)
        yield from (
            round(float(each), 9) for each in (*others, *near, round(chance.uniform(0, 2 * value), 3))
        )
    elif type(value) is str and len(value) < _LONGEST:
        yield from _texts(value, constants, chance)
    elif type(value) is bytes and len(value) < _LONGEST:
        texts = _texts(value.decode("latin-1"), constants, chance)
        yield from (each.encode("latin-1", "replace") for each in texts)
    elif type(value) in (list, tuple) and value:
        yield from (value + value[:1], value * 2, value[1:] + value[:1], value[:2], value[-1:])
        for at in chance.sample(range(len(value)), min(len(value), _ELEMENTS)):
            for new in _some(_edges(value[at], constants, chance), chance):
                yield type(value)([*value[:at], new, *value[at + 1 :]])
                yield type(value)([*value, new])
    elif type(value) is dict:
        for key in list(value)[:_ELEMENTS]:
            yield from ({**value, key: new} for new in _some(_edges(value[key], constants, chance), chance))
            yield from ({**value, new: value[key]} for new in _some(_edges(key, constants, chance), chance))
    elif type(value) is set:
        yield set()
        for member in sorted(value, key=repr)[:_ELEMENTS]:
            yield value - {member}
            yield from (value | {new} for new in _some(_edges(member, constants, chance), chance))


def _some(values: Iterator[object], chance: random.Random) -> list[object]:
    listed = list(values)
    return chance.sample(listed, min(len(listed), _ELEMENTS))


def _integers(value: int, constants: Sequence[int], chance: random.Random) -> Iterator[int]:
    yield from (-value, value // 2, value + 2, value - 2, 3, 5, 10, 100, 1000)
    yield from (chance.randint(0, 2 * abs(value) + 10) for _ in range(4))
    for constant in constants:
        yield from (constant + 1, constant - 1, -constant, 2 * constant, value + constant)


def _texts(text: str, constants: Sequence[object], chance: random.Random) -> Iterator[str]:
    yield from (text.title(), text.swapcase(), text * 2, text[: len(text) // 2], text[len(text) // 2 :])
    words = [each for each in constants if type(each) is str]
    for piece in (*words, *_CHARACTERS):
        at = chance.randint(0, len(text))
        yield from (
            piece + text,
            text + piece,
            text[:at] + piece + text[at:],
            text[:at] + piece + text[at + 1 :],
        )
    for at in chance.sample(range(len(text)), min(len(text), _ELEMENTS)):
        yield from (text[:at] + text[at + 1 :], text[: at + 1] + text[at:])
    numbers = [each for each in constants if type(each) is int]
    for digits in list(_DIGITS.finditer(text))[:_ELEMENTS]:
        number = int(digits[0])
        others = (0, 1, number + 1, max(number - 1, 0), 10 * number, f"0{number}", *numbers)
        yield from (f"{text[: digits.start()]}{each}{text[digits.end() :]}" for each in others)


def types_in(value: object, depth: int = 0) -> set[tuple[int, type]]:
    """With how deep each lies, to tell `[1]` from `[None]`."""
    found = {(depth, type(value))}
    if isinstance(value, list | tuple | set | dict) and depth < _ELEMENTS:
        for item in value.values() if isinstance(value, dict) else value:
            found |= types_in(item, depth + 1)
    return found


def likeliest(value: Any) -> list[object]:
    """Code often takes an empty value for a missing one, or forgets about case and spaces."""
    if value is None:
        return [0, "", [], False, 1, "text", True]
    if type(value) is str:
        return [value.swapcase(), "", _PUNCTUATION.sub(r" \g<0> ", value)]
    if type(value) is bytes:
        return [str(each).encode("latin-1", "replace") for each in likeliest(value.decode("latin-1"))]
    return [type(value)()] if type(value) in (int, float, list, tuple, set, dict) else []

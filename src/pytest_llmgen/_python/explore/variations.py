"""Small edits of an input. Each keeps it looking like something that a person would pass.

The search keeps the first edit that does a job, so the order here is one of taste: values that the project
uses, then edits of whole lines and words, and last those that garble a text. What is added to a text is taken
from that text, so that the result stays in the format that the code reads, whatever that is.
"""

import enum
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pytest_llmgen._python.explore.operands import NUMBERS, Replacement

_WORD = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(r" ?[^\W\d]\w*|\d+|[^\w\s]")
# An input padded past this to meet a length check would be a page-long literal.
_MAX_SIZE = 40
_ELEMENTS = 4


def guided(value: Any, replacements: Sequence[Replacement]) -> Iterator[object]:
    """Edits that put what the code compared against where the input had something else."""
    for seen, wanted in replacements:
        if type(seen) in NUMBERS and type(wanted) in NUMBERS:
            yield from _toward_number(value, seen, wanted)
        elif type(value) is type(seen) and value == seen:
            yield wanted
        elif type(value) is str and type(seen) is str and type(wanted) is str and seen:
            if (start := value.lower().find(seen.lower())) >= 0:
                yield value[:start] + wanted + value[start + len(seen) :]
            elif value.split() == seen.split():  # the code has dedented it
                yield wanted
    yield from _inside(value, lambda item: guided(item, replacements))


def _toward_number(value: Any, seen: Any, wanted: Any) -> Iterator[object]:
    if not abs(float(wanted)) < 1e15 or not abs(float(seen)) < 1e15:
        return
    for near in (wanted, wanted + 1, wanted - 1):
        number = int(near) if near == int(near) else float(near)
        if type(value) in (int, float):
            # Where the code saw another number than ours, it may have compared a sum or a difference.
            guess = number if value == seen else round(value + number - float(seen), 6)
            if type(value) is float or guess == int(guess):
                yield type(value)(guess)
        if type(value) in (int, str) and str(seen) in str(value) and number >= 0:
            edited = str(value).replace(str(seen), str(near), 1)
            if type(value) is str or edited.lstrip("-").isdigit():
                yield type(value)(edited)
        if type(value) in (str, list, tuple, bytes) and len(value) == seen and 0 <= number <= _MAX_SIZE:
            if type(value) is not str or " " not in value or number < seen:
                yield (value * _MAX_SIZE)[: int(number)]
            else:
                yield value.ljust(int(number), ".")


def similar(value: Any, constants: Sequence[object], *, nulls: bool = True) -> Iterator[object]:
    """Edits that keep the type. `constants` are those of the code under test, and of other tests.

    With `nulls`, a dictionary's values may also become None.
    """
    if type(value) is bool:
        yield not value
    elif isinstance(value, enum.Enum):
        yield from type(value)
    elif type(value) in (int, float):
        numbers: list[Any] = [number for number in constants if type(number) in (int, type(value))]
        for number in (0, 1, -1, 2, value + 1, value - 1, value * 2, value * 10, *numbers):
            yield type(value)(round(number, 6))
    elif type(value) is str:
        yield from _similar_text(value, [word for word in constants if type(word) is str])
    elif type(value) is bytes:
        yield from (b"", value[:-1], value * 2)
    elif type(value) in (list, tuple):
        yield from (value[:0], value[:1], value + value[-1:], value[::-1])
        yield from (value[:at] + value[at + 1 :] for at in range(min(len(value), _ELEMENTS)))
    elif type(value) is dict:
        yield {}
        yield from ({key: item for key, item in value.items() if key != gone} for gone in value)
        yield from ({**value, key: None} for key in value if nulls)
        example = next(iter(value.values()), 1)
        keys = [word for word in constants if type(word) is str and word.isidentifier()]
        yield from ({**value, key: example} for key in ("extra", *keys) if key not in value)
    yield from _inside(value, lambda item: similar(item, constants, nulls=nulls))


def _similar_text(text: str, constants: list[str]) -> Iterator[str]:
    yield from ("", " ", f" {text} ")
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        yield from ("0", "1", "-1", f"{text}0", "0.5")
    yield from constants
    yield from _with_other_lines(text)
    yield from _with_other_words(text, [each for each in constants if each.isidentifier()])
    yield from (text.lower(), text.upper(), text[:-1], text[1:], text[:1])


def _with_other_lines(text: str) -> Iterator[str]:
    lines = text.split("\n")
    if len(lines) == 1:
        yield from (f"{text}\n{text}", f"{text}\n\n{text}")
        return
    for at, line in enumerate(lines):
        choices = [[], [line, ""], [line.lstrip()]]
        if words := _WORD.findall(line):
            indent = line[: len(line) - len(line.lstrip())]
            choices += [[line, f"{indent}    {words[-1]}"], [line, line]]
        for instead in choices:
            yield "\n".join([*lines[:at], *instead, *lines[at + 1 :]])


def _with_other_words(text: str, others: list[str]) -> Iterator[str]:
    """Each token dropped, then a word added after each word, then each word replaced."""
    words = list(_WORD.finditer(text))
    for token in _TOKEN.finditer(text):
        yield text[: token.start()] + text[token.end() :]
    for word in words:
        yield f"{text[: word.end()]} {words[-1][0]}{text[word.end() :]}"
    for word, other in itertools.product(words, others):
        yield text[: word.start()] + other + text[word.end() :]


def other_types(value: object, constants: Sequence[object]) -> Iterator[object]:
    """For guards that refuse a wrong type, and for parameters whose default is None."""
    others: list[object] = [None, "unknown", 123, [], True, 1.5]
    if value is None:
        others += [0, 1, *constants[: 2 * _ELEMENTS]]
    return (other for other in others if type(other) is not type(value))


def simpler(value: Any) -> Iterator[object]:
    """Shorter forms, boldest first. Words stay whole, so the result still reads as what it is."""
    if type(value) is str and "\n" in value:
        lines = value.split("\n")
        yield from ("\n".join(lines[:at] + lines[at + 1 :]) for at in reversed(range(len(lines))))
    elif type(value) is str and value.strip() not in ("", value):
        yield value.strip()
    elif type(value) in (list, tuple) and len(value) > 1:
        yield from (value[:at] + value[at + 1 :] for at in reversed(range(len(value))))
    elif type(value) is dict and len(value) > 1:
        yield from ({key: item for key, item in value.items() if key != gone} for gone in reversed(value))


def rounder(value: object) -> Iterator[object]:
    """For a number that the search made up."""
    if type(value) is int:
        yield from (n if value > 0 else -n for n in (1, 2, 10, 100, 1000) if n < abs(value) // 2)
    elif type(value) is float and abs(value) < 1e15 and value != round(value, 2):
        # It may come from a clock, and then would differ in each run.
        yield from (0.0, *(round(value, digits) + 0.0 for digits in range(3)))


def _inside(value: Any, vary: Callable[[Any], Iterator[object]]) -> Iterator[object]:
    if type(value) in (list, tuple):
        for at, item in enumerate(value[:_ELEMENTS]):
            yield from (type(value)([*value[:at], new, *value[at + 1 :]]) for new in vary(item))
    elif type(value) is dict:
        for key in list(value)[: 2 * _ELEMENTS]:
            yield from ({**value, key: new} for new in vary(value[key]))

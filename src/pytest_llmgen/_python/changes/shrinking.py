"""Smaller forms of an input."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.explore import variations
from pytest_llmgen._python.prove.case import test_of
from pytest_llmgen._python.prove.steps import assigned_name, uses
from pytest_llmgen._python.rescue.pruning import prune

# A shorter text is read at a glance, and means more whole than cut down.
_SHORT_TEXT = 12
_PIECE = re.compile(r"\s*(?:\w+|\W)")
_ELEMENTS = 8


def smaller(given: Input) -> list[Input]:
    """The smallest first."""
    found = {*_with_less_code(given), *_with_smaller_values(given)}
    forms = (replace(each, is_trusted=given.is_trusted) for each in found if each.size < given.size)
    return sorted(forms, key=lambda each: each.size)


def _with_less_code(given: Input) -> Iterator[Input]:
    body = test_of(given.tree()).body
    kept = [[*range(end)] for end in range(1, len(body))]
    for gone, statement in enumerate(body if len(body) > 1 else ()):
        name = assigned_name(statement)
        if not (name and any(uses(later, name) for later in body[gone + 1 :])):
            kept.append([at for at in range(len(body)) if at != gone])
    for positions in kept:
        tree = given.tree()
        test_of(tree).body = [test_of(tree).body[at] for at in positions]
        prune(tree)
        if test_of(tree).body:
            yield Input.of(tree)
    for number in range(len(_keywords(given.tree()))):
        tree = given.tree()
        call, keyword = _keywords(tree)[number]
        call.keywords.remove(keyword)
        prune(tree)
        yield Input.of(tree)


def _keywords(tree: ast.Module) -> list[tuple[ast.Call, ast.keyword]]:
    calls = (node for node in ast.walk(test_of(tree)) if isinstance(node, ast.Call))
    return [(call, keyword) for call in calls for keyword in call.keywords]


def _with_smaller_values(given: Input) -> Iterator[Input]:
    for number, code in enumerate(given.values):
        try:
            value = ast.literal_eval(code)
        except ValueError:
            continue
        for other in _simpler(value):
            yield given.with_value(number, repr(other), is_trusted=given.is_trusted)


def _simpler(value: Any) -> Iterator[object]:
    yield from variations.simpler(value)
    yield from variations.rounder(value)
    if type(value) is float and abs(value) < 1e15:
        yield from (round(value, digits) for digits in range(4))
    elif type(value) is str and len(value) > _SHORT_TEXT:
        pieces = _PIECE.findall(value)
        for length in {len(pieces) // 2, len(pieces) // 4, 1} - {0}:
            starts = range(0, len(pieces), length)[: 3 * _ELEMENTS]
            yield from ("".join(pieces[:at] + pieces[at + length :]) for at in starts)
    elif type(value) is bytes:
        yield from (str(each).encode("latin-1") for each in _simpler(value.decode("latin-1")))
    elif type(value) in (list, tuple):
        if len(value) > 2:
            yield from (value[: len(value) // 2], value[len(value) // 2 :])
        for at, item in enumerate(value[:_ELEMENTS]):
            yield from (type(value)([*value[:at], new, *value[at + 1 :]]) for new in _simpler(item))
    elif type(value) is dict:
        for key in list(value)[:_ELEMENTS]:
            yield from ({**value, key: new} for new in _simpler(value[key]))

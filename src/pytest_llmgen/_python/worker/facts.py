"""What can be asserted about a value, in the forms that a person would write."""

import dataclasses
import enum
import functools
import inspect
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import suppress
from typing import Any
from unittest import mock

from pytest_llmgen._python.frameworks.outcomes import worth_checking
from pytest_llmgen._python.prove.observation import VALUE, Fact
from pytest_llmgen._python.worker.values import Unwritable, Writer

# A longer literal is a page, not an expectation: its parts are asserted instead.
_MAX_LITERAL = 200
_MAX_FACTS = 60
_MAX_DEPTH = 3
_MAX_ELEMENTS = 5
_PREFIX_LENGTH = 40


class Describer:
    def __init__(
        self,
        namespace: Mapping[str, object],
        may_record: Callable[[str], bool],
        is_ours: Callable[[type], bool],
    ) -> None:
        """`is_ours` tells the classes of the project and the test, whose attributes may be asserted."""
        self._namespace, self._may_record, self._is_ours = namespace, may_record, is_ours

    def facts(self, value: object) -> tuple[Fact, ...]:
        return tuple(itertools.islice(self._describe(value, VALUE, 0), _MAX_FACTS))

    def _fact(self, path: str, spell: Callable[[Writer], str], *, weak: bool = False) -> list[Fact]:
        writer = Writer(self._namespace, self._may_record)
        try:
            test = spell(writer)
        except Unwritable:
            return []
        fits = len(test) - len(path) <= _MAX_LITERAL
        return [Fact(path, test, frozenset(writer.imports), weak)] if fits else []

    def _describe(self, value: Any, path: str, depth: int) -> Iterator[Fact]:
        if issubclass(type(value), mock.NonCallableMock):
            yield from self._mock_calls(value, path) if depth == 0 else ()
            return
        if type(value).__module__.partition(".")[0] in ("numpy", "pandas"):
            yield from self._array(value, path, depth)
            return
        if (parts := worth_checking(value)) is not None:
            for spelling, part in parts.items():
                yield from self._describe(part, path + spelling, depth)
            return
        exact = self._fact(path, lambda writer: _equality(writer, path, value))
        yield from exact
        kind = type(value)
        if value is None or inspect.isroutine(value):
            return
        is_object = not exact and kind.__module__ != "builtins"
        yield from self._fact(path, lambda w: f"isinstance({path}, {w.name(kind)})", weak=not is_object)
        # The length of a path or a key belongs to this machine as much as its text does.
        if isinstance(value, str | bytes) and not self._may_record(str(value)):
            return
        if isinstance(value, str | bytes | list | tuple | set | frozenset | dict):
            weak = bool(exact) or isinstance(value, str | bytes)
            yield Fact(path, f"len({path}) == {len(value)}", weak=weak)
        if depth < _MAX_DEPTH:
            # The parts of an exact value matter only if the whole turns out to vary.
            for fact in self._parts(value, path, depth):
                yield dataclasses.replace(fact, part_of=fact.part_of or path) if exact else fact

    def _parts(self, value: Any, path: str, depth: int) -> Iterator[Fact]:
        if isinstance(value, str) and len(value) > _MAX_LITERAL // 2:
            # Without words it is an encoding of something, and its first bytes tell a reader nothing.
            if opening := value[:_PREFIX_LENGTH].rpartition(" ")[0]:
                yield from self._fact(path, lambda w: f"{path}.startswith({w.write(opening)})")
        elif isinstance(value, dict):
            yield from self._fact(path, lambda w: f"set({path}) == {w.write(set(value))}")
            for key, item in itertools.islice(value.items(), 2 * _MAX_ELEMENTS):
                if type(key) in (str, int) and self._may_record(str(key)):
                    yield from self._describe(item, f"{path}[{key!r}]", depth + 1)
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            for name in value._fields:
                yield from self._describe(getattr(value, name), f"{path}.{name}", depth + 1)
        elif isinstance(value, list | tuple):
            for position, item in enumerate(value[:_MAX_ELEMENTS]):
                yield from self._describe(item, f"{path}[{position}]", depth + 1)
        elif self._is_ours(type(value)) and not isinstance(value, enum.Enum | type):
            yield from self._object(value, path, depth)

    def _object(self, value: Any, path: str, depth: int) -> Iterator[Fact]:
        for name in self._public_attributes(value):
            # A property may raise or warn, such as a deprecated one: then it is no fact to assert.
            with suppress(Exception), warnings.catch_warnings(action="error"):
                attribute = getattr(value, name)
                if attribute is not value:
                    yield from self._describe(attribute, f"{path}.{name}", depth + 1)
        if isinstance(value, Sized):
            with suppress(Exception):
                yield Fact(path, f"len({path}) == {len(value)}")
        if isinstance(value, BaseException):
            with suppress(Exception):
                yield from self._fact(path, lambda w: f"str({path}) == {w.write(str(value))}")

    def _public_attributes(self, value: object) -> list[str]:
        names = list(getattr(value, "__dict__", ()))
        for cls in filter(self._is_ours, type(value).__mro__):
            names += [
                name
                for name, member in vars(cls).items()
                if isinstance(member, property | functools.cached_property)
                or inspect.ismemberdescriptor(member)
            ]
        return [name for name in dict.fromkeys(names) if name.isidentifier() and not name.startswith("_")]

    def _array(self, value: Any, path: str, depth: int) -> Iterator[Fact]:
        shape = getattr(value, "shape", None)
        if shape == () and hasattr(value, "item"):
            scalar = value.item()
            if isinstance(scalar, bool):
                yield Fact(path, path if scalar else f"not {path}")
            else:
                yield from self._fact(path, lambda writer: _equality(writer, path, scalar))
        elif isinstance(shape, tuple):
            yield Fact(path, f"{path}.shape == {shape}")
            if math.prod(shape) <= _MAX_LITERAL:
                if hasattr(value, "tolist"):
                    yield from self._describe(value.tolist(), f"{path}.tolist()", depth)
                elif hasattr(value, "columns"):
                    yield from self._describe(value.to_dict("list"), f"{path}.to_dict('list')", depth)

    def _mock_calls(self, value: Any, path: str) -> Iterator[Fact]:
        by_method: dict[str, list[Any]] = {}
        for name, args, keywords in value.mock_calls:
            if name == "" or (name.isidentifier() and not name.startswith("_")):
                by_method.setdefault(f"{path}.{name}".rstrip("."), []).append((args, keywords))
        for method, calls in by_method.items():
            once = []
            if len(calls) == 1:
                once = self._fact(method, functools.partial(_called_once_with, method, *calls[0]))
            yield from once
            yield Fact(method, f"{method}.call_count == {len(calls)}", weak=bool(once))


def _called_once_with(
    method: str, args: tuple[object, ...], keywords: dict[str, object], writer: Writer
) -> str:
    spelled = [*map(writer.write, args), *(f"{name}={writer.write(item)}" for name, item in keywords.items())]
    if writer.inexact or not all(name.isidentifier() for name in keywords):
        raise Unwritable
    return f"{method}.assert_called_once_with({', '.join(spelled)})"


def _equality(writer: Writer, path: str, value: Any) -> str:
    if type(value) is float and math.isnan(value):
        writer.imports.add("import math")
        return f"math.isnan({path})"
    literal = writer.write(value)
    if value is None or isinstance(value, bool | type | enum.Enum):
        return f"{path} is {literal}"
    if not writer.inexact:
        return f"{path} == {literal}"
    # pytest.approx compares numbers and flat collections of them, and nothing deeper.
    writer.imports.add("import pytest")
    if type(value) is float:
        return f"{path} == pytest.approx({_rounded(value)})"
    if type(value) in (list, tuple) and all(type(item) in (int, float) for item in value):
        return f"{path} == pytest.approx({writer.write(type(value)(map(_rounded, value)))})"
    if type(value) is dict and all(type(item) in (int, float) for item in value.values()):
        rounded = {key: _rounded(item) for key, item in value.items()}
        return f"{path} == pytest.approx({writer.write(rounded)})"
    raise Unwritable


def _rounded(number: float) -> float:
    """Seven digits are within pytest.approx's default tolerance; what is nearly zero is zero."""
    if isinstance(number, int):
        return number
    return 0.0 if abs(number) < 1e-13 else float(f"{number:.7g}")

"""Values written as the source code that a person would type."""

import builtins
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import math
import pathlib
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

# Deeper or longer than this, nobody would read the literal.
_MAX_DEPTH = 6
_MAX_ITEMS = 40
_MAX_INT_BITS = 256


class Unwritable(Exception):
    """The value has no short, faithful spelling, or must not be recorded."""


class Writer:
    """Spells values, and collects the imports that the spellings need."""

    def __init__(self, namespace: Mapping[str, object], may_record: Callable[[str], bool]) -> None:
        self.imports: set[str] = set()
        self.inexact = False
        """A float with rounding noise was written."""
        self._namespace = namespace
        self._may_record = may_record

    def name(self, cls: type) -> str:
        """What the test can call this class, preferring its shortest public import."""
        if cls in (pathlib.PosixPath, pathlib.WindowsPath):
            cls = pathlib.Path
        for name, value in self._namespace.items():
            if value is cls and not name.startswith(("_", "@")):
                return str(name)
        if getattr(builtins, cls.__name__, None) is cls:
            return str(cls.__name__)
        top, *inner = cls.__qualname__.split(".")
        parts = cls.__module__.split(".")
        for length in range(1, len(parts) + 1):
            holder = getattr(sys.modules.get(module := ".".join(parts[:length])), top, None)
            found: object = holder
            for part in inner:
                found = getattr(found, part, None)
            if found is not cls or any(part.startswith("_") for part in [*parts[:length], top, *inner]):
                continue
            if top in self._namespace and self._namespace[top] is not holder:
                if self._namespace.get(parts[0], sys.modules[parts[0]]) is not sys.modules[parts[0]]:
                    break
                self.imports.add(f"import {module}")
                return f"{module}.{cls.__qualname__}"
            if top not in self._namespace:
                self.imports.add(f"from {module} import {top}")
            return cls.__qualname__
        raise Unwritable

    def write(self, value: Any, depth: int = 0) -> str:
        kind = type(value)
        if depth > _MAX_DEPTH:
            raise Unwritable
        if value is None or kind is bool:
            return repr(value)
        if kind in (str, bytes, int, float, complex):
            return self._scalar(value)
        if isinstance(value, enum.Enum):
            if value.name not in kind.__members__ or not value.name.isidentifier():
                raise Unwritable
            return f"{self.name(kind)}.{value.name}"
        if value is datetime.UTC:
            return f"{self.name(datetime.timezone)}.utc"
        if isinstance(value, type):
            return self.name(value)
        if kind in (list, tuple, set, frozenset, collections.deque):
            return self._collection(value, depth)
        if kind in (dict, collections.OrderedDict, collections.defaultdict, collections.Counter):
            keys, values = self._each(value, depth), self._each(value.values(), depth)
            return "{" + ", ".join(f"{key}: {item}" for key, item in zip(keys, values, strict=True)) + "}"
        arguments, keywords = _construction(value)
        spelled = self._each(arguments, depth)
        spelled += map("=".join, zip(keywords, self._each(keywords.values(), depth), strict=True))
        return f"{self.name(kind)}({', '.join(spelled)})"

    def _scalar(self, value: str | bytes | int | float | complex) -> str:
        if isinstance(value, int) and value.bit_length() > _MAX_INT_BITS:
            raise Unwritable
        if isinstance(value, float | complex):
            if math.isnan(abs(value)) or (isinstance(value, complex) and math.isinf(abs(value))):
                raise Unwritable
            if isinstance(value, float) and math.isinf(value):
                return f"float('{value}')"
            self.inexact |= isinstance(value, float) and float(f"{value:.8g}") != value
        if not self._may_record(value if isinstance(value, str) else repr(value)):
            raise Unwritable
        return repr(value)

    def _each(self, values: Iterable[object], depth: int) -> list[str]:
        items = list(values)
        if len(items) > _MAX_ITEMS:
            raise Unwritable
        return [self.write(item, depth + 1) for item in items]

    def _collection(self, value: Any, depth: int) -> str:
        kind, items = type(value), self._each(value, depth)
        if kind is tuple:
            return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
        if kind in (set, frozenset):
            text = "{" + ", ".join(sorted(items, key=lambda item: (len(item), item))) + "}" if items else ""
            return text if text and kind is set else f"{kind.__name__}({text})"
        text = f"[{', '.join(items)}]"
        return text if kind is list else f"{self.name(kind)}({text})"


def _construction(value: Any) -> tuple[list[object], dict[str, object]]:
    """The arguments with which the value's class makes an equal value."""
    kind = type(value)
    if kind in (decimal.Decimal, uuid.UUID) and value == value:
        return [str(value)], {}
    if isinstance(value, pathlib.PurePath) and not value.is_absolute():
        return [value.as_posix()], {}
    if kind is fractions.Fraction:
        return [value.numerator, value.denominator], {}
    if kind is range:
        return [value.start, value.stop, *([value.step] if value.step != 1 else [])], {}
    if kind is bytearray:
        return [bytes(value)], {}
    if kind is datetime.date:
        return [value.year, value.month, value.day], {}
    if kind is datetime.timedelta:
        parts = {"days": value.days, "seconds": value.seconds, "microseconds": value.microseconds}
        return [], {name: part for name, part in parts.items() if part}
    if kind in (datetime.datetime, datetime.time):
        clock = [value.hour, value.minute, value.second, value.microsecond]
        while len(clock) > 2 and not clock[-1]:
            clock.pop()
        day = [value.year, value.month, value.day] if kind is datetime.datetime else []
        return [*day, *clock], {} if value.tzinfo is None else {"tzinfo": value.tzinfo}
    if kind is datetime.timezone:
        return [value.utcoffset(None)], {}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [], dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value) and _is_plain_dataclass(kind):
        return [], {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise Unwritable


def _is_plain_dataclass(kind: Any) -> bool:
    """Building the expected value must run no project code, or a bug would be on both sides of `==`."""
    generated = all(
        getattr(getattr(method, "__code__", None), "co_filename", "").startswith("<")
        for method in (kind.__init__, kind.__eq__)
    )
    fields = dataclasses.fields(kind)
    public = all(field.init and field.compare and not field.name.startswith("_") for field in fields)
    return generated and public and not hasattr(kind, "__post_init__")

"""Whether arguments are what a function's type hints allow."""

import collections.abc
import dataclasses
import inspect
import types
import typing
from collections.abc import Mapping
from typing import Any
from unittest import mock

_NUMERIC_TOWER: dict[object, tuple[type, ...]] = {float: (int, float), complex: (int, float, complex)}


def arguments_conform(function: types.FunctionType, arguments: Mapping[str, object]) -> bool:
    """False also where a hint is missing or too vague to tell."""
    try:
        hints = typing.get_type_hints(function)
    except Exception:  # a hint may be any expression
        return False
    if not hints:
        return False
    for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
        value = arguments.get(name)
        if name in ("self", "cls") and name not in hints:
            if function.__name__ != "__init__" and not _fields_conform(value):
                return False
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            items = value.values() if isinstance(value, dict) else value
            if not all(conforms(item, hints.get(name, Any)) for item in typing.cast("tuple[object]", items)):
                return False
        elif value is not parameter.default and not conforms(value, hints.get(name, Any)):
            return False
    return True


def arguments_clash(function: types.FunctionType, arguments: Mapping[str, object]) -> bool:
    """A plain value is passed where the hint clearly wants something else."""
    try:
        hints = typing.get_type_hints(function)
    except Exception:
        return False
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    return any(
        type(value) in (bool, int, float, str, list)
        and value is not defaults.get(name)
        and _rules_out(hint, value)
        for name, hint in hints.items()
        for value in [arguments.get(name)]
    )


def _rules_out(hint: Any, value: object) -> bool:
    origin = typing.get_origin(hint)
    if origin in (typing.Union, types.UnionType):
        return all(_rules_out(part, value) for part in typing.get_args(hint))
    try:
        return hint is not Any and not isinstance(value, _NUMERIC_TOWER.get(hint) or origin or hint)
    except TypeError:
        return False


def conforms(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(value, mock.NonCallableMock) or hint in (Any, object):
        return False
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return any(type(value) is type(part) and value == part for part in parts)
    if hasattr(hint, "__supertype__"):
        return conforms(value, hint.__supertype__)
    try:
        if not isinstance(value, _NUMERIC_TOWER.get(hint) or origin or hint):
            return False
    except TypeError:  # a TypeVar, a TypedDict or a plain Protocol
        return False
    if isinstance(value, Mapping):
        # A mapping's hint does not say which keys it must have.
        return False
    if isinstance(value, tuple) and origin is tuple and parts[-1:] != (...,):
        return len(value) == len(parts) and all(map(conforms, value, parts))
    if isinstance(value, list | tuple | set | frozenset) and not hasattr(value, "_fields"):
        return all(conforms(item, parts[0] if parts else Any) for item in value)
    return origin not in (type, collections.abc.Callable) and hint is not type and _fields_conform(value)


def _fields_conform(value: object) -> bool:
    """A dataclass checks nothing when it is built, so a test can fill it with anything."""
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return True
    try:
        hints = typing.get_type_hints(type(value))
    except Exception:
        return False
    fields = ((getattr(value, field.name, None), field) for field in dataclasses.fields(value) if field.init)
    return all(
        item is field.default or item == {} or conforms(item, hints[field.name]) for item, field in fields
    )

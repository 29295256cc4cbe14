"""The globals and class attributes of the project's modules, and what has become of them."""

import dis
import functools
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from operator import is_
from pathlib import Path
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

ADDED = "\0added"
"""Ends a change that only gives a class or an object a new attribute, as lazy settings do."""

# A global, its items, and their items.
_DEPTH = 3
# Larger containers are tables of data. Their items are compared, but not looked into.
_MAX_OPENED = 200
_CONTAINERS = (dict, list, set, deque)
_SCALARS = (str, bytes, int, float, bool, tuple, frozenset)
_CACHE_NAME = re.compile(r"cache|memo(?!ry)|interned|compiled", re.IGNORECASE)
# Python, `enum` and `unittest` keep their own books under such names.
_BOOKKEEPING = re.compile(
    r"__\w+__|_[a-z0-9_]+[a-z]_|_abc_impl|tearDown_exceptions|_class_cleanups|_classSetupFailed"
)
_OFTEN_PATCHED = "builtins datetime getpass io json os os.path pathlib platform random shutil socket subprocess sys time uuid"  # noqa: E501
_STREAMS = ("stdin", "stdout", "stderr", "dont_write_bytecode")
_MISSING = object()


class Snapshot:
    def __init__(self, root: Path) -> None:
        self._root = os.path.join(root, "")
        self._known: set[str] = set()
        self._project: set[str] = set()
        self._seen: set[int] = set()
        # Each holds a label, the live thing, and its contents back then.
        self._namespaces: list[tuple[str, Mapping[str, Any], dict[str, Any], object]] = []
        self._containers: list[tuple[str, Any, list[object]]] = []
        for name in _OFTEN_PATCHED.split():
            if name in sys.modules:
                self._add_foreign(sys.modules[name])
        self.extend()

    def extend(self) -> None:
        """Add the project's modules that were imported since."""
        new = sorted(sys.modules.keys() - self._known)
        self._known.update(new)
        modules = {name: sys.modules[name] for name in new if self._is_project(name)}
        self._project.update(modules)
        for name, module in modules.items():
            self._add_namespace(name, module, _DEPTH)

    def changes(self) -> Iterator[str]:
        for label, live, before, owner in self._namespaces:
            if len(live) == len(before) and all(map(is_, live.values(), before.values())):
                continue
            for name in live.keys() | before.keys():
                old, new = before.get(name, _MISSING), live.get(name, _MISSING)
                if old is new or self._is_a_librarys(owner, str(name)):
                    continue
                if not _is_innocent(owner, str(name), old, new):
                    is_added = old is _MISSING and owner is not None and type(owner) is not ModuleType
                    yield f"changes {label}.{name}{ADDED if is_added else ''}"
        for label, live, items in self._containers:
            now = _contents(live)
            if len(now) != len(items) or not (all(map(is_, now, items)) or _same_items(live, now, items)):
                yield f"changes {label}"

    def _is_a_librarys(self, owner: Any, name: str) -> bool:
        """A library's base class keeps its own books in its private attributes, as factory_boy's does."""
        bases = owner.__mro__ if issubclass(type(owner), type) and name.startswith("_") else ()
        return any(name in vars(base) and vars(base).get("__module__") not in self._project for base in bases)

    def _is_project(self, name: str) -> bool:
        module = sys.modules[name]
        if type(module) is not ModuleType or name.startswith("pytest_llmgen"):
            return False
        # The tests on trial are not imported, and what `setUpClass` puts on their classes is their own.
        if vars(module).get("__spec__") is None:
            return False
        file = vars(module).get("__file__")
        return isinstance(file, str) and file.startswith(self._root) and "site-packages" not in file

    def _is_new(self, value: object) -> bool:
        new = id(value) not in self._seen
        self._seen.add(id(value))
        return new

    def _add_foreign(self, module: ModuleType) -> None:
        if self._is_new(module):
            self._namespaces.append((module.__name__, vars(module), dict(vars(module)), None))

    def _add_namespace(self, label: str, owner: object, depth: int) -> None:
        try:
            live = vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")
        except AttributeError:
            return
        if not isinstance(live, dict | MappingProxyType) or not self._is_new(owner):
            return
        self._namespaces.append((label, live, dict(live), owner))
        for name, value in list(live.items()):
            if isinstance(name, str) and not (_BOOKKEEPING.fullmatch(name) or _CACHE_NAME.search(name)):
                self._add_value(f"{label}.{name}", value, depth)

    def _add_value(self, label: str, value: Any, depth: int) -> None:
        # Only `type` is asked, because `isinstance` would wake lazy proxies.
        kind = type(value)
        if kind is ModuleType:
            if value.__name__ not in self._project:
                self._add_foreign(value)
        elif issubclass(kind, type):
            if vars(value).get("__module__") in self._project:
                self._add_namespace(f"{value.__module__}.{value.__qualname__}", value, _DEPTH)
        elif depth and issubclass(kind, _CONTAINERS):
            if self._is_new(value):
                items = _contents(value)
                self._containers.append((label, value, items))
                for item in items if len(items) <= _MAX_OPENED else ():
                    self._add_value(label, item, depth - 1)
        elif depth and kind.__module__ in self._project:
            self._add_namespace(label, value, depth - 1)


def _contents(container: Any) -> list[object]:
    """Read through the base class, so that no code of the project runs."""
    if issubclass(type(container), dict):
        return [*dict.keys(container), *dict.values(container)]
    base: Any = next(base for base in _CONTAINERS if issubclass(type(container), base))
    return list(base.__iter__(container))


def _same_items(container: object, now: list[object], before: list[object]) -> bool:
    """Whether a container that was refilled holds what it held."""
    if isinstance(container, set):
        return set(now) == set(before)
    if isinstance(container, dict):
        half = len(now) // 2
        old = dict(zip(before[:half], before[half:], strict=True))
        return all(_same(value, old.get(key, _MISSING)) for key, value in dict.items(container))
    return all(map(_same, now, before))


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other) or type(one) not in (*_SCALARS, *_CONTAINERS):
        return False
    try:
        return bool(one == other)
    except Exception:  # arrays among the items
        return False


def _is_innocent(owner: object, name: str, old: object, new: object) -> bool:
    """`owner` is None for a module that is not the project's."""
    if _same(old, new) or _BOOKKEEPING.fullmatch(name):
        return True
    if owner is None:
        return old is _MISSING or old is None or name.startswith("_") or name in _STREAMS
    if (old is _MISSING) != (new is _MISSING) and _is_lazy(owner, name, new):
        return True
    if old is not _MISSING and old is not None:
        return bool(_CACHE_NAME.search(name)) and not issubclass(type(old), int | float | str)
    if _CACHE_NAME.search(name) or type(new) in (ModuleType, re.Pattern):
        return True
    if type(owner) is ModuleType:
        return _is_filled_on_demand(name, _functions_of(owner), "GLOBAL", arguments=0)
    if issubclass(type(owner), type):
        return _is_filled_on_demand(name, _class_level_methods(owner), "ATTR", arguments=1)
    descriptor = next((vars(cls)[name] for cls in type(owner).__mro__ if name in vars(cls)), None)
    return type(descriptor).__name__ == functools.cached_property.__name__


def _is_lazy(owner: object, name: str, new: object) -> bool:
    """As with a settings object that stores what its `__getattr__` has worked out, and forgets it again."""
    getter = next(
        (vars(cls)["__getattr__"] for cls in type(owner).__mro__ if "__getattr__" in vars(cls)), None
    )
    if getter is None:
        return False
    if new is _MISSING or name.startswith("_"):
        return True
    try:
        return bool(getter(owner, name) == new)
    except Exception:  # then the test has put it there
        return False


def _is_filled_on_demand(name: str, functions: Iterable[FunctionType], kind: str, *, arguments: int) -> bool:
    """Whether each function that sets this name reads it first, and takes nothing that it could store."""
    setters = []
    for function in functions:
        uses = [step.opname for step in dis.get_instructions(function) if step.argval == name]
        if f"STORE_{kind}" in uses:
            # An attribute may also be read by its name, as with `hasattr`.
            is_read_first = uses[0] == "LOAD_GLOBAL" if kind == "GLOBAL" else uses[0] != "STORE_ATTR"
            setters.append(is_read_first and function.__code__.co_argcount <= arguments)
    return bool(setters) and all(setters)


def _functions_of(module: Any) -> Iterator[FunctionType]:
    for member in vars(module).values():
        if type(member) is FunctionType and member.__globals__ is vars(module):
            yield member


def _class_level_methods(cls: Any) -> Iterator[FunctionType]:
    """A singleton's `__new__` is among them."""
    for member in (each for owner in cls.__mro__ for each in vars(owner).values()):
        if type(member) in (classmethod, staticmethod) and type(member.__func__) is FunctionType:
            yield member.__func__

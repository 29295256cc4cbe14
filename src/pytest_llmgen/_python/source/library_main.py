"""Finds where a library's APIs are defined, by importing it. `library.py` runs this as a script."""

import difflib
import importlib
import inspect
import json
import pkgutil
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any

_NOT_API = ("tests", "conftest", "setup")


class _NoMatch(Exception):
    pass


def _names(holder: object) -> list[str]:
    names = list(getattr(holder, "__all__", None) or dir(holder))
    names += [module.name for module in pkgutil.iter_modules(getattr(holder, "__path__", []))]
    return sorted({name for name in names if not name.startswith("_") and name not in _NOT_API})


def _member(holder: Any, name: str) -> object:
    if not hasattr(holder, name) and hasattr(holder, "__path__"):
        try:
            return importlib.import_module(f"{holder.__name__}.{name}")
        except ImportError:
            return None
    return getattr(holder, name, None)


def _matches(holder: object, path: str, parts: list[str]) -> Iterator[tuple[str, object]]:
    """A glob stays within one level, and a module stands for the functions and classes that it exports."""
    if not parts:
        if not isinstance(holder, ModuleType):
            yield path, holder
            return
        parts = ["*"]
    part, *rest = parts
    if not set(part) & set("*?["):
        if (member := _member(holder, part)) is None:
            close = [f"{path}.{name}" for name in difflib.get_close_matches(part, _names(holder), cutoff=0.7)]
            raise _NoMatch(f"; did you mean {' or '.join(close)}?" if close else f"; {path} has no {part}")
        yield from _matches(member, f"{path}.{part}", rest)
        return
    for name in _names(holder):
        if fnmatchcase(name, part):
            member = _member(holder, name) if rest else getattr(holder, name, None)
            home = getattr(member, "__name__" if isinstance(member, ModuleType) else "__module__", None)
            is_own = str(home or path).partition(".")[0].strip("_") == path.partition(".")[0]
            if is_own and (callable(member) or (rest and isinstance(member, ModuleType))):
                try:
                    yield from _matches(member, f"{path}.{name}", rest)
                except _NoMatch:
                    continue


def _definition(api: Any) -> tuple[str, str, str] | None:
    """The module, the qualified name and the file."""
    api = getattr(api, "fget", None) or getattr(api, "__func__", api)
    api = api if inspect.isclass(api) else inspect.unwrap(api)
    if inspect.isclass(api):
        # `__module__` may have been set to the public one.
        own = (_definition(member) for member in vars(api).values() if inspect.isfunction(member))
        prefix = f"{api.__qualname__}."
        return next(((d[0], api.__qualname__, d[2]) for d in own if d and d[1].startswith(prefix)), None)
    if not inspect.isfunction(api) or not api.__code__.co_filename.endswith(".py"):
        return None
    name = api.__code__.co_qualname.replace(".<locals>", "")
    return api.__globals__["__name__"], name, api.__code__.co_filename


def _files_on_the_way(dotted_name: str) -> Iterator[tuple[str, str]]:
    parts = dotted_name.split(".")
    for module in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and file.endswith(".py"):
            yield sys.modules[module].__name__, file


def _native_doc(name: str, api: Any) -> str:
    doc = inspect.getdoc(api) or ""
    try:
        return f"{name}{inspect.signature(api)}\n\n{doc}"
    except (TypeError, ValueError):
        return doc


def _answer(patterns: list[str]) -> dict[str, Any]:
    found, classes = set(), set()
    files: dict[str, str] = {}
    native: dict[tuple[str, str], str] = {}
    for pattern in patterns:
        top, *parts = pattern.split(".")
        try:
            apis = list(_matches(importlib.import_module(top), top, parts))
        except _NoMatch as hint:
            return {"error": f"{pattern} matches no function{hint}"}
        if not any(callable(api) or isinstance(api, property) for _, api in apis):
            return {"error": f"{pattern} matches no function"}
        for name, api in apis:
            holder, _, last = name.rpartition(".")
            if definition := _definition(api):
                module, qualname, file = definition
                found.add(f"{module}:{qualname}")
                files.update([*_files_on_the_way(name), *_files_on_the_way(module), (module, file)])
            elif holder in sys.modules and not inspect.isclass(api):
                native[sys.modules[holder].__name__, last] = _native_doc(last, api)
                files.update(_files_on_the_way(name))
            else:
                classes.add(name)
    natives = [(*key, doc) for key, doc in sorted(native.items())]
    return {"patterns": sorted(found), "files": files, "native": natives, "unsupported": sorted(classes)}


if __name__ == "__main__":
    question = json.load(sys.stdin)
    sys.path[:] = question["sys_path"]
    print("\n" + json.dumps(_answer(question["patterns"])), end="")

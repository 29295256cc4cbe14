"""Lists a package's APIs by importing it. `package.py` runs this as a script, and reads its JSON lines."""

import contextlib
import functools
import importlib
import inspect
import json
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

_NOT_API = {"conftest", "extern", "externals", "setup", "test", "tests", "third_party", "vendor", "vendored"}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# What a backslash at the end of a docstring's line leaves.
_CONTINUED = re.compile(r"(?<=\S) {9,}+(?=\S)")


@dataclass
class _Api:
    value: Any
    method: bool
    public: list[str] = field(default_factory=list)
    other: set[str] = field(default_factory=set)


def _attribute(holder: object, name: str) -> Any:
    # Lazy modules, proxies and descriptors raise what they like.
    with contextlib.suppress(Exception):
        return getattr(holder, name)
    return None


def _home(value: object) -> str:
    home = _attribute(value, "__module__")
    return home if isinstance(home, str) else ""


def _modules(name: str, module: ModuleType, tell: Callable[..., None]) -> Iterator[tuple[str, ModuleType]]:
    waiting, seen = [(name, module)], set()
    for name, module in waiting:
        if id(module) in seen:
            continue
        seen.add(id(module))
        tell(module=name)
        yield name, module
        inside = {each.name for each in pkgutil.iter_modules(vars(module).get("__path__", []))}
        inside |= {part for part in list(vars(module)) if f"{name}.{part}" in sys.modules}
        for part in sorted(inside - _NOT_API):
            try:
                if not part.startswith("_"):
                    waiting.append((f"{name}.{part}", importlib.import_module(f"{name}.{part}")))
            except BaseException as error:  # such as SystemExit, or pytest's Skipped
                tell(skipped=f"{name}.{part}: {type(error).__name__}: {error}")


class _Catalogue:
    def __init__(self, package: str) -> None:
        self._top = package.partition(".")[0].strip("_")
        self.apis: dict[object, _Api] = {}

    def _is_own(self, value: object) -> bool:
        return _home(value).partition(".")[0].strip("_") in (self._top, "")

    def add_module(self, name: str, module: ModuleType) -> None:
        listed = vars(module).get("__all__")
        words = sorted({*map(str, listed or ()), *vars(module)})
        members = {word: _attribute(module, word) for word in words if not word.startswith("_")}
        members = {word: value for word, value in members.items() if callable(value)}
        # A package, or a module that defines nothing, is there to export what it imports.
        is_front = "__path__" in vars(module) or name not in map(_home, members.values())
        for word, value in members.items():
            if word in listed if listed else _home(value) == name or (is_front and self._is_own(value)):
                self._add(f"{name}.{word}", value)
            elif self._is_own(value):
                self.apis.setdefault(id(value), _Api(value, False)).other.add(f"{name}.{word}")

    def _add(self, name: str, value: Any) -> None:
        self.apis.setdefault(id(value), _Api(value, False)).public.append(name)
        if not inspect.isclass(value):
            return
        owners = {word: owner for owner in reversed(value.__mro__) for word in vars(owner)}
        for word, owner in owners.items():
            if not isinstance(word, str) or word.startswith("_") or not self._is_own(owner):
                continue
            member = _attribute(value, word)
            if inspect.isroutine(member) or isinstance(member, property | functools.cached_property):
                api = self.apis.setdefault((id(owner), word), _Api(member, True))
                # An inherited method is named after the class that defines it, where that is public.
                api.public.append(f"{name}.{word}" if owner is value else f"~{name}.{word}")
                api.other.add(f"{_home(owner)}.{owner.__qualname__}.{word}")


def _page(api: _Api) -> dict[str, Any]:
    name = min(api.public, key=lambda name: (name.startswith("~"), name.count("."), name)).lstrip("~")
    signature = description = ""
    # Native code may have no signature, and the repr of a default may raise.
    with contextlib.suppress(Exception):
        description = inspect.getdoc(api.value) or ""
        constructor = vars(api.value).get("__init__") if inspect.isclass(api.value) else None
        if inspect.isfunction(constructor) and constructor.__doc__:
            description += f"\n\n{inspect.cleandoc(constructor.__doc__)}"
        signature = str(inspect.signature(api.value))
    if not api.method and isinstance(qualname := _attribute(api.value, "__qualname__"), str):
        api.other.add(f"{_home(api.value)}.{qualname}")
    names = {each.lstrip("~") for each in (*api.public, *api.other)}
    return {
        "api": name,
        "text": _CONTINUED.sub(" ", _ADDRESS.sub("", f"{name}{signature}\n\n{description}")),
        "names": sorted(each for each in names if all(map(str.isidentifier, each.split(".")))),
        "method": api.method,
    }


def _main(package: str, *paths: str) -> None:
    out = os.fdopen(os.dup(1), "w", buffering=1)
    # Imports print.
    os.dup2(2, 1)
    sys.path[:], sys.argv[1:] = paths, []

    def tell(**message: object) -> None:
        out.write(json.dumps(message) + "\n")

    catalogue = _Catalogue(package)
    for name, module in list(_modules(package, importlib.import_module(package), tell)):
        catalogue.add_module(name, module)
    for api in catalogue.apis.values():
        if api.public:
            tell(**_page(api))
    tell(done=True)
    # A thread that an import started could keep this process alive.
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])

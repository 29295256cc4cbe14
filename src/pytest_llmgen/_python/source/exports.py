"""Follows imports between the project's modules, to find where a name is defined and where it is public."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from pytest_llmgen._python.source.outline import Outline

Name = tuple[str, str]
"""A module, and a name at its top level."""


def is_private(dotted_name: str) -> bool:
    return any(part.startswith("_") and not is_special(part) for part in dotted_name.split("."))


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and len(name) > 4


def absolute_module(imported: str, importer: str, *, is_package: bool) -> str:
    """Resolve the leading dots of `imported`."""
    name = imported.lstrip(".")
    level = len(imported) - len(name)
    if not level:
        return name
    package = importer.split(".")
    kept = package[: max(len(package) - level + is_package, 0)]
    return ".".join([*kept, name] if name else kept)


class Exports:
    def __init__(self, outlines: Mapping[str, Outline], paths: Mapping[str, str]) -> None:
        self._outlines = outlines
        self._paths = paths
        self._offers: dict[str, dict[str, Name]] = {}

    def public(self, module: str, name: str) -> Name | None:
        """Where users are meant to import a definition from, if anywhere."""
        if not is_private(module) and not is_private(name):
            return module, name
        return self._re_exports.get((module, name))

    def origin(self, module: str, name: str) -> Name | None:
        """The function or class that a module's name stands for."""
        return self._definitions(module).get(name)

    @cached_property
    def _re_exports(self) -> dict[Name, Name]:
        found: dict[Name, Name] = {}
        for module in sorted(self._outlines, key=lambda name: (name.count("."), name)):
            if not is_private(module):
                definitions = self._definitions(module)
                for name in sorted(self._meant_for_users(module)):
                    if name in definitions and not is_private(name):
                        found.setdefault(definitions[name], (module, name))
        return found

    def _meant_for_users(self, module: str) -> Iterator[str]:
        outline = self._outlines[module]
        if outline.exported is not None:
            yield from outline.exported
        if self._is_package(module):
            yield from self._definitions(module)
        for entry in outline.imports:
            if entry.name == "*":
                yield from self._starred(self._absolute(entry.module, module))
            elif entry.alias == entry.name:
                yield entry.name

    def _definitions(self, module: str) -> dict[str, Name]:
        if module not in self._offers and module in self._outlines:
            outline = self._outlines[module]
            own = {name: (module, name) for name in outline.top_level}
            # Stored first, so that a cycle of imports ends.
            offers = self._offers[module] = dict(own)
            for entry in outline.imports:
                source = self._absolute(entry.module, module)
                if entry.name == "*":
                    offers.update(self._starred(source))
                elif origin := self._follow(source, entry.name):
                    offers[entry.alias or entry.name] = origin
            offers.update(own)
        return self._offers.get(module, {})

    def _follow(self, module: str, name: str) -> Name | None:
        outline = self._outlines.get(module)
        if outline and name in outline.top_level:
            return module, name
        return None if f"{module}.{name}" in self._outlines else self._definitions(module).get(name)

    def _starred(self, module: str) -> dict[str, Name]:
        listed = self._outlines[module].exported if module in self._outlines else None
        return {
            name: origin
            for name, origin in self._definitions(module).items()
            if (not name.startswith("_") if listed is None else name in listed)
        }

    def _absolute(self, imported: str, importer: str) -> str:
        return absolute_module(imported, importer, is_package=self._is_package(importer))

    def _is_package(self, module: str) -> bool:
        return self._paths[module].endswith("__init__.py")

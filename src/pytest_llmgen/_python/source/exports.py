"""Which names are private, and under which public name a definition can be imported."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from pytest_llmgen._python.source.imports import Imports, Namespace, package_of
from pytest_llmgen._python.source.outline import Outline

Name = tuple[str, str]
"""A module, and a name at its top level."""


def is_private(dotted_name: str) -> bool:
    """Whether any part of it is underscored, and no special name such as `__init__`."""
    return any(part.startswith("_") and not is_special(part) for part in dotted_name.split("."))


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and len(name) > 4


class Exports:
    def __init__(self, outlines: Mapping[str, Outline], paths: Mapping[str, str]) -> None:
        self._outlines = outlines
        self._paths = paths
        self._imports = Imports(cache(self._namespace))

    def public(self, module: str, name: str) -> Name | None:
        """Where users are meant to import a definition from, if anywhere."""
        if not is_private(module) and not is_private(name):
            return module, name
        return self._re_exports.get((module, name))

    def origin(self, module: str, name: str) -> Name | None:
        """The function or class that a module's name stands for."""
        for home in self._imports.origins(module, name):
            if home.module in self._outlines and home.name in self._outlines[home.module].top_level:
                return home.module, home.name
        return None

    @cached_property
    def _re_exports(self) -> dict[Name, Name]:
        found: dict[Name, Name] = {}
        for module in sorted(self._outlines, key=lambda name: (name.count("."), name)):
            if not is_private(module):
                for name in sorted(set(self._meant_for_users(module))):
                    if not is_private(name) and (origin := self.origin(module, name)):
                        found.setdefault(origin, (module, name))
        return found

    def _meant_for_users(self, module: str) -> Iterator[str]:
        outline = self._outlines[module]
        yield from outline.exported or ()
        is_package = self._paths[module].endswith("__init__.py")
        yield from self._imports.names(module) if is_package else self._imports.starred(module)
        yield from (entry.name for entry in outline.imports if entry.alias == entry.name)

    def _namespace(self, module: str) -> Namespace | None:
        if module not in self._outlines:
            return None
        return Namespace.of_outline(self._outlines[module], package_of(module, self._paths[module]))

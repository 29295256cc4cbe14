"""Follows a name through imports to where it is defined, without importing anything.

Its users differ in which modules they can see and in what counts as a definition. So each reads modules
into `Namespace`s in its own way, and takes the first of a name's origins that it has a use for.
"""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pytest_llmgen._python.source.outline import Outline
from pytest_llmgen._python.source.syntax import Import, assigned, bound_name, dotted, text_of


@dataclass(frozen=True, order=True)
class Home:
    """`from module import name`, or `import module` where there is no name."""

    module: str
    name: str = ""

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    @classmethod
    def of_module(cls, module: str) -> "Home":
        package, _, name = module.rpartition(".")
        return cls(package, name) if package else cls(module)

    @classmethod
    def of_alias(cls, node: Import, alias: ast.alias, package: str) -> "Home":
        """What the name that an import binds stands for."""
        if isinstance(node, ast.ImportFrom):
            return cls(absolute(node, package), alias.name)
        return cls.of_module(alias.name) if alias.asname else cls(bound_name(alias))


@dataclass(frozen=True)
class Namespace:
    """The top level of one module."""

    defined: Mapping[str, ast.stmt | None]
    """Each with its statement, where the reader has kept that."""
    imported: Mapping[str, Sequence[Home]]
    """A name has several homes where imports are alternatives, as for two versions of Python."""
    stars: Sequence[str]
    """The modules of its `from module import *`, in order."""
    exported: Collection[str] | None
    """Its `__all__`, where that is known."""

    @classmethod
    def of_outline(cls, outline: Outline, package: str) -> "Namespace":
        """Only functions and classes are defined there, but it needs no syntax tree."""
        imported: dict[str, list[Home]] = {}
        stars = []
        for entry in outline.imports:
            source = absolute_module(entry.module, package)
            if entry.name == "*":
                stars.append(source)
            else:
                # The last import of a name is the one that stays.
                imported.setdefault(entry.alias or entry.name, []).insert(0, Home(source, entry.name))
        return cls(dict.fromkeys(outline.top_level), imported, stars, outline.exported)

    @classmethod
    def of_statements(
        cls, nodes: Sequence[ast.stmt], package: str, defined: Mapping[str, ast.stmt | None]
    ) -> "Namespace":
        """`nodes` include those under an `if` or a `try`."""
        imported: dict[str, list[Home]] = {}
        stars = []
        for node in nodes:
            if isinstance(node, Import):
                for alias in node.names:
                    home = Home.of_alias(node, alias, package)
                    if alias.name == "*":
                        stars.append(home.module)
                    elif home not in imported.setdefault(bound_name(alias), []):
                        imported[bound_name(alias)].append(home)
        return cls(defined, imported, stars, _listed_in_all(nodes))

    def gives_to_a_star(self, name: str) -> bool:
        return not name.startswith("_") if self.exported is None else name in self.exported


class Imports:
    def __init__(self, namespace_of: Callable[[str], Namespace | None]) -> None:
        """`namespace_of` gives None for a module that cannot be seen. It is asked often."""
        self._namespace_of = namespace_of

    def origins(self, module: str, name: str) -> Iterator[Home]:
        """Where a module's name may come from, the most likely first. Empty if it has no such name.

        A definition comes before the imports that lead to it. Those follow, since the last one that can
        be seen may name a submodule, or something outside.
        """
        return self._origins(Home(module, name), self._namespace_of(module), set())

    def origins_in(self, namespace: Namespace, module: str, name: str) -> Iterator[Home]:
        """The same for a module that cannot be imported by its name, such as a test file."""
        return self._origins(Home(module, name), namespace, set())

    def names(self, module: str) -> set[str]:
        """All that a module defines or imports."""
        return self._names(module, set())

    def starred(self, module: str) -> set[str]:
        """The names that a module has from its star imports."""
        return self._starred(module, {module})

    def _origins(self, home: Home, namespace: Namespace | None, seen: set[Home]) -> Iterator[Home]:
        # Imports can form cycles.
        if namespace is None or home in seen:
            return
        seen.add(home)
        if home.name in namespace.defined:
            yield home
            return
        for source in namespace.imported.get(home.name, ()):
            if source.name:
                yield from self._origins(source, self._namespace_of(source.module), seen)
            # `from . import name` in a package leads to itself, where a star may have bound the name.
            if source != home:
                yield source
        for star in reversed(namespace.stars):
            starred = self._namespace_of(star)
            if starred and starred.gives_to_a_star(home.name):
                yield from self._origins(Home(star, home.name), starred, seen)
                if starred.exported is not None:
                    yield Home(star, home.name)
        if home in namespace.imported.get(home.name, ()):
            yield home

    def _names(self, module: str, seen: set[str]) -> set[str]:
        if module in seen or (namespace := self._namespace_of(module)) is None:
            return set()
        seen.add(module)
        return {*namespace.defined, *namespace.imported, *self._starred(module, seen)}

    def _starred(self, module: str, seen: set[str]) -> set[str]:
        namespace = self._namespace_of(module)
        names: set[str] = set()
        for star in namespace.stars if namespace else ():
            if starred := self._namespace_of(star):
                offered = self._names(star, seen) if starred.exported is None else starred.exported
                names.update(filter(starred.gives_to_a_star, offered))
        return names


def package_of(module: str, path: str) -> str:
    """Where the module's relative imports start."""
    return module if path.endswith("__init__.py") else module.rpartition(".")[0]


def absolute_module(imported: str, package: str) -> str:
    """Resolves the leading dots of `imported`."""
    name = imported.lstrip(".")
    level = len(imported) - len(name)
    if not level:
        return name
    parts = package.split(".") if package else []
    kept = parts[: max(len(parts) - level + 1, 0)]
    return ".".join([*kept, name] if name else kept)


def package_around(path: Path) -> str:
    """The package that a test file is in, going by `__init__.py` files."""
    folders = takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents)
    return ".".join(reversed([folder.name for folder in folders]))


def absolute(node: ast.ImportFrom, package: str) -> str:
    """The module that a statement imports from."""
    return absolute_module("." * node.level + (node.module or ""), package)


def _listed_in_all(nodes: Iterable[ast.stmt]) -> set[str] | None:
    """None without an `__all__`, or where any part of it is computed."""
    listed: set[str] | None = None
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if dotted(node.value.func).startswith("__all__."):
                return None
        targets = [node.target] if isinstance(node, ast.AugAssign) else assigned(node)
        if "__all__" in map(dotted, targets):
            value = getattr(node, "value", None)
            if not isinstance(value, ast.List | ast.Tuple) or not all(map(text_of, value.elts)):
                return None
            listed = {*(listed or ()), *filter(None, map(text_of, value.elts))}
    return listed

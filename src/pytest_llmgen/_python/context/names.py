"""The names around a function, without their definitions. A model that lacks them invents its own."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_llmgen._python.context.family import Family
from pytest_llmgen._python.context.symbols import Module, Resolver, Symbol, bindings
from pytest_llmgen._python.source.exports import Name
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode

_NAMES_IN_A_LINE = 30
_CLASSES = 8


@dataclass(frozen=True)
class Clues:
    home: Module
    needed: Sequence[Symbol]
    """Its class, and those of its parameters."""
    used: Sequence[Symbol]
    callers: Sequence[Function]
    helpers: Sequence[Name]
    """The functions, classes and factories that the tests share."""
    imported: Sequence[Name]
    """What the tests of its module import from the project."""
    popular: Sequence[Name]
    """What the whole suite imports most."""


class Names:
    def __init__(self, index: SourceIndex, resolver: Resolver, family: Family) -> None:
        self._index, self._resolver, self._family = index, resolver, family

    def lines(self, clues: Clues) -> Iterator[str]:
        """Most useful first. Nothing is listed twice."""
        listed: set[str] = set()
        described: set[tuple[str, int]] = set()
        owner = clues.needed[:1]
        relatives = [one for each in owner for one in self._family.descendants(each)]
        package = self._resolver.module(clues.home.name.partition(".")[0])
        exported = list(self._defined_in(package, reexports=True)) if package else []
        calling = self._symbols((each.module, each.qualname.partition(".")[0]) for each in clues.callers)
        neighbours = self._public([*relatives, *self._defined_in(clues.home)])

        yield from self._members(owner, described)
        if clues.callers:
            yield f"# it is used by {', '.join(each.qualname for each in clues.callers)}"
        yield from self._members([*clues.needed, *(one.owner or one for one in clues.used)], described)
        yield from _imports([*clues.helpers, *clues.imported, *neighbours], listed)
        yield from self._members(self._symbols(clues.helpers), described)
        yield from _imports(self._public(exported), listed)
        yield from self._members([*calling, *self._symbols(clues.imported), *exported], described)
        yield from _imports(
            [*self._public(self._defined_in(clues.home, reexports=True)), *clues.popular], listed
        )
        yield from self._members([*relatives, *self._symbols(clues.popular)], described)

    def _symbols(self, names: Iterable[Name]) -> list[Symbol]:
        modules = ((self._resolver.module(module), name) for module, name in names)
        return list(filter(None, (self._resolver.lookup(module, name) for module, name in modules if module)))

    def _defined_in(self, module: Module, *, reexports: bool = False) -> Iterator[Symbol]:
        for name, node in module.bindings.items():
            is_wanted = reexports or not isinstance(node, ast.Import | ast.ImportFrom)
            if is_wanted and name.isidentifier() and (symbol := self._resolver.lookup(module, name)):
                if symbol.module.is_own and isinstance(symbol.node, FunctionNode | ast.ClassDef):
                    yield symbol

    def _public(self, symbols: Iterable[Symbol]) -> list[Name]:
        names = (self._index.public_name(one.module.name, one.name) for one in symbols)
        return [(module, name) for module, name in names if not name.startswith("_")]

    def _members(self, symbols: Sequence[Symbol], described: set[tuple[str, int]]) -> Iterator[str]:
        """With what they inherit from the project's classes, unless that is listed already."""
        for symbol in [one for one in symbols if isinstance(one.node, ast.ClassDef)][:_CLASSES]:
            owners = [one for one in self._resolver.lineage(symbol) if one.module.is_own]
            owners = [one for one in owners if one.key not in described]
            described.update(one.key for one in owners)
            names = [name for one in owners for name in bindings(getattr(one.node, "body", ()))]
            public = [name for name in dict.fromkeys(names) if not name.startswith("_") and name != "Meta"]
            if public:
                yield f"# {symbol.name} has {', '.join(public[:_NAMES_IN_A_LINE])}"


def _imports(names: Iterable[Name], listed: set[str]) -> Iterator[str]:
    by_module = defaultdict(list)
    for module, name in names:
        if name not in listed:
            listed.add(name)
            by_module[module].append(name)
    for module, new in by_module.items():
        yield f"from {module} import {', '.join(new[:_NAMES_IN_A_LINE])}"

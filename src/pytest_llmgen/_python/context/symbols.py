"""Resolves names to their definitions, in the project and in installed packages, without importing any."""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._python.source.imports import Home, Imports, Namespace
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import resolve_source
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.source.syntax import (
    FunctionNode,
    Import,
    assigned,
    bound_name,
    is_decorated,
    parameter_nodes,
    scope_statements,
)

_MAX_HOPS = 12
"""Through aliases and base classes, which can form cycles."""
_CACHED_MODULES = 64
_WELL_KNOWN = sys.stdlib_module_names | {"typing_extensions"}


@dataclass(eq=False)
class Module:
    name: str
    text: str
    tree: ast.Module
    is_package: bool = False
    is_own: bool = True

    @cached_property
    def lines(self) -> list[str]:
        """With secrets masked."""
        return mask_secrets(self.text).split("\n")

    @cached_property
    def bindings(self) -> dict[str, ast.stmt]:
        return bindings(self.tree.body)

    @property
    def package(self) -> str:
        return self.name if self.is_package else self.name.rpartition(".")[0]

    @cached_property
    def namespace(self) -> Namespace:
        defined = {name: None for name, node in self.bindings.items() if not isinstance(node, Import)}
        return Namespace.of_statements(list(scope_statements(self.tree.body)), self.package, defined)


@dataclass(frozen=True)
class Symbol:
    module: Module
    name: str = ""
    node: ast.stmt | None = None
    """None for the module itself."""
    owner: "Symbol | None" = None
    """The class that declares it."""
    method: FunctionNode | None = None
    """For a field: the method that assigns it."""

    @property
    def key(self) -> tuple[str, int]:
        return self.module.name, self.node.lineno if self.node else 0


Scope = Mapping[str, Symbol | None]
"""Local names, with their classes where those are known."""


def bindings(block: Iterable[ast.stmt]) -> dict[str, ast.stmt]:
    """The first statement that gives each name a meaning. Later ones are mostly fallbacks and setters."""
    found: dict[str, ast.stmt] = {}
    for node in scope_statements(block):
        if isinstance(node, FunctionNode | ast.ClassDef):
            if node.name not in found or is_decorated(found[node.name], "overload"):
                found[node.name] = node
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                found.setdefault(alias.asname or alias.name.partition(".")[0], node)
        for target in assigned(node):
            if isinstance(target, ast.Name):
                found.setdefault(target.id, node)
    return found


class Resolver:
    """Knows nothing of the standard library, because models know it well."""

    def __init__(self, index: SourceIndex) -> None:
        self._index = index
        self.module = lru_cache(_CACHED_MODULES)(self._load)
        # Namespaces hold no syntax trees, so all are kept.
        self._imports = Imports(cache(self._namespace))

    def _namespace(self, name: str) -> Namespace | None:
        module = self.module(name)
        return module.namespace if module else None

    def _load(self, name: str) -> Module | None:
        try:
            if path := self._index.modules.get(name):
                return Module(
                    name, self._index.text(path), self._index.tree(path), path.endswith("__init__.py")
                )
            if name.partition(".")[0] in _WELL_KNOWN or not all(map(str.isidentifier, name.split("."))):
                return None
            if (place := resolve_source(name, self._index.root)) is None:
                return None
            file = place / "__init__.py" if place.is_dir() else place
            text = read_source(file) if file.exists() and file not in self._index.private else ""
            is_own = place.is_relative_to(self._index.root) and "site-packages" not in place.parts
            return Module(name, text, parse(text), place.is_dir(), is_own)
        except Unreadable:
            return None

    def lookup(self, module: Module, name: str) -> Symbol | None:
        if name in module.namespace.defined:
            return Symbol(module, name, module.bindings[name])
        # The index knows the project's functions and classes without parsing the modules on the way.
        if name not in module.bindings and (origin := self._index.origin(module.name, name)):
            return self._first([Home(*origin)])
        return self._first(self._imports.origins_in(module.namespace, module.name, name))

    def imported(self, module: Module, node: Import, name: str) -> Symbol | None:
        alias = next(one for one in node.names if bound_name(one) == name)
        home = Home.of_alias(node, alias, module.package)
        origins = self._imports.origins(home.module, home.name) if home.name else ()
        return self._first(origins) or self._whole(home.dotted)

    def _first(self, homes: Iterable[Home]) -> Symbol | None:
        for home in homes:
            source = self.module(home.module)
            if source and home.name in source.namespace.defined:
                return Symbol(source, home.name, source.bindings[home.name])
            if whole := self._whole(home.dotted):
                return whole
        return None

    def _whole(self, name: str) -> Symbol | None:
        module = self.module(name)
        return Symbol(module) if module else None

    def resolve(self, module: Module, node: ast.expr, scope: Scope, hops: int = 0) -> Symbol | None:
        """What an expression names. An instance is represented by its class."""
        if hops > _MAX_HOPS:
            return None
        match node:
            case ast.Name(name):
                return scope[name] if name in scope else self.lookup(module, name)
            case ast.Attribute(value, attribute):
                holder = self.type_of(self.resolve(module, value, scope, hops + 1), hops + 1)
                return self.member(holder, attribute, hops + 1) if holder else None
            case ast.Call(ast.Name("super")) if own := scope.get("self") or scope.get("cls"):
                return next(iter(self.lineage(own, hops + 1)[1:]), None)
            case ast.Call(inner) | ast.Await(inner):
                return self.type_of(self.resolve(module, inner, scope, hops + 1), hops + 1)
            case ast.BoolOp(_, options):
                return next(
                    filter(None, (self.resolve(module, one, scope, hops + 1) for one in options)), None
                )
        return None

    def type_of(self, symbol: Symbol | None, hops: int = 0) -> Symbol | None:
        """The class of a variable, or of a function's result. Classes and modules stand for themselves."""
        if symbol is None or symbol.node is None or isinstance(symbol.node, ast.ClassDef):
            return symbol
        node = symbol.node
        if hint := getattr(node, "returns", None) or getattr(node, "annotation", None):
            return self.hinted_class(symbol.module, hint, hops + 1)
        if not isinstance(node, ast.Assign) or hops > _MAX_HOPS:
            return None
        scope = self.parameter_types(symbol.module, symbol.method, hops + 1) if symbol.method else {}
        return self.type_of(self.resolve(symbol.module, node.value, scope, hops + 1), hops + 1)

    def parameter_types(
        self, module: Module, function: FunctionNode, hops: int = 0
    ) -> dict[str, Symbol | None]:
        return {
            one.arg: self.hinted_class(module, one.annotation, hops) if one.annotation else None
            for one in parameter_nodes(function)
        }

    def hinted_class(self, module: Module, hint: ast.expr, hops: int = 0) -> Symbol | None:
        return next(
            (one for one in self.hinted(module, hint, hops) if isinstance(one.node, ast.ClassDef)), None
        )

    def hinted(self, module: Module, hint: ast.AST, hops: int = 0) -> Iterator[Symbol]:
        """The classes and aliases in a type hint. `list[Item]` gives `Item`, which suits loops over it."""
        if isinstance(hint, ast.Name | ast.Attribute):
            if (symbol := self.resolve(module, hint, {}, hops)) and symbol.node:
                yield symbol
        elif isinstance(hint, ast.Constant) and isinstance(hint.value, str):
            try:
                quoted = parse(hint.value)
            except Unreadable:
                return
            yield from self.hinted(module, quoted, hops + 1)
        else:
            for part in ast.iter_child_nodes(hint):
                yield from self.hinted(module, part, hops)

    def member(self, holder: Symbol, name: str, hops: int = 0) -> Symbol | None:
        if holder.node is None:
            return self.lookup(holder.module, name) or self._whole(f"{holder.module.name}.{name}")
        for owner in self.lineage(holder, hops):
            body = getattr(owner.node, "body", [])
            declared = bindings(body)
            if name in declared:
                return Symbol(owner.module, name, declared[name], owner)
            methods = [one for one in body if isinstance(one, FunctionNode)]
            for method in sorted(methods, key=lambda one: one.name != "__init__"):
                for node in scope_statements(method.body):
                    if any(_is_field(target, name) for target in assigned(node)):
                        return Symbol(owner.module, name, node, owner, method)
        return None

    def lineage(self, symbol: Symbol, hops: int = 0) -> list[Symbol]:
        """A class, then its bases, nearest first."""
        found = [symbol]
        for current in found:
            for base in getattr(current.node, "bases", ()):
                named = base.value if isinstance(base, ast.Subscript) else base
                parent = self.resolve(current.module, named, {}, hops + 1)
                is_new = parent and all(parent.key != known.key for known in found)
                if parent and is_new and isinstance(parent.node, ast.ClassDef) and len(found) < _MAX_HOPS:
                    found.append(parent)
        return found


def _is_field(target: ast.expr, name: str) -> bool:
    return (
        isinstance(target, ast.Attribute)
        and target.attr == name
        and getattr(target.value, "id", "") == "self"
    )

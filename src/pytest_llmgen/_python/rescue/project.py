"""Where the project's names live, read from its source."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.exports import is_private
from pytest_llmgen._python.source.imports import Home, Imports, Namespace, package_of
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.source.syntax import (
    Import,
    bindings,
    called_name,
    mentions,
    parameters,
    root_name,
    stores,
    walk,
)

MUTATORS = frozenset(
    {
        "add",
        "append",
        "clear",
        "discard",
        "extend",
        "insert",
        "pop",
        "popitem",
        "remove",
        "setdefault",
        "update",
    }
)


class Project:
    """Threads may fill its caches twice, with the same values."""

    def __init__(self, index: SourceIndex) -> None:
        self._index = index
        self.packages = frozenset(module.partition(".")[0] for module in index.modules)
        self._paths: dict[str, str | None] = dict(index.modules)
        self._namespaces: dict[str, Namespace] = {}
        self._imports = Imports(lambda module: self.namespace(module) if self.owns(module) else None)
        self._definers: dict[str, list[str]] = {}
        self._stateful: dict[str, frozenset[str]] = {}

    def owns(self, dotted: str) -> bool:
        return dotted.partition(".")[0] in self.packages

    def has_method(self, name: str) -> bool:
        return name in self._methods

    @cached_property
    def _methods(self) -> set[str]:
        functions = self._index.functions.values()
        return {function.qualname.rpartition(".")[2] for function in functions if function.kind == "method"}

    def has_module(self, module: str) -> bool:
        """Also for a module beside the selected source, or in a folder with it."""
        return self._path(module) is not None

    def namespace(self, module: str) -> Namespace:
        if module not in self._namespaces:
            nodes = list(_run_on_import(self._body(module)))
            own = {name: node for node in nodes if not isinstance(node, Import) for name in bindings(node)}
            namespace = Namespace.of_statements(nodes, package_of(module, self._path(module) or ""), own)
            # Of alternatives, as for two versions of Python, only this module knows which is right.
            imports = [node for node in nodes if isinstance(node, Import)]
            several = {name for name, homes in namespace.imported.items() if len(homes) > 1}
            chosen = {name: node for node in imports for name in bindings(node) if name in several}
            self._namespaces[module] = replace(namespace, defined={**chosen, **own})
        return self._namespaces[module]

    def origin(self, module: str, name: str) -> Home | None:
        """Where a name that `module` offers was defined, in the project or outside it."""
        if home := next(self._imports.origins(module, name), None):
            return home
        return Home(module, name) if self.has_module(f"{module}.{name}") else None

    def is_opaque(self, module: str) -> bool:
        """It may offer names that its source doesn't show."""
        namespace = self.namespace(module)
        return (
            not (self._path(module) or ".py").endswith(".py")
            or "__getattr__" in namespace.defined
            or not all(map(self.owns, namespace.stars))
        )

    def public(self, home: Home) -> Home:
        """The usual way to import the same thing, so that all tests agree, and a public one if any is."""
        if not home.name or not self.owns(home.module):
            return home
        origin = self.origin(home.module, home.name)
        if origin and origin.module in self._index.modules:
            usual = Home(*self._index.public_name(origin.module, origin.name))
            if not is_private(usual.dotted) and (usual.name == home.name or is_private(home.dotted)):
                return usual
        if not is_private(home.module):
            return home
        parts = home.module.split(".")
        for package in (".".join(parts[:length]) for length in range(1, len(parts))):
            if origin and not is_private(package) and self.origin(package, home.name) == origin:
                return Home(package, home.name)
        return home

    def find(self, name: str, near: str) -> Home | None:
        """The definition of a name, or the module so called, that is closest to the module `near`."""
        if name not in self._definers:
            defines = re.compile(rf"(?:def |class |^[ \t]*){re.escape(name)}\b", re.MULTILINE)
            self._definers[name] = [
                module
                for module, path in self._index.modules.items()
                if name in (text := self._index.text(path))
                and defines.search(text)
                and name in self.namespace(module).defined
            ]
        if modules := self._definers[name]:
            return Home(_nearest(modules, near), name)
        module = self.find_module(name, near)
        return Home.of_module(module) if module else None

    def find_module(self, name: str, near: str) -> str | None:
        if name in self.packages:
            return name
        modules = [module for module in self._index.modules if module.endswith(f".{name}")]
        return _nearest(modules, near) if modules else None

    def stateful(self, module: str) -> frozenset[str]:
        """The module's functions that change its globals, or call one that does."""
        if module not in self._stateful:
            defined = self.namespace(module).defined
            functions = [node for node in walk(*self._body(module)) if isinstance(node, TestDef)]
            found = {node.name for node in functions if _changes_any(node, {*defined, "cls"})}
            uses = [(node.name, mentions(node)) for node in functions] if found else []
            while callers := {name for name, used in uses if used & found} - found:
                found |= callers
            self._stateful[module] = frozenset(found)
        return self._stateful[module]

    def _path(self, module: str) -> str | None:
        if module not in self._paths:
            self._paths[module] = self._search(module) if self.owns(module) else None
        return self._paths[module]

    def _search(self, module: str) -> str | None:
        if len(module) > 200 or not all(part.isidentifier() for part in module.split(".")):
            return None
        for root in self._index.import_roots:
            base = self._index.root / root / module.replace(".", "/")
            native = [path for end in ("so", "pyd") for path in base.parent.glob(f"{base.name}.*{end}")]
            for path in (base / "__init__.py", base.with_suffix(".py"), base, *native):
                # A file system that ignores case would take the class `Shop` for `shop.py`.
                if path.exists() and any(item.name.startswith(base.name) for item in base.parent.iterdir()):
                    return str(path)
        return None

    def _body(self, module: str) -> list[ast.stmt]:
        path = self._path(module)
        if not path or not path.endswith(".py"):
            return []
        try:
            if module in self._index.modules:
                return self._index.tree(path).body
            return parse(read_source(self._index.root / path)).body
        except Unreadable:
            return []


def _nearest(modules: list[str], near: str) -> str:
    def distance(module: str) -> tuple[int, int, str]:
        shared = sum(a == b for a, b in zip(module.split("."), near.split("."), strict=False))
        return -shared, module.count("."), module

    return min(modules, key=distance)


def _run_on_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if not isinstance(node, ast.If | ast.Try | ast.With):
            yield node
        elif not (isinstance(node, ast.If) and "__name__" in mentions(node.test)):
            for part in (node, *getattr(node, "handlers", ())):
                yield from _run_on_import([*part.body, *getattr(part, "orelse", ())])


def _changes_any(function: TestDef, names: set[str]) -> bool:
    nodes = walk(*function.body)
    changed = {root_name(node) for node in stores(nodes)}
    for node in nodes:
        if isinstance(node, ast.Global):
            return True
        if isinstance(node, ast.Call):
            if isinstance(node.func, ast.Attribute) and node.func.attr in MUTATORS:
                changed.add(root_name(node.func))
            elif called_name(node) == "next" and node.args:
                changed.add(root_name(node.args[0]))
    local = {*bindings(*function.body), *parameters(function)} - {"cls"}
    return bool(changed & names - local)

"""Where the project's names live, read from its source."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property

from pytest_llmgen._python.prove.case import TestDef, called_name
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.source.syntax import (
    Definition,
    Import,
    bindings,
    bound_name,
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
# Import cycles end here.
_MAX_HOPS = 8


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


@dataclass
class Namespace:
    defined: dict[str, ast.stmt] = field(default_factory=dict)
    imported: dict[str, Home] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)


def is_private(name: str) -> bool:
    """Whether any part of a dotted name is underscored, and not a special name."""
    return any(part.startswith("_") and not part.endswith("__") and part != "_" for part in name.split("."))


def absolute(node: ast.ImportFrom, package: str) -> str:
    if not node.level:
        return node.module or ""
    parts = package.split(".") if package else []
    return ".".join([*parts[: max(len(parts) - node.level + 1, 0)], *filter(None, [node.module])])


class Project:
    """Threads may fill its caches twice, with the same values."""

    def __init__(self, index: SourceIndex) -> None:
        self._index = index
        self.packages = frozenset(module.partition(".")[0] for module in index.modules)
        self._paths: dict[str, str | None] = dict(index.modules)
        self._namespaces: dict[str, Namespace] = {}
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
            namespace = Namespace()
            path = self._path(module) or ""
            package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
            _collect(self._body(module), package, namespace)
            self._namespaces[module] = namespace
        return self._namespaces[module]

    def origin(self, module: str, name: str, hops: int = 0) -> Home | None:
        """Where a name that `module` offers was defined, in the project or outside it."""
        namespace = self.namespace(module)
        if name in namespace.defined:
            return Home(module, name)
        if hops < _MAX_HOPS:
            if (home := namespace.imported.get(name)) and home != Home(module, name):
                inner = home.name and self.owns(home.module) and self.origin(home.module, home.name, hops + 1)
                return inner or home
            for star in namespace.stars if not name.startswith("_") else ():
                if self.owns(star) and (home := self.origin(star, name, hops + 1)):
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


def _collect(body: list[ast.stmt], package: str, namespace: Namespace) -> None:
    for node in body:
        if isinstance(node, Import):
            for alias in node.names:
                if isinstance(node, ast.Import):
                    home = Home.of_module(alias.name) if alias.asname else Home(bound_name(alias))
                else:
                    home = Home(absolute(node, package), alias.name)
                if alias.name == "*":
                    namespace.stars.append(home.module)
                elif namespace.imported.setdefault(bound_name(alias), home) != home:
                    # Alternatives, as for two versions of Python: only this module knows which.
                    namespace.defined[bound_name(alias)] = node
        elif isinstance(node, ast.If | ast.Try | ast.With):
            if not (isinstance(node, ast.If) and "__name__" in mentions(node.test)):
                for part in (node, *getattr(node, "handlers", ())):
                    _collect([*part.body, *getattr(part, "orelse", ())], package, namespace)
        elif isinstance(node, Definition):
            namespace.defined[node.name] = node
        else:
            namespace.defined.update(dict.fromkeys(bindings(node), node))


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

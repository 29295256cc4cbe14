"""The classes that descend from a class, and which of them a test can make."""

import ast
import re
from collections import defaultdict
from functools import cached_property

from pytest_llmgen._python.context.symbols import Resolver, Symbol
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import is_decorated

_CLASS = re.compile(r"^class (\w+)(?:\[[^\]]*\])?\(([^)]*)\)", re.MULTILINE)
_ABSTRACT_NAME = re.compile(r"^_?(Base|Abstract)[A-Z]|(Base|Mixin)$")
_ABSTRACT_BODY = re.compile(r"abstract_* = True|raise NotImplementedError|^class .*\b(ABC|Protocol)")
_MAX_DESCENDANTS = 12


def is_abstract(node: ast.AST | None) -> bool:
    """By its own body, or by its name."""
    if not isinstance(node, ast.ClassDef):
        return False
    says_so = _ABSTRACT_BODY.search(ast.unparse(node))
    has_gaps = any(is_decorated(member, "abstractmethod") for member in node.body)
    return bool(says_so or has_gaps or _ABSTRACT_NAME.search(node.name))


class Family:
    def __init__(self, index: SourceIndex, resolver: Resolver) -> None:
        self._index, self._resolver = index, resolver

    @cached_property
    def _children(self) -> dict[str, list[tuple[str, str]]]:
        """Modules and names, by the name of a base. Found without parsing, so namesakes are mixed."""
        found = defaultdict(list)
        for module, path in self._index.modules.items():
            for name, bases in _CLASS.findall(self._index.text(path)):
                for base in set(re.findall(r"\w+", bases)):
                    found[base].append((module, name))
        return found

    def descendants(self, ancestor: Symbol) -> list[Symbol]:
        """Nearest first."""
        found = [ancestor]
        for parent in found:
            for module_name, name in self._children.get(parent.name, ()):
                module = self._resolver.module(module_name)
                child = self._resolver.lookup(module, name) if module else None
                if not child or len(found) > _MAX_DESCENDANTS or any(child.key == one.key for one in found):
                    continue
                if any(one.key == parent.key for one in self._resolver.lineage(child)):
                    found.append(child)
        return found[1:]

    def concrete(self, symbol: Symbol) -> list[Symbol]:
        """At most one; none where the class itself can be made."""
        if not symbol.module.is_own or not is_abstract(symbol.node):
            return []
        usable = [one for one in self.descendants(symbol) if not is_abstract(one.node)]
        return sorted(usable, key=lambda one: one.name.startswith("_"))[:1]

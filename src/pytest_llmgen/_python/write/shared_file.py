"""Lets authors' tests share a file, without a change to any of them.

A test fits where each of its names means the same as in the file, and where the same statements apply to
every test, such as an automatic fixture or `pytestmark`. One that does not fit needs another file.

In a file of the user's, those statements are the project's way to test the module, so they may apply to a
test that was proved without them. Nothing that we add there may affect the user's own tests.
"""

import ast
import itertools
from dataclasses import dataclass, field, replace

from pytest_llmgen._python.prove.authored import (
    ISOLATING_FIXTURE,
    AuthoredTest,
    Owner,
    affects_every_test,
    isolating_fixture,
    isolation_by,
    only_restores,
    renamed,
)
from pytest_llmgen._python.rescue.pruning import changed_names
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import Import, reads, walk
from pytest_llmgen._python.write.namespace import Namespace


@dataclass
class _Class:
    name: str
    methods: dict[str, str] = field(default_factory=dict)


class SharedFile:
    def __init__(
        self, existing: ast.Module, index: SourceIndex, package: str = "", is_the_users: bool = False
    ) -> None:
        self.namespace = Namespace(existing, index, package)
        self._is_the_users = is_the_users
        self._is_empty = not existing.body
        self._statements = set(map(ast.unparse, existing.body))
        self._ambient = _ambient(existing.body)
        self._isolation = set().union(*map(isolation_by, existing.body))
        self._new_isolation: set[str] = set()
        # Names that its tests take from outside: a conftest's fixtures, and built-ins.
        self._borrowed = _borrowed(existing)
        self._helpers: list[str] = []
        self._tests: list[str | Owner] = []
        self._classes: dict[Owner, _Class] = {}

    def takes_our_own(self, tree: ast.Module) -> bool:
        """And if so, keeps room for it. A test of ours was proved with nothing around it."""
        borrowed = _borrowed(tree)
        if (self._ambient and not self._is_the_users) or any(name in self.namespace for name in borrowed):
            return False
        self._is_empty = False
        self._borrowed |= borrowed
        return True

    def fits(self, test: AuthoredTest) -> bool:
        test = self._adapted(test)
        ambient = _ambient(_helpers_of(test))
        if self._is_the_users:
            if test.restores or not ambient <= self._ambient:
                return False
        elif not self._is_empty and ambient != self._ambient:
            return False
        meanings = self._meanings(test)
        borrowed = _borrowed(ast.parse(test.source))
        if not self._borrowed.isdisjoint(meanings) or any(name in self.namespace for name in borrowed):
            return False
        return all(self.namespace.allows(name, meaning) for name, meaning in meanings.items())

    def add(self, test: AuthoredTest) -> tuple[str, str]:
        """Returns the end of its node id, and its text."""
        test = self._adapted(test)
        helpers = _helpers_of(test)
        self._is_empty = False
        self._ambient |= _ambient(helpers)
        self._borrowed |= _borrowed(ast.parse(test.source))
        self._new_isolation |= set(test.isolation) - self._isolation
        for text, node in zip(test.all_helpers, helpers, strict=True):
            names = changed_names(node) - {"pytest"}
            is_there = text in self._helpers or ast.unparse(node) in self._statements
            if not all(name in self.namespace for name in names) or not (names or is_there):
                self._helpers.append(text)
        for line in test.all_imports:
            self.namespace.add_import(line)
        self.namespace.define(self._meanings(test))
        if test.owner is None:
            name = self.namespace.claim(_numbered(test.name, "_"))
            self._tests.append(renamed(test.pinned_text, test.name, name))
            return name, renamed(test.pinned_text, test.name, name)
        if test.owner not in self._classes:
            self._classes[test.owner] = _Class(self.namespace.claim(_numbered(test.owner.name, "")))
            self._tests.append(test.owner)
        owner = self._classes[test.owner]
        name = next(name for name in _numbered(test.name, "_") if name not in owner.methods)
        owner.methods[name] = renamed(test.pinned_text, test.name, name)
        return f"{owner.name}::{name}", owner.methods[name]

    def blocks(self) -> list[str]:
        """What is new to the file. Call it once."""
        blocks = list(self._helpers)
        if self._new_isolation:
            name = self.namespace.claim(_numbered(ISOLATING_FIXTURE, "_"))
            blocks.append(isolating_fixture(sorted(self._new_isolation), name))
        for test in self._tests:
            if isinstance(test, Owner):
                owner = self._classes[test]
                blocks.append(renamed(test.around(owner.methods.values()), test.name, owner.name))
            else:
                blocks.append(test)
        return blocks

    def _adapted(self, test: AuthoredTest) -> AuthoredTest:
        return replace(test, isolation=(), pins=(*test.isolation, *test.pins)) if self._is_the_users else test

    def _meanings(self, test: AuthoredTest) -> dict[str, str]:
        imports = ast.parse("\n".join(test.all_imports)).body
        return self.namespace.meanings_in([*imports, *_helpers_of(test)])


def _helpers_of(test: AuthoredTest) -> list[ast.stmt]:
    return [ast.parse(text).body[0] for text in test.all_helpers]


def _ambient(body: list[ast.stmt]) -> set[str]:
    found = filter(affects_every_test, body)
    return {ast.unparse(node) for node in found if not (isolation_by(node) or only_restores(node))}


def _borrowed(tree: ast.Module) -> set[str]:
    functions = [node for node in walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    takers = [node for node in functions if node.name.startswith("test") or node.decorator_list]
    fixtures = {parameter.arg for node in takers for parameter in node.args.args}
    own = {name for node in tree.body for name in changed_names(node)}
    return (fixtures | reads(*(node for node in tree.body if not isinstance(node, Import)))) - own


def _numbered(name: str, separator: str) -> "itertools.chain[str]":
    return itertools.chain([name], (f"{name}{separator}{number}" for number in itertools.count(2)))

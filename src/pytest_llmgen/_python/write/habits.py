"""How the project writes its own tests of a module, so that ours can look and live like them."""

import ast
from collections.abc import Iterable
from pathlib import Path

from pytest_llmgen._python.context.suite import SuiteReader
from pytest_llmgen._python.prove.steps import add_imports
from pytest_llmgen._python.rescue.classes import is_test
from pytest_llmgen._python.rescue.imports import single_imports
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import Import, bound_name, dotted, walk
from pytest_llmgen._python.write import files

UNITTEST, DJANGO = "import unittest", "from django.test import TestCase"
_FROM_UNITTEST = "from unittest import TestCase"


class Habits:
    def __init__(self, index: SourceIndex, suite: Suite) -> None:
        self._index, self._suite = index, suite
        self._reader = SuiteReader(index, suite)

    def own_file(self, module: str) -> Path | None:
        """The user's test file for a module. Among namesakes, only one that imports the module counts."""
        stem = module.rpartition(".")[2].strip("_")
        beside = (self._index.root / self._index.modules[module]).with_name("tests.py")
        named = [
            path
            for path in self._suite.test_files
            if (path.stem in (f"test_{stem}", f"{stem}_test") or path == beside) and self._is_the_users(path)
        ]
        namesakes = [name for name in self._index.modules if name.rpartition(".")[2].strip("_") == stem]
        if len(named) > 1 or len(namesakes) > 1:
            named = [path for path in named if path == beside or self._imports_from(path, module)]
        return min(named, key=lambda path: (path == beside, path), default=None)

    def test_case_import(self, function: Function) -> str | None:
        """How the nearest file imports the base of its tests. None where most are not of a `TestCase`."""
        body = self._nearest_body(function)
        classes = [node for node in body if isinstance(node, ast.ClassDef)]
        cases = {node.name for node in classes if any("TestCase" in dotted(base) for base in node.bases)}
        counts = {True: 0, False: sum(map(is_test, body))}
        for node in classes:
            is_a_case = node.name in cases or any(dotted(base) in cases for base in node.bases)
            counts[is_a_case] += sum(map(is_test, node.body))
        if counts[True] <= counts[False]:
            return None
        lines = {ast.unparse(single) for single in _imports(body)}
        return next((line for line in (DJANGO, _FROM_UNITTEST) if line in lines), UNITTEST)

    def import_alike(self, tree: ast.Module, cells: Iterable[ast.expr], function: Function) -> None:
        """A name comes from where the nearest file takes it, or as `cart.total` if that file imports `cart`.

        `cells` are those of the test's table, which may use its imports.
        """
        theirs = _imports(self._nearest_body(function))
        by_name = [node for node in theirs if self._home(node)]
        users = ast.Module([*map(ast.Expr, cells), *(n for n in tree.body if not isinstance(n, Import))], [])
        # A patch of the module's attribute would then reach what the test calls.
        taken = names_in(code := ast.unparse(users))
        modules = [node for node in theirs if bound_name(node.names[0]) not in taken and "patch" not in code]
        for ours in _imports(tree.body):
            name, home = ours.names[0].name, self._home(ours)
            if home is None or ours.names[0].asname:
                continue
            named = [node for node in by_name if self._offers(getattr(node, "module", ""), name, home)]
            whole = [node for node in modules if self._offers(_module_of(node), name, home)]
            if named:
                line = f"from {getattr(named[0], 'module', '')} import {name}"
            elif whole:
                line = ast.unparse(whole[0])
                _qualify(users, name, whole[0].names[0].asname or whole[0].names[0].name)
            else:
                continue
            _drop_import(tree, name)
            add_imports(tree, {line})

    def _offers(self, module: str, name: str, home: str) -> bool:
        """As a name of its own or of its package, and not one that it only happens to import."""
        return f"{home}.".startswith(f"{module}.") and self._index.origin(module, name) == (home, name)

    def _nearest_body(self, function: Function) -> list[ast.stmt]:
        near = [self.own_file(function.module), *self._reader.files_about(function), *self._suite.test_files]
        path = next((each for each in near if each and self._is_the_users(each)), None)
        return self._reader.scaffolding.module(path).tree.body if path else []

    def _is_the_users(self, path: Path) -> bool:
        text = self._reader.scaffolding.module(path).text
        return bool(text) and files.SIGNATURE not in text

    def _home(self, node: Import) -> str | None:
        """The project's module that defines what a single import names."""
        is_a_name = isinstance(node, ast.ImportFrom) and not node.level
        origin = self._index.origin(getattr(node, "module", ""), node.names[0].name) if is_a_name else None
        return origin[0] if origin else None

    def _imports_from(self, path: Path, module: str) -> bool:
        imports = _imports(self._reader.scaffolding.module(path).tree.body)
        return any(module in (self._home(node), _module_of(node)) for node in imports)


def _imports(body: list[ast.stmt]) -> list[Import]:
    """One name each."""
    return [single for node in body if isinstance(node, Import) for single in single_imports(node)]


def _module_of(node: Import) -> str:
    """The dotted name of what a single import names."""
    package = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return package + node.names[0].name


def _qualify(tree: ast.Module, name: str, module: str) -> None:
    for node in walk(tree):
        if isinstance(node, ast.Name) and node.id == name:
            node.id = f"{module}.{name}"  # in place, since it may be a whole cell. It prints the same.


def _drop_import(tree: ast.Module, name: str) -> None:
    for node in [each for each in tree.body if isinstance(each, ast.ImportFrom)]:
        node.names = [alias for alias in node.names if bound_name(alias) != name]
        if not node.names:
            tree.body.remove(node)

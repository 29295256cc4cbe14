"""One module's imports and helpers, shared by tests that were written apart."""

import ast
import itertools
from collections.abc import Iterable, Iterator

from pytest_llmgen._python.prove.case import TestDef, test_of
from pytest_llmgen._python.prove.steps import assigned_name
from pytest_llmgen._python.rescue.project import Project
from pytest_llmgen._python.rescue.pruning import changed_names, needs
from pytest_llmgen._python.source.imports import absolute
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import Import


class Namespace:
    def __init__(self, existing: ast.Module, index: SourceIndex, package: str = "") -> None:
        self._project, self._package = Project(index), package
        self._renamed: dict[str, str] = {}
        self.imports: list[str] = []
        """Those that the file does not have yet."""
        self.helpers: list[ast.stmt] = []
        """Likewise."""
        self._meanings = self.meanings_in(existing.body)

    def __contains__(self, name: str) -> bool:
        return name in self._meanings

    def meanings_in(self, body: list[ast.stmt]) -> dict[str, str]:
        """What each name stands for: where an import leads, or the statements that make it."""
        imported: dict[str, str] = {}
        made: dict[str, list[str]] = {}
        for node in body:
            if isinstance(node, Import):
                imported |= {name: meaning for name, meaning, _ in self._bindings(node)}
            else:
                for name in changed_names(node):
                    made.setdefault(name, []).append(ast.unparse(node))
        return {name: "\n".join(texts) for name, texts in made.items()} | imported

    def allows(self, name: str, meaning: str) -> bool:
        return self._meanings.get(name, meaning) == meaning

    def define(self, meanings: dict[str, str]) -> None:
        self._meanings |= meanings

    def add_import(self, line: str) -> None:
        """One that the file `allows`."""
        node = ast.parse(line).body[0]
        assert isinstance(node, Import)
        self._import(node, ast.Module([], []))

    def claim(self, names: Iterable[str]) -> str:
        """The first of these names that is free."""
        name = next(name for name in names if name not in self)
        self._meanings[name] = ""
        return name

    def admit(self, tree: ast.Module, cells: Iterable[ast.expr] = ()) -> None:
        """Note what is new to the file. Names that clash are moved into the test, or renamed.

        `cells` are those of the test's table, which may use its imports.
        """
        users = ast.Module([*map(ast.Expr, cells), *tree.body], [])
        for node in tree.body:
            if isinstance(node, Import):
                self._import(node, users)
        helpers = [node for node in tree.body[:-1] if not isinstance(node, Import)]
        test = test_of(tree)
        if self._clashes(helpers):
            movable = _movable(helpers, test)
            if not self._clashes(staying := [node for node in helpers if node not in movable]):
                test.body[:0], helpers = movable, staying
        new: list[ast.stmt] = []
        for node in helpers:
            names = sorted(changed_names(node))
            if _defines(node) and self._clashes([node]):
                free = (f"{names[0]}{'_' * names[0].islower()}{number}" for number in itertools.count(2))
                name = self._renamed.setdefault(ast.unparse(node), next(n for n in free if n not in self))
                _rename(tree, names[0], name)
                names = sorted(changed_names(node))
            is_new = not _defines(node) or names[0] not in self
            if _defines(node):
                self._meanings[names[0]] = ast.unparse(node)
            # A statement that alters a helper belongs with it, and is there already if the helper is.
            if is_new and (_defines(node) or not names or any(changed_names(n) & {*names} for n in new)):
                new.append(node)
        self.helpers += new

    def _clashes(self, helpers: list[ast.stmt]) -> bool:
        return any(
            self._meanings.get(name, text) != text
            for node in helpers
            if _defines(node) and (text := ast.unparse(node))
            for name in changed_names(node)
        )

    def _import(self, node: Import, tree: ast.Module) -> None:
        for name, meaning, line in self._bindings(node):
            if self._meanings.get(name, meaning) != meaning:
                *owners, last = meaning.split(".")
                alias = f"{owners[-1].strip('_')}_{last}" if owners else f"{last}_module"
                if owners and last[0].isupper() and not last.isupper():
                    alias = owners[-1].title().replace("_", "") + last
                _rename(tree, name, alias)
                name, line = alias, f"{line.partition(' as ')[0]} as {alias}"
            is_submodule = line.startswith("import ") and "." in line
            if line not in self.imports and (name not in self or is_submodule):
                self.imports.append(line)
            self._meanings[name] = meaning

    def _bindings(self, node: Import) -> Iterator[tuple[str, str, str]]:
        """Each name that it binds, what that stands for, and an import of that alone."""
        for alias in node.names:
            tail = alias.name + (f" as {alias.asname}" if alias.asname else "")
            if isinstance(node, ast.ImportFrom):
                module = absolute(node, self._package)
                home = self._project.origin(module, alias.name) if self._project.owns(module) else None
                meaning = home.dotted if home else f"{module}.{alias.name}"
                yield alias.asname or alias.name, meaning, f"from {module} import {tail}"
            else:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, alias.name if alias.asname else top, f"import {tail}"


def _defines(node: ast.stmt) -> bool:
    return isinstance(node, TestDef | ast.ClassDef) or assigned_name(node) is not None


def _movable(helpers: list[ast.stmt], test: TestDef) -> list[ast.stmt]:
    """Helpers can live in the test's body unless pytest or a decorator looks them up."""
    fixtures = {argument.arg for argument in test.args.args}
    outside = {
        n.id for decorator in test.decorator_list for n in ast.walk(decorator) if isinstance(n, ast.Name)
    }
    staying = [
        node for node in helpers if changed_names(node) & (fixtures | outside) or "fixture" in _head(node)
    ]
    for _ in helpers:
        needed = set().union(*map(needs, staying))
        staying += [node for node in helpers if node not in staying and changed_names(node) & needed]
    return [node for node in helpers if node not in staying]


def _head(node: ast.stmt) -> str:
    return " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))


def _rename(tree: ast.Module, old: str, new: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new
        elif isinstance(node, TestDef) and node in tree.body:
            for argument in node.args.args:
                argument.arg = new if argument.arg == old else argument.arg
    for node in tree.body[:-1]:
        if isinstance(node, TestDef | ast.ClassDef) and node.name == old:
            node.name = new

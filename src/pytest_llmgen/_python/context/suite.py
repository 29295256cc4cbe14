"""The project's own tests that come closest to a function."""

import ast
import os
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_llmgen._python.context.excerpt import Excerpt
from pytest_llmgen._python.context.routes import called_as, routes_to
from pytest_llmgen._python.context.scaffolding import Helper, Scaffolding, first_line
from pytest_llmgen._python.context.summaries import INDENT, clip, header
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import Definition, FunctionNode, scope_statements

_CALLERS_TRIED = 25
_FILES_PER_CALLER = 8
_TEST_CHARACTERS = 560
_DECORATOR_CHARACTERS = 200
_FILES_ABOUT = 3
# These show the habits of a large suite well enough.
_SAMPLED_FILES = 32
_POPULAR_IMPORTS = 20
_CACHED_FILES = 64
_OF_THE_STANDARD_LIBRARY = re.compile(r"\b(os|sys|re|json|shutil|tempfile|random|math)(\.\w+)+")


class ExistingTest(NamedTuple):
    path: Path
    name: str
    """`test_x` or `TestY.test_x`."""


class ShownTest(NamedTuple):
    versions: list[str]
    """With its class's set-up, and without."""
    fixtures: list[str]
    helpers: list[Helper]


class _Test(NamedTuple):
    name: str
    node: FunctionNode
    names: frozenset[str]


class SuiteReader:
    def __init__(self, index: SourceIndex, suite: Suite) -> None:
        self._index = index
        self._suite = suite
        self.scaffolding = Scaffolding(index, suite)
        self._module = self.scaffolding.module
        self._tests = lru_cache(_CACHED_FILES)(self._find_tests)

    @cached_property
    def _texts(self) -> dict[Path, str]:
        return {path: self.scaffolding.read(path) for path in sorted(self._suite.test_files)}

    @cached_property
    def _names(self) -> dict[Path, frozenset[str]]:
        return {path: names_in(text) for path, text in self._texts.items()}

    @cached_property
    def _passed(self) -> set[tuple[str, str]]:
        parts = (nodeid.partition("[")[0].split("::") for nodeid in self._suite.passed)
        return {(os.path.basename(file), ".".join(names)) for file, *names in parts}

    def _find_tests(self, path: Path) -> list[_Test]:
        module = self._module(path)
        return [
            _Test(name, node, _names_used("\n".join(module.lines[first_line(node) - 1 : node.end_lineno])))
            for name, node in _functions(module.tree.body)
            if any(
                node.name.startswith(one) or fnmatchcase(node.name, one)
                for one in self._suite.python_functions
            )
            and (not self._suite.passed or (path.name, name) in self._passed)
        ]

    def closest(self, function: Function, limit: int) -> list[ExistingTest]:
        found: dict[ExistingTest, None] = {}
        routes = routes_to(self._index, function) if self._suite.test_files else ()
        for route in islice(routes, _CALLERS_TRIED):
            if len(found) >= limit:
                break
            if route[0].kind != "nested":
                found.update(dict.fromkeys(self._using(route[0])))
        return list(found)[:limit]

    def _using(self, function: Function) -> list[ExistingTest]:
        module, top = self._index.public_import(function)
        name = top if called_as(function) == function.qualname.partition(".")[0] else called_as(function)
        # Names such as `parse` recur, so a file counts for more if it names the module and the class too.
        clues = {top, module.rpartition(".")[2], function.module.rpartition(".")[2]} - {name}
        files = [path for path, names in self._names.items() if name in names]
        agreement = {
            path: len(clues & {*self._names[path], path.stem.removeprefix("test_")}) for path in files
        }
        likely = sorted(
            (path for path in files if agreement[path] or not clues), key=lambda at: -agreement[at]
        )
        rightful = (path for path in likely if not self._means_another(path, top, function))
        ranked = [
            (-agreement[path], top not in test.names, len(test.names), path, test.name)
            for path in islice(rightful, _FILES_PER_CALLER)
            for test in self._tests(path)
            if name in test.names
        ]
        return [ExistingTest(path, test) for *_, path, test in sorted(ranked)]

    def _means_another(self, path: Path, name: str, function: Function) -> bool:
        node = self._module(path).bindings.get(name)
        if not isinstance(node, ast.ImportFrom):
            return False
        ours = (function.module, function.qualname.partition(".")[0])
        return self._index.origin(node.module or "", name) not in (None, ours)

    def nearest(self, function: Function, traces: Sequence[re.Pattern[str]]) -> ExistingTest | None:
        """One that spells out its URL or command, or else mentions it, or else tests its module."""
        for trace in traces:
            for path in (path for path, text in self._texts.items() if trace.search(text)):
                tests = [one for one in self._tests(path) if trace.search(ast.unparse(one.node))]
                if tests:
                    return ExistingTest(path, min(tests, key=lambda one: len(one.names)).name)
        if found := self.closest(function, 1):
            return found[0]
        words = names_in(ast.unparse(self._index.node(function))) | set(function.qualname.split("."))
        for path in self.files_about(function):
            if tests := self._tests(path):
                return ExistingTest(path, max(tests, key=lambda one: len(one.names & words)).name)
        return None

    def files_about(self, function: Function) -> list[Path]:
        """Those named after its module, then those that name it or its class."""
        stem = function.module.rpartition(".")[2].strip("_")
        top = self._index.public_import(function)[1]
        named = [path for path in self._names if path.stem in (f"test_{stem}", f"{stem}_test")]
        naming = [path for path, names in self._names.items() if top in names and path not in named]
        return [*named, *(path for path in naming if not self._means_another(path, top, function))][
            :_FILES_ABOUT
        ]

    def files_naming(self, name: str) -> list[Path]:
        return [path for path, names in self._names.items() if name in names][:_FILES_PER_CALLER]

    def imports_of(self, paths: Iterable[Path]) -> list[tuple[str, str]]:
        """The modules and names that these files import from the project, and from the tests' helpers."""
        found = []
        for path in paths:
            for node in self._module(path).tree.body:
                if isinstance(node, ast.ImportFrom) and (source := self.scaffolding.absolute(node, path)):
                    if source in self._index.modules or self.scaffolding.file_of(node, path):
                        found += [(source, one.name) for one in node.names if one.name != "*"]
        return found

    @cached_property
    def shared_helpers(self) -> list[tuple[str, str]]:
        """The functions and classes of the modules that tests import from each other's folders."""
        found = []
        for path in islice(self._texts, _SAMPLED_FILES):
            for node in self._module(path).tree.body:
                if not isinstance(node, ast.ImportFrom) or not (file := self.scaffolding.file_of(node, path)):
                    continue
                if file not in self._texts and (source := self.scaffolding.absolute(node, path)):
                    defined = (one for one in self._module(file).tree.body if isinstance(one, Definition))
                    found += [(source, one.name) for one in defined if not one.name.startswith("_")]
        return [name for name, _ in Counter(found).most_common(_POPULAR_IMPORTS)]

    @cached_property
    def popular_imports(self) -> list[tuple[str, str]]:
        """What the suite imports most."""
        counts = Counter(self.imports_of(islice(self._texts, _SAMPLED_FILES)))
        return [name for name, _ in counts.most_common(_POPULAR_IMPORTS)]

    def show_test(self, existing: ExistingTest, called: str) -> ShownTest:
        module = self._module(existing.path)
        test = next(one for one in self._tests(existing.path) if one.name == existing.name)
        body = test.node.body[ast.get_docstring(test.node) is not None :] or test.node.body
        span = range(body[0].lineno, (test.node.end_lineno or 0) + 1)
        # The first statement is kept too, because it mostly makes the object that the call needs.
        focus = [span[0], *islice((number for number in span if called in module.lines[number - 1]), 1)]
        marks = [f"@{clip(ast.unparse(one), _DECORATOR_CHARACTERS)}" for one in test.node.decorator_list]
        excerpt = Excerpt(module.lines, test.node, test.node.lineno, {}).render(focus, _TEST_CHARACTERS)
        versions = ["\n".join([*marks, excerpt])]
        owner = module.bindings.get(existing.name.partition(".")[0])
        if isinstance(owner, ast.ClassDef):
            alone = textwrap.indent(versions[0], INDENT)
            set_up = Helper(existing.path, owner.name, owner).versions()[0].removesuffix(f"\n{INDENT}...")
            versions = [f"{set_up}\n{alone}", f"{header(owner)}\n{alone}"]
        if mark := module.bindings.get("pytestmark"):
            versions = [f"{clip(ast.unparse(mark), _DECORATOR_CHARACTERS)}\n{code}" for code in versions]
        names = names_in(versions[0]) - {existing.name.partition(".")[0], "pytestmark"}
        whole = ["\n".join([*self._imports(existing.path, names_in(code)), code]) for code in versions]
        taken = [one.arg for one in test.node.args.args]
        return ShownTest(whole, taken, list(self.scaffolding.used_by(existing.path, names)))

    def _imports(self, path: Path, used: Collection[str]) -> Iterator[str]:
        """As a test in another folder would write them."""
        for node in self._module(path).tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                needed = [one for one in node.names if (one.asname or one.name.partition(".")[0]) in used]
                if not (names := ", ".join(map(ast.unparse, needed))):
                    continue
                if isinstance(node, ast.Import):
                    yield f"import {names}"
                elif source := self.scaffolding.absolute(node, path):
                    yield f"from {source} import {names}"


def _names_used(code: str) -> frozenset[str]:
    """`os.remove` is no use of the project's `remove`."""
    return names_in(_OF_THE_STANDARD_LIBRARY.sub("", code))


def _functions(block: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, FunctionNode]]:
    for node in scope_statements(block):
        if isinstance(node, FunctionNode):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}.")

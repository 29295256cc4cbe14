"""What the project's own tests can teach: its fixtures, and the tests that come closest to a function."""

import ast
import os
import re
import textwrap
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_llmgen._python.context.excerpt import Excerpt
from pytest_llmgen._python.context.routes import called_as, routes_to
from pytest_llmgen._python.context.summaries import clip, header, signature
from pytest_llmgen._python.context.symbols import Module, statements
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.index import FunctionNode, SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.source.records import Fixture, Function, Suite

_CALLERS_TRIED = 25
_FILES_PER_CALLER = 8
_TEST_CHARACTERS = 560
_DECORATOR_CHARACTERS = 200
_RESULT_CHARACTERS = 120
_CACHED_FILES = 64


class ExistingTest(NamedTuple):
    path: Path
    name: str
    """`test_x` or `TestY.test_x`."""


class _Test(NamedTuple):
    name: str
    node: FunctionNode
    names: frozenset[str]


class SuiteReader:
    def __init__(self, index: SourceIndex, suite: Suite) -> None:
        self._index = index
        self._suite = suite
        self._module = lru_cache(_CACHED_FILES)(self._parse)
        self._tests = lru_cache(_CACHED_FILES)(self._find_tests)

    @cached_property
    def _names(self) -> dict[Path, frozenset[str]]:
        return {path: names_in(self._read(path)) for path in sorted(self._suite.test_files)}

    @cached_property
    def _passed(self) -> set[tuple[str, str]]:
        parts = (nodeid.partition("[")[0].split("::") for nodeid in self._suite.passed)
        return {(os.path.basename(file), ".".join(names)) for file, *names in parts}

    def _parse(self, path: Path) -> Module:
        text = self._read(path)
        try:
            return Module(path.stem, text, parse(text))
        except Unreadable:  # pytest has already reported it
            return Module(path.stem, "", parse(""))

    def _find_tests(self, path: Path) -> list[_Test]:
        module = self._module(path)
        return [
            _Test(name, node, names_in("\n".join(module.lines[_start(node) - 1 : node.end_lineno])))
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

    def show_test(self, existing: ExistingTest, called: str) -> str:
        module = self._module(existing.path)
        test = next(one for one in self._tests(existing.path) if one.name == existing.name)
        body = test.node.body[ast.get_docstring(test.node) is not None :] or test.node.body
        span = range(body[0].lineno, (test.node.end_lineno or 0) + 1)
        # The first statement is kept too, because it mostly makes the object that the call needs.
        focus = [span[0], *islice((number for number in span if called in module.lines[number - 1]), 1)]
        marks = [f"@{clip(ast.unparse(one), _DECORATOR_CHARACTERS)}" for one in test.node.decorator_list]
        excerpt = Excerpt(module.lines, test.node, test.node.lineno, {}).render(focus, _TEST_CHARACTERS)
        code = "\n".join([*marks, excerpt])
        if owner := existing.name.rpartition(".")[0]:
            code = f"class {owner.rpartition('.')[2]}:\n{textwrap.indent(code, '    ')}"
        return "\n".join([*_imports(module, names_in(code)), code])

    def fixtures(self, words: Collection[str]) -> tuple[list[str], list[str]]:
        """Short forms of the fixtures that share a name with the function, and the others' names."""
        scored = sorted((-len(names.intersection(words)), name, code) for name, code, names in self._fixtures)
        return [code for score, _, code in scored if score], [name for score, name, _ in scored if not score]

    @cached_property
    def _fixtures(self) -> list[tuple[str, str, frozenset[str]]]:
        return [self._describe(fixture) for fixture in self._suite.fixtures]

    def _describe(self, fixture: Fixture) -> tuple[str, str, frozenset[str]]:
        module = self._module(fixture.path)
        for _, node in _functions(module.tree.body):
            if _start(node) <= fixture.line <= (node.end_lineno or 0):
                results = [
                    one for one in statements(node.body) if re.match(r"return |yield ", ast.unparse(one))
                ]
                code = signature(node)
                if results and not node.returns:
                    code = f"{header(node)}\n    {clip(ast.unparse(results[-1]), _RESULT_CHARACTERS)}"
                code = code.replace(f"def {node.name}(", f"def {fixture.name}(", 1)
                return fixture.name, code, names_in(ast.unparse(node)) | {fixture.name}
        return fixture.name, f"def {fixture.name}(): ...", frozenset({fixture.name})

    def _read(self, path: Path) -> str:
        file = self._index.root / path
        try:
            return "" if file in self._index.private else read_source(file)
        except Unreadable:
            return ""


def _start(node: FunctionNode) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _functions(block: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, FunctionNode]]:
    for node in statements(block):
        if isinstance(node, FunctionNode):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}.")


def _imports(module: Module, used: Collection[str]) -> Iterator[str]:
    """Relative ones are left out: they would not work in another folder."""
    for node in module.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            needed = [one for one in node.names if (one.asname or one.name.partition(".")[0]) in used]
            source = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            if needed:
                yield f"{source}import {', '.join(map(ast.unparse, needed))}"

"""What the project's tests are built with: fixtures, helpers and factories, and the data that they load."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from pytest_llmgen._python.context.documents import read_shared
from pytest_llmgen._python.context.summaries import INDENT, clip, header, signature
from pytest_llmgen._python.context.symbols import Module
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.source.records import Fixture, Suite
from pytest_llmgen._python.source.syntax import FunctionNode, assigned, scope_statements

_CACHED_FILES = 64
_WHOLE_CHARACTERS = 520
_RESULT_CHARACTERS = 120
_DATA_CHARACTERS = 480
_DATA_FILE = re.compile(r"[\w./-]+\.(sql|json|ya?ml|csv|toml)")
# Of pytest's and its plugins' many fixtures and marks, those that a test of an application cannot guess.
_PLUGIN_FIXTURES = (
    "client",
    "admin_client",
    "rf",
    "django_user_model",
    "settings",
    "mailoutbox",
    "mocker",
    "freezer",
    "time_machine",
    "httpx_mock",
    "respx_mock",
    "requests_mock",
    "fs",
    "faker",
    "aiohttp_client",
)
_DJANGO_FIXTURES = _PLUGIN_FIXTURES[:6]


class Helper(NamedTuple):
    """A definition among the tests."""

    path: Path
    name: str
    node: ast.stmt

    def versions(self) -> list[str]:
        """From the fullest to the shortest."""
        if isinstance(self.node, FunctionNode):
            return [*_if_short(_whole(self.node)), _outlined(self.node)]
        if not isinstance(self.node, ast.ClassDef):
            return [clip(ast.unparse(self.node), _RESULT_CHARACTERS * 2)]
        members = [one for one in self.node.body if isinstance(one, FunctionNode) or assigned(one)]
        members = [one for one in members if not getattr(one, "name", "").startswith("test")]
        versions = []
        for show in (_whole, _outlined):
            lines = (show(one) if isinstance(one, FunctionNode) else ast.unparse(one) for one in members)
            body = textwrap.indent("\n".join(lines) or "...", INDENT)
            versions.append(f"{header(self.node)}\n{body}")
        return [*_if_short(versions[0]), clip(versions[1], _WHOLE_CHARACTERS)]


class Scaffolding:
    def __init__(self, index: SourceIndex, suite: Suite) -> None:
        self._index, self._suite = index, suite
        self.module = lru_cache(_CACHED_FILES)(self._parse)

    def read(self, path: Path) -> str:
        file = self._index.root / path
        try:
            return "" if file in self._index.private else read_source(file)
        except Unreadable:
            return ""

    def _parse(self, path: Path) -> Module:
        text = self.read(path)
        try:
            return Module(path.stem, text, parse(text))
        except Unreadable:  # pytest has already reported it
            return Module(path.stem, "", parse(""))

    @cached_property
    def fixtures(self) -> dict[str, Helper]:
        """Those that a new test can take."""
        return {each.name: Helper(each.path, each.name, self._node(each)) for each in self._suite.fixtures}

    @cached_property
    def _fixture_words(self) -> dict[str, frozenset[str]]:
        return {name: names_in(ast.unparse(each.node)) | {name} for name, each in self.fixtures.items()}

    def _node(self, fixture: Fixture) -> ast.stmt:
        for node in ast.walk(self.module(fixture.path).tree):
            if isinstance(node, FunctionNode) and first_line(node) <= fixture.line <= (node.end_lineno or 0):
                return type(node)(**{**vars(node), "name": fixture.name, "decorator_list": []})
        return parse(f"def {fixture.name if fixture.name.isidentifier() else 'fixture'}(): ...").body[0]

    def fixtures_for(self, words: Collection[str], taken: Collection[str]) -> list[Helper]:
        """Those named in `taken`, those that share one of `words`, and what these take in their turn."""
        names = [name for name in dict.fromkeys(taken) if name in self.fixtures]
        scored = sorted((-len(own.intersection(words)), name) for name, own in self._fixture_words.items())
        names += [name for score, name in scored if score and name not in names]
        for name in names:
            node = self.fixtures[name].node
            parameters = [one.arg for one in node.args.args] if isinstance(node, FunctionNode) else []
            names += [one for one in parameters if one in self.fixtures and one not in names]
        return [self.fixtures[name] for name in names]

    def used_by(self, path: Path, names: Collection[str]) -> Iterator[Helper]:
        """The definitions that these names stand for in a file, if they are among the tests."""
        for name, node in self.module(path).bindings.items():
            if name not in names:
                continue
            if isinstance(node, ast.ImportFrom):
                source = self.file_of(node, path)
                original = next(one.name for one in node.names if (one.asname or one.name) == name)
                found = self.module(source).bindings.get(original) if source else None
                if source and found and not isinstance(found, ast.Import | ast.ImportFrom):
                    yield Helper(source, name, found)
            elif not isinstance(node, ast.Import):
                yield Helper(path, name, node)

    def file_of(self, node: ast.ImportFrom, importer: Path) -> Path | None:
        """The module of helpers that an import names. None for the source, and for a library."""
        root, parts = self._index.root, (node.module or "__init__").split(".")
        if node.module in self._index.modules and not node.level:
            return None
        around = (root / importer).parents
        folders = around[node.level - 1 : node.level] if node.level else [root, around[0]]
        files = (folder.joinpath(*parts).with_suffix(".py") for folder in folders)
        return next((file for file in files if file.is_file() and file.is_relative_to(root)), None)

    def absolute(self, node: ast.ImportFrom, importer: Path) -> str | None:
        """The module as a test in another folder would name it, if one can."""
        if not node.level:
            return node.module
        packages: list[str] = []
        for folder in (self._index.root / importer).parents[node.level - 1 :]:
            if not (folder / "__init__.py").exists():
                break
            packages.insert(0, folder.name)
        return ".".join([*packages, *filter(None, [node.module])]) if packages else None

    def data_of(self, helper: Helper) -> Iterator[str]:
        """The files that it loads, itself or through a variable of its module."""
        names = names_in(ast.unparse(helper.node))
        setting = (
            node
            for node in self.module(helper.path).tree.body
            if any(
                getattr(one, "id", "") in names for part in scope_statements([node]) for one in assigned(part)
            )
        )
        nodes = (node for top in (helper.node, *setting) for node in ast.walk(top))
        texts = (
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        )
        for name in dict.fromkeys(filter(_DATA_FILE.fullmatch, texts)):
            if content := read_shared(self._index, (self._index.root / helper.path).parent / name):
                yield f"# {name}: {clip(' '.join(content.split()), _DATA_CHARACTERS)}"

    def from_plugins(self, source: str) -> str:
        """A line on the installed plugins. pytest-django counts only for a module that uses Django."""
        suite = self._suite
        uses_django = "django_db" in suite.markers and re.search(r"\b(django|rest_framework)\b", source)
        ignored = _DJANGO_FIXTURES if "django_db" in suite.markers and not uses_django else ()
        names = [name for name in _PLUGIN_FIXTURES if name in suite.plugin_fixtures and name not in ignored]
        lines = [f"# from plugins: {', '.join(names)}"] if names else []
        if uses_django:
            lines.append("# a test that uses the database needs @pytest.mark.django_db")
        if suite.async_mark in ("asyncio", "anyio") and "async def" in source:
            lines.append(f"# an async test needs @pytest.mark.{suite.async_mark}")
        return "\n".join(lines)


def first_line(node: FunctionNode) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _if_short(code: str) -> list[str]:
    return [code] if len(code) <= _WHOLE_CHARACTERS else []


def _whole(node: FunctionNode) -> str:
    """Without its docstring."""
    body = node.body[ast.get_docstring(node) is not None :] or node.body
    return ast.unparse(type(node)(**{**vars(node), "body": body}))


def _outlined(node: FunctionNode) -> str:
    results = [one for one in scope_statements(node.body) if re.match(r"return |yield ", ast.unparse(one))]
    if not results or node.returns:
        return signature(node)
    return f"{header(node)}\n{INDENT}{clip(ast.unparse(results[-1]), _RESULT_CHARACTERS)}"

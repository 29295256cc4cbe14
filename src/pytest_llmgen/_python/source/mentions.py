"""Which names lead to some functions: their callers, the callers of those, and so on.

It goes by names alone, so it errs towards too many.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._python.source.syntax import start_line

REGISTERED = "<registered>"
"""Among the names where a function is handed to a framework, which may call it from any test."""

_INERT_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "setter", "getter", "deleter"}
    | {"cache", "lru_cache", "contextmanager", "asynccontextmanager", "wraps", "singledispatch"}
    | {"abstractmethod", "overload", "override", "final", "deprecated"}
)
_LAUNCHING_MODULES = ("subprocess", "runpy", "pexpect", "plumbum")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class _Statement(NamedTuple):
    binds: frozenset[str]
    mentions: frozenset[str]


class File:
    def __init__(self, text: str, *, is_source: bool) -> None:
        self.mentions = names_in(text)
        self._text = text
        self._is_source = is_source
        self._statements: list[_Statement] | None = None

    @property
    def statements(self) -> list[_Statement]:
        if self._statements is None:
            try:
                self._statements = list(self._read(parse(self._text).body, self._text.split("\n")))
            except Unreadable:
                self._statements = []
        return self._statements

    def _read(self, block: Iterable[ast.AST], lines: list[str], owner: str = "") -> Iterator[_Statement]:
        """`owner` is a class whose methods may be called without being named."""
        for node in block:
            if isinstance(node, ast.ClassDef) and self._is_source:
                head = " ".join(map(ast.unparse, [*node.bases, *node.keywords, *node.decorator_list]))
                yield _Statement(frozenset({node.name}), names_in(head))
                is_open = bool(node.bases) or "getattr" in self.mentions
                for member in node.body:
                    named = isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef)
                    hidden = is_open or not named or getattr(member, "name", "").endswith("__")
                    yield from self._read([member], lines, node.name if hidden else owner)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                first = start_line(node)
                mentions = names_in("\n".join(lines[first - 1 : node.end_lineno]))
                own = [] if node.name.endswith("__") and owner else [node.name]
                yield _Statement(frozenset([*own, owner, *self._known_as(node.decorator_list)]), mentions)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or ""
                for alias in node.names:
                    yield _Statement(frozenset({alias.asname or ""}), names_in(alias.name))
                    if module in _LAUNCHING_MODULES:
                        yield _Statement(frozenset({alias.asname or alias.name}), frozenset({module}))
            elif hasattr(node, "body") or hasattr(node, "cases"):
                if not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)):
                    children = (child for name in _BLOCKS for child in getattr(node, name, ()))
                    yield from self._read(children, lines, owner)
            elif "__all__" not in (mentions := names_in(ast.unparse(node))):
                yield _Statement(frozenset([owner, *self._bound_by(node)]), mentions)

    def _known_as(self, decorators: Sequence[ast.expr]) -> Iterator[str]:
        for decorator in decorators:
            call = decorator if isinstance(decorator, ast.Call) else None
            if self._is_source:
                if ast.unparse(call.func if call else decorator).rpartition(".")[2] not in _INERT_DECORATORS:
                    yield REGISTERED
            elif call:  # as in `@pytest.fixture(name="cart")`
                yield from (
                    n for k in call.keywords if k.arg == "name" for n in names_in(ast.unparse(k.value))
                )

    def _bound_by(self, node: ast.AST) -> Iterable[str]:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            return names_in(" ".join(map(ast.unparse, targets)))
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        return [REGISTERED] if is_call and self._is_source else []


def leading_to(names: Iterable[str], files: Sequence[File]) -> frozenset[str]:
    found = set(names)
    news = set(found)
    while news and REGISTERED not in found:
        news = {
            name
            for file in files
            if not news.isdisjoint(file.mentions)
            for statement in file.statements
            if not news.isdisjoint(statement.mentions)
            for name in statement.binds
            if name and name not in found
        }
        found |= news
    return frozenset(found)

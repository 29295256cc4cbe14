"""A candidate test: a small module with one test function, and the source of each of its checks."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeGuard

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._python.source.syntax import FunctionNode, called_name

TestDef = FunctionNode
Origin = Literal["docs", "model", "hints", "suite", "explored"]

# pytest's context managers that fail a test unless something happens inside them.
_EXPECTING = {"raises", "warns", "deprecated_call"}
_MARK = "llmgen_mark"


@dataclass(frozen=True)
class Mark:
    oracle: Oracle = Oracle.PREDICTED
    quote: str = ""
    """What the author wrote next to the check. It may quote the docs."""
    optional: bool = False
    """We added it, and it stays only if it kills a mutant that nothing else does."""


@dataclass(frozen=True)
class Case:
    source: str
    """Imports, then only the helpers that the test needs, then the test function, which is last."""
    marks: tuple[Mark, ...]
    """One for each of `checks(test)`."""
    origin: Origin
    named: bool = False
    """The test's name was written for exactly this body, so it may be kept."""

    @classmethod
    def of(cls, tree: ast.Module, origin: Origin, *, named: bool = False) -> "Case":
        marks = tuple(mark_of(check) for check in checks(test_of(tree)))
        return cls(ast.unparse(ast.fix_missing_locations(tree)) + "\n", marks, origin, named)

    def tree(self) -> ast.Module:
        """A fresh tree whose checks carry their marks, through edits and `copy.deepcopy`."""
        tree = ast.parse(self.source)
        for check, mark in zip(checks(test_of(tree)), self.marks, strict=True):
            set_mark(check, mark)
        return tree

    def edited(self, tree: ast.Module) -> "Case":
        return replace(Case.of(tree, self.origin), named=self.named)

    @property
    def key(self) -> str:
        """The same for cases that differ only in the test's name."""
        tree = ast.parse(self.source)
        test_of(tree).name = "test"
        return hashlib.sha256(ast.unparse(tree).encode(errors="replace")).hexdigest()[:12]


def test_of(tree: ast.Module) -> TestDef:
    test = tree.body[-1]
    assert isinstance(test, TestDef)
    return test


test_of.__test__ = False  # type: ignore[attr-defined]


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement below `node`, in source order."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr):
            yield from statements(child)


def checks(test: TestDef) -> list[ast.stmt]:
    return [statement for statement in statements(test) if is_check(statement)]


def is_check(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assert) or is_expectation(statement) or is_assert_call(statement)


def is_expectation(statement: ast.stmt) -> TypeGuard[ast.With]:
    """`with pytest.raises(...)` and its kin."""
    return isinstance(statement, ast.With) and any(
        isinstance(call := item.context_expr, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and call.func.attr in _EXPECTING
        and ast.unparse(call.func.value) == "pytest"
        for item in statement.items
    )


def is_assert_call(statement: ast.stmt) -> bool:
    """Such as `mock.assert_called_once()` or `assert_allclose(a, b)`."""
    return (
        isinstance(statement, ast.Expr)
        and isinstance(statement.value, ast.Call)
        and called_name(statement.value).startswith("assert_")
    )


def mark_of(check: ast.stmt) -> Mark:
    mark: Mark = getattr(check, _MARK, Mark())
    return mark


def set_mark(check: ast.stmt, mark: Mark) -> None:
    setattr(check, _MARK, mark)

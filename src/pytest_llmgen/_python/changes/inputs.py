"""An input: a short test without checks, taken apart into its shape and its literal values.

A thousand inputs have a handful of shapes, and only a shape has to be compiled and collected.
"""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_llmgen._python.prove.case import test_of
from pytest_llmgen._python.prove.steps import is_block, is_literal, steps, subject_of, substitute
from pytest_llmgen._python.rescue.vet import private_name
from pytest_llmgen._python.source.syntax import called_name, expression

SLOT = "llmgen_slot"
"""A shape calls this with a number, where that value belongs."""

_SLOT_CALL = re.compile(rf"{SLOT}\((\d+)\)")
# What these are given names things; it is no input.
_NAMING_CALLS = {"patch", "object", "setattr", "delattr", "getattr", "setenv", "delenv", "chdir", "open"}


@dataclass(frozen=True)
class Input:
    shape: str
    values: tuple[str, ...]
    """As code, since the two versions have no object in common."""
    is_trusted: bool = field(default=False, compare=False)
    """Its types are those that someone wrote in a call, or that the hints allow."""
    is_written: bool = field(default=False, compare=False)
    """Someone wrote this very call."""

    @classmethod
    def of(cls, tree: ast.Module, *, is_trusted: bool = False, is_written: bool = False) -> "Input":
        """`tree` is used up."""
        test = test_of(tree)
        test.name = "test"
        values: list[str] = []
        imported = {each.asname or each.name for node in tree.body for each in getattr(node, "names", ())}
        for step in steps(test):
            subject = None if is_block(step) else subject_of(step)
            for slot in list(_slots(subject, imported)) if subject else ():
                substitute(step, slot, expression(f"{SLOT}({len(values)})"))
                values.append(ast.unparse(slot))
        return cls(ast.unparse(ast.fix_missing_locations(tree)), tuple(values), is_trusted, is_written)

    def tree(self) -> ast.Module:
        return ast.parse(_SLOT_CALL.sub(lambda slot: f"({self.values[int(slot[1])]})", self.shape))

    def with_value(self, number: int, code: str, *, is_trusted: bool) -> "Input":
        return Input(self.shape, (*self.values[:number], code, *self.values[number + 1 :]), is_trusted)

    @property
    def is_private(self) -> bool:
        return _is_private(self.shape)

    @property
    def fixtures(self) -> set[str]:
        return {each.arg for each in test_of(ast.parse(self.shape)).args.args}

    @property
    def size(self) -> tuple[int, int, tuple[str, ...], str]:
        """Less is easier to read. No two inputs have the same."""
        body = _SLOT_CALL.sub("", self.shape.rpartition("def test(")[2])
        return body.count("\n"), len(body) + sum(map(len, self.values)), self.values, self.shape


@functools.lru_cache(1024)
def _is_private(shape: str) -> bool:
    return private_name(ast.parse(shape)) is not None


def _slots(node: ast.AST, imported: set[str]) -> Iterator[ast.expr]:
    """Literals, and dotted names that may turn out to be members of an enum."""
    match node:
        case ast.Lambda() | ast.JoinedStr() | ast.comprehension():
            return
        case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in imported and name.isupper():
            yield node
            return
        case ast.expr() if is_literal(node):
            yield node
            return
        case ast.Call() if called_name(node) in _NAMING_CALLS:
            return
    for child in ast.iter_child_nodes(node):
        yield from _slots(child, imported)

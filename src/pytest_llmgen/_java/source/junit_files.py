"""Test files as `llmgen prove` names their tests: `PATH::adds`, or `PATH::WhenEmpty.totalIsZero`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import describe, read


@dataclass(frozen=True)
class JUnitFile:
    path: Path

    @cached_property
    def source(self) -> str:
        return read(self.path)

    @cached_property
    def root(self) -> Node:
        return syntax.parse(self.source)

    @cached_property
    def class_name(self) -> str:
        return f"{describe('', self.source).package}.{self.path.stem}".lstrip(".")

    @property
    def source_name(self) -> str:
        """As its classes name it."""
        return f"{self.class_name.replace('.', '/')}.java"

    def name_of(self, selector: str) -> str | None:
        """None for a test of another file, as a suite lists them."""
        owner, _, method = selector.partition("#")
        top, *groups = owner.split("$")
        return ".".join([*groups, method]) if top == self.class_name else None

    def method(self, name: str) -> Node | None:
        """None where it is inherited. A static namesake gives a test its arguments."""
        found = (node for each, node in _methods(self.root) if each == name)
        return next((node for node in found if "static" not in syntax.modifiers(node)), None)

    def line(self, name: str) -> int:
        node = self.method(name) or next(syntax.descendants(self.root, *syntax.TYPES), self.root)
        return node.start_point.row + 1


def methods_in(source: str) -> dict[str, str] | None:
    """The code of each, without its comments and layout. Overloads count as one. None for a syntax error."""
    if (root := syntax.parse(source)).has_error:
        return None
    found: dict[str, str] = defaultdict(str)
    for name, node in _methods(root):
        found[name] += syntax.tokens(node)
    return dict(found)


def _methods(root: Node) -> Iterator[tuple[str, Node]]:
    def inside(holder: Node, prefix: str) -> Iterator[tuple[str, Node]]:
        for member in syntax.members(holder):
            name = prefix + syntax.field(member, "name")
            if member.type == "method_declaration":
                yield name, member
            elif member.type in syntax.TYPES:
                yield from inside(member, f"{name}.")

    for node in syntax.parts(root):
        if node.type in syntax.TYPES:
            yield from inside(node, "")

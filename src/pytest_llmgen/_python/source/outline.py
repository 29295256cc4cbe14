"""One pass over a file's statements with tree-sitter: its functions, imports and exports."""

import re
import unicodedata
from array import array
from dataclasses import dataclass, field
from typing import NamedTuple

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from pytest_llmgen._python.source.fingerprint import fingerprint

MAX_NESTING = 60
"""Of blocks. Python itself stops at 100, and at 20 for loops."""

_PYTHON = Language(tree_sitter_python.language())
_COMPOUND = frozenset(
    {"if_statement", "for_statement", "while_statement", "try_statement", "with_statement", "match_statement"}
    | {"elif_clause", "else_clause", "except_clause", "except_group_clause", "finally_clause", "case_clause"}
)
_NOT_RUN = frozenset({"else_clause", "finally_clause", "global_statement", "nonlocal_statement"})
_DEFINITIONS = frozenset({"function_definition", "class_definition", "decorated_definition"})
_IMPORTS = frozenset({"import_statement", "import_from_statement"})
_EXTRAS = frozenset({"comment", "line_continuation"})
_QUOTED_NAME = re.compile(r"""["'](\w+)["']""")
_EMPTY_STATEMENT = re.compile(
    rb"(?:pass|\.\.\.|return(?: None)?|return NotImplemented)$|raise NotImplemented"
)


class TooDeep(Exception):
    """Blocks are nested beyond `MAX_NESTING`."""


class Scope(NamedTuple):
    name: str
    bases: str | None
    """The source of a class's bases; None for a function."""
    decorated: bool


class Import(NamedTuple):
    """A module-level `from module import name as alias`."""

    module: str
    """With its leading dots."""
    name: str
    alias: str | None


@dataclass(slots=True)
class Definition:
    name: str
    scopes: tuple[Scope, ...]
    decorators: tuple[str, ...]
    """Dotted names, without arguments."""
    is_async: bool
    first_line: int
    body_line: int = 0
    last_line: int = 0
    is_empty: bool = False
    fingerprint: str = ""


@dataclass
class Outline:
    definitions: list[Definition] = field(default_factory=list)
    top_level: set[str] = field(default_factory=set)
    """The names of its functions and classes."""
    imports: list[Import] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)
    """The top-level names that it imports, anywhere."""
    exported: set[str] | None = None
    """Its `__all__`."""
    statement_lines: "array[int]" = field(default_factory=lambda: array("I"))
    statement_depths: bytearray = field(default_factory=bytearray)
    has_error: bool = False


def outline(code: bytes) -> Outline:
    root = Parser(_PYTHON).parse(code).root_node
    reader = _Reader(code)
    reader.outline.has_error = root.has_error
    reader.block(root.named_children, (), 0)
    return reader.outline


class _Reader:
    def __init__(self, code: bytes) -> None:
        self.outline = Outline()
        self._code = code
        # Docstrings, and the parentheses that formatters add to wrap a line, are blanked here.
        self._bare = bytearray(code)
        self._shape = bytearray()
        self._last: Node | None = None

    def block(self, statements: list[Node], scopes: tuple[Scope, ...], depth: int) -> None:
        if depth > MAX_NESTING:
            raise TooDeep
        for node in statements:
            kind = node.type
            if kind in _EXTRAS:
                continue
            self._last = node
            self._shape.append(depth)
            if kind not in _NOT_RUN:
                self.outline.statement_lines.append(node.start_point[0] + 1)
                self.outline.statement_depths.append(depth)
            if kind in _COMPOUND:
                self._compound(node, scopes, depth)
            elif kind in _DEFINITIONS:
                self._definition(node, scopes, depth)
            elif kind in _IMPORTS:
                self._import(node, at_top=not scopes)
            elif not scopes:
                self._exports(node)
            elif self._code[node.end_byte - 1] == ord(")"):
                self._unwrap_last(node)

    def _compound(self, node: Node, scopes: tuple[Scope, ...], depth: int) -> None:
        for child in node.named_children:
            kind = child.type
            if kind == "block":
                self.block(child.named_children, scopes, depth + 1)
            elif kind in _COMPOUND:
                self.block([child], scopes, depth)
            elif kind == "parenthesized_expression":
                self._unwrap(child)

    def _unwrap_last(self, statement: Node) -> None:
        node = statement.named_child(0) if statement.named_child_count else None
        if node is not None and node.type in ("assignment", "augmented_assignment"):
            node = node.child_by_field_name("right")
        if node is not None and node.type == "parenthesized_expression":
            self._unwrap(node)

    def _unwrap(self, node: Node) -> None:
        self._bare[node.start_byte] = self._bare[node.end_byte - 1] = ord(" ")

    def _definition(self, whole: Node, scopes: tuple[Scope, ...], depth: int) -> None:
        node = whole.child_by_field_name("definition") or whole
        body = node.child_by_field_name("body")
        statements = [child for child in body.named_children if child.type not in _EXTRAS] if body else []
        if not statements:
            return
        name = self._name(node.child_by_field_name("name"))
        decorators: tuple[str, ...] = ()
        if node is not whole:
            marks = [self._text(child) for child in whole.named_children if child.type == "decorator"]
            decorators = tuple(re.split(r"[(#]", mark[1:], maxsplit=1)[0].strip() for mark in marks)
        if not scopes:
            self.outline.top_level.add(name)
        self._last = first = statements[0]
        docstring = self._take_docstring(statements)
        if node.type == "class_definition":
            bases = self._text(node.child_by_field_name("superclasses"))
            self.block(statements, (*scopes, Scope(name, bases, bool(decorators))), depth + 1)
            return
        is_async = self._code.startswith(b"async", node.start_byte)
        definition = Definition(name, scopes, decorators, is_async, whole.start_point[0] + 1)
        self.outline.definitions.append(definition)
        shape_start = len(self._shape)
        self.block(statements, (*scopes, Scope(name, None, bool(decorators))), depth + 1)
        definition.body_line = first.start_point[0] + 1
        definition.last_line = self._last.end_point[0] + 1
        definition.is_empty = len(statements) <= 1 and all(
            _EMPTY_STATEMENT.match(self._code, only.start_byte, only.end_byte) for only in statements
        )
        shape = bytes([level - depth for level in self._shape[shape_start:]])
        code = bytes(self._bare[whole.start_byte : self._last.end_byte])
        definition.fingerprint = fingerprint(code, shape, docstring)

    def _take_docstring(self, statements: list[Node]) -> bytes:
        first = statements[0]
        if first.type != "expression_statement" or first.children[0].type != "string":
            return b""
        del statements[0]
        self._bare[first.start_byte : first.end_byte] = b" " * (first.end_byte - first.start_byte)
        return self._code[first.start_byte : first.end_byte]

    def _import(self, node: Node, *, at_top: bool) -> None:
        module = self._text(node.child_by_field_name("module_name"))
        if module and not module.startswith("."):
            self.outline.packages.add(module.partition(".")[0])
        if module and not at_top:
            return
        for child in node.children_by_field_name("name"):
            name = self._name(child.child_by_field_name("name") or child)
            if module:
                alias = self._name(child.child_by_field_name("alias"))
                self.outline.imports.append(Import(module, name, alias or None))
            else:
                self.outline.packages.add(name.partition(".")[0])
        if self._code[node.end_byte - 1] == ord("*"):
            self.outline.imports.append(Import(module, "*", None))

    def _exports(self, node: Node) -> None:
        if self._code.startswith(b"__all__", node.start_byte) and (
            names := _QUOTED_NAME.findall(self._text(node))
        ):
            self.outline.exported = {*(self.outline.exported or ()), *names}

    def _text(self, node: Node | None) -> str:
        return self._code[node.start_byte : node.end_byte].decode() if node else ""

    def _name(self, node: Node | None) -> str:
        return unicodedata.normalize("NFKC", self._text(node))  # as Python does with identifiers

"""Cuts a reply into its tests as they stand, each with the statements that it needs.

Only the imports may change: unused ones go, and missing or misplaced ones are supplied. A test that cannot be
had in this way is left to the mender.
"""

import ast
import builtins
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.prove.authored import AuthoredTest, Owner, affects_every_test
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.rescue.classes import is_test
from pytest_llmgen._python.rescue.extract import Text, text_of_statement
from pytest_llmgen._python.rescue.imports import Importer, single_imports
from pytest_llmgen._python.rescue.limits import MAX_HELPERS, Unfit
from pytest_llmgen._python.rescue.pruning import changed_names
from pytest_llmgen._python.source.syntax import (
    Definition,
    Import,
    bindings,
    bound_name,
    fixture_decorator,
    forward_references,
    keyword,
    reads,
    text_of,
    walk,
)

_ALWAYS_DEFINED = {*vars(builtins), "__file__", "__class__", "__builtins__"}


@dataclass(frozen=True)
class Place:
    """Of a test in a reply."""

    block: int
    statement: int
    member: int | None = None


@dataclass
class _Needs:
    helpers: list[ast.stmt] = field(default_factory=list)
    imports: dict[str, None] = field(default_factory=dict)
    resolved: set[str] = field(default_factory=set)


def places_of_tests(blocks: Sequence[list[ast.stmt]]) -> Iterator[Place]:
    for number, block in enumerate(blocks):
        for position, node in enumerate(block):
            if is_test(node):
                yield Place(number, position)
            elif isinstance(node, ast.ClassDef):
                yield from (Place(number, position, at) for at, each in enumerate(node.body) if is_test(each))


def without(blocks: Sequence[list[ast.stmt]], places: Sequence[Place]) -> list[list[ast.stmt]]:
    """Changes the blocks' classes. One that loses all its tests stays, since it may be a base."""
    gone = {_test_at(blocks, place) for place in places}
    for place in places:
        if isinstance(owner := blocks[place.block][place.statement], ast.ClassDef):
            owner.body = [ast.Pass() if member in gone else member for member in owner.body]
    return [[node for node in block if node not in gone] for block in blocks]


class Slicer:
    def __init__(self, blocks: Sequence[list[ast.stmt]], importer: Importer) -> None:
        self._blocks, self._importer = blocks, importer
        self._order = {node: at for at, node in enumerate(node for block in blocks for node in block)}
        # For each block: the statements that bind or alter each name.
        self._changers = [_changers_in(block) for block in blocks]

    def slice(self, place: Place, position: int) -> AuthoredTest:
        """Raises Unfit."""
        top, test = self._blocks[place.block][place.statement], _test_at(self._blocks, place)
        owner = _owner(top) if isinstance(top, ast.ClassDef) else None
        text = _whole(test).lines
        needs = _Needs()
        for node in self._ambient(place):
            self._include(node, place, needs)
        self._supply(ast.parse(owner.around([text]) if owner else text).body[0], place, needs)
        helpers = sorted((node for node in needs.helpers if node is not top), key=self._order.__getitem__)
        imports = sorted(needs.imports, key=lambda line: "__future__" not in line)
        return AuthoredTest(
            test.name, text, owner, tuple(map(_helper_text, helpers)), tuple(imports), position
        )

    def _ambient(self, place: Place) -> Iterator[ast.stmt]:
        """What applies to the test without being named. A block with no test of its own is a preamble."""
        for number, block in enumerate(self._blocks[: place.block + 1]):
            if number == place.block or not any(places_of_tests([block])):
                for node in block:
                    if affects_every_test(node) or getattr(node, "module", None) == "__future__":
                        yield node

    def _include(self, node: ast.stmt, place: Place, needs: _Needs) -> None:
        if isinstance(node, Import):
            needs.imports[ast.unparse(node)] = None
        elif node not in needs.helpers and node is not self._blocks[place.block][place.statement]:
            if len(needs.helpers) > MAX_HELPERS or is_test(node):
                raise Unfit(Rejection.UNMERGEABLE, "it needs another test, or too many helpers")
            needs.helpers.append(node)
            self._supply(ast.parse(_helper_text(node)).body[0], place, needs)

    def _supply(self, user: ast.stmt, place: Place, needs: _Needs) -> None:
        for name in sorted(reads(user) | forward_references(user)):
            if name in needs.resolved:
                continue
            needs.resolved.add(name)
            found = self._definition(name, place)
            for node in found:
                if isinstance(node, Import):
                    needs.imports[ast.unparse(self._importer.as_written(node))] = None
                else:
                    self._include(node, place, needs)
            if not found and name in reads(user) and name not in _ALWAYS_DEFINED:
                needs.imports[ast.unparse(self._missing_import(name, user))] = None
        for name in sorted(_possible_fixtures(user)):
            for node in filter(fixture_decorator, self._definition(name, place)):
                self._include(node, place, needs)
        for part in walk(user):
            for single in single_imports(part) if isinstance(part, Import) else ():
                self._importer.corrected(single)  # only to refuse a package that the project lacks

    def _definition(self, name: str, place: Place) -> list[ast.stmt]:
        """From the test's own block, or else from the nearest one before it."""
        for number in range(place.block, -1, -1):
            nodes = self._changers[number].get(name, [])
            if imports := [node for node in nodes if isinstance(node, Import)]:
                return imports if isinstance(imports[-1], ast.Import) else imports[-1:]  # type: ignore[return-value]
            if len(nodes) > 1 and all(isinstance(node, Definition) for node in nodes):
                # Files that were pasted one after the other: the test means the latest one before it.
                here = self._order[self._blocks[place.block][place.statement]]
                redefined = [node for node in nodes if getattr(node, "name", "") == name]
                earlier = [node for node in redefined if self._order[node] < here]
                if len(redefined) > 1:
                    return earlier[-1:] or redefined[:1]
            if any(name in bindings(node) or fixture_decorator(node) for node in nodes):
                return nodes
        return []

    def _missing_import(self, name: str, user: ast.stmt) -> Import:
        imports = (node for block in self._blocks for node in block if isinstance(node, ast.ImportFrom))
        stars = [node.module or "" for node in imports if node.names[0].name == "*"]
        if supplied := self._importer.supply(name, stars, user):
            return supplied
        raise Unfit(Rejection.FAILED, f"`{name}` is not defined")


def _changers_in(block: list[ast.stmt]) -> dict[str, list[ast.stmt]]:
    changers: dict[str, list[ast.stmt]] = {}
    for node in block:
        if isinstance(node, Import):
            for single in single_imports(node):
                changers.setdefault(bound_name(single.names[0]), []).append(single)
        elif not (isinstance(node, ast.If) and "__name__" in reads(node.test)):
            for name in changed_names(node) | _also_known_as(node):
                changers.setdefault(name, []).append(node)
    return changers


def _also_known_as(node: ast.stmt) -> set[str]:
    """A fixture's other name; or the objects that a definition is registered with, as by `@app.route`."""
    if decorator := fixture_decorator(node):
        return {text_of(keyword(decorator, "name")) or ""}
    if not isinstance(node, Definition) or is_test(node):
        return set()
    attributes = (part for part in walk(*node.decorator_list) if isinstance(part, ast.Attribute))
    return {part.value.id for part in attributes if isinstance(part.value, ast.Name)}


def _possible_fixtures(user: ast.stmt) -> set[str]:
    """Parameters, and the strings that `usefixtures` or `getfixturevalue` may be given."""
    parts = walk(user)
    return {part.arg for part in parts if isinstance(part, ast.arg)} | {
        text_of(part) or "" for part in parts
    } - {""}


def _test_at(blocks: Sequence[list[ast.stmt]], place: Place) -> TestDef:
    node = blocks[place.block][place.statement]
    if isinstance(node, ast.ClassDef) and place.member is not None:
        node = node.body[place.member]
    assert isinstance(node, TestDef)
    return node


def _owner(node: ast.ClassDef) -> Owner:
    others = [member for member in node.body if not is_test(member) and not isinstance(member, ast.Pass)]
    members = tuple(_whole(member).lines for member in others)
    first = _whole(node.body[0]).lines
    return Owner(node.name, _whole(node).header, members, first[: len(first) - len(first.lstrip())])


def _helper_text(node: ast.stmt) -> str:
    """A base class comes without its own tests."""
    if isinstance(node, ast.ClassDef) and any(map(is_test, node.body)):
        owner = _owner(node)
        return owner.around([] if owner.members else [f"{owner.indent}pass"])
    return textwrap.dedent(_whole(node).lines) if node.col_offset else _whole(node).lines


def _whole(node: ast.stmt) -> Text:
    if (text := text_of_statement(node)) is None:
        raise Unfit(Rejection.FAILED, "it is cut off")
    return text

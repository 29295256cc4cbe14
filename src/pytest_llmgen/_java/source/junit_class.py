"""A class of JUnit tests, as text from which single tests can be taken, and to which they can be added.

A test owns what it uses: the fields and helpers that it names, and all the set-up around it. Each edit
leaves every other character as it was, so that it serves for a model's reply as for a file of the user's.
"""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from tree_sitter import Node

from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.syntax import field, modifiers

TEST_MARKS = {"@Test", "@ParameterizedTest", "@RepeatedTest", "@TestFactory", "@TestTemplate"}
# These do nothing to a test that does not name what they stand on.
_IDLE_MARKS = {"@DisplayName", "@SuppressWarnings", "@TempDir", "@Nullable", "@Override", "@SafeVarargs"}
_INDENT = "    "


class Role(Enum):
    TEST = auto()
    GROUP = auto()
    """A nested class with tests in it."""
    SET_UP = auto()
    """It acts on every test of its class, as `@BeforeEach`, `@Mock`, `@Parameters` or an initialiser does."""
    SUPPORT = auto()
    """A field, method or type that matters only to those who name it."""


@dataclass(frozen=True)
class Member:
    node: Node
    role: Role
    names: tuple[str, ...]
    groups: tuple[str, ...]
    """The nested classes around it."""
    start: int
    end: int
    """In bytes, with its comments."""
    text: str
    """With its comments, and without its indentation."""

    @property
    def name(self) -> str:
        """As in `WhenEmpty.totalIsZero`."""
        return ".".join([*self.groups, *self.names[:1]])

    @property
    def is_field(self) -> bool:
        return self.node.type == "field_declaration"


Edit = tuple[int, int, str]
"""From, to, and the new text."""


class JUnitClass:
    def __init__(self, source: str) -> None:
        """`source` has a class at its top level. Of several, the first with a test counts."""
        self.source, self._content = source, source.encode()
        classes = [node for node in syntax.parts(syntax.parse(source)) if node.type == "class_declaration"]
        self.node = next(filter(has_tests, classes), classes[0])
        self.name = field(self.node, "name")
        self.members = list(self._walk(self.node, ()))
        """Those of its groups too."""
        self.tests = {member.name: member for member in self.members if member.role is Role.TEST}

    @property
    def set_up(self) -> list[str]:
        """Equal for classes in which a test runs alike."""
        return self._set_up(self.node, ())

    def named(self, name: str) -> "JUnitClass":
        renamed = syntax.renamed(self.source, {self.name: name})
        return JUnitClass(syntax.renamed(renamed, {self.name: name}, calls=True))

    def only(self, test: Member) -> "JUnitClass":
        """With this test, and with what it uses."""
        rest = self._without_tests([each for each in self.members if each.role is Role.TEST and each != test])
        return rest._without(rest._unused())

    def without(self, names: Collection[str]) -> "JUnitClass":
        """Without these tests, and without what only they used."""
        spare = {member.name for member in self._unused()}
        rest = self._without_tests([test for name, test in self.tests.items() if name in names])
        return rest._without([member for member in rest._unused() if member.name not in spare])

    def with_test(self, other: "JUnitClass") -> tuple["JUnitClass", str] | None:
        """Adds the one test of `other`, and gives its name here. None where it would mean something else."""
        (test,) = other.tests.values()
        name = test.name
        edits: list[Edit] = []
        mine, theirs = self.node, other.node
        for depth in range(len(test.groups) + 1):
            groups = test.groups[:depth]
            if self._set_up(mine, groups) != other._set_up(theirs, groups):
                return None
            present, wanted = self._in(groups), other._in(groups)
            taken = {each for member in present for each in member.names}
            shared_group = None
            for member in wanted:
                namesakes = _namesakes(member, present)
                if member.role is Role.SET_UP:
                    continue
                if not namesakes:
                    edits.append(self._insertion(mine, present, member, member.text))
                elif member.role is Role.SUPPORT:
                    if _tokens(namesakes) != _tokens(_namesakes(member, wanted)):
                        return None
                elif member.role is Role.GROUP and namesakes[0].role is Role.GROUP:
                    shared_group = (namesakes[0].node, member.node)
                elif member.role is Role.TEST and len(_namesakes(member, wanted)) == 1:
                    # With a namesake of its own, a test finds its arguments by that name.
                    new = syntax.unused(member.names[0], (taken | other.declared).__contains__)
                    name = ".".join([*groups, new])
                    edits.append(self._insertion(mine, present, member, other._renamed(member, new)))
                else:
                    return None
            if not shared_group:
                break
            mine, theirs = shared_group
        return self._edited(edits), name

    def with_members(self, texts: Sequence[str], indentation: str = _INDENT) -> "JUnitClass":
        """They go to the end."""
        end = len(self._content[: self.node.end_byte - 1].rstrip())
        gap = "\n\n" if self.members else "\n"
        added = "\n\n".join(textwrap.indent(text, indentation) for text in texts)
        return self._edited([(end, self.node.end_byte - 1, f"{gap}{added}\n")]) if texts else self

    @property
    def declared(self) -> set[str]:
        return {self.name, *(name for member in self.members for name in member.names)}

    def _walk(self, holder: Node, groups: tuple[str, ...]) -> Iterator[Member]:
        for member in members_of(holder, self._content, groups):
            yield member
            if member.role is Role.GROUP:
                yield from self._walk(member.node, (*groups, member.names[0]))

    def _in(self, groups: tuple[str, ...]) -> list[Member]:
        return [member for member in self.members if member.groups == groups]

    def _set_up(self, holder: Node, groups: tuple[str, ...]) -> list[str]:
        own = [member for member in self._in(groups) if member.role is Role.SET_UP]
        return [*map(syntax.tokens, _heading(holder)), *_tokens(own)]

    def _unused(self) -> list[Member]:
        holders = [self.node, *(member.node for member in self.members if member.role is Role.GROUP)]
        users = [part for holder in holders for part in _heading(holder)]
        users += [member.node for member in self.members if member.role in (Role.TEST, Role.SET_UP)]
        unused = [member for member in self.members if member.role is Role.SUPPORT]
        while users:
            # Within strings too, as in `@MethodSource("rows")`.
            words = set(re.findall(r"[\w$]+", " ".join(map(syntax.tokens, users))))
            users = [member.node for member in unused if words.intersection(member.names)]
            unused = [member for member in unused if member.node not in users]
        return unused

    def _without_tests(self, tests: Sequence[Member]) -> "JUnitClass":
        """A group goes with its last test."""
        staying = [each for each in self.members if each.role is Role.TEST and each not in tests]
        groups = [member for member in self.members if member.role is Role.GROUP]
        gone = [*tests, *(group for group in groups if not any(_holds(group, test) for test in staying))]
        return self._without([member for member in gone if not any(_holds(other, member) for other in gone)])

    def _without(self, members: Sequence[Member]) -> "JUnitClass":
        content = self._content
        for member in sorted(members, key=lambda each: each.start, reverse=True):
            before, after = content[: member.start], content[member.end :]
            # The first of a class leaves its place to the next. Any other takes the space above it along.
            is_first = before.rstrip().endswith(b"{") and not after.lstrip().startswith(b"}")
            content = before + after.lstrip() if is_first else before.rstrip() + after
        return JUnitClass(content.decode())

    def _insertion(self, holder: Node, present: Sequence[Member], member: Member, text: str) -> Edit:
        """Fields go after the fields, tests after the tests, and the rest to the end."""
        first = present[0].node.start_point.column if present else 0
        indentation = self._content[present[0].node.start_byte - first :][:first].decode() if present else ""
        text = textwrap.indent(text, indentation if indentation.isspace() else _INDENT)
        peers = list(present)
        if member.is_field:
            peers = [each for each in present if each.is_field]
        elif member.role is not Role.SUPPORT:
            peers = [each for each in present if each.role in (Role.TEST, Role.GROUP)] or peers
        if peers:
            return peers[-1].end, peers[-1].end, ("\n" if member.is_field else "\n\n") + text
        body = holder.child_by_field_name("body")
        assert body
        return body.start_byte + 1, body.start_byte + 1, f"\n{text}\n"

    def _renamed(self, test: Member, new: str) -> str:
        name = test.node.child_by_field_name("name")
        assert name
        head, tail = self._content[test.start : name.start_byte], self._content[name.end_byte : test.end]
        return _dedented(head + new.encode() + tail, test.node)

    def _edited(self, edits: Sequence[Edit]) -> "JUnitClass":
        """Texts for one place stay in their order."""
        content, done = b"", 0
        for start, end, text in sorted(edits, key=lambda edit: edit[0]):
            content += self._content[done:start] + text.encode()
            done = end
        content += self._content[done:]
        return JUnitClass(content.decode())


def indentation_of(source: str) -> str:
    """Of the first member of its first class that has a line of its own. Empty if there is none."""
    types = (node for node in syntax.parts(syntax.parse(source)) if node.type in syntax.TYPES)
    lines = source.split("\n")
    margins = (
        lines[row][:column] for each in types for row, column in (m.start_point for m in syntax.members(each))
    )
    return next(filter(str.isspace, margins), "")


def has_tests(node: Node) -> bool:
    return node.type == "class_declaration" and any(
        modifiers(member) & TEST_MARKS or has_tests(member) for member in syntax.members(node)
    )


def members_of(holder: Node, content: bytes, groups: tuple[str, ...] = ()) -> list[Member]:
    return [member_at(node, content, groups) for node in syntax.members(holder)]


def member_at(node: Node, content: bytes, groups: tuple[str, ...] = ()) -> Member:
    """A comment belongs to what it follows on its line, or else to what comes next."""
    first = node
    while (comment := first.prev_sibling) and comment.type in syntax.COMMENTS and not _trails(comment):
        first = comment
    last = node.next_sibling
    end = last.end_byte if last and last.type in syntax.COMMENTS and _trails(last) else node.end_byte
    declarators = node.children_by_field_name("declarator") or [node]
    names = tuple(filter(None, (field(each, "name") for each in declarators)))
    text = _dedented(content[first.start_byte : end], node)
    return Member(node, _role(node), names, groups, first.start_byte, end, text)


def _role(node: Node) -> Role:
    marks = {each for each in modifiers(node) if each.startswith("@")} - _IDLE_MARKS
    if node.type == "method_declaration":
        if marks & TEST_MARKS:
            return Role.TEST
        return Role.SET_UP if marks else Role.SUPPORT
    if node.type == "field_declaration":
        return Role.SET_UP if marks and field(node, "type") != "TemporaryFolder" else Role.SUPPORT
    if node.type in syntax.TYPES:
        return Role.GROUP if has_tests(node) else Role.SUPPORT
    return Role.SET_UP


def _heading(holder: Node) -> list[Node]:
    """What a class's declaration does to its tests: its annotations, and what it extends."""
    found = []
    for part in syntax.parts(holder):
        if part.type in ("superclass", "super_interfaces"):
            found.append(part)
        elif part.type == "modifiers":
            found += [each for each in syntax.parts(part) if f"@{field(each, 'name')}" not in _IDLE_MARKS]
    return found


def _trails(comment: Node) -> bool:
    before = comment.prev_sibling
    return before is not None and before.end_point.row == comment.start_point.row


def _dedented(content: bytes, node: Node) -> str:
    return re.sub(rf"\n[ \t]{{0,{node.start_point.column}}}", "\n", content.decode())


def _holds(outer: Member, inner: Member) -> bool:
    return outer.start < inner.start < outer.end


def _namesakes(member: Member, others: Sequence[Member]) -> list[Member]:
    return [other for other in others if set(other.names) & set(member.names)]


def _tokens(members: Sequence[Member]) -> list[str]:
    return [syntax.tokens(member.node) for member in members]

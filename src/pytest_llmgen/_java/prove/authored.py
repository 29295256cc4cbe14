"""The tests of a reply as their author wrote them, each in a class with just what it uses."""

import hashlib
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_llmgen._java.prove import replies
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.junit_class import JUnitClass, Member, Role, members_of

_BARE = "GeneratedTest"
"""The name of the class around methods that came without one."""
_DECLARATIONS = {"method_declaration", "field_declaration", *syntax.TYPES}


@dataclass(frozen=True)
class Authored:
    method: Method
    """What it is about. It lives in this method's package."""
    source: str
    """A class with this one test, and without a package or imports."""
    imports: tuple[str, ...]
    position: tuple[int, int]
    """The line of the method that its reply was for, and its place in that reply."""

    @cached_property
    def junit_class(self) -> JUnitClass:
        return JUnitClass(self.source)

    @property
    def test(self) -> Member:
        (test,) = self.junit_class.tests.values()
        return test

    @property
    def name(self) -> str:
        return self.test.names[0]

    @property
    def key(self) -> str:
        own = self.junit_class.named(_BARE)
        code = [*own.set_up, *(syntax.tokens(member.node) for member in own.members)]
        return hashlib.sha256(repr((self.method.package, code)).encode()).hexdigest()[:12]

    @property
    def shown(self) -> str:
        """For a person or a model: the class, or the test alone where it needs nothing else."""
        return self.source if len(self.junit_class.members) > 1 else self.test.text


def authored_tests(
    reply: str, method: Method, own_types: Sequence[str], *, junit: int, cut_off: bool = False
) -> list[Authored]:
    """Those that are whole. `own_types` are those of the method's file, which a model may have pasted."""
    blocks = list(replies.blocks(reply, cut_off))
    imports = tuple(dict.fromkeys(line for block in blocks for line in block.imports))
    pasted = {name.rpartition(".")[2] for name in own_types}
    by_block = [_top_level(replies.wrapped(block.code), pasted) for block in blocks]
    found: list[Authored] = []
    for members in by_block:
        for source in _classes(members, by_block, public=junit == 4):
            whole = JUnitClass(source)
            for test in (each for each in whole.members if each.role is Role.TEST):
                alone = whole.only(test)
                is_shadowed = not pasted.isdisjoint(alone.declared - {alone.name})
                if not alone.node.has_error and not is_shadowed:
                    found.append(Authored(method, alone.source, imports, (method.first_line, len(found))))
                if len(found) == replies.MOST_TESTS:
                    return found
    return found


def _top_level(code: replies.Wrapped, pasted: set[str]) -> list[Member]:
    """A class that was cut off keeps the members that are whole."""
    wrapper = next((node for node in syntax.parts(code.root) if node.type == "class_declaration"), None)
    found = []
    for member in members_of(wrapper, code.content) if wrapper else ():
        if member.role is Role.GROUP and not code.is_whole(member.node):
            found += _whole_part(member, code)
        elif code.is_whole(member.node) and member.node.type in _DECLARATIONS:
            found.append(member)
    return [member for member in found if pasted.isdisjoint(member.names)]


def _whole_part(group: Member, code: replies.Wrapped) -> list[Member]:
    """Without a test that is broken. Any other broken member may have been meant for all of them."""
    broken = [each for each in members_of(group.node, code.content) if not code.is_whole(each.node)]
    content = code.content
    for member in reversed(broken):
        if member.role is Role.SET_UP and member.end <= code.written_until:
            return []
        content = content[: member.start].rstrip() + content[member.end :]
    rest = replies.wrapped(content[group.start :].decode())
    wrapper = syntax.parts(rest.root)[0]
    return [each for each in members_of(wrapper, rest.content)[:1] if each.role is Role.GROUP]


def _classes(
    members: Sequence[Member], by_block: Sequence[Sequence[Member]], *, public: bool
) -> Iterator[str]:
    """Each class of a block, and one for its loose tests. All may use what the other blocks declare."""
    classes = [
        each for each in members if each.role is Role.GROUP and "@Nested" not in syntax.modifiers(each.node)
    ]
    loose = [member for member in members if member not in classes]
    if any(member.role in (Role.TEST, Role.GROUP) for member in loose):
        # A block without tests is there for the others, and so is its set-up.
        shared = [
            member
            for block in by_block
            if not any(each.role in (Role.TEST, Role.GROUP) for each in block)
            for member in block
        ]
        body = textwrap.indent(_joined([*shared, *loose]), "    ")
        yield _with_support(f"{'public ' * public}class {_BARE} {{\n{body}\n}}", by_block)
    for each in classes:
        yield _with_support(each.text, by_block)


def _joined(members: Sequence[Member]) -> str:
    text = ""
    for before, member in zip([None, *members], members, strict=False):
        are_fields = before is not None and before.is_field and member.is_field
        text += ("\n" if are_fields else "\n\n") + _as_member(member)
    return text.lstrip("\n")


def _with_support(source: str, by_block: Sequence[Sequence[Member]]) -> str:
    own = JUnitClass(source)
    for block in by_block:
        declared = own.declared
        missing = [each for each in block if each.role is Role.SUPPORT and declared.isdisjoint(each.names)]
        own = own.with_members([_as_member(member) for member in missing])
    return own.source


def _as_member(member: Member) -> str:
    """A class beside the tests goes inside theirs, where it cannot clash with one of the project."""
    if member.node.type != "class_declaration" or member.role is Role.GROUP:
        return member.text
    if "static" in syntax.modifiers(member.node):
        return member.text
    return re.sub(rf"\bclass(?=\s+{re.escape(member.names[0])}\b)", "static class", member.text, count=1)

"""The methods of the selected source, without running or compiling anything."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from tree_sitter import Node

from pytest_llmgen._core.records import Problem
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._java.source.syntax import (
    TYPES,
    field,
    members,
    modifiers,
    parse,
    parts,
    text,
    tokens,
)

_CALLABLES = ("method_declaration", "constructor_declaration", "compact_constructor_declaration")
_ANNOTATION = re.compile(r"@(?!interface\b)[\w.]+(\((?:[^()]|\([^()]*\))*\))?\s*")
_GENERATED = re.compile(
    r"(?i)\bdo not edit\b|\bauto-?generated\b|^\W*(code )?generated (by|from)\b|@generated\b", re.MULTILINE
)
_LEADING_COMMENTS = re.compile(r"(?:\s*(?://[^\n]*|/\*.*?\*/))+", re.DOTALL)
_MOST_FILE_BYTES = 4 << 20


@dataclass(frozen=True)
class Method:
    name: str
    """`com.acme:Cart.total`. An overload ends in its parameters' types, as in `#int-String`."""
    path: str
    package: str
    owner: str
    """`Outer.Inner`"""
    headers: tuple[str, ...]
    """The declarations of the classes around it, without their bodies."""
    member: str
    """`new` for a constructor."""
    parameters: tuple[tuple[str, str], ...]
    """Types and names."""
    first_line: int
    last_line: int
    static: bool
    private: bool
    docs: str
    source: str
    fingerprint: str
    standing: Literal["deprecated", "generated", ""] = ""
    """Its own, or that of a class or the file around it."""

    @property
    def called(self) -> str:
        """What a call of it says before the parenthesis."""
        return self.owner.rpartition(".")[2] if self.member == "new" else self.member

    @property
    def qualified_owner(self) -> str:
        return f"{self.package}.{self.owner}".lstrip(".")


@dataclass(frozen=True)
class JavaFile:
    package: str
    text: str
    imports: tuple[str, ...]
    """As in `java.util.List` or `static java.lang.Math.*`."""
    types: tuple[str, ...]
    """Nested ones too, as in `Outer.Inner`."""
    fields: tuple[str, ...]
    methods: tuple[Method, ...]
    has_error: bool


class JavaIndex:
    def __init__(self, root: Path, sources: Sequence[Path], without: Path | None = None) -> None:
        """`without` is the folder of the tests, which may lie within a source."""
        self.root = root
        self.files: dict[str, JavaFile] = {}
        self.problems: list[Problem] = []
        self.packages: dict[str, str] = {}
        """By path, also of the files that git ignores. Those are compiled, but are no part of the index."""
        private_files = PrivateFiles(root)
        for file in java_files(sources):
            if without and file.is_relative_to(without):
                continue
            path = Path(os.path.relpath(file, root)).as_posix()
            if file.stat().st_size > _MOST_FILE_BYTES:
                self.problems.append(Problem(path, "it is larger than 4 MB"))
            elif (found := describe(path, read(file))).has_error:
                self.problems.append(Problem(path, "it cannot be parsed as Java"))
            else:
                self.packages[path] = found.package
                if file not in private_files:
                    self.files[path] = found
        self.methods = {method.name: method for file in self.files.values() for method in file.methods}

    def at(self, path: str, line: int) -> list[Method]:
        """Several where they share the line."""
        return [
            method for method in self.files[path].methods if method.first_line <= line <= method.last_line
        ]

    def users(self, method: Method) -> list[str]:
        """The other files' classes whose methods name its class. Those of its package come first."""
        files = (self.files[path] for path in self._paths_by_name[method.owner.partition(".")[0]])
        others = [file for file in files if file is not self.files[method.path]]
        return [file.types[0] for file in sorted(others, key=lambda file: file.package != method.package)]

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path, file in self.files.items():
            for name in set(re.findall(r"\b[A-Z]\w*", " ".join(each.source for each in file.methods))):
                found[name].append(path)
        return found

    def callees(self, method: Method) -> list[Method]:
        """Those of its file that it may lead to, going by their names. It comes first itself."""
        found = [method]
        for caller in found:
            called = set(re.findall(r"(\w+)\s*\(", caller.source.partition("{")[2]))
            found += [m for m in self.files[method.path].methods if m.member in called and m not in found]
        return found

    def callers(self, method: Method) -> list[Method]:
        """Those of its file that a test can call and that lead to it. Nearest first, deprecated last."""
        found, seen = [method], {method.name}
        for callee in found:
            name = "this|" + callee.called if callee.member == "new" else callee.called
            call = re.compile(rf"\b({name.replace('$', '[$]')})\s*[(<]|::({re.escape(callee.member)})\b")
            for other in self.files[method.path].methods if callee.private else ():
                if other.name not in seen and call.search(other.source.partition("{")[2]):
                    seen.add(other.name)
                    found.append(other)
        return sorted((each for each in found if not each.private), key=lambda each: bool(each.standing))


def java_files(sources: Sequence[Path]) -> list[Path]:
    found = {
        file for source in sources for file in ([source] if source.is_file() else source.rglob("*.java"))
    }
    return sorted(file for file in found if file.name != "module-info.java" and file.is_file())


def read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def describe(path: str, source: str) -> JavaFile:
    root = parse(source)
    package = next((text(parts(n)[-1]) for n in parts(root) if n.type == "package_declaration"), "")
    types = [found for node in parts(root) if node.type in TYPES for found in _types(node, ())]
    methods = [
        _method(path, package, chain, member)
        for chain in types
        for member in members(chain[-1])
        if member.type in _CALLABLES and member.child_by_field_name("body")
    ]
    if is_generated(source):
        methods = [replace(method, standing="generated") for method in methods]
    counts = Counter(method.name for method in methods)
    return JavaFile(
        package,
        source,
        tuple(imported(node) for node in parts(root) if node.type == "import_declaration"),
        tuple(map(_dotted, types)),
        tuple(
            f"{_dotted(chain)}.{field(declarator, 'name')}"
            for chain in types
            for member in members(chain[-1])
            if member.type in ("field_declaration", "constant_declaration")
            for declarator in member.children_by_field_name("declarator")
        ),
        tuple(_with_overload(method) if counts[method.name] > 1 else method for method in methods),
        root.has_error,
    )


def imported(node: Node) -> str:
    return tokens(node).removeprefix("import ").removesuffix(" ;").replace(" . ", ".")


def _types(node: Node, around: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
    yield (*around, node)
    for member in members(node):
        if member.type in TYPES:
            yield from _types(member, (*around, node))


def _dotted(chain: Sequence[Node]) -> str:
    return ".".join(field(node, "name") for node in chain)


def _method(path: str, package: str, chain: Sequence[Node], node: Node) -> Method:
    member = field(node, "name") if node.type == "method_declaration" else "new"
    holder = chain[-1] if node.type == "compact_constructor_declaration" else node
    docs = _docs(node)
    return Method(
        name=f"{package}:{_dotted(chain)}.{member}",
        path=path,
        package=package,
        owner=_dotted(chain),
        headers=tuple(map(_header, chain)),
        member=member,
        parameters=tuple(
            _parameter(each)
            for each in parts(holder.child_by_field_name("parameters"))
            if each.type != "receiver_parameter"
        ),
        first_line=node.start_point.row + 1,
        last_line=node.end_point.row + 1,
        static="static" in modifiers(node),
        private=any("private" in modifiers(each) for each in (*chain, node))
        or (member == "new" and chain[-1].type == "enum_declaration"),
        docs=docs,
        source=re.sub(rf"\n[ \t]{{0,{node.start_point.column}}}", "\n", text(node)),
        fingerprint=hashlib.sha256(f"{tokens(node)} {docs.split()}".encode()).hexdigest()[:12],
        standing=_standing([*chain, node]),
    )


def _docs(node: Node) -> str:
    comment = node.prev_named_sibling
    while comment and comment.type == "line_comment":
        comment = comment.prev_named_sibling
    return _prose(text(comment)) if text(comment).startswith("/**") else ""


def _standing(nodes: Sequence[Node]) -> Literal["deprecated", "generated", ""]:
    marks = {mark for node in nodes for mark in modifiers(node)}
    if "@Generated" in marks:
        return "generated"
    is_tagged = any(re.search(r"(?m)^\s*@deprecated\b", _docs(node)) for node in nodes)
    return "deprecated" if is_tagged or "@Deprecated" in marks else ""


def is_generated(source: str) -> bool:
    """A generator says so before the code begins."""
    head = _LEADING_COMMENTS.match(source)
    return bool(head and _GENERATED.search(head[0]))


def _parameter(node: Node) -> tuple[str, str]:
    plain = " ".join(_ANNOTATION.sub("", text(node)).replace("...", "... ").split()).removeprefix("final ")
    kind, _, name = re.sub(r" (?=\.\.\.|\[)", "", plain).rpartition(" ")
    return kind + "[]" * name.count("["), name.partition("[")[0]


def _header(node: Node) -> str:
    body = node.child_by_field_name("body")
    head = (node.text or b"")[: body.start_byte - node.start_byte if body else None].decode()
    return " ".join(_ANNOTATION.sub("", re.sub(r"//.*|(?s:/\*.*?\*/)", "", head)).split())


def _prose(comment: str) -> str:
    return re.sub(r"(?m)^[ \t]*\* ?", "", comment.removeprefix("/**").removesuffix("*/")).strip()


def _with_overload(method: Method) -> Method:
    """No commas, which separate targets, and no brackets, which globs read."""
    kinds = (re.sub(r"\[]|\.\.\.", "Array", re.sub(r"<.*>| ", "", kind)) for kind, _ in method.parameters)
    return replace(method, name=f"{method.name}#{'-'.join(kinds) or 'void'}")

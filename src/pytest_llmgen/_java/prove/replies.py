"""The code in a model's reply, and what no test may do, whoever wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method, imported

_FENCE = re.compile(r"(?m)^[ \t]*```.*\n?")
_THINKING = re.compile(r"<think>.*?(</think>|\Z)", re.DOTALL)
_HEADING = re.compile(r"(?m)^[ \t]*(?:package|import)\s+[\w. *]+;")
_BRACES = re.compile(r'"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'|//.*|([{}])')
_REFUSED = (
    (
        r"\bsetAccessible\(|\bReflectionTestUtils\b",
        Rejection.PRIVATE,
        "it uses reflection; call what is visible",
    ),
    (r"\b(Thread|TimeUnit\.\w+)\.sleep\(", Rejection.UNMERGEABLE, "it sleeps"),
    (r"\bllmgen\b|\\u0+2[2fF]", Rejection.UNMERGEABLE, "it reaches outside the project"),
    (r"\bSystem\.set(Out|Err|In)\(", Rejection.LEAKS, "it replaces a standard stream"),
)
_MOST_CHARACTERS = 100_000
MOST_TESTS = 40


@dataclass(frozen=True)
class Block:
    imports: tuple[str, ...]
    code: str
    """Without its package and imports."""


@dataclass(frozen=True)
class Wrapped:
    """A block with a class around it, whether it held a class, methods or statements."""

    content: bytes
    root: Node
    written_until: int
    """The braces after this byte are ours."""

    def is_whole(self, node: Node) -> bool:
        return node.end_byte <= self.written_until and not node.has_error


def blocks(reply: str, cut_off: bool) -> Iterator[Block]:
    pieces = _FENCE.split(_THINKING.sub("", reply[:_MOST_CHARACTERS]).replace("\r\n", "\n"))
    if cut_off:
        pieces[-1] = pieces[-1][: max(map(pieces[-1].rfind, ";}")) + 1]
    # Text outside fences counts too: a reply may have none, or only a closing one.
    for piece in (each for each in pieces if ";" in each):
        headings = syntax.parts(syntax.parse("\n".join(_HEADING.findall(piece))))
        imports = tuple(imported(node) for node in headings if node.type == "import_declaration")
        yield Block(imports, _HEADING.sub("", piece))


def wrapped(code: str) -> Wrapped:
    inside, unclosed = _without_stray_braces(code)
    written = f"class Reply {{\n{inside}"
    source = written + "\n}" * (unclosed + 1)
    return Wrapped(source.encode(), syntax.parse(source), len(written.encode()))


def balanced(code: str) -> str:
    inside, unclosed = _without_stray_braces(code)
    return inside + "\n}" * unclosed


def _without_stray_braces(code: str) -> tuple[str, int]:
    """Without those that close nothing. Also how many are left open."""
    depth, kept, start = 0, "", 0
    for brace in (found for found in _BRACES.finditer(code) if found[1]):
        depth += 1 if brace[1] == "{" else -1
        if depth < 0:
            depth, kept, start = 0, kept + code[start : brace.start()], brace.end()
    return kept + code[start:], depth


def refusal(code: str, method: Method) -> Rejected | None:
    owner = re.escape(method.owner.rpartition(".")[2])
    is_concrete = not re.search(r"\b(abstract|interface)\b", method.headers[-1])
    makes_a_mock = r"\b(mock|mockStatic|spy)\(\s*(new\s+)?|@(Mock|Spy)\b(\([^)]*\))?(\s+(@\w+|[a-z]+))*\s+"
    if is_concrete and re.search(rf"({makes_a_mock})([\w.]+\.)?{owner}\b(?!\.[A-Z])", code):
        return Rejected(Rejection.PATCHES_TARGET, f"it mocks {method.owner}; use a real one", code)
    return next(
        (Rejected(why, detail, code) for form, why, detail in _REFUSED if re.search(form, code)), None
    )

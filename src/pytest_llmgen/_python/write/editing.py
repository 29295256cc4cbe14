"""Edits to a test file that leave its other lines as they are: bytes, encoding and line ends."""

import ast
import codecs
import difflib
import io
import re
import tokenize
from collections.abc import Collection, Sequence
from importlib.util import decode_source
from itertools import takewhile
from pathlib import Path

from pytest_llmgen._core.errors import StorageError
from pytest_llmgen._python.source.syntax import Definition, Import, bound_name, reads, start_line
from pytest_llmgen._python.write.formatter import with_tidy_imports

_BLANK_LINES = 2


def read(path: Path) -> str:
    """With plain newlines. Empty where there is no such file."""
    try:
        return decode_source(path.read_bytes())
    except FileNotFoundError:
        return ""
    except (UnicodeDecodeError, SyntaxError) as error:
        raise StorageError(f"{path} is not UTF-8 text; save it as that.") from error


def lines_of(text: str) -> list[str]:
    return re.findall(r".*\n", text.removesuffix("\n") + "\n")


def encoded_like(path: Path, text: str) -> bytes:
    """`text` is the file after an edit. A character that its encoding lacks is written as an escape."""
    original = path.read_bytes()
    body = original.removeprefix(codecs.BOM_UTF8)
    encoding, _ = tokenize.detect_encoding(io.BytesIO(body).readline)
    newline = b"\r\n" if b"\r\n" in body else b"\n"
    old = (body if body.endswith((b"\n", b"\r")) else body + newline).splitlines(keepends=True)
    new = lines_of(text)
    pieces = [original[: len(original) - len(body)]]
    matcher = difflib.SequenceMatcher(None, lines_of(read(path)), new, autojunk=False)
    for kind, old_start, old_end, start, end in matcher.get_opcodes():
        if kind == "equal":
            pieces += old[old_start:old_end]
        else:
            pieces += [line[:-1].encode(encoding, "backslashreplace") + newline for line in new[start:end]]
    return b"".join(pieces)


def appended(text: str, code: str) -> str:
    """At the end, or before the `if __name__ == "__main__"` that ends the file."""
    lines, last = lines_of(text), ast.parse(text).body[-1:]
    ending: list[str] = []
    if last and isinstance(last[0], ast.If) and "__name__" in reads(last[0].test):
        at = first_line_of(last[0], lines)
        lines, ending = lines[:at], ["\n" * _BLANK_LINES, *lines[at:]]
    blank = len(list(takewhile(str.isspace, reversed(lines))))
    return "".join([*lines, "\n" * (_BLANK_LINES - blank), code, *ending])


def without_statements(text: str, nodes: Collection[ast.stmt]) -> str:
    """Each goes with its comments, and the blank lines above it."""
    lines = lines_of(text)
    needless: set[int] = set()
    for node in nodes:
        start = first_line_of(node, lines)
        start -= len(list(takewhile(str.isspace, reversed(lines[:start]))))
        needless.update(range(start, node.end_lineno or 0))
    return "".join(line for number, line in enumerate(lines) if number not in needless)


def first_line_of(node: ast.stmt, lines: Sequence[str]) -> int:
    """Counted from 0, with its decorators and the comments right above it."""
    start = start_line(node) - 1
    comment = " " * node.col_offset + "#"
    return start - len(list(takewhile(lambda line: line.startswith(comment), reversed(lines[:start]))))


def with_imports(text: str, imports: Sequence[str]) -> str:
    """Each after the last import from its module, or else after the last import."""
    for line in imports:
        body, lines = ast.parse(text).body, lines_of(text)
        head = list(takewhile(lambda node: not isinstance(node, Definition), body))
        present = [node for node in head if isinstance(node, Import)]
        alike = [node for node in present if ast.unparse(node).split()[:2] == line.split()[:2]]
        docstring = [node for node in head[:1] if isinstance(node, ast.Expr)]
        if before := alike or present or docstring:
            at = before[-1].end_lineno or 0
        else:
            at = first_line_of(body[0], lines) if body else len(lines)
        text = "".join([*lines[:at], f"{line}\n", *lines[at:]])
    return text


def with_added_imports(text: str, imports: Sequence[str], path: Path, root: Path) -> str:
    """Each in its sorted place, where that changes no line that is there."""
    for line in imports:
        plain = with_imports(text, [line])
        tidy = with_tidy_imports(plain, path, root)
        remaining = iter(lines_of(tidy))
        text = tidy if all(old in remaining for old in lines_of(text)) else plain
    return text


def without_stale_imports(text: str, before: str) -> str:
    """Less the imports that the file needed `before`, and needs no more. One with a comment stays."""

    def is_used(name: str, code: str) -> bool:
        return len(re.findall(rf"\b{name}\b", re.sub(r"(?m)^from \S+", "", code))) > 1

    lines = lines_of(text)
    for node in reversed(ast.parse(text).body):
        names = [bound_name(alias) for alias in node.names] if isinstance(node, Import) else ["*"]
        span = slice(node.lineno - 1, node.end_lineno)
        if "*" in names or re.search("[#;]", "".join(lines[span])):
            continue
        if all(is_used(name, before) and not is_used(name, text) for name in names):
            del lines[span]
    return "".join(lines)

"""Find the Python in any text, and keep what is whole of it."""

import ast
import re
from dataclasses import dataclass, field
from itertools import pairwise

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._python.prove.case import statements
from pytest_llmgen._python.rescue.limits import MAX_NESTING
from pytest_llmgen._python.rescue.started import with_a_whole_first_call
from pytest_llmgen._python.source.syntax import children, commented, parse, start_line

_THINK_START = re.compile(r"^[ \t]*<think(?:ing)?>", re.MULTILINE)
_THINK_END = re.compile(r"^[ \t]*</think(?:ing)?>|</think(?:ing)?>[ \t]*(?=$|```)", re.MULTILINE)
_FENCE = re.compile(r"(?:```|~~~)[^`~'\"]*$|</?(?:code|pre|python)>\s*$")
_CONTINUATION = re.compile(r"[)\]}#]|(?:else|elif|except|finally)\b")
_DEFINITION = re.compile(r"(?:async def|def|class) +(\w+)")
_UNPRINTABLE = re.compile("[\0\ufeff\ud800-\udfff]")
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")
# Each attempt parses its text again, so their number bounds the time for hopeless text.
_ATTEMPTS = 12
_TEXT = "llmgen_text"


@dataclass
class Code:
    blocks: list[list[ast.stmt]] = field(default_factory=list)
    broken: list[Rejected] = field(default_factory=list)


@dataclass(frozen=True)
class Text:
    """A statement as it was typed, with the comments above it."""

    lines: str
    header: str = ""
    """Of a class: all before its first member."""


def text_of_statement(node: ast.stmt) -> Text | None:
    """For a statement of a module or of its classes. None where it may have been cut short."""
    text: Text | None = getattr(node, _TEXT, None)
    return text


def find_code(text: str, *, cut_off: bool) -> Code:
    text = _UNPRINTABLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = with_a_whole_first_call(text, cut_off=cut_off)
    if cut_off:
        text = text[: text.rfind("\n") + 1]
    code = Code()
    segments = _segments(_without_thoughts(text))
    for lines in segments:
        ends_early = cut_off and lines is segments[-1]
        if block := _salvage(_dedent(lines), code.broken, ends_early=ends_early):
            code.blocks.append(block)
            if ends_early:
                _forget_the_end(block)
    return code


def read(source: str) -> list[ast.stmt]:
    """Parse, and give each statement the comments above and beside it."""
    tree = parse(source)
    level: list[ast.AST] = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in children(node)]
    if level:
        raise SyntaxError(f"nested more than {MAX_NESTING} levels deep")
    lines = source.split("\n")
    _note_texts(tree.body, lines, 0)
    if "#" in source:
        for node in statements(tree):
            commented(node, *_comments(node, lines))
    return tree.body


def _note_texts(body: list[ast.stmt], lines: list[str], before: int) -> None:
    """`before` is the last line of what precedes them."""
    for node, following in zip(body, [*body[1:], None], strict=False):
        start, end = _first_line(node, lines, before), node.end_lineno or 0
        while end < len(lines) and lines[end].lstrip().startswith("#"):
            if len(_indent(lines[end])) <= node.col_offset:
                break
            end += 1
        header = ""
        if isinstance(node, ast.ClassDef):
            _note_texts(node.body, lines, node.lineno)
            header = "\n".join(lines[start : _first_line(node.body[0], lines, node.lineno)]).rstrip()
        shares_a_line = node.lineno <= before or (following is not None and following.lineno <= end)
        if not shares_a_line:
            setattr(node, _TEXT, Text("\n".join(lines[start:end]), header))
        before = end


def _first_line(node: ast.stmt, lines: list[str], before: int) -> int:
    """Counted from 0, with its decorators and comments."""
    start = start_line(node) - 1
    while start > before and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return start


def _forget_the_end(block: list[ast.stmt]) -> None:
    """A function that was cut can still be valid Python, and its name promises what is gone."""
    for last in block[-1:]:
        if isinstance(last, ast.ClassDef):
            _forget_the_end(last.body)
        else:
            vars(last).pop(_TEXT, None)


def _comments(node: ast.stmt, lines: list[str]) -> list[str]:
    first = node.lineno - 1
    start = first
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    found = lines[start:first]
    last: ast.expr | ast.stmt = node
    if isinstance(node, ast.With):
        last = node.items[-1].optional_vars or node.items[-1].context_expr
    if not hasattr(last, "body") and last.end_lineno:
        rest = lines[last.end_lineno - 1].encode()[last.end_col_offset :].decode(errors="replace")
        if rest.lstrip(" \t:").startswith("#"):
            found.append(rest.lstrip(" \t:"))
    return [line.strip().lstrip("#").strip() for line in found]


def _without_thoughts(text: str) -> str:
    """Drafts in a closed thought are superseded. A thought that never ends is all there is."""
    *thoughts, rest = _THINK_END.split(text)
    # The first thought's opening tag may have been part of the prompt.
    answers = [_THINK_START.split(part)[0] for part in thoughts if _THINK_START.search(part)]
    return "\n".join([*answers, _THINK_START.sub("", rest)])


def _segments(text: str) -> list[list[str]]:
    """Every fence is a boundary, so it doesn't matter which of them open and which close."""
    segments: list[list[str]] = [[]]
    lines = text.split("\n")
    in_strings = _string_lines(lines)
    for number, line in enumerate(lines):
        fence = None if number in in_strings or line.lstrip().startswith("#") else _FENCE.search(line)
        if fence:
            before = line[: fence.start()].rstrip("`~")
            # A whole block on one line still has its opening fence.
            segments[-1].append(re.sub(r"^\s*```(?:python|py)?\s*", "", before))
            segments.append([])
        else:
            segments[-1].append(line)
    return segments


def _string_lines(lines: list[str]) -> set[int]:
    """The lines that continue a triple-quoted string which does end."""
    inside: set[int] = set()
    quote, start = "", 0
    for number, line in enumerate(lines):
        for found in _TRIPLE_QUOTE.findall(line):
            if not quote:
                quote, start = found, number
            elif found == quote:
                quote = ""
                # A test inside means that the quote which opened it was a stray one.
                if any(line.startswith("def test") for line in lines[start + 1 : number]):
                    quote, start = found, number
                else:
                    inside.update(range(start + 1, number + 1))
    return inside


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _dedent(lines: list[str]) -> list[str]:
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = _indent(first)
    return [line.removeprefix(margin) for line in lines]


def _chunks(lines: list[str], margin: str = "") -> list[list[str]]:
    """Cut before each statement at the margin, leaving its comments and decorators with it."""
    in_strings = _string_lines(lines)
    starts = [0]
    decorated = False
    for number, line in enumerate(lines):
        code = line.lstrip()
        if not code or _indent(line) != margin or number in in_strings or _CONTINUATION.match(code):
            continue
        if not decorated:
            while number > starts[-1] and lines[number - 1].lstrip().startswith("#"):
                number -= 1
            starts.append(number)
        decorated = code.startswith("@")
    return [lines[start:end] for start, end in pairwise([*starts, len(lines)]) if start < end]


def _salvage(lines: list[str], broken: list[Rejected], *, ends_early: bool, depth: int = 0) -> list[ast.stmt]:
    try:
        return read("\n".join(lines))
    except SyntaxError:
        pass
    block: list[ast.stmt] = []
    chunks = _chunks(lines)
    # What follows the last definition may belong to it, as the unindented items of a list do.
    last = max((at for at, chunk in enumerate(chunks) if any(map(_DEFINITION.match, chunk))), default=0)
    for number, chunk in enumerate(chunks):
        is_cut = ends_early and number >= last
        header = next((at for at, line in enumerate(chunk) if _DEFINITION.match(line)), None)
        try:
            block += read("\n".join(chunk))
        except SyntaxError:
            if header is None:
                if depth < _ATTEMPTS and len(chunk) > 1:  # Prose, perhaps with code indented below it.
                    block += _salvage(_dedent(chunk[1:]), broken, ends_early=is_cut, depth=depth + 1)
            elif chunk[header].startswith("class"):
                block += _salvage_class(chunk[: header + 1], chunk[header + 1 :], broken, ends_early=is_cut)
            else:
                block += _whole_start(chunk, [] if is_cut else broken)
    return block


def _salvage_class(
    header: list[str], lines: list[str], broken: list[Rejected], *, ends_early: bool
) -> list[ast.stmt]:
    margin = _indent(next((line for line in lines if line.strip()), ""))
    chunks = _chunks(lines, margin)
    found: list[ast.ClassDef] = []
    for chunk in chunks:
        whole = _whole_start([*header[-1:], *chunk], [] if ends_early and chunk is chunks[-1] else broken)
        found += [node for node in whole if isinstance(node, ast.ClassDef)]
    shell = _whole_start([*header, " pass"], [])
    if not found or not shell or not isinstance(shell[-1], ast.ClassDef):
        return []
    shell[-1].body = [member for part in found for member in part.body]
    return shell


def _whole_start(lines: list[str], broken: list[Rejected]) -> list[ast.stmt]:
    """The statements before the first syntax error."""
    end = len(lines)
    for attempt in range(_ATTEMPTS):
        source = "\n".join(lines[:end]).rstrip()
        try:
            whole = read(source)
        except SyntaxError as error:
            end = min(error.lineno or 0, source.count("\n") + 1) - 1
            names = _DEFINITION.findall(source)
            if attempt == 0 and (name := next((name for name in names if name.startswith("test")), "")):
                problem = re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg)
                broken.append(Rejected(Rejection.FAILED, f"SyntaxError in {name}: {problem}", source))
            if end <= 0:
                break
        else:
            if attempt:
                _forget_the_end(whole)
            return whole
    return []

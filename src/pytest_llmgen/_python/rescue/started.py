"""Two ways in which a small model spoils the call that its reply was started with, and so the whole reply."""

import re

from pytest_llmgen._python.source.syntax import parse

_FIRST_CALL = re.compile(r"\A```python\nfrom .*\n\n\ndef test\w*\(\):\n +result = [\w.]+(?=\()")
_BARE_TEXT = re.compile(r"^( +result = [\w.]+\()([^\"'()\[\]{}=,\\\n]+)\)$", re.MULTILINE)
_PUNCTUATION = re.compile(
    r"""(?s:\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z))|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|#.*|([][(){},])"""
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ITEMS_KEPT = 3


def with_a_whole_first_call(text: str, *, cut_off: bool) -> str:
    if not (start := _FIRST_CALL.match(text)):
        return text
    text = _BARE_TEXT.sub(_quoted, text)
    return _closed(text, start.end()) if cut_off else text


def _quoted(line: re.Match[str]) -> str:
    """`("` is one token to most models. After a lone `(` they may leave the quote out."""
    try:
        parse(line[0].strip())
    except SyntaxError:
        return f"{line[1]}{line[2]!r})"
    return line[0]


def _closed(text: str, start: int) -> str:
    """A list that ran on until the token limit keeps its first items."""
    unclosed: list[tuple[str, list[int]]] = []
    for mark in _PUNCTUATION.finditer(text, start):
        if mark[1] in _CLOSERS:
            unclosed.append((_CLOSERS[mark[1]], []))
        elif mark[1] == ",":
            unclosed[-1][1].append(mark.start())
        elif mark[1]:
            unclosed.pop()
            if not unclosed:
                return text
    depth, (_, commas) = max(enumerate(unclosed), key=lambda bracket: len(bracket[1][1]))
    if not commas:
        return text
    closers = "".join(closer for closer, _ in reversed(unclosed[: depth + 1]))
    return f"{text[: commas[:_ITEMS_KEPT][-1] + 1]}{closers}\n"

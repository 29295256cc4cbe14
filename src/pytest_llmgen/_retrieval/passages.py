"""Cuts a document into passages that the embedding model reads to their end."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Count = Callable[[str], int]

_FENCE = re.compile(r"\s*(?P<fence>`{3,}|~{3,})[^`]*")
_CODE = re.compile(r"^[ \t]*(?:```|~~~|>>> |\.\. (?:code|sourcecode|testcode))|::\n\n[ \t]", re.MULTILINE)
_SEPARATORS = ("\n", ". ", " ")


@dataclass(frozen=True)
class _Block:
    text: str
    opening: str = ""
    """For code: the line that opens its fence."""
    closing: str = ""

    def around(self, text: str) -> str:
        return f"{self.opening}\n{text}\n{self.closing}" if self.opening else text


def has_code(passage: str) -> bool:
    return _CODE.search(passage) is not None


def split(text: str, count: Count, limit: int) -> Iterator[str]:
    """Cuts between paragraphs where it can. Each part of a long code block gets fences of its own."""
    pieces = (
        block.around(piece)
        for block in _blocks(text)
        for piece in _cut(block.text, count, max(limit - count(block.around("")), 1))
    )
    return _joined(pieces, "\n\n", count, limit)


def paragraphs(text: str) -> list[str]:
    """A fenced block is one."""
    return [block.around(block.text) for block in _blocks(text)]


def _blocks(text: str) -> Iterator[_Block]:
    lines: list[str] = []
    opening = fence = ""
    for line in [*text.split("\n"), None]:
        marker = _FENCE.fullmatch(line or "")
        if line is None:
            ends = True
        elif fence:
            ends = line.strip().startswith(fence) and not line.strip().strip(fence[0])
        else:
            ends = bool(marker) or not line.strip()
        if not ends:
            lines.append(line or "")
            continue
        if body := "\n".join(lines).strip("\n"):
            yield _Block(body, opening, fence)
        lines = []
        # In reST, a row of tildes underlines a heading.
        opens = marker and not fence and not (body and not marker[0].strip().strip("~"))
        opening, fence = (marker[0].strip()[:20], marker["fence"][:8]) if marker and opens else ("", "")


def _cut(text: str, count: Count, limit: int, level: int = 0) -> Iterator[str]:
    if count(text) <= limit or len(text) == 1:
        yield text
    elif level == len(_SEPARATORS):
        for half in (text[: len(text) // 2], text[len(text) // 2 :]):
            yield from _cut(half, count, limit, level)
    else:
        parts = re.split(f"(?<={re.escape(_SEPARATORS[level])})", text)
        pieces = (piece for part in parts for piece in _cut(part, count, limit, level + 1))
        for piece in _joined(pieces, "", count, limit):
            yield piece if level else piece.strip("\n")


def _joined(pieces: Iterator[str], separator: str, count: Count, limit: int) -> Iterator[str]:
    held: list[str] = []
    size, between = 0, count(separator)
    for piece in pieces:
        tokens = count(piece) + between
        if held and size + tokens > limit:
            yield separator.join(held)
            held, size = [], 0
        held.append(piece)
        size += tokens
    if held:
        yield separator.join(held)

"""What the project's own files say about a function: its README, docs and changelog, and its SQL."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._python.context.routes import called_as
from pytest_llmgen._python.context.summaries import clip
from pytest_llmgen._python.explore.seeds.examples import Example, examples_in
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function

_PROSE = (".md", ".rst", ".txt", "")
_MANUAL = re.compile(r"readme|usage|tutorial|guide", re.IGNORECASE)
_CHANGELOG = re.compile(r"change|history|news|release", re.IGNORECASE)
_DOC_FOLDERS = ("docs", "doc", "documentation")
_MAX_FILES = 500
_MAX_BYTES = 500_000
_EXAMPLES = 4
_PASSAGE_CHARACTERS = 560
_TABLE_CHARACTERS = 480
_FENCE = re.compile(r"\s*(```|~~~)")
_BULLET = re.compile(r"[-*+] ")
_DOTTED = re.compile(r"\b([a-z_]\w*)(?:\.[a-z_]\w*){2,}(?=`)")
_TABLE = re.compile(r"CREATE TABLE (?:IF NOT EXISTS )?\W?(\w+).*?\);", re.IGNORECASE | re.DOTALL)


class Passage(NamedTuple):
    path: str
    text: str

    @property
    def is_history(self) -> bool:
        return _CHANGELOG.search(os.path.basename(self.path)) is not None


def read_shared(index: SourceIndex, file: Path) -> str:
    """Nothing for a file that is private, outside the project, large or not text. Secrets are masked."""
    try:
        if file in index.private or not file.resolve().is_relative_to(index.root.resolve()):
            return ""
        if not file.is_file() or file.stat().st_size > _MAX_BYTES:
            return ""
        text = file.read_text("utf-8-sig", errors="replace")
    except (OSError, ValueError):
        return ""
    return "" if "\0" in text else mask_secrets(text)


class Documents:
    def __init__(self, index: SourceIndex) -> None:
        self._index = index

    def passages(self, function: Function) -> list[Passage]:
        """Those that name it as code. The manual comes before the changelog, and examples before prose."""
        name = called_as(function)
        owner = function.qualname.rpartition(".")[0] if name != function.qualname.split(".")[0] else ""
        if function.kind == "nested":
            return []
        as_code = rf"(?<=[.`]){name}\b" if owner else rf"(?<=`){name}\b|(?<![\w-]){name}\("
        # `parse` is an English word too, where `parse_date` can only be a name.
        mention = re.compile(rf"\b{name}\b" if "_" in name.strip("_") else as_code)
        namesakes = sum(called_as(each) == name for each in self._index.functions.values())
        found = []
        for passage in self._passages:
            if name not in passage.text or not mention.search(self._without_foreign(passage.text)):
                continue
            if owner and namesakes > 1 and owner.lower() not in passage.text.lower():
                continue
            found.append(((passage.is_history, f"{name}(" not in passage.text), passage))
        found.sort(key=lambda pair: pair[0])
        return [Passage(path, _around(text, mention)) for _, (path, text) in found]

    def examples(self, function: Function) -> list[Example]:
        """The doctest examples that call it and state a result, each with all before it on its page."""
        call = re.compile(rf"\b{called_as(function)}\(")
        found = [each for each in self._examples if call.search(each.source)]
        return [] if function.private else sorted(found, key=lambda each: len(each.setup))[:_EXAMPLES]

    @cached_property
    def _examples(self) -> list[Example]:
        files = (file for file in islice(self._files(), _MAX_FILES) if not _CHANGELOG.search(file.name))
        # A closing fence ends an example's output, as a blank line does.
        pages = (re.sub(r"(?m)^\s*(```|~~~).*", "", read_shared(self._index, file)) for file in files)
        found = (each for page in pages if ">>>" in page for each in examples_in(page))
        return [each for each in found if each.output or each.error]

    def _without_foreign(self, text: str) -> str:
        """`os.path.join` says nothing about the project's `join`."""
        return _DOTTED.sub(lambda found: found[0] if found[1] in self._index.modules else "", text)

    def tables(self, code: str) -> list[str]:
        """The definitions of the SQL tables that this code queries."""
        named = re.findall(r"\b(?:FROM|INTO|UPDATE|JOIN)\s+\W?(\w+)", code)
        return [self._tables[name] for name in dict.fromkeys(named) if name in self._tables]

    @cached_property
    def _tables(self) -> dict[str, str]:
        folders = dict.fromkeys((self._index.root / path).parent for path in self._index.files)
        files = (file for folder in (self._index.root, *folders) for file in sorted(folder.glob("*.sql")))
        found = (each for file in files for each in _TABLE.finditer(read_shared(self._index, file)))
        return {each[1]: clip(" ".join(each[0].split()), _TABLE_CHARACTERS) for each in found}

    @cached_property
    def _passages(self) -> list[Passage]:
        root = self._index.root
        return [
            Passage(file.relative_to(root).as_posix(), text)
            for file in islice(self._files(), _MAX_FILES)
            for text in _split(read_shared(self._index, file))
        ]

    def _files(self) -> Iterator[Path]:
        for file in sorted(self._index.root.glob("*")):
            if file.suffix in _PROSE and (_MANUAL.match(file.name) or _CHANGELOG.match(file.name)):
                yield file
        for top in _DOC_FOLDERS:
            for folder, below, names in os.walk(self._index.root / top):
                below[:] = sorted(name for name in below if not name.startswith((".", "_", "node_modules")))
                yield from (Path(folder, name) for name in sorted(names) if name.endswith(_PROSE[:-1]))


def _split(text: str) -> Iterator[str]:
    """Paragraphs and list items, each with the example that follows it."""
    lines: list[str] = []
    is_fenced = False
    for line in text.splitlines():
        is_example = is_fenced or bool(_FENCE.match(line)) or line.startswith((" ", "\t", ">>>", ".. code"))
        starts_anew = bool(_BULLET.match(line)) or bool(lines and not lines[-1])
        if line.strip() and starts_anew and not is_example:
            yield "\n".join(lines).strip("\n")
            lines = []
        is_fenced ^= bool(_FENCE.match(line))
        lines.append(line.rstrip())
    yield "\n".join(lines).strip("\n")


def _around(text: str, mention: re.Pattern[str]) -> str:
    """Of a long passage, the lines from a little before the first mention."""
    found = mention.search(text)
    if len(text) > _PASSAGE_CHARACTERS and found:
        text = text[text.rfind("\n", 0, max(found.start() - _PASSAGE_CHARACTERS // 3, 0)) + 1 :]
    return clip(text, _PASSAGE_CHARACTERS)

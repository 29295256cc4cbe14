"""The ledger on disk, laid out so that git merges it by itself.

Each module and each class has a file in `llmgen-ledger/`, with one line for each entry. Branches that work on
different modules change different files. Within a file, any choice of lines from both sides is valid.

The file of format 1 is read as a layer below those, and is never changed. Deleting it would conflict with
every branch that still writes it. Copying it into the new files would make two branches add each of those
files, and conflict wherever one of them went on. So a new file holds only what has changed since, and lists
the old entries that it replaces. That list is also why a removed entry stays removed when an old file comes
back with a merge.

The user retires the old file by moving it into the folder. Then it is split up and deleted.
"""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path

from pytest_llmgen._core.errors import StorageError
from pytest_llmgen._engine import ledger_format_1
from pytest_llmgen._engine.journal import Changes
from pytest_llmgen._engine.ledger_entries import DAMAGE, FORMAT, Line

_FOLDER = "llmgen-ledger"
_OLD_FILE = "llmgen-ledger.json"
# Not .jsonl, which many projects keep out of git, or in LFS, for their data sets.
_SUFFIX = ".ndjson"
# In bytes. File systems allow 255, and a partial file's name is longer by 42.
_LONGEST_STEM = 180

_CONFLICT_MARK = re.compile(r"^(<{7}|>{7}|={7}|\|{7})( |\r?$)", re.MULTILINE)
_FORMAT_NUMBER = re.compile(r'\s*\{\s*"format":\s*(\d{1,9})')


def is_ledger_file(path: Path) -> bool:
    return path.name == _OLD_FILE or (path.parent.name == _FOLDER and path.suffix == _SUFFIX)


@dataclass
class _File:
    lines: set[Line] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)
    """The digests of the entries of format 1 that no longer count."""
    newline: str = "\n"

    def content(self) -> bytes:
        rows = [line.text for line in sorted(self.lines)]
        if self.replaces:
            rows.append(json.dumps({"format": FORMAT, "replaces": sorted(self.replaces)}))
        return "".join(row + self.newline for row in rows).encode()


class LedgerFiles:
    """What one output folder held when it was read."""

    def __init__(self, out: Path) -> None:
        self._folder = out / _FOLDER
        # In this order, since another run deletes the retired file only after it has written the others.
        self._old = _read_format_1(out / _OLD_FILE)
        self._retired = _read_format_1(self._folder / _OLD_FILE)
        self._files = {path: _read(path) for path in _listed(self._folder)}
        self._replaced = {digest for file in self._files.values() for digest in file.replaces}

    def lines(self) -> set[Line]:
        """After a merge, several may have one name."""
        old = {line for digest, line in (self._old | self._retired).items() if digest not in self._replaced}
        return old.union(*(file.lines for file in self._files.values()))

    def changes(self, wanted: Set[Line], changed: Set[Line]) -> Changes:
        """Only files that `changed` concerns are touched: another branch may be at work on any other.

        Each file is complete in itself, so a crash between two leaves a valid ledger.
        """
        files = self._laid_out(wanted)
        paths = sorted(self._concerned(changed))
        changes: dict[Path, bytes | None] = {}
        # An entry that moves is written to its new file before it leaves the one that it was in.
        for path in sorted(paths, key=self._holds_strays):
            before = self._files.get(path, _File())
            after = _File(files[path].lines, files[path].replaces | before.replaces, before.newline)
            if after != before:
                changes[path] = after.content() or None
        if (self._folder / _OLD_FILE).is_file():
            changes[self._folder / _OLD_FILE] = None
        return changes

    def _laid_out(self, wanted: Set[Line]) -> defaultdict[Path, _File]:
        files: defaultdict[Path, _File] = defaultdict(_File)
        left_in_old_file = set()
        for digest, line in (self._old | self._retired).items():
            if line not in wanted or digest in self._retired:
                files[self._home(line)].replaces.add(digest)
            elif digest not in self._replaced:
                left_in_old_file.add(line)
        for line in wanted - left_in_old_file:
            files[self._home(line)].lines.add(line)
        return files

    def _concerned(self, changed: Set[Line]) -> set[Path]:
        names = {(line.section, line.name) for line in changed}
        rivals = [line for line in self.lines() if (line.section, line.name) in names]
        paths = {self._home(line) for line in (*changed, *rivals, *self._retired.values())}
        for path in filter(self._holds_strays, self._files):
            paths |= {path, *map(self._home, self._files[path].lines)}
        return paths

    def _holds_strays(self, path: Path) -> bool:
        """As when the user has renamed it, or a merge has left a copy."""
        return path in self._files and any(self._home(line) != path for line in self._files[path].lines)

    def _home(self, line: Line) -> Path:
        # In Java, the part before the colon is a whole package. So a class gets a file of its own.
        module, _, qualified_name = line.function.partition(":")
        owner, is_member, _ = qualified_name.partition("#")[0].partition(".")
        stem = f"{module}-{owner}" if is_member else module
        # Lower case, since names that differ only in case are one file on some systems.
        stem = re.sub(r"[^\w.-]", "_", stem.lower()).strip(".-") or "_"
        return self._folder / (stem.encode()[:_LONGEST_STEM].decode(errors="ignore") + _SUFFIX)


def _listed(folder: Path) -> list[Path]:
    try:
        # Editors and macOS leave hidden files whose names end like those of the files beside them.
        return sorted(p for p in folder.iterdir() if p.suffix == _SUFFIX and not p.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StorageError(f"{folder} cannot be read: {error.strerror}") from error


def _read(path: Path) -> _File:
    text = _text_of(path) or ""
    file = _File(newline="\r\n" if "\r\n" in text else "\n")
    for number, row in enumerate(text.split("\n"), 1):
        if not row.strip():
            continue
        with _blaming(f"{path}, line {number},"):
            stored = json.loads(row)
            _refuse_newer(path, stored["format"])
            if "replaces" in stored:
                file.replaces.update(map(str, stored["replaces"]))
            else:
                file.lines.add(Line.parse(stored["section"], stored["name"], stored))
    return file


def _read_format_1(path: Path) -> dict[str, Line]:
    text = _text_of(path)
    if text is None:
        return {}
    if number := _FORMAT_NUMBER.match(text):
        _refuse_newer(path, int(number[1]))
    with _blaming(str(path)):
        return ledger_format_1.lines_in(text)


def _text_of(path: Path) -> str | None:
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}") from error
    with _blaming(str(path)):
        text = content.decode(json.detect_encoding(content))
    if _CONFLICT_MARK.search(text):
        raise StorageError(
            f"{path} has merge-conflict marks. Each entry is one line: keep the lines of both sides, "
            "in any order, and delete the marks."
        )
    return text


def _refuse_newer(path: Path, number: int) -> None:
    if number > FORMAT:
        raise StorageError(
            f"{path} has format {number}, and this release reads up to {FORMAT}. Upgrade pytest-llmgen."
        )


@contextlib.contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise StorageError(
            f"{place} is damaged ({type(error).__name__}: {error}). Restore it from version control, or "
            "delete it: the tests stay, but cannot be refreshed, and which ones you deleted is forgotten."
        ) from error

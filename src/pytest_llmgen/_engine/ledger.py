"""The committed record of what was tried and written. It is why a second run is free.

A merge can leave several entries of one name. The code and the tests as they are now decide which one counts,
so the order of the lines never does. What can be told from them, such as that a test was deleted, is worked
out at each load, and is saved only along with a real change to the same module. Otherwise a run on one module
would rewrite the files of others, and conflict with the branches that work on those.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Protocol

from pytest_llmgen._core.records import Oracle, Status, Target
from pytest_llmgen._engine import journal
from pytest_llmgen._engine.ledger_entries import SECTIONS, Attempt, Disputed, Line, Open, Written
from pytest_llmgen._engine.ledger_files import LedgerFiles


class WorkingCopy(Protocol):
    """The part of a `Language` that entries are compared with."""

    def fingerprint(self, name: str) -> str | None: ...

    def tests_in(self, path: Path) -> Mapping[str, str]: ...


class Ledger:
    def __init__(self, folder: Path, files: LedgerFiles) -> None:
        self.folder, self._files = folder, files
        self.targets: dict[str, Attempt] = {}
        self.tests: dict[str, Written] = {}
        """By "file::name", with the file relative to the folder."""
        self.deleted: dict[str, Written] = {}
        self.findings: dict[str, Open] = {}
        self.disputes: dict[str, Disputed] = {}
        self._loaded: set[Line] = set()

    @classmethod
    def load(cls, folder: Path, working_copy: WorkingCopy | None = None) -> "Ledger":
        """Without a working copy, deleted tests are not noticed. Such a ledger is for reading."""
        files = LedgerFiles(folder)
        ledger, lines = cls(folder, files), sorted(files.lines())
        if working_copy is None:
            ranked = sorted(lines, key=_caution)
        else:
            tests_in = cache(working_copy.tests_in)

            def hash_of(key: str) -> str | None:
                path, name = ledger.place(key)
                return tests_in(path).get(name)

            lines = _brought_up_to_date(lines, working_copy, hash_of)
            ranked = sorted(
                lines, key=lambda line: (_mismatches(line, working_copy, hash_of), _caution(line))
            )
        for line in ranked:
            getattr(ledger, line.section).setdefault(line.name, line.entry)
        for section in SECTIONS:
            setattr(ledger, section, dict(sorted(getattr(ledger, section).items())))
        ledger._loaded = ledger._lines()
        return ledger

    def save(self) -> None:
        """Writes what has changed since `load`. Load it anew before changing it further."""
        journal.apply(self.changes())

    def changes(self) -> journal.Changes:
        """What `save` would write."""
        lines = self._lines()
        return self._files.changes(lines, changed=lines ^ self._loaded)

    def key(self, path: Path, name: str) -> str:
        return f"{Path(os.path.relpath(path, self.folder)).as_posix()}::{name}"

    def place(self, key: str) -> tuple[Path, str]:
        """The file and the name of a test. A joined file lies outside the folder, which may not exist."""
        file, _, name = key.partition("::")
        return Path(os.path.normpath(self.folder / file)), name

    def files(self) -> list[Path]:
        """Those that hold its tests."""
        return sorted({self.place(key)[0] for key in self.tests})

    def deleted_cases(self) -> set[str]:
        return {case for test in self.deleted.values() for case in test.cases}

    def declined(self) -> set[tuple[str, str]]:
        """The targets, with their fingerprints, for which the user deleted a test."""
        return {pair for test in self.deleted.values() for pair in test.covers.items()}

    def settles(self, target: Target, approach: str) -> bool:
        """Whether trying it again would only repeat an earlier run."""
        attempt = self.targets.get(target.name)
        return (
            attempt is not None
            and attempt.fingerprint == target.fingerprint
            and attempt.approach == approach
            and attempt.status is not Status.STOPPED
            and len(target.goals) <= attempt.left
        )

    def _lines(self) -> set[Line]:
        return {
            Line.of(section, name, entry)
            for section in SECTIONS
            for name, entry in getattr(self, section).items()
        }


def _brought_up_to_date(
    lines: Iterable[Line], working_copy: WorkingCopy, hash_of: Callable[[str], str | None]
) -> list[Line]:
    current = []
    for line in lines:
        entry = line.entry
        if isinstance(entry, Open | Disputed) and _changed(entry.fingerprints, working_copy):
            continue
        if isinstance(entry, Written):
            if line.section == "tests" and hash_of(line.name) is None:
                line = Line.of("deleted", f"{line.name}@{entry.hash}", entry)
            elif line.section == "deleted" and entry.hash:
                key = line.name.rpartition("@")[0]
                # The user, or the other side of a merge, has put it back.
                if hash_of(key) == entry.hash:
                    line = Line.of("tests", key, entry)
        current.append(line)
    return current


def _mismatches(line: Line, working_copy: WorkingCopy, hash_of: Callable[[str], str | None]) -> int:
    """In how many ways the entry describes something other than the working copy."""
    entry = line.entry
    if isinstance(entry, Attempt):
        return _changed({line.name: entry.fingerprint}, working_copy)
    if isinstance(entry, Open | Disputed):
        return 0
    if line.section == "deleted":
        return _changed(entry.covers, working_copy)
    return int(hash_of(line.name) != entry.hash)


def _changed(fingerprints: Mapping[str, str], working_copy: WorkingCopy) -> int:
    """A function outside this run's source is not known to have changed."""
    return sum(working_copy.fingerprint(name) not in (None, known) for name, known in fingerprints.items())


def _caution(line: Line) -> int:
    """Of entries that fit equally well, the one with the lowest number does the least harm if it is wrong."""
    entry = line.entry
    if isinstance(entry, Attempt):
        # Any gap beyond those that it left is tried again.
        return entry.left
    if isinstance(entry, Open | Disputed):
        return 0
    if line.section == "deleted":
        return -len(entry.covers)
    # Refreshing overwrites observed values, so a check counts as one only where both sides say so.
    return entry.oracles.get(Oracle.OBSERVED, 0)

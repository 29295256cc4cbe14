"""The committed record of what was tried and written. It is why a second run is free."""

import dataclasses
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_llmgen._domain import Finding, KeptTest, Oracle, Status, Target
from pytest_llmgen._errors import StorageError
from pytest_llmgen._files import write_atomically

FILE_NAME = "llmgen-ledger.json"
FORMAT = 1

_CONFLICT_MARK = re.compile(rb"^(<{7}|>{7})( |\r?$)", re.MULTILINE)


@dataclass(frozen=True)
class Attempt:
    fingerprint: str
    status: Status
    left: int
    """The goals that were still missing afterwards."""
    approach: str
    """The model and settings. Another approach may do better, so it gets another try."""


@dataclass(frozen=True)
class Written:
    hash: str
    """Tells whether the user has edited it since."""
    target: str
    oracles: Mapping[str, int]
    cases: tuple[str, ...]
    covers: Mapping[str, str]
    """The targets that it was kept for, with their fingerprints then."""
    sources: tuple[str, ...] = ()
    """For each case, the initial of each assertion's oracle source."""
    may_fail: bool = False

    @classmethod
    def of(cls, test: KeptTest, hash: str, covers: Mapping[str, str]) -> "Written":
        oracles = {oracle.value: count for oracle, count in test.oracles.items()}
        sources = tuple("".join(oracle[0] for oracle in case) for case in test.sources)
        return cls(hash, test.target, oracles, test.cases, covers, sources, test.may_fail)

    def oracle_sources(self) -> tuple[tuple[Oracle, ...], ...]:
        by_initial = {oracle[0]: oracle for oracle in Oracle}
        return tuple(
            tuple(by_initial.get(letter, Oracle.PREDICTED) for letter in case) for case in self.sources
        )


@dataclass(frozen=True)
class Open:
    """A finding, which stands until its function or a suspect changes."""

    finding: Finding
    fingerprints: Mapping[str, str]


@dataclass
class Ledger:
    folder: Path
    targets: dict[str, Attempt] = field(default_factory=dict)
    tests: dict[str, Written] = field(default_factory=dict)
    """By "file::name", with the file relative to the folder."""
    deleted: dict[str, Written] = field(default_factory=dict)
    findings: dict[str, Open] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Ledger":
        path = folder / FILE_NAME
        try:
            content = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return cls(folder)
        except OSError as error:
            raise StorageError(f"{path} cannot be read: {error.strerror}") from error
        if _CONFLICT_MARK.search(content):
            raise StorageError(
                f"{path} has merge-conflict marks. Each entry is one line: keep the lines of both sides, "
                "or take either side's file, which only costs some repeated work."
            )
        try:
            stored = json.loads(content)
            if stored["format"] > FORMAT:
                raise StorageError(
                    f"{path} has format {stored['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade pytest-llmgen."
                )
            return cls(
                folder,
                {name: _attempt(entry) for name, entry in stored["targets"].items()},
                {name: _written(entry) for name, entry in stored["tests"].items()},
                {name: _written(entry) for name, entry in stored["deleted"].items()},
                {name: _open(entry) for name, entry in stored["findings"].items()},
            )
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise StorageError(
                f"{path} is damaged ({type(error).__name__}: {error}). Restore it from version control, or "
                "delete it: the tests stay, but which ones you deleted is forgotten."
            ) from error

    def save(self) -> None:
        """One sorted line for each entry, so that branches merge well. An unchanged ledger is left alone."""
        sections = [f'"format": {FORMAT}']
        for section in ("targets", "tests", "deleted", "findings"):
            entries = ",\n".join(
                f"  {json.dumps(name)}: {json.dumps(dataclasses.asdict(entry), sort_keys=True)}"
                for name, entry in sorted(getattr(self, section).items())
            )
            sections.append(f'"{section}": {{\n{entries}\n}}' if entries else f'"{section}": {{}}')
        if self != Ledger.load(self.folder):
            write_atomically(self.folder / FILE_NAME, ("{\n" + ",\n".join(sections) + "\n}\n").encode())

    def notice_deletions(self, tests_in: Callable[[Path], Mapping[str, str]]) -> None:
        files = {
            name: tests_in(self.folder / name) for name in {key.partition("::")[0] for key in self.tests}
        }
        for key in list(self.tests):
            file, _, name = key.partition("::")
            if name not in files[file]:
                gone = self.tests.pop(key)
                self.deleted[f"{key}@{gone.hash}"] = gone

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


def _attempt(entry: dict[str, Any]) -> Attempt:
    return Attempt(entry["fingerprint"], Status(entry["status"]), int(entry["left"]), entry["approach"])


def _written(entry: dict[str, Any]) -> Written:
    oracles, cases, covers = dict(entry["oracles"]), tuple(entry["cases"]), dict(entry["covers"])
    return Written(
        entry["hash"], entry["target"], oracles, cases, covers, tuple(entry["sources"]), entry["may_fail"]
    )


def _open(entry: dict[str, Any]) -> Open:
    finding = entry["finding"]
    lists = {name: tuple(finding[name]) for name in ("calls", "suspects")}
    return Open(Finding(**(finding | lists)), dict(entry["fingerprints"]))

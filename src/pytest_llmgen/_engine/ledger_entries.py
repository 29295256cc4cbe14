"""The kinds of entry in the ledger, and how each is read from JSON."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_llmgen._core.records import Dispute, Finding, KeptTest, Oracle, Status

FORMAT = 2
SECTIONS = ("targets", "tests", "deleted", "findings", "disputes")
# What JSON of the wrong shape raises on its way to an entry.
DAMAGE = (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError)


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
    spec: str = ""
    """For a test of the `spec` mode: the hash of the specification that it was written from."""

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


@dataclass(frozen=True)
class Disputed:
    """An open dispute, which stands until it is decided, or its function or a suspect changes."""

    dispute: Dispute
    fingerprints: Mapping[str, str]


Entry = Attempt | Written | Open | Disputed


@dataclass(frozen=True, order=True)
class Line:
    """An entry as it is stored. It means the same wherever it stands, so a merge cannot damage it."""

    section: str
    name: str
    text: str
    entry: Entry = field(compare=False)

    @classmethod
    def of(cls, section: str, name: str, entry: Entry) -> "Line":
        place = json.dumps({"format": FORMAT, "section": section, "name": name})
        fields = {
            key: value for key, value in dataclasses.asdict(entry).items() if (key, value) != ("spec", "")
        }
        content = json.dumps(fields, sort_keys=True)
        return cls(section, name, f"{place[:-1]}, {content[1:]}", entry)

    @classmethod
    def parse(cls, section: str, name: str, stored: dict[str, Any]) -> "Line":
        line = cls.of(section, name, _PARSERS[section](stored))
        if not (isinstance(name, str) and isinstance(line.function, str)):
            raise TypeError("a name is not text")
        return line

    @property
    def function(self) -> str:
        """The name of the target that it is about."""
        if isinstance(self.entry, Written):
            return self.entry.target
        if isinstance(self.entry, Open):
            return self.entry.finding.target
        if isinstance(self.entry, Disputed):
            return self.entry.dispute.target
        return self.name


def _attempt(entry: dict[str, Any]) -> Attempt:
    return Attempt(entry["fingerprint"], Status(entry["status"]), int(entry["left"]), entry["approach"])


def _written(entry: dict[str, Any]) -> Written:
    oracles = {oracle: int(count) for oracle, count in entry["oracles"].items()}
    cases, covers = tuple(entry["cases"]), dict(entry["covers"])
    sources, spec = tuple(entry["sources"]), str(entry.get("spec", ""))
    return Written(entry["hash"], entry["target"], oracles, cases, covers, sources, entry["may_fail"], spec)


def _open(entry: dict[str, Any]) -> Open:
    finding = entry["finding"]
    lists = {name: tuple(finding[name]) for name in ("calls", "suspects")}
    return Open(Finding(**(finding | lists)), dict(entry["fingerprints"]))


def _disputed(entry: dict[str, Any]) -> Disputed:
    dispute = entry["dispute"] | {"suspects": tuple(entry["dispute"]["suspects"])}
    return Disputed(Dispute(**dispute), dict(entry["fingerprints"]))


_PARSERS: Mapping[str, Callable[[dict[str, Any]], Entry]] = {
    "targets": _attempt,
    "tests": _written,
    "deleted": _written,
    "findings": _open,
    "disputes": _disputed,
}

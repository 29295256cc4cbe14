"""Everything that there is to tell about a run, for every kind of report."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pytest_llmgen._core.changes import Change, Comparison
from pytest_llmgen._core.records import (
    Dispute,
    Estimate,
    FileCoverage,
    Finding,
    Oracle,
    Outcome,
    Problem,
    Rejection,
    Target,
)

# The docs are stronger evidence than a crash, and a crash than a model's opinion.
_RANKS = {"example": 0, "statement": 0, "crash": 1, "hang": 1, "judgement": 2}


@dataclass(frozen=True)
class Measured:
    """Coverage by file, relative to the root. None where it was not measured."""

    before: Mapping[str, FileCoverage] | None = None
    after: Mapping[str, FileCoverage] | None = None
    branch: bool = True


@dataclass(frozen=True)
class Withdrawn:
    """A proven test that failed after the user's suite, and was removed again."""

    nodeid: str
    reason: str


@dataclass(frozen=True)
class UsedDocument:
    """A retrieved document that served for a function."""

    target: str
    title: str
    link: str | None = None
    licence: str | None = None
    use: Literal["prompt", "inputs"] = "prompt"
    """A prompt held it, or the inputs of a call were taken from it."""


@dataclass(frozen=True)
class Report:
    root: Path
    model: str
    dry_run: bool
    coverage: Measured = Measured()
    gaps: tuple[Target, ...] = ()
    outcome: Outcome = field(default_factory=Outcome)
    estimate: Estimate | None = None
    withdrawn: tuple[Withdrawn, ...] = ()
    source_problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    refusal: str | None = None
    """Why nothing was generated, where that is no error."""
    seconds: float = 0.0
    mode: str = "coverage"
    regressions: tuple[str, ...] = ()
    """Node ids of tests that an earlier run generated, and that failed in this session."""
    red: tuple[str, ...] = ()
    """Node ids of new tests from the specification that fail for now."""
    untested: tuple[str, ...] | None = None
    """With --llmgen-check: the selected functions that no test runs."""
    comparison: Comparison | None = None
    """With --llmgen-diff: how the behaviour differs from that of the merge base."""
    documents: tuple[UsedDocument, ...] = ()
    outs: tuple[Path, ...] = ()
    originals: Mapping[Path, bytes] = field(default_factory=dict)
    """The files in `outs` before the run. Read only where a patch is wanted."""

    @property
    def searched(self) -> bool:
        """Whether the run got as far as looking for tests."""
        if self.refusal or self.estimate or (self.untested is not None and not self.outcome.tests):
            return False
        return self.coverage.before is not None or bool(self.outcome.targets or self.outcome.tests)

    @property
    def changes(self) -> list[Change]:
        """Those that need a person first."""
        order = ("unintended", "open", "intended")
        changes = self.comparison.changes if self.comparison else ()
        return sorted(changes, key=lambda change: order.index(change.verdict))

    @property
    def is_unchanged(self) -> bool:
        """A comparison that could not be made does not show that."""
        comparison = self.comparison
        return comparison is not None and not (
            comparison.changes or any(each.problem for each in comparison.functions)
        )

    @property
    def findings(self) -> list[Finding]:
        """Those with the strongest evidence first."""
        return sorted(self.outcome.findings, key=lambda finding: _RANKS[finding.kind])

    @property
    def open_disputes(self) -> list[Dispute]:
        return [dispute for dispute in self.outcome.disputes if dispute.verdict == "open"]

    def credits(self, use: str) -> dict[UsedDocument, list[str]]:
        """Each document of this use once, with the functions that it served for."""
        targets: dict[UsedDocument, list[str]] = {}
        for document in dict.fromkeys(self.documents):
            if document.use == use:
                targets.setdefault(replace(document, target=""), []).append(document.target)
        return targets

    @property
    def problems(self) -> list[Problem]:
        return sorted({*self.source_problems, *self.outcome.problems}, key=lambda p: (p.path, p.message))

    @property
    def oracles(self) -> dict[Oracle, int]:
        return {kind: sum(test.oracles.get(kind, 0) for test in self.outcome.tests) for kind in Oracle}

    @property
    def rejections(self) -> list[tuple[Rejection, int]]:
        """The most frequent first."""
        counts = Counter(rejected.reason for rejected in self.outcome.rejected)
        return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0].name))

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()


def percent(files: Mapping[str, FileCoverage] | None) -> float | None:
    if files is None:
        return None
    total = sum(file.total for file in files.values())
    return 100 * sum(file.covered for file in files.values()) / total if total else 100.0

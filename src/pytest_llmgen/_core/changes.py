"""What came of running the same calls on the merge base and on the working tree."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["intended", "unintended", "open"]

ID_PREFIX = "change-"
"""It tells the finding of a change from other findings, also in the ledger."""

_PAST = {"raises ": "raised ", "prints ": "printed ", "does not ": "did not "}


@dataclass(frozen=True)
class Change:
    """One call that gives something else than it did."""

    id: str
    """Short and stable. An unintended change makes a finding with this id."""
    target: str
    """The changed function that most likely causes it."""
    call: str
    before: str
    """A value as code, or words that start with "raises", "prints" or "does not"."""
    after: str
    reproduction: str
    """A test that passes on the base, and fails now."""
    is_crash: bool = False
    """It now hangs, or raises an error that no statement of the project raises on purpose."""
    verdict: Verdict = "open"
    reason: str = ""
    """For the verdict."""

    @property
    def past(self) -> str:
        for present, past in _PAST.items():
            if self.before.startswith(present):
                return past + self.before.removeprefix(present)
        return f"was {self.before}"

    @property
    def sentence(self) -> str:
        return f"{self.call}: {self.past}, now {self.after}"


@dataclass(frozen=True)
class Compared:
    """How thoroughly one changed function was examined."""

    target: str
    inputs: int = 0
    """Those that ran a changed line, and that both versions could take."""
    unreached: tuple[str, ...] = ()
    """The changed lines that none of them ran, as `path:line`."""
    problem: str | None = None
    """Why it could not be compared at all, such as a base that cannot be imported."""


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...] = ()
    functions: tuple[Compared, ...] = ()
    notes: tuple[str, ...] = ()
    """Functions that were moved, renamed or removed, or whose signature changed."""

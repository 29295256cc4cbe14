"""What passes between a study and its pytest sessions, and what is stored of each cell."""

from dataclasses import dataclass
from pathlib import Path

from pytest_llmgen._core.records import Goal, Reply, Usage
from pytest_llmgen._study.study_file import ModelEntry

ORDER_VARIABLE = "LLMGEN_STUDY_ORDER"
"""Holds an Order, as JSON."""
OVER_BUDGET = "over-budget"
"""A file beside the transcript, with the key of the budget that stopped the session."""


@dataclass(frozen=True)
class Budget:
    max_cost: float
    max_tokens: int | None

    def exceeded_by(self, usage: Usage) -> str | None:
        """The key of the study file that forbids this much."""
        if (usage.cost or 0.0) > self.max_cost:
            return "max_cost"
        return "max_tokens" if self.max_tokens is not None and usage.tokens > self.max_tokens else None


@dataclass(frozen=True)
class Order:
    """Which model a session gets, and where what it says is written down."""

    model: ModelEntry
    repeat: int
    reply_tokens: int | None
    budget: Budget
    study_folder: Path
    results: Path
    transcript: Path


@dataclass(frozen=True)
class Exchange:
    targets: tuple[str, ...]
    reply: Reply | None
    """None where the request failed."""
    seconds: float
    replayed: bool = False
    """It was paid for earlier, and its seconds did not pass in this session."""
    fault: str | None = None
    """Why it failed, where another try may succeed."""


@dataclass(frozen=True)
class Score:
    """How one set of tests does on one subject."""

    tests: int
    executed: int
    passed: int
    reached: tuple[Goal, ...]
    reached_passing: tuple[Goal, ...]
    mutants_killed: int
    code: tuple[str, ...]


@dataclass(frozen=True)
class Scored:
    """A Score, with where its tests came from. What does not apply is None."""

    score: Score
    targets: int | None = None
    targets_with_tests: int | None = None
    replies: int | None = None
    replies_parsed: int | None = None
    replies_cut_off: int | None = None
    failed_requests: int | None = None
    findings: int | None = None
    usage: Usage | None = None
    seconds: float | None = None

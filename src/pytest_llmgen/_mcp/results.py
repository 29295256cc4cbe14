"""What the tools return. The keys are public, and those of the commands' `--json` are among them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Page:
    format: int = 1
    total: int
    """On all pages."""
    next_offset: int | None
    next: str
    """What to do now."""


@dataclass(frozen=True)
class Gap:
    target: str
    path: str
    line: int
    lines: list[int]
    branches: list[list[int]]
    missing: list[str]
    """The first few, with their code."""


@dataclass(frozen=True)
class Gaps(Page):
    coverage: float
    gaps: list[Gap]
    notes: list[str]


@dataclass(frozen=True)
class FunctionContext:
    target: str
    context: str


@dataclass(frozen=True)
class Contexts(Page):
    contexts: list[FunctionContext]


@dataclass(frozen=True)
class Judged:
    nodeid: str
    verdict: str
    reason: str
    line: int
    new_lines: list[str]
    new_branches: list[str]
    kills: list[str]
    next: str


@dataclass(frozen=True)
class Verdicts(Page):
    counts: dict[str, int]
    tests: list[Judged]


@dataclass(frozen=True)
class Survivor:
    id: str
    target: str
    path: str
    line: int
    before: str
    after: str
    diff: str


@dataclass(frozen=True)
class Mutants(Page):
    killed: int
    survivors: list[Survivor]
    undecided: int
    not_run: int
    unusable_tests: list[str]


@dataclass(frozen=True)
class Change:
    target: str
    call: str
    before: str
    after: str
    verdict: str
    reason: str


@dataclass(frozen=True)
class Changes(Page):
    changes: list[Change]
    notes: list[str]

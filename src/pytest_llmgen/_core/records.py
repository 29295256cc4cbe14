"""Frozen records that the stages pass on. All of them can be pickled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from pathlib import Path
from typing import Literal

from pytest_llmgen._core.oracle import finding_id

Goal = str
"""Something to reach, such as a line or a branch, or a mutant to kill. Only its Language can read it."""


class Oracle(StrEnum):
    """Where an assertion's expected value came from."""

    DOCUMENTED = "documented"
    PREDICTED = "predicted"
    OBSERVED = "observed"


class Status(StrEnum):
    """What became of a target."""

    DONE = "done"  # no gap is left
    EXHAUSTED = "exhausted"  # every round was tried, and a gap is left
    STOPPED = "stopped"  # a budget, an error or an interrupt came first
    SKIPPED = "skipped"  # it cannot or need not be tested; `TargetResult.reason` says why
    PLANNED = "planned"  # a dry run would work on it


class Stop(Enum):
    """Why a run ended early. Reports use the lower-case name; people read the value."""

    MAX_COST = "the cost budget is spent (--llmgen-max-cost)"
    MAX_TOKENS = "the token budget is spent (--llmgen-max-tokens)"
    MAX_TIME = "the time budget is spent (--llmgen-max-time)"
    MAX_TESTS = "enough tests were kept (--llmgen-max-tests)"
    MODEL_ERROR = "the model cannot be used"
    INTERRUPTED = "interrupted"


class Rejection(Enum):
    """Why a candidate was not kept. Reports use the lower-case name; people read the value."""

    NO_CODE = "reply without a usable test"
    REQUEST_FAILED = "request failed"
    UNAVAILABLE_IMPORT = "needs a package that the project lacks"
    PATCHES_TARGET = "patches the code under test or the platform"
    PRIVATE = "touches private names"
    UNMERGEABLE = "not fit to merge"
    FAILED = "failed"
    SKIPPED = "skipped itself"
    ACCIDENTAL_ERROR = "expects an error that the code does not raise on purpose"
    NO_ASSERTION = "has no real assertion"
    CANNOT_FAIL = "kills no mutant"
    ADDS_NOTHING = "adds nothing"
    UNSTABLE = "is not stable"
    OUTSIDE = "depends on something outside the test"
    LEAKS = "leaves state behind"
    OBSERVED = "needs an observed value"
    FINDING = "could record a reported bug"
    DELETED = "was deleted before"
    VETOED = "was vetoed by a hook"
    DROPPED = "was dropped in review"
    WRITE = "writes outside its scratch folder"
    NETWORK = "uses the network"
    SUBPROCESS = "starts or signals a process"
    STDIN = "reads standard input"
    OUTPUT = "floods its output"
    TIMEOUT = "runs too long"
    MEMORY = "uses too much memory"
    EXIT = "exits the interpreter"
    CRASH = "crashes the interpreter"
    INTERNAL_ERROR = "hit a fault in pytest-llmgen"


@dataclass(frozen=True)
class Rejected:
    reason: Rejection
    detail: str = ""
    """One line for the user and the model. It holds nothing that varies between runs."""
    code: str = ""


@dataclass(frozen=True)
class Target:
    """A function with a gap."""

    name: str
    """`pkg.mod:Class.method`, unique in a run."""
    path: str
    """Relative to the project's root, with forward slashes."""
    first_line: int
    last_line: int
    fingerprint: str
    private: bool
    goals: frozenset[Goal]
    """What the suite leaves unreached in this function, not counting functions nested in it."""
    skip_reason: str | None = None
    documentation: str = ""
    """What is written about it outside its source. A model may quote it, as it may the docstring."""


@dataclass(frozen=True)
class Source:
    """A document that may show a call of a target. Anyone may have written it."""

    title: str
    link: str | None
    licence: str | None
    text: str = field(compare=False, repr=False)
    lead: str = field(default="", compare=False, repr=False)
    """What comes before it on its page, where the names that it uses may be defined."""


@dataclass(frozen=True)
class Problem:
    """A file that was skipped, and why."""

    path: str
    message: str


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    targets: tuple[str, ...]
    messages: tuple[Message, ...]
    temperature: float
    max_tokens: int
    reply_start: str = ""
    """The opening of the reply, for the model to continue."""
    stop_on_repeat: bool = False
    """End the reply once it repeats itself."""
    disputes: int = 0
    """It asks for a verdict on this many disputes, and for no test."""


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0
    """In dollars; None where the price is unknown."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class Reply:
    text: str
    """The whole reply, with `Request.reply_start` where the model continued it."""
    cut_off: bool = False
    usage: Usage = Usage()
    started: bool = False
    """We wrote its opening, so its tests are not the model's own. The engine sets this."""


@dataclass(frozen=True)
class Finding:
    """Code that disagrees with its docs, crashes on input that it allows, or is judged wrong by a model."""

    id: str
    """Short and stable; the user lists it in `llmgen_dismiss`."""
    target: str
    kind: Literal["example", "statement", "crash", "hang", "judgement"]
    message: str
    reproduction: str
    calls: tuple[str, ...] = ()
    """The calls that show it. No kept test may repeat all of them."""
    suspects: tuple[str, ...] = ()
    """Other functions that ran in the reproduction and so may hold the bug."""


@dataclass(frozen=True)
class Survivor:
    """A change to one statement that no test notices."""

    id: Goal
    target: str
    path: str
    line: int
    before: str
    after: str


@dataclass(frozen=True)
class Overruled:
    """A prediction that the code contradicted, and that was replaced."""

    target: str
    subject: str
    expected: str
    got: str
    reversed: bool
    """The meaning changed, as from an error to success, so a person should look."""
    reproduction: str = field(default="", compare=False)
    """The test as its author wrote it."""
    suspects: tuple[str, ...] = field(default=(), compare=False)
    """Other functions that ran in it."""


@dataclass(frozen=True)
class Dispute:
    """A large model expected one thing, and the code did another. Running it cannot say which is wrong."""

    target: str
    subject: str
    expected: str
    got: str
    reproduction: str
    suspects: tuple[str, ...] = ()
    verdict: Literal["open", "code", "test"] = "open"
    """Which is wrong. `code` also makes a finding."""
    reason: str = ""

    @property
    def id(self) -> str:
        """Shared by the disputes about one function, and by their finding. It can be dismissed."""
        return finding_id(self.target, "judgement", "")


@dataclass(frozen=True)
class KeptTest:
    """One test function in a written file."""

    nodeid: str
    """Relative to the root, without parameters."""
    target: str
    oracles: Mapping[Oracle, int]
    """Its assertions, by source."""
    cases: tuple[str, ...]
    """The keys of the candidates that it holds: several where it is a table."""
    goals: frozenset[Goal]
    code: str
    may_fail: bool = False
    """It was written from the specification, so a failure is the code's."""
    sources: tuple[tuple[Oracle, ...], ...] = ()
    """For each case, the source of each of its assertions, in order."""


@dataclass(frozen=True)
class Refreshed:
    """A test whose observed values were recorded anew."""

    nodeid: str
    before: str
    after: str


@dataclass(frozen=True)
class Retired:
    """A test that was removed, since the specification that it was written from has changed."""

    nodeid: str
    code: str
    cases: tuple[str, ...]


@dataclass(frozen=True)
class TargetResult:
    name: str
    status: Status
    goals_before: int
    goals_after: int
    reason: str | None = None
    usage: Usage = Usage()


@dataclass(frozen=True)
class FileCoverage:
    """Lines plus branches."""

    covered: int
    total: int


@dataclass(frozen=True)
class Estimate:
    """What a run would spend on its first round."""

    targets: int
    usage: Usage


@dataclass(frozen=True)
class Effort:
    """How much was executed, and the seconds that the workers spent on it."""

    candidates: int = 0
    explored_inputs: int = 0
    mutant_runs: int = 0
    mutant_seconds: float = 0.0

    def __add__(self, other: "Effort") -> "Effort":
        return Effort(
            self.candidates + other.candidates,
            self.explored_inputs + other.explored_inputs,
            self.mutant_runs + other.mutant_runs,
            self.mutant_seconds + other.mutant_seconds,
        )


@dataclass(frozen=True)
class Outcome:
    """What the engine did."""

    targets: tuple[TargetResult, ...] = ()
    tests: tuple[KeptTest, ...] = ()
    files: tuple[Path, ...] = ()
    findings: tuple[Finding, ...] = ()
    disputes: tuple[Dispute, ...] = ()
    overruled: tuple[Overruled, ...] = ()
    rejected: tuple[Rejected, ...] = ()
    problems: tuple[Problem, ...] = ()
    refreshed: tuple[Refreshed, ...] = ()
    orphans: tuple[str, ...] = ()
    """Node ids of generated tests whose function is gone, and that are still there."""
    pruned: tuple[str, ...] = ()
    retired: tuple[Retired, ...] = ()
    usage: Usage = Usage()
    cached_replies: int = 0
    mutants_killed: int = 0
    survivors: tuple[Survivor, ...] = ()
    """In the `mutants` mode: those that neither the user's tests nor the new ones kill."""
    effort: Effort = field(default_factory=Effort)
    stopped: Stop | None = None
    error: str | None = None
    """Set where the run must fail, such as for a refused key."""

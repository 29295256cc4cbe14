"""What the engine needs from a programming language. Candidates and goals are opaque to the engine."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pytest_llmgen._core.records import (
    Effort,
    Finding,
    Goal,
    KeptTest,
    Oracle,
    Overruled,
    Problem,
    Rejected,
    Reply,
    Source,
    Survivor,
    Target,
)


@dataclass(frozen=True)
class Proven:
    """A candidate that passes, is stable and confined, and can fail."""

    key: str
    goals: frozenset[Goal]
    """The suite's gaps that it closes."""
    kills: frozenset[Goal]
    runs: frozenset[str]
    """The functions that it executes, by target name."""
    example_of: frozenset[str]
    """The functions whose documented example it is."""
    observed: bool
    private: bool
    cost: float
    """What it asks of a reader, roughly in lines."""
    code: str
    payload: Any = field(compare=False, repr=False)
    shows: str = ""
    """An ordinary use of one function. A reader looks for it, even where other tests cover the same lines."""
    authored: bool = False
    """It proved itself as its author wrote it, and is kept whole or not at all."""
    quotes: frozenset[str] = frozenset()
    """The sentences of the docs that its checks rest on. It is kept for those too."""


@dataclass(frozen=True)
class StartingPoint:
    """A call that gets into some functions, and so is a place to start exploring them."""

    key: str
    reach: Mapping[str, frozenset[Goal]]
    """By target name."""
    private: bool
    cost: float
    payload: Any = field(compare=False, repr=False)


@dataclass(frozen=True)
class Results:
    """What came of one piece of work."""

    tests: tuple[Proven, ...] = ()
    starting_points: tuple[StartingPoint, ...] = ()
    findings: tuple[Finding, ...] = ()
    overruled: tuple[Overruled, ...] = ()
    rejected: tuple[Rejected, ...] = ()
    effort: Effort = field(default_factory=Effort)
    sources: tuple[Source, ...] = ()
    """The documents that inputs were taken from."""

    @classmethod
    def of(cls, parts: Iterable["Results"]) -> "Results":
        parts = list(parts)
        return cls(
            tuple(test for part in parts for test in part.tests),
            tuple(point for part in parts for point in part.starting_points),
            tuple(finding for part in parts for finding in part.findings),
            tuple(prediction for part in parts for prediction in part.overruled),
            tuple(rejected for part in parts for rejected in part.rejected),
            sum((part.effort for part in parts), Effort()),
            tuple(source for part in parts for source in part.sources),
        )


@dataclass(frozen=True)
class PromptContext:
    """What a model is told about one target."""

    language: str
    context: str
    reply_start: str
    """How a test of it begins, for a small model to continue."""
    shared: tuple[str, ...] = ()
    """Parts of `context` that a neighbour's may have too. A request about both has each of them once."""


@dataclass(frozen=True)
class Choice:
    """A test to keep."""

    test: Proven
    kept_for: frozenset[Goal]
    """The goals and mutants that it is kept for."""


@dataclass(frozen=True)
class Rendering:
    files: Mapping[Path, bytes]
    """Whole files, with what was in them before."""
    tests: tuple[KeptTest, ...]


@dataclass(frozen=True)
class Recorded:
    """A written test, unedited since, that holds observed values."""

    path: Path
    name: str
    target: Target
    sources: tuple[tuple[Oracle, ...], ...]


@dataclass(frozen=True)
class Rerecorded:
    """A recorded test, as it must read to pass again."""

    old: Recorded
    before: str
    tests: tuple[KeptTest, ...]
    """Several where the rows of a table no longer behave alike."""


@dataclass(frozen=True)
class RefreshResult:
    files: Mapping[Path, bytes] = field(default_factory=dict)
    tests: tuple[Rerecorded, ...] = ()
    findings: tuple[Finding, ...] = ()


class Analyser(Protocol):
    """Reads the source, and runs nothing."""

    def fingerprint(self, name: str) -> str | None:
        """Of any function, target or not; None if it is not in the selected source."""

    def is_gone(self, name: str) -> bool:
        """The function no longer exists. False where that cannot be told."""

    def context_for(self, target: Target, wanted: Collection[Goal], tokens: int) -> PromptContext: ...

    def context_size(self, target: Target, tokens: int) -> int:
        """A quick estimate, in tokens."""


class Prover(Protocol):
    """Proves the tests of each source. Methods that return Results are called from many threads."""

    def prepare(self, targets: Sequence[Target]) -> tuple[list[Target], list[Problem]]:
        """Get ready to work on these. Returns them with their final goals, or a reason to skip them."""

    def from_docs(self, target: Target) -> Results: ...

    def from_signature(self, target: Target) -> Results:
        """Calls made up from types and defaults, and starting points from the user's own tests."""

    def has_code(self, targets: Sequence[Target], reply: Reply) -> bool:
        """Quick, and runs nothing."""

    def from_reply(self, targets: Sequence[Target], reply: Reply) -> Results: ...

    def without_observed(self, test: Proven) -> Results:
        """What is left of the test without its observed values."""

    def hurry(self) -> None:
        """Make work that is under way return what it has. Trimming and rendering still work."""


class Writer(Protocol):
    """Makes test files, and reads them back. It changes nothing on disk."""

    def trim(self, choice: Choice) -> Choice | Rejected:
        """The shortest form that still does what it is kept for, proved again. Its key stays the same."""

    def render(self, choices: Sequence[Choice]) -> Rendering: ...

    def verify(self, rendering: Rendering) -> Mapping[str, Rejected]:
        """Run the rendered tests in fresh processes. Returns the failures by node id."""

    def tests_in(self, path: Path) -> Mapping[str, str]:
        """A hash of each test in a written file, by name."""

    def without(self, path: Path, names: Collection[str]) -> bytes | None:
        """The file without these tests; None if no test is left."""


class Language(Analyser, Prover, Writer, Protocol):
    """It may also implement any of the protocols below."""


@runtime_checkable
class Opener(Protocol):
    def opening(self, target: Target, starting_points: Sequence[StartingPoint]) -> str:
        """A start for a small model's reply, made from a call that works; or nothing."""


@runtime_checkable
class Explorer(Protocol):
    def explore(
        self,
        target: Target,
        starting_points: Sequence[StartingPoint],
        wanted: frozenset[Goal],
        unreached: frozenset[Goal],
    ) -> Results:
        """`wanted` is what no public test reaches, and `unreached` what no test at all does."""


@runtime_checkable
class SnippetReader(Protocol):
    def from_snippets(self, target: Target, sources: Sequence[Source]) -> Results:
        """Tests and starting points from the calls that these documents show."""


@runtime_checkable
class Mutator(Protocol):
    def mutants(self, target: Target) -> frozenset[Goal]:
        """Those that the user's suite is known not to kill."""

    def survivors(self, targets: Sequence[Target]) -> tuple[Survivor, ...]:
        """The mutants among their goals, for people to read."""


@runtime_checkable
class Describer(Protocol):
    def interface_of(self, name: str, tokens: int) -> str:
        """What a caller knows of any function, target or not: its context, without its body."""

    def definitions(self, target: Target, names: Sequence[str], tokens: int) -> str:
        """Those that a model has asked for while it worked on this target."""


@runtime_checkable
class Filer(Protocol):
    def module_of(self, choice: Choice) -> str:
        """Whose file a trimmed test goes in. `render` and `verify` may then be called from many threads."""


@runtime_checkable
class Reproducer(Protocol):
    def reproduce(self, finding: Finding) -> Results:
        """A test that is expected to fail for as long as the finding stands."""


@runtime_checkable
class Recorder(Protocol):
    def refresh(self, tests: Sequence[Recorded], implicated: Collection[str]) -> RefreshResult:
        """Record anew where only observed values fail, and no implicated function runs. Writes nothing."""


@runtime_checkable
class Specifier(Protocol):
    def specification(self, name: str) -> str:
        """A hash of what a function promises: its signature and docs, and not its body."""

    def code_in(self, path: Path) -> Mapping[str, str]:
        """Each test of a written file, by name."""


def mutants_of(language: Language, target: Target) -> frozenset[Goal]:
    return language.mutants(target) if isinstance(language, Mutator) else frozenset()

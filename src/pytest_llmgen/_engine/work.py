"""The units of work. Each can be pickled, and solving one depends on nothing else that the run has done."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.log import HOW_TO_LOG, log
from pytest_llmgen._core.records import Goal, Rejected, Rejection, Reply, Source, Target
from pytest_llmgen._engine.journal import digest_of
from pytest_llmgen._engine.language import (
    Choice,
    Explorer,
    Language,
    PromptContext,
    Rendering,
    Results,
    SnippetReader,
    StartingPoint,
)

T_co = TypeVar("T_co", covariant=True)


class Work(Protocol[T_co]):
    def solve(self, language: Language) -> T_co: ...


class Executor(Protocol):
    """Decides where a unit is solved. `solve` is called from many threads."""

    @property
    def has_helpers(self) -> bool:
        """Whether other processes solve the units."""

    def start(self, targets: Sequence[Target]) -> None:
        """These are about to be prepared."""

    def solve(self, work: Work[T_co], language: Language) -> T_co:
        """`language` is the one of this process."""

    def hurry(self) -> None:
        """Nobody waits any more for the searches that are under way."""


class InProcess:
    has_helpers = False

    def start(self, targets: Sequence[Target]) -> None:
        pass

    def solve(self, work: Work[T_co], language: Language) -> T_co:
        return work.solve(language)

    def hurry(self) -> None:
        pass


def contained(solve: Callable[[], Results]) -> Results:
    """A fault of ours on one odd function or reply must not cost what the run has proved and paid for."""
    try:
        return solve()
    except (LlmgenError, OSError):
        raise
    except Exception as error:
        log.exception("a fault in pytest-llmgen cost one piece of work")
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if "pytest_llmgen" in Path(frame.filename).parts][-1]
        detail = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}; {HOW_TO_LOG}"
        return Results(rejected=(Rejected(Rejection.INTERNAL_ERROR, detail),))


@dataclass(frozen=True)
class FromDocs:
    target: Target
    findings_only: bool = False

    def solve(self, language: Language) -> Results:
        results = language.from_docs(self.target)
        return Results(findings=results.findings) if self.findings_only else results


@dataclass(frozen=True)
class FromSnippets:
    target: Target
    sources: tuple[Source, ...]

    def solve(self, language: Language) -> Results:
        assert isinstance(language, SnippetReader)
        return language.from_snippets(self.target, self.sources)


@dataclass(frozen=True)
class FromSignature:
    target: Target

    def solve(self, language: Language) -> Results:
        return language.from_signature(self.target)


@dataclass(frozen=True)
class FromReply:
    targets: tuple[Target, ...]
    reply: Reply

    def solve(self, language: Language) -> Results:
        return language.from_reply(self.targets, self.reply)


@dataclass(frozen=True)
class Exploration:
    target: Target
    starting_points: tuple[StartingPoint, ...]
    wanted: frozenset[Goal]
    unreached: frozenset[Goal]

    def solve(self, language: Language) -> Results:
        assert isinstance(language, Explorer)
        return language.explore(self.target, self.starting_points, self.wanted, self.unreached)


@dataclass(frozen=True)
class Trimming:
    choice: Choice

    def solve(self, language: Language) -> Choice | Rejected:
        return language.trim(self.choice)


@dataclass(frozen=True)
class Draft:
    rendering: Rendering
    bases: Mapping[Path, str | None]
    """A digest of what each file held when it was rendered."""
    failures: Mapping[str, Rejected]


@dataclass(frozen=True)
class Drafting:
    choices: tuple[Choice, ...]

    def solve(self, language: Language) -> Draft:
        rendering = language.render(self.choices)
        bases = {path: digest_of(path) for path in rendering.files}
        return Draft(rendering, bases, dict(language.verify(rendering)))


@dataclass(frozen=True)
class Describing:
    subjects: tuple[tuple[Target, frozenset[Goal], int], ...]
    """Each with the goals that are wanted of it, and its tokens."""

    def solve(self, language: Language) -> list[PromptContext]:
        return [language.context_for(*subject) for subject in self.subjects]


def outlasts_the_search(work: Work[object]) -> bool:
    return isinstance(work, Trimming | Drafting)

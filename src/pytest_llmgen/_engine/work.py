"""The units of work. Each can be pickled, and solving one depends on nothing else that the run has done."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.log import HOW_TO_LOG, log
from pytest_llmgen._core.records import Goal, Rejected, Rejection, Reply, Target
from pytest_llmgen._engine.language import Language, Results, StartingPoint


def contained(solve: Callable[[Language], Results], language: Language) -> Results:
    """A fault of ours on one odd function or reply must not cost what the run has proved and paid for."""
    try:
        return solve(language)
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

    def solve(self, language: Language) -> Results:
        return language.from_docs(self.target)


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
        return language.explore(self.target, self.starting_points, self.wanted, self.unreached)

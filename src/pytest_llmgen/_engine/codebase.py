"""What a run needs from a project in one programming language, before and after the engine's work."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pytest_llmgen._core.records import FileCoverage, KeptTest, Problem, Target
from pytest_llmgen._engine.language import Language


@dataclass(frozen=True)
class Layout:
    """Where a project keeps its code. Paths are absolute."""

    sources: tuple[Path, ...]
    out: Path
    """Where new tests go, unless the user names a folder."""
    module_outs: tuple[tuple[Path, Path], ...] = ()
    """Where there are several modules: each with its own such folder."""


@dataclass(frozen=True)
class Changes:
    """What --llmgen-diff found."""

    before: Mapping[str, bytes]
    """The files that are new or changed, by path from the root, as they were. A new one was empty."""
    deleted: tuple[bytes, ...]
    """Code that is found in one of these was only moved, whether or not git has been told of the move."""


@dataclass(frozen=True)
class Survey:
    """What the user's own tests leave undone."""

    targets: tuple[Target, ...]
    """The selected functions with a gap; with a refresh, or a mode other than `coverage`, all of them."""
    coverage: Mapping[str, FileCoverage]
    """By path from the root."""
    never_run: frozenset[str] = frozenset()
    """The targets that no test enters."""
    branch: bool = True
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()


class Codebase(Protocol):
    """Its methods are called in this order, from the main thread. They raise LlmgenError for the user."""

    def survey(self) -> Survey: ...

    def language(self) -> AbstractContextManager[Language]:
        """Cheap until `prepare` is called. It stays open for the calls below."""

    def run_new_tests(self, tests: Sequence[KeptTest]) -> Mapping[str, str]:
        """Run the written tests. Returns those that fail, by node id, each with a one-line reason."""

    def measure(self) -> Mapping[str, FileCoverage]:
        """The survey's coverage again, now with the new tests."""

"""What a run needs from a project in one programming language, before and after the engine's work."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from pytest_llmgen._domain import FileCoverage, KeptTest, Problem, Target
from pytest_llmgen._engine.language import Language


@dataclass(frozen=True)
class Survey:
    """What the user's own tests leave undone."""

    targets: tuple[Target, ...]
    """Functions with a gap; in every mode but `coverage`, also those without one."""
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

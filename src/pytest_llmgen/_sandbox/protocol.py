"""What passes between the coordinator and a trial worker."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import pytest

from pytest_llmgen._core.records import Rejected
from pytest_llmgen._core.settings import Allowances

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

CANDIDATE_MODULE = "test_llmgen_candidate"
"""What `Sandbox.collect` calls its module, within the package of the output folder if that is one."""


@dataclass(frozen=True)
class Launch:
    """How to start a pytest that is configured like the user's."""

    root: Path
    cwd: Path
    """The folder that the user's tests run in."""
    args: tuple[str, ...]
    """The user's command-line options, without paths and node ids."""
    ini_file: Path | None
    sys_path: tuple[str, ...]
    """As it was when the user's pytest started, before any conftest."""
    environment: Mapping[str, str]
    """Likewise. The pool removes the credentials."""
    out: Path
    """Where kept tests will be. It may not exist yet."""
    allow: Allowances
    seconds: float
    """The limit for one run of one test."""
    memory_mb: int
    keep_env: tuple[str, ...] = ()
    """Environment variables that the project's tests need, although they look like credentials."""
    holds_fixtures: bool = False
    """Each worker sets up the automatic session fixtures before it confines anything."""


@dataclass(frozen=True)
class Run:
    """One execution of one test, inside a trial."""

    error: BaseException | None
    phase: Literal["setup", "call", "teardown"]
    """Where `error` was raised."""
    skipped: bool
    violation: Rejected | None
    """What confinement stopped, a limit included, even if the test caught the error."""
    stdout: str


class Sandbox(Protocol):
    """A job's view of its confined process."""

    def collect(
        self, source: str, namespace: Mapping[str, Any] | None = None, *, explained: bool = False
    ) -> list[pytest.Item]:
        """Collect `source` as a module in the output folder, with `namespace` among its globals.

        Only with `explained` does a failed assert show its values, as under pytest.
        What the module's own code raises is raised here.
        """

    def collect_existing(self, nodeids: Sequence[str], *, strict: bool = False) -> list[pytest.Item]:
        """Collect tests of the user's suite, leaving out those that are not found.

        With `strict`, what keeps a file from being collected is raised.
        """

    def run(
        self,
        item: pytest.Item,
        *,
        around: AbstractContextManager[object] | None = None,
        seed: int = 0,
        seconds: float | None = None,
    ) -> Run:
        """Run a test with fresh function fixtures. The same item may be run thousands of times.

        `around` encloses set-up, call and teardown. `seed` seeds `random` and, if loaded, numpy.
        """

    def leaks(self, *, strict: bool = True) -> Rejected | None:
        """What the trial has changed outside itself since it began, once its fixtures are torn down.

        Without `strict`, a new attribute of a class or an object does not count.
        """


class Job(Protocol[T_co]):
    """Work for a worker. It is pickled."""

    def prepare(self) -> None:
        """Runs in the warm worker, unconfined, to fill caches. It never runs a candidate."""

    def run(self, sandbox: Sandbox) -> Iterator[T_co]:
        """Runs confined. What it has yielded survives a crash."""


@dataclass(frozen=True)
class Trial(Generic[T]):
    results: tuple[T, ...]
    fault: Rejected | None
    """Why the job ended early: the candidate hung, exited, crashed or broke confinement on import."""

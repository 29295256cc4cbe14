"""The trials of a test that lies in a file, run as it is."""

import contextlib
import itertools
import os
import tempfile
import traceback
import unittest
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest
from _pytest.skipping import evaluate_xfail_marks

from pytest_llmgen._core.records import Goal, Rejected, Rejection
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.prove.observation import Dependency
from pytest_llmgen._python.worker.anywhere import Anywhere, Attempt, Outcome
from pytest_llmgen._python.worker.dependencies import dependencies
from pytest_llmgen._python.worker.inherited import inherited_globals
from pytest_llmgen._python.worker.jobs import MutatingJob, ProjectJob, Runner, rejection_of, run_traced
from pytest_llmgen._python.worker.probe import Checker
from pytest_llmgen._python.worker.project import Patch, Project, load
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._sandbox.consults import HOME_VARIABLES, PERSONAL_VARIABLES, Consult, Kind
from pytest_llmgen._sandbox.outside import Outside
from pytest_llmgen._sandbox.probe import one_line
from pytest_llmgen._sandbox.protocol import Run, Sandbox

_RENAMED = Rejected(Rejection.UNSTABLE, "its id differs from run to run; give its parameters fixed ids")
_FAILED_CHECKS = (AssertionError, pytest.fail.Exception)


@dataclass(frozen=True)
class Listed:
    nodeid: str
    path: str = ""
    """Where its function is defined, which for an inherited test is another file."""
    line: int = 0
    rejected: Rejected | None = None
    """For a file that cannot be collected."""


@dataclass(frozen=True)
class ListTests(ProjectJob):
    nodeids: tuple[str, ...]
    """All in one file."""

    def run(self, sandbox: Sandbox) -> Iterator[Listed]:
        file = self.nodeids[0].partition("::")[0]
        try:
            items = sandbox.collect_existing(self.nodeids, strict=True)
        except (pytest.skip.Exception, unittest.SkipTest) as skip:
            yield Listed(file, rejected=Rejected(Rejection.SKIPPED, str(skip)))
        except (Exception, pytest.fail.Exception) as error:
            cause = error.__cause__ or error
            line = getattr(cause, "lineno", None) or _line_in(cause, os.path.basename(file))
            yield Listed(
                file, line=line, rejected=Rejected(Rejection.FAILED, f"on import: {one_line(cause)}")
            )
        else:
            for item in items:
                path, line, _ = item.reportinfo()
                yield Listed(item.nodeid, os.fspath(path), (line or 0) + 1)


@dataclass(frozen=True)
class Tried:
    rejected: Rejected | None = None
    line: int = 0
    """Where in its file it went wrong, if that is known."""
    reached: frozenset[Goal] = frozenset()
    dependencies: tuple[Dependency, ...] = ()
    own_lines: frozenset[int] = frozenset()
    """The lines of its own file that ran."""


@dataclass(frozen=True)
class TryTests(ProjectJob):
    """Yields one Tried for each test in order, and stops after one that may have spoilt the process."""

    tests: tuple[Listed, ...]
    oldest_python: int
    thorough: bool
    """Otherwise each is only run once."""

    def run(self, sandbox: Sandbox) -> Iterator[Tried]:
        project = load(self.subject)
        for test, item in zip(self.tests, _collect(sandbox, self.tests), strict=True):
            with Outside.installed().askers.testing(test.path):
                tried = self._try(sandbox, project, item, test.path) if item else Tried(_RENAMED)
            yield tried
            if tried.rejected and tried.rejected.reason is not Rejection.SKIPPED:
                return

    def _try(self, sandbox: Sandbox, project: Project, item: pytest.Item, path: str) -> Tried:
        tracer = Tracer(project, also=path)

        def run_afresh(**how: Any) -> Run:
            project.clear_caches()
            return sandbox.run(item, **how)

        with Outside.installed().watching() as notes:
            run, seconds = run_traced(run_afresh, tracer)
        if expects_failure(item) and not run.violation:
            return Tried(_as_expected(item, run))
        if run.skipped:
            return Tried(Rejected(Rejection.SKIPPED, str(run.error)))
        if run.violation or run.error:
            failure = run.violation or Rejected(Rejection.FAILED, _summary(run))
            return Tried(failure, _line_in(run.error, path))
        own_lines = frozenset(line for _, line in tracer.arcs.pop(path, ()))
        found = dependencies(notes.consults, set(), tracer.arcs, project, inherited_globals(), "")
        passed = Tried(None, 0, project.goals(tracer.arcs), found, own_lines)
        if not self.thorough:
            return passed
        failures: list[BaseException | None] = []

        def attempt(patch: Patch, around: Any, seed: int) -> Outcome:
            with project.patched(patch):
                again = run_afresh(around=around, seed=seed, seconds=seconds)
            failures.append(again.error)
            return Outcome(rejection_of(again), isinstance(again.error, _FAILED_CHECKS))

        # A test that leaves state behind may well fail a second time, and the state is the better reason.
        rejected = sandbox.leaks(strict=False)
        if not rejected:
            anywhere = Anywhere(project, inherited_globals(), tracer.arcs, attempt, self.oldest_python)
            rejected = anywhere.check(strict=False) or _on_another_machine(found, attempt)
        last = next(filter(None, reversed(failures)), None)
        return replace(passed, rejected=rejected, line=_line_in(last, path) if rejected else 0)


@dataclass(frozen=True)
class Noticed:
    mutant: Goal
    fails: bool
    by_check: bool
    """One of the test's own checks was false. Any test fails where the mutant makes the code raise."""


@dataclass(frozen=True)
class MutateForTests(MutatingJob):
    """Yields one Noticed for each pair in order, and stops after damage to shared state."""

    pairs: tuple[tuple[Listed, Goal], ...]

    def run(self, sandbox: Sandbox) -> Iterator[Noticed]:
        project = load(self.subject)
        tests = list(dict.fromkeys(test for test, _ in self.pairs))
        items = dict(zip(tests, _collect(sandbox, tests), strict=True))
        project.adopt_closures()
        dead: set[Goal] = set()
        for test, pairs in itertools.groupby(self.pairs, lambda pair: pair[0]):
            item = items[test]
            runner = Runner(sandbox, project, item, Checker()) if item else None
            reached = project.goals(runner.arcs) if runner and not runner.baseline() else frozenset()
            can_fail = False
            for _, mutant in pairs:
                # Once the test has shown that it can fail, only a mutant that is still alive tells more.
                is_wanted = line_of(mutant).goal in reached and not (can_fail and mutant in dead)
                patch = project.mutant_patch(mutant) if is_wanted else ()
                if not (runner and patch and runner.failing_with(patch)):
                    yield Noticed(mutant, fails=False, by_check=False)
                    continue
                by_check = is_a_failed_check(runner.last_error, project)
                yield Noticed(mutant, fails=True, by_check=by_check)
                if can_fail := can_fail or by_check:
                    dead.add(mutant)
                if runner.failing_with(()):
                    return


def _collect(sandbox: Sandbox, tests: Sequence[Listed]) -> list[pytest.Item | None]:
    items = {item.nodeid: item for item in sandbox.collect_existing([test.nodeid for test in tests])}
    return [items.get(test.nodeid) for test in tests]


def _on_another_machine(found: tuple[Dependency, ...], attempt: Attempt) -> Rejected | None:
    """What a generated test would be given as a pin is here an experiment: does the test survive it?"""
    for dependency in (each for each in found if each.firm):
        if (changes := _changes(dependency)) and attempt((), _applying(changes), 0).by_check:
            return Rejected(Rejection.UNSTABLE, f"it depends on {dependency.what}; settle that in the test")
    return None


def _changes(dependency: Dependency) -> tuple[str, ...]:
    match dependency.consult:
        case Consult(Kind.VARIABLE, name, answer="unset"):
            # A project's own variables are unset on a colleague's machine too.
            return (f"monkeypatch.setenv({name!r}, '1')",) if name in PERSONAL_VARIABLES else ()
        case Consult(Kind.VARIABLE, name) if name not in HOME_VARIABLES:
            return (f"monkeypatch.delenv({name!r}, raising=False)",)
        case Consult(Kind.MACHINE | Kind.WORKING_FOLDER):
            return dependency.pins
    return ()


@contextlib.contextmanager
def _applying(lines: tuple[str, ...]) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        exec("\n".join(lines), {"monkeypatch": monkeypatch, "os": os, "tmp_path": folder})
        yield


def expects_failure(item: pytest.Item) -> bool:
    is_unittest = getattr(getattr(item, "function", None), "__unittest_expecting_failure__", False)
    return is_unittest or evaluate_xfail_marks(item) is not None


def _as_expected(item: pytest.Item, run: Run) -> Rejected:
    """It says how the test fails, since a typo would fail it too."""
    if run.error:
        return Rejected(Rejection.SKIPPED, f"it fails as expected: {_summary(run)}")
    mark = evaluate_xfail_marks(item)
    reason = Rejection.SKIPPED if mark and not mark.strict else Rejection.FAILED
    return Rejected(reason, "it is marked as an expected failure, but passes")


def _summary(run: Run) -> str:
    assert run.error
    return one_line(run.error) if run.phase == "call" else f"in {run.phase}: {one_line(run.error)}"


def _line_in(error: BaseException | None, path: str) -> int:
    """The last line of this file that the error passed through; 0 if none."""
    frames = traceback.walk_tb(error.__traceback__) if error else ()
    lines = [line for frame, line in frames if Path(frame.f_code.co_filename).match(path)]
    return lines[-1] if lines else 0


def is_a_failed_check(error: BaseException | None, project: Project) -> bool:
    if not isinstance(error, _FAILED_CHECKS):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return not (frames and project.paths[frames[-1].f_code.co_filename])

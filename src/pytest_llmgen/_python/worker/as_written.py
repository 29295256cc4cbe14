"""The trials of a test that is run as its author wrote it. With parameters, it is several items."""

import ast
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import FrameType

import pytest

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._python.prove.jobs import Noticed, expects_failure, is_a_failed_check
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.prove.observation import Observation
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.anywhere import Anywhere, Outcome, rewiring
from pytest_llmgen._python.worker.dependencies import dependencies
from pytest_llmgen._python.worker.inherited import inherited_globals
from pytest_llmgen._python.worker.jobs import (
    MutatingJob,
    ProjectJob,
    Runner,
    collect,
    rejection_of,
    summary_of,
)
from pytest_llmgen._python.worker.probe import Checker
from pytest_llmgen._python.worker.project import Patch, Project, load
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._sandbox.outside import Outside
from pytest_llmgen._sandbox.protocol import CANDIDATE_MODULE, Run, Sandbox

_MAX_ITEMS = 200
_SKIPPED = Rejected(Rejection.SKIPPED, "it is skipped here, or is expected to fail")
_TOO_MANY = Rejected(Rejection.UNMERGEABLE, f"it has more than {_MAX_ITEMS} sets of parameters")


@dataclass(frozen=True)
class Failure:
    """The test and the code disagree: a check was false, or the code raised."""

    line: int
    """Of the test's module."""
    summary: str


@dataclass(frozen=True)
class Ran:
    observation: Observation
    failure: Failure | None = None
    own_lines: frozenset[int] = frozenset()
    """The lines of the test's module that ran."""
    fixtures: frozenset[str] = frozenset()
    """Those that it asks for and does not define."""
    entries: frozenset[Place] = frozenset()
    """Where the functions begin that were called from outside the project's source."""


@dataclass(frozen=True)
class RunAsWritten(ProjectJob):
    source: str
    seed: int

    def run(self, sandbox: Sandbox) -> Iterator[Ran]:
        project = load(self.subject)
        with Outside.installed().watching() as notes:
            items = collect(sandbox, self.source, explained=True)
            if isinstance(items, Rejected) or len(items) > _MAX_ITEMS:
                yield Ran(Observation(rejected=items if isinstance(items, Rejected) else _TOO_MANY))
                return
            on_import = set(notes.consults)
            file = str(getattr(getattr(items[0], "module", None), "__file__", ""))
            entries: set[Place] = set()
            tracer = Tracer(project, also=file, on_call=partial(_note_entry, project, entries))
            ran = self._run_each(sandbox, project, items, tracer, file)
            asked = again = set(notes.consults)
            rejected = ran.observation.rejected
            if asked and not (rejected and rejected.reason is Rejection.TIMEOUT):
                # With the caches left full, as an earlier test of the suite may leave them.
                notes.consults.clear()
                for item in items:
                    sandbox.run(item, seed=self.seed)
                again = set(notes.consults)
        own_lines = frozenset(line for _, line in tracer.arcs.pop(file, ()))
        plain = ast.unparse(ast.parse(self.source))
        once = (asked - again) | on_import
        found = dependencies(again, once, tracer.arcs, project, inherited_globals(), plain)
        observation = replace(ran.observation, reached=project.goals(tracer.arcs), dependencies=found)
        yield replace(
            ran,
            observation=observation,
            own_lines=own_lines,
            fixtures=_outside_fixtures(items[0]),
            entries=frozenset(entries),
        )

    def _run_each(
        self, sandbox: Sandbox, project: Project, items: list[pytest.Item], tracer: Tracer, file: str
    ) -> Ran:
        passed = False
        for item in items:
            project.clear_caches()
            run = sandbox.run(item, around=tracer, seed=self.seed)
            if not run.violation and expects_failure(item):
                return Ran(Observation(rejected=_SKIPPED))
            if run.skipped and not run.violation:
                continue
            if rejected := rejection_of(run):
                return _failed(run, rejected, project, file)
            passed = True
        return Ran(Observation(rejected=None if passed else _SKIPPED))


def _note_entry(project: Project, entries: set[Place], frame: FrameType) -> None:
    path = project.paths[frame.f_code.co_filename]
    if path and frame.f_back and not project.paths[frame.f_back.f_code.co_filename]:
        entries.add(Place(path, frame.f_code.co_firstlineno))


def _failed(run: Run, rejected: Rejected, project: Project, file: str) -> Ran:
    if run.violation or run.error is None or run.phase != "call":
        return Ran(Observation(rejected=rejected))
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(run.error.__traceback__)]
    own_lines = [line for name, line in frames if name == file]
    in_the_code = any(project.paths[name] for name, _ in frames)
    if not own_lines or not (in_the_code or is_a_failed_check(run.error, project)):
        return Ran(Observation(rejected=rejected))
    return Ran(Observation(rejected=rejected), Failure(own_lines[-1], summary_of(run.error)))


def _outside_fixtures(item: pytest.Item) -> frozenset[str]:
    if not isinstance(item, pytest.Function):
        return frozenset()
    info = item._fixtureinfo
    modules = {
        name: str(info.name2fixturedefs[name][-1].func.__module__)
        for name in info.argnames
        if info.name2fixturedefs.get(name)
    }
    return frozenset(
        name
        for name, module in modules.items()
        if not module.startswith("_pytest.") and not module.endswith(CANDIDATE_MODULE)
    )


@dataclass(frozen=True)
class ProveAsWritten(MutatingJob):
    """Yields a Rejected or None; then a Noticed for each mutant, until shared state is damaged."""

    source: str
    lines: frozenset[Place]
    """One in each function that it reaches."""
    oldest_python: int
    is_known_stable: bool

    def prepare(self) -> None:
        super().prepare()
        rewiring(load(self.subject), self.lines)

    def run(self, sandbox: Sandbox) -> Iterator[Rejected | Noticed | None]:
        project = load(self.subject)
        items = collect(sandbox, self.source)
        if isinstance(items, Rejected):
            yield items
            return
        project.adopt_closures()
        runners = []
        for item in items:
            runner = Runner(sandbox, project, item, Checker())
            rejected = runner.baseline()
            if rejected and rejected.reason is Rejection.SKIPPED:
                continue
            if rejected := rejected or self._instability(project, runner):
                yield rejected
                return
            runners.append((runner, project.goals(runner.arcs)))
        rejected = None if self.is_known_stable else sandbox.leaks()
        yield rejected
        for mutant in () if rejected else self.mutants:
            patch, line = project.mutant_patch(mutant), line_of(mutant).goal
            reaching = [runner for runner, reached in runners if patch and line in reached]
            killer = next((runner for runner in reaching if runner.failing_with(patch)), None)
            by_check = killer is not None and is_a_failed_check(killer.last_error, project)
            yield Noticed(mutant, fails=killer is not None, by_check=by_check)
            if killer and killer.failing_with(()):
                return

    def _instability(self, project: Project, runner: Runner) -> Rejected | None:
        def attempt(patch: Patch, around: object, seed: int) -> Outcome:
            outcome = runner.attempt(patch, around, seed)  # type: ignore[arg-type]
            return replace(outcome, by_check=is_a_failed_check(runner.last_error, project))

        if self.is_known_stable:
            return None
        return Anywhere(project, inherited_globals(), runner.arcs, attempt, self.oldest_python).check()

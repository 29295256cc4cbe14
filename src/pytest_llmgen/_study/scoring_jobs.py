"""The trials that score a set of tests. A raw reply is unproven, so all of them run confined."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.worker.jobs import MutatingJob, Runner
from pytest_llmgen._python.worker.probe import Checker
from pytest_llmgen._python.worker.project import Subject, load
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._sandbox.protocol import Sandbox


@dataclass(frozen=True)
class Module:
    code: str
    path: str | None = None
    """Where it is one of the subject's own test files."""

    def collect(self, sandbox: Sandbox) -> list[pytest.Item] | None:
        """None where its import fails."""
        try:
            return sandbox.collect_existing([self.path]) if self.path else sandbox.collect(self.code)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception):
            return None


@dataclass(frozen=True)
class Imported:
    tests: int | None
    """None where the import failed."""
    reached: frozenset[Goal]


@dataclass(frozen=True)
class Ran:
    executed: bool
    """It passed, or only an assertion failed."""
    passed: bool
    reached: frozenset[Goal]


@dataclass(frozen=True)
class RunModule:
    """Yields Imported, then a Ran for each test from number `start` on."""

    subject: Subject
    module: Module
    start: int

    def prepare(self) -> None:
        load(self.subject)

    def run(self, sandbox: Sandbox) -> Iterator[Imported | Ran]:
        project = load(self.subject)
        tracer = Tracer(project)
        with tracer:
            items = self.module.collect(sandbox)
        yield Imported(None if items is None else len(items), project.goals(tracer.arcs))
        for item in (items or [])[self.start :]:
            tracer = Tracer(project)
            project.clear_caches()
            run = sandbox.run(item, around=tracer)
            checked = run.error is None or isinstance(run.error, AssertionError | pytest.fail.Exception)
            executed = checked and not run.skipped and not run.violation
            yield Ran(executed, executed and run.error is None, project.goals(tracer.arcs))


@dataclass(frozen=True)
class Mutate(MutatingJob):
    """Yields whether each mutant is killed, and stops after one that damaged shared state."""

    module: Module
    passing: tuple[int, ...]

    def run(self, sandbox: Sandbox) -> Iterator[bool]:
        project, items = load(self.subject), self.module.collect(sandbox) or []
        runners = [
            Runner(sandbox, project, item, Checker()) for at, item in enumerate(items) if at in self.passing
        ]
        # A test that fails when it is run again would seem to kill every mutant.
        steady = [runner for runner in runners if not (runner.baseline() or runner.failing_with(()))]
        reaching = [(runner, project.goals(runner.arcs)) for runner in steady]
        for mutant in self.mutants:
            patch, line = project.mutant_patch(mutant), line_of(mutant).goal
            able = (runner for runner, reached in reaching if patch and line in reached)
            killer = next((runner for runner in able if runner.failing_with(patch)), None)
            yield killer is not None
            if killer and killer.failing_with(()):
                return

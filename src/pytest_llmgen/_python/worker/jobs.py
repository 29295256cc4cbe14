"""The trials of one candidate: watching it run, and running it against mutants."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import pytest

from pytest_llmgen._core.records import Goal, Rejected, Rejection
from pytest_llmgen._core.secrets.credentials import held_credentials
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.prove.observation import Observation
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.anywhere import Anywhere, Outcome, on_another_build, rewiring
from pytest_llmgen._python.worker.dependencies import dependencies
from pytest_llmgen._python.worker.facts import Describer
from pytest_llmgen._python.worker.inherited import inherited_globals
from pytest_llmgen._python.worker.probe import Checker, Probe
from pytest_llmgen._python.worker.project import Patch, Project, Subject, load
from pytest_llmgen._python.worker.raised import PROBE
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.outside import Notes, Outside
from pytest_llmgen._sandbox.protocol import Run, Sandbox

ANYWHERE = -1
"""In place of a step's number: the test fails outside its checks."""

# A mutant that runs this many times the lines of the original is taken to hang.
_STEP_FACTOR, _STEP_MARGIN = 20, 5_000
_BUSY_STEPS = 200_000
_TRACING_FACTOR = 30


@dataclass(frozen=True)
class ProjectJob:
    subject: Subject
    paths: frozenset[str]
    """Files that the job is likely to reach. Parsed before the fork, they are parsed only once."""

    def prepare(self) -> None:
        Outside.installed().askers.adopt(frozenset(file for file, _ in self.subject.files))
        project = load(self.subject)
        inherited_globals().update()
        project.parse_wanted_files()
        for path in self.paths:
            project.file(path)


@dataclass(frozen=True)
class MutatingJob(ProjectJob):
    mutants: tuple[Goal, ...]

    def prepare(self) -> None:
        super().prepare()
        for mutant in self.mutants:
            load(self.subject).mutant_patch(mutant)


@dataclass(frozen=True)
class DecidingLines(ProjectJob):
    """Yields, by module, the lines whose effect on import depends on something outside."""

    def run(self, sandbox: Sandbox) -> Iterator[dict[str, set[int]]]:
        yield dict(inherited_globals().deciding)


def collect(
    sandbox: Sandbox, source: str, namespace: dict[str, object] | None = None, *, explained: bool = False
) -> list[pytest.Item] | Rejected:
    try:
        items = sandbox.collect(source, namespace, explained=explained)
    except MemoryError:
        return Rejected(Rejection.MEMORY)
    except pytest.skip.Exception:
        return Rejected(Rejection.SKIPPED)
    except (*Checker.catchable,) as error:
        return Rejected(Rejection.FAILED, f"on import: {summary_of(error)}")
    return items or Rejected(Rejection.FAILED, "pytest collects no test from it")


def collect_one(sandbox: Sandbox, source: str, namespace: dict[str, object]) -> pytest.Item | Rejected:
    items = collect(sandbox, source, namespace)
    return items if isinstance(items, Rejected) else items[0]


def summary_of(error: BaseException) -> str:
    line = f"{type(error).__name__}: {error}".partition("\n")[0]
    return Volatile(held_credentials()).safe_prefix(line)[:200]


def rejection_of(run: Run) -> Rejected | None:
    if run.violation or run.skipped:
        return run.violation or Rejected(Rejection.SKIPPED)
    return (
        None if run.error is None else Rejected(Rejection.FAILED, f"in {run.phase}: {summary_of(run.error)}")
    )


def timed_out(run: Run) -> bool:
    return run.violation is not None and run.violation.reason is Rejection.TIMEOUT


def run_traced(run: Callable[..., Run], tracer: Tracer) -> tuple[Run, float | None]:
    """The time limit is for the test, not for our tracing. Also gives the longer limit, if it took one."""
    traced = run(around=tracer)
    if not (timed_out(traced) and tracer.steps > _BUSY_STEPS):
        return traced, None
    started = time.process_time()
    if (plain := run()).violation:
        return plain, None
    seconds = 1 + _TRACING_FACTOR * (time.process_time() - started)
    return run(around=tracer, seconds=seconds), seconds


@dataclass(frozen=True)
class Observe(ProjectJob):
    case: Case
    instrumented: str
    seed: int
    staged: frozenset[Place] = frozenset()
    """A line in each function that is to run as another build of Python would run it."""

    def run(self, sandbox: Sandbox) -> Iterator[Observation]:
        project = load(self.subject)
        with Outside.installed().watching() as notes:
            yield self._observe(sandbox, project, notes)

    def _observe(self, sandbox: Sandbox, project: Project, notes: Notes) -> Observation:
        volatile = Volatile(project.credentials, self.case.source, notes.values)
        probe = Probe(project, volatile)
        item = collect_one(sandbox, self.instrumented, {PROBE: probe})
        if isinstance(item, Rejected):
            return Observation(rejected=item)
        tracer = Tracer(project, on_entry=probe.entered)
        project.clear_caches()
        with project.patched(rewiring(project, self.staged)), on_another_build():
            run = sandbox.run(item, around=tracer, seed=self.seed)
        stopped_at = next((step for step, error in probe.errors.items() if error is run.error), None)
        printed = Describer({}, volatile.may_record, lambda _: False).facts(run.stdout) if run.stdout else ()
        observation = Observation(
            steps=probe.steps,
            variables=probe.variables,
            stdout=printed,
            reached=project.goals(tracer.arcs),
            stopped_at=stopped_at,
            rejected=run.violation if stopped_at is not None else rejection_of(run),
            hints_allow_input=probe.hints_allow_input,
            input_is_small=probe.input_is_small,
            input_is_modest=probe.input_is_modest,
            was_busy=tracer.steps > _BUSY_STEPS,
        )
        asked = again = set(notes.consults)
        if asked and not timed_out(run):
            # With the caches left full, as an earlier test of the suite may leave them.
            notes.consults.clear()
            probe.reset(describe=False)
            sandbox.run(item, seed=self.seed)
            again = notes.consults
        shown = " ".join(fact.test for seen in observation.steps.values() for fact in seen.facts)
        found = dependencies(
            again, asked - again, tracer.arcs, project, inherited_globals(), self.case.source, shown
        )
        return replace(observation, dependencies=found)


@dataclass(frozen=True)
class Passed:
    """The test passes again and again, and leaves nothing behind."""

    reached: frozenset[Goal]


@dataclass(frozen=True)
class Verdict:
    mutant: Goal
    failing: frozenset[int]
    """The steps that noticed it; empty where it survived."""
    is_in_place: bool = True


@dataclass(frozen=True)
class Control:
    """With nothing mutated, does the test still pass? If not, a mutant has damaged shared state."""

    passed: bool
    seconds: float


@dataclass(frozen=True)
class Prove(MutatingJob):
    """Yields Rejected or Passed; then a Verdict for each mutant, in order; then a Control."""

    instrumented: str
    careful: bool = False
    """Run the control after every mutant, and stop where it fails."""
    lines: frozenset[Place] = frozenset()
    """One in each function that it is likely to reach."""
    oldest_python: int = sys.version_info.minor

    def prepare(self) -> None:
        super().prepare()
        rewiring(load(self.subject), self.lines)

    def run(self, sandbox: Sandbox) -> Iterator[Rejected | Passed | Verdict | Control]:
        project, checker = load(self.subject), Checker()
        item = collect_one(sandbox, self.instrumented, {PROBE: checker})
        if isinstance(item, Rejected):
            yield item
            return
        runner = Runner(sandbox, project, item, checker)
        rejected = (
            runner.baseline()
            or Anywhere(project, inherited_globals(), runner.arcs, runner.attempt, self.oldest_python).check()
            or sandbox.leaks()
        )
        if rejected:
            yield rejected
            return
        reached = project.goals(runner.arcs)
        yield Passed(reached)
        started = time.perf_counter()
        for mutant in self.mutants:
            patch = project.mutant_patch(mutant) if line_of(mutant).goal in reached else ()
            yield Verdict(mutant, runner.failing_with(patch) if patch else frozenset())
            if self.careful and runner.failing_with(()):
                break
        yield Control(not (self.mutants and runner.failing_with(())), time.perf_counter() - started)


class Runner:
    """Runs one test again and again."""

    def __init__(self, sandbox: Sandbox, project: Project, item: pytest.Item, checker: Checker) -> None:
        self._sandbox, self._project, self._item, self._checker = sandbox, project, item, checker
        self._tracer = Tracer(project)
        self._seconds, self._is_traced = 0.0, False
        self.arcs = self._tracer.arcs
        self.last_error: BaseException | None = None

    def _run(
        self,
        *,
        around: AbstractContextManager[object] | None = None,
        seed: int = 0,
        seconds: float | None = None,
    ) -> Run:
        self._checker.reset()
        self._project.clear_caches()
        run = self._sandbox.run(self._item, around=around, seed=seed, seconds=seconds)
        self.last_error = run.error
        return run

    def _failure(self, run: Run) -> Rejected | None:
        return rejection_of(run) or (
            Rejected(Rejection.FAILED, "a check fails") if self._checker.failures else None
        )

    def baseline(self, *, traced: bool = True) -> Rejected | None:
        """Unless it is `traced`, which takes several times as long, there are no `arcs`."""
        started = time.process_time()
        run = run_traced(self._run, self._tracer)[0] if traced else self._run()
        self._is_traced = traced
        self._seconds = time.process_time() - started
        return self._failure(run)

    def not_reached_again(self, goals: frozenset[Goal]) -> frozenset[Goal]:
        """Tracing is costly, so a test that stays busy is taken to reach them all."""
        if not goals:
            return goals
        tracer = Tracer(self._project, step_limit=_BUSY_STEPS)
        self._run(around=tracer)
        return frozenset() if tracer.exceeded else goals - self._project.goals(tracer.arcs)

    def attempt(self, patch: Patch, around: AbstractContextManager[object], seed: int) -> Outcome:
        with self._project.patched(patch):
            run = self._run(around=around, seed=seed)
        return Outcome(self._failure(run), self._checker.was_false)

    def failing_with(self, patch: Patch) -> frozenset[int]:
        with self._project.patched(patch):
            run = self._run(seconds=0.02 + 3 * self._seconds)
        if timed_out(run):
            # A busy machine also runs out of time, so lines are counted before calling it a hang.
            if not self._is_traced:
                self.baseline()
            tracer = Tracer(self._project, step_limit=_STEP_MARGIN + _STEP_FACTOR * self._tracer.steps)
            with self._project.patched(patch):
                run = self._run(around=tracer)
            if tracer.exceeded:
                return frozenset({ANYWHERE})
        if run.violation:  # confinement noticed the mutant; the test did not
            return frozenset()
        return frozenset(self._checker.failures | (set() if run.error is None else {ANYWHERE}))


@dataclass(frozen=True)
class Reach:
    goals: frozenset[Goal]
    only_at_first: frozenset[Goal]
    """Those that a later run of the test does not reach, as where the first has filled a cache."""


@dataclass(frozen=True)
class RunSuite(ProjectJob):
    """Yields each of the user's tests that passes twice in a trial, with its reach."""

    nodeids: tuple[str, ...]

    def run(self, sandbox: Sandbox) -> Iterator[tuple[str, Reach]]:
        project = load(self.subject)
        seen: set[Goal] = set()
        for item in sandbox.collect_existing(self.nodeids):
            runner = Runner(sandbox, project, item, Checker())
            if runner.baseline() or runner.failing_with(()):
                continue
            goals = project.goals(runner.arcs)
            # What an earlier test has reached too does not run only once.
            yield item.nodeid, Reach(goals, runner.not_reached_again(goals - seen))
            seen |= goals


@dataclass(frozen=True)
class MutateSuite(MutatingJob):
    """Yields the Verdicts of the user's tests in order, and stops after damage to shared state."""

    tests: tuple[tuple[str, ...], ...]
    """For each mutant, the node ids of the tests to try, in order."""

    def run(self, sandbox: Sandbox) -> Iterator[Verdict]:
        project = load(self.subject)
        nodeids = list(dict.fromkeys(nodeid for each in self.tests for nodeid in each))
        items = {item.nodeid: item for item in sandbox.collect_existing(nodeids)}
        project.adopt_closures()

        # Most mutants die of their first test, and the other tests then need never run.
        @functools.cache
        def runner_for(nodeid: str) -> Runner | None:
            runner = Runner(sandbox, project, items[nodeid], Checker()) if nodeid in items else None
            return None if runner is None or runner.baseline(traced=False) else runner

        for position, (mutant, tests) in enumerate(zip(self.mutants, self.tests, strict=True)):
            patch, killer, is_damaged = project.mutant_patch(mutant), None, False
            for nodeid in tests if patch else ():
                runner = runner_for(nodeid)
                is_damaged |= runner is None and nodeid in items
                if runner and runner.failing_with(patch):
                    killer = runner
                    is_damaged |= bool(runner.failing_with(()))
                    break
            if is_damaged and position:
                return  # an earlier mutant may be to blame, so this one is the first of the next trial
            yield Verdict(mutant, frozenset({ANYWHERE} if killer else ()), is_in_place=bool(patch))
            if is_damaged:
                return

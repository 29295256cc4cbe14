"""Runs finished test files through pytest's whole protocol, and finds the tests that are to blame."""

import itertools
import random
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

import pytest

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox.environment import FRESH_CLONE
from pytest_llmgen._sandbox.probe import one_line
from pytest_llmgen._sandbox.protocol import Job, Sandbox, Trial

if TYPE_CHECKING:
    from pytest_llmgen._sandbox.session import PytestSandbox

# Each costs a search by halves. Past this many culprits, a test that fails is taken to be at fault itself.
_MOST_POLLUTERS = 8


@dataclass(frozen=True)
class _Event:
    kind: Literal["began", "failed", "spoiled", "leaked"]
    """After "spoiled" the process is not to be trusted. "leaked" has no known culprit."""
    key: str = ""
    rejected: Rejected | None = None


class _Outcome:
    """A plugin that keeps the first thing to go wrong."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.rejected: Rejected | None = None
        self.in_set_up = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # An author may mark one set of parameters as being for another platform.
        is_a_skipped_row = report.skipped and call.when == "setup" and hasattr(item, "callspec")
        if not report.passed and not is_a_skipped_row and self.rejected is None:
            self.error = call.excinfo.value if call.excinfo else None
            reason = Rejection.SKIPPED if report.skipped else Rejection.FAILED
            self.in_set_up = call.when == "setup"
            self.rejected = Rejected(reason, one_line(self.error) if self.error else report.outcome)
        return report


@dataclass(frozen=True)
class _Pass:
    files: tuple[tuple[Path, str], ...]
    variation: int
    without: frozenset[str] = frozenset()
    one_by_one: bool = False
    """Tear everything down after each test, to see which one leaks."""

    def prepare(self) -> None:
        pass

    def run(self, sandbox: Sandbox) -> Iterator[_Event]:
        trial = cast("PytestSandbox", sandbox)
        items: list[pytest.Item] = []
        for path, text in self.files:
            if path.name in self.without:
                continue
            yield _Event("began", path.name)
            try:
                load = partial(trial.collector.from_source, text, path.stem, {}, reused=False)
                items += trial.load(partial(load, folder=path.parent))
            except BaseException as error:
                if self.variation != FRESH_CLONE:
                    yield _Event("failed", path.name, Rejected(Rejection.FAILED, one_line(error)))
        if self.variation == 1:
            items.reverse()
        elif self.variation:
            random.Random(self.variation).shuffle(items)
        items = trial.admit([item for item in items if _key(item) not in self.without])
        trial.take_baseline()
        outcome = _Outcome()
        trial.session.config.pluginmanager.register(outcome)
        try:
            yield from self._run_items(trial, items, outcome)
        finally:
            trial.session.config.pluginmanager.unregister(outcome)

    def _run_items(
        self, sandbox: "PytestSandbox", items: list[pytest.Item], outcome: _Outcome
    ) -> Iterator[_Event]:
        for index, (item, following) in enumerate(itertools.zip_longest(items, items[1:])):
            yield _Event("began", _key(item))
            outcome.error = outcome.rejected = None
            sandbox.before_run(self.variation * 1_000_003 + index)
            protocol = partial(_run_protocol, following=None if self.one_by_one else following)
            escaped = sandbox.attempt(protocol, item, sandbox.launch.seconds)
            sandbox.streams.take()
            spoiled = sandbox.guard.verdict(escaped or outcome.error)
            if escaped and not spoiled:
                spoiled = Rejected(Rejection.EXIT, f"ends the session: {one_line(escaped)}")
            if spoiled := spoiled or (sandbox.leaks() if self.one_by_one else None):
                yield _Event("spoiled", _key(item), spoiled)
                return
            if outcome.rejected and not (self.variation == FRESH_CLONE and outcome.in_set_up):
                yield _Event("failed", _key(item), outcome.rejected)
        if items and sandbox.leaks():
            yield _Event("leaked")


def _run_protocol(item: pytest.Item, following: pytest.Item | None) -> None:
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)


def _key(item: pytest.Item) -> str:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return "::".join([item.path.name, *classes, getattr(item, "originalname", item.name)])


def verify_files(
    files: Mapping[Path, str],
    variation: int,
    run: Callable[[Job[_Event]], Trial[_Event]],
    left_out: frozenset[str],
) -> dict[str, Rejected]:
    """Repeat without each test that spoils the process, until the rest run through together.

    What cannot even be imported or set up in a fresh clone needs private files for any test.
    """
    whole = _Pass(tuple(sorted(files.items())), variation)
    culprits: dict[str, Rejected] = {}
    # Tests that the search for a leak has cleared. None while there is no search.
    cleared: set[str] | None = None
    searched = False
    while True:
        without = left_out.union(culprits, cleared or ())
        trial = run(replace(whole, without=without, one_by_one=cleared is not None))
        last = trial.results[-1] if trial.results else None
        if trial.fault and last is None:
            raise WorkerError(f"the tests could not be verified: {trial.fault.detail}")
        if last and last.key and (cause := last.rejected if last.kind == "spoiled" else trial.fault):
            culprits[last.key] = cause
            if cleared is not None:
                cleared |= {event.key for event in trial.results if "::" in event.key}
        elif cleared is not None:
            cleared = None
        elif last and last.kind == "leaked" and not searched:
            cleared, searched = set(), True
        elif len(culprits) < _MOST_POLLUTERS and (
            found := _polluter(replace(whole, without=without), trial, run)
        ):
            culprits[found[0]] = found[1]
        else:
            failures = {
                event.key: event.rejected
                for event in reversed(trial.results)
                if event.kind == "failed" and event.rejected
            }
            return dict(sorted((failures | culprits).items()))


def _polluter(
    whole: _Pass, trial: Trial[_Event], run: Callable[[Job[_Event]], Trial[_Event]]
) -> tuple[str, Rejected] | None:
    """The earlier test that makes the first failure happen, as by changing a database, and why it must go."""
    victim = next(
        (event.key for event in trial.results if event.kind == "failed" and "::" in event.key), None
    )
    if victim is None:
        return None
    order = list(dict.fromkeys(event.key for event in trial.results if "::" in event.key))

    def fails_after(earlier: list[str]) -> bool:
        others = frozenset(order) - {*earlier, victim}
        events = run(replace(whole, without=whole.without | others)).results
        return any(event.kind == "failed" and event.key == victim for event in events)

    suspects = order[: order.index(victim)]
    if not suspects or fails_after([]):
        return None
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[:half] if fails_after(suspects[:half]) else suspects[half:]
    if not fails_after(suspects):  # it takes several, or chance
        return None
    return suspects[0], Rejected(Rejection.LEAKS, f"makes {victim.rpartition('::')[2]} fail after it")

"""Runs inputs inside a trial, on either version."""

import ast
import asyncio
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, TypeVar

import pytest

from pytest_llmgen._core.records import Rejected
from pytest_llmgen._core.secrets.credentials import credential_start
from pytest_llmgen._python.changes.facts import AWAITED, LISTED, MAX_ITEMS, Facts, FactTable, Key, Spelling
from pytest_llmgen._python.changes.inputs import SLOT, Input
from pytest_llmgen._python.prove.observation import Raised
from pytest_llmgen._python.source.exports import Name
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.anywhere import rewiring
from pytest_llmgen._python.worker.instrument import instrument
from pytest_llmgen._python.worker.jobs import collect_one
from pytest_llmgen._python.worker.project import Subject, load
from pytest_llmgen._python.worker.raised import PROBE, describe_raised
from pytest_llmgen._python.worker.stage import Circumstances, Stage
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._python.worker.values import Writer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.protocol import Run, Sandbox

T = TypeVar("T")

STDOUT = "<stdout>"
ARGUMENT = "#"
"""With a slot's number after it, the root of what became of that literal."""

# Lines are counted, so that a busy machine makes no difference. The clock only stops what runs in C.
LINES_PER_RUN = 40_000
_SECONDS_PER_RUN = 1.0
_LINES_PER_SECOND = 100_000
# Runs that confinement stops are slow, and say that the next ones will be too.
MAX_VIOLATIONS = 3


@dataclass(frozen=True)
class Version:
    """What a job must know of the side that it runs on."""

    subject: Subject
    sites: Mapping[str, Mapping[int, tuple[int, ...]]]
    """By path and line, the numbers of the sites."""
    secrets: frozenset[str]
    """Credentials that either version spells out."""
    names: Mapping[Name, Name] = field(default_factory=dict)
    """What this version calls the things that inputs import."""
    methods: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Seen:
    """One run of one input."""

    facts: Facts
    spellings: dict[Key, Spelling]
    raised: Raised | None
    hangs: bool
    last_step: int
    deferred: str
    """The template that runs what the last step gave, if that was an iterator or a coroutine."""
    failures: Mapping[int, str]
    """By step, the kind of its error. An input goes on after a check that fails."""
    lines: int
    sites: frozenset[int]

    @property
    def ends_early(self) -> bool:
        return self.hangs or self.raised is not None


class _Probe:
    """What an instrumented input reports to."""

    catchable = (Exception, SystemExit, pytest.fail.Exception)

    def reset(self, values: list[object], table: FactTable | None) -> None:
        """Without a table, iterators are only used up."""
        self._values, self._table = values, table
        self.step, self.deferred = 0, ""
        self.failures: dict[int, str] = {}

    def slot(self, number: int) -> object:
        return self._values[number]

    def begin(self, step: int) -> None:
        self.step, self.deferred = step, ""

    def see(self, step: int, final: bool, value: T) -> T:
        """A value that later steps use is looked at in the end, since looking may change it."""
        key: Key = (step,)
        result: object = value
        if final and inspect.iscoroutine(value):
            self.deferred = AWAITED
            with closing(value):
                key, result = (step, AWAITED), asyncio.run(value)
        elif final and isinstance(value, Iterator):
            self.deferred = LISTED
        if self._table:
            (self._table.add if final else self._table.spell)(key, result)
        elif self.deferred == LISTED and isinstance(value, Iterator):
            list(itertools.islice(value, MAX_ITEMS + 1))
        return value

    def failed(self, step: int) -> None:
        self.failures[step] = type(sys.exception()).__name__

    def end(self) -> None:
        """What the calls did to their arguments. Half-way through an error, that is anyone's guess."""
        if self._table is None or self.failures or sys.exception() is not None:
            return
        frame = sys._getframe(1)
        fixtures = set(frame.f_code.co_varnames[: frame.f_code.co_argcount]) - {"tmp_path"}
        roots = {name: value for name, value in dict(frame.f_locals).items() if name not in fixtures}
        for number, value in enumerate(self._values):
            if type(value) in (list, dict, set):
                roots[f"{ARGUMENT}{number}"] = value
        for root, value in roots.items():
            with suppress(Exception):
                self._table.add((root,), value)


class Runner:
    def __init__(self, version: Version, sandbox: Sandbox) -> None:
        self._version, self._sandbox = version, sandbox
        self.project = load(version.subject)
        self._secrets = self.project.credentials | version.secrets
        self._volatile = Volatile(self._secrets)
        self._probe = _Probe()
        self._items: dict[str, pytest.Item | None] = {}
        self.violations = 0

    def is_secret(self, text: str) -> bool:
        return credential_start(text, self._secrets) < len(text)

    def namespace(self, shape: str) -> dict[str, Any]:
        item = self._item(shape)
        return item.module.__dict__ if item else {}  # type: ignore[attr-defined]

    def values(self, given: Input) -> list[object] | None:
        """New objects each time, since a call may change them. None where this version lacks one."""
        namespace = self.namespace(given.shape)
        try:
            return [eval(_compiled(code), namespace) for code in given.values] if namespace else None
        except Exception:
            return None

    def trace(
        self, given: Input, on_entry: Callable[[FrameType], None] | None
    ) -> tuple[Tracer, object] | None:
        """A quick run, for its path alone. Returns the tracer and the error, if there was one."""
        tracer = Tracer(self.project, step_limit=LINES_PER_RUN, on_entry=on_entry)
        run = self._run(given, tracer, None, 0, _SECONDS_PER_RUN)
        return (tracer, run.error) if run else None

    def observe(self, given: Input, seed: int, *, spell: bool, lines: int) -> Seen | None:
        """None where the input says nothing about this version."""
        writer = functools.partial(Writer, self.namespace(given.shape), self._volatile.may_record)
        table = FactTable(self.project, self.is_secret, writer if spell else None)
        tracer = Tracer(self.project, step_limit=lines)
        if (
            run := self._run(given, tracer, table, seed, _SECONDS_PER_RUN + lines / _LINES_PER_SECOND)
        ) is None:
            return None
        raised = None
        if run.error is None:
            table.add((STDOUT,), run.stdout)
        elif not tracer.exceeded:
            raised = describe_raised(run.error, self.project, writer(), self._volatile, None)
        probe = self._probe
        return Seen(
            table.facts,
            table.spellings,
            raised,
            tracer.exceeded,
            probe.step,
            probe.deferred,
            probe.failures,
            tracer.steps,
            self.sites(tracer),
        )

    def with_sets_in_order(self, given: Input, order: int) -> ExitStack:
        """For the functions that the input runs. Two hash seeds often give a small set the same order."""
        traced = self.trace(given, None)
        arcs = traced[0].arcs if traced else {}
        places = {Place(path, line) for path in arcs for _, line in arcs[path] if line > 0}
        stack = ExitStack()
        stack.enter_context(self.project.patched(rewiring(self.project, places)))
        stack.enter_context(Stage(Circumstances(order=order), lambda _: True).set_up())
        return stack

    def sites(self, tracer: Tracer) -> frozenset[int]:
        return frozenset(
            number
            for path, by_line in self._version.sites.items()
            for _, line in tracer.arcs.get(path, ())
            for number in by_line.get(line, ())
        )

    def _run(
        self, given: Input, tracer: Tracer, table: FactTable | None, seed: int, seconds: float
    ) -> Run | None:
        item, values = self._item(given.shape), self.values(given)
        if item is None or values is None:
            return None
        self._probe.reset(values, table)
        self.project.clear_caches()
        run = self._sandbox.run(item, around=tracer, seed=seed, seconds=seconds)
        self.violations += run.violation is not None
        return None if run.violation or run.skipped or (run.error and run.phase != "call") else run

    def _item(self, shape: str) -> pytest.Item | None:
        if shape not in self._items:
            tree = ast.parse(shape)
            _rename(tree, self._version)
            source = instrument(tree, self._version.subject.test_prefix, watch_values=True)
            item = collect_one(self._sandbox, source, {PROBE: self._probe, SLOT: self._probe.slot})
            self._items[shape] = None if isinstance(item, Rejected) else item
        return self._items[shape]


@functools.lru_cache(4096)
def _compiled(code: str) -> CodeType:
    return compile(code, "<input>", "eval")


def _rename(tree: ast.Module, version: Version) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            node.attr = version.methods.get(node.attr, node.attr)
    body: list[ast.stmt] = []
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                wanted = (statement.module, alias.name)
                module, name = version.names.get(wanted, wanted)
                called = alias.asname or (alias.name if name != alias.name else None)
                body.append(ast.ImportFrom(module, [ast.alias(name, called)], statement.level))
        else:
            body.append(statement)
    tree.body = body


@dataclass(frozen=True)
class VersionJob:
    version: Version

    def prepare(self) -> None:
        load(self.version.subject)


@dataclass(frozen=True)
class Replay(VersionJob):
    """Yields what is seen of each input, in order, until confinement has stopped too many."""

    inputs: tuple[Input, ...]
    seeds: tuple[int, ...] = (0,)
    """Each input runs once for each."""
    spell: bool = False
    lines: int = LINES_PER_RUN
    reorder_sets: bool = False
    """The seed also decides in which order sets are read."""

    def run(self, sandbox: Sandbox) -> Iterator[Seen | None]:
        runner = Runner(self.version, sandbox)
        for given, seed in itertools.product(self.inputs, self.seeds):
            if runner.violations >= MAX_VIOLATIONS:
                return
            with runner.with_sets_in_order(given, seed) if self.reorder_sets else ExitStack():
                seen = runner.observe(given, seed, spell=self.spell, lines=self.lines)
            yield seen

"""Jobs for the tests of the pool. Workers import this module by name."""

import importlib
import os
from dataclasses import dataclass

from pytest_llmgen._core.records import Rejected


@dataclass(frozen=True)
class Seen:
    name: str
    error: str | None
    phase: str
    skipped: bool
    violation: Rejected | None
    stdout: str


def see(item, run):
    error = None if run.error is None else f"{type(run.error).__name__}: {run.error}"
    return Seen(item.name, error, run.phase, run.skipped, run.violation, run.stdout)


@dataclass(frozen=True)
class RunTests:
    """Collects each source in turn and runs its tests. The last result is the leak, if asked for."""

    sources: tuple[str, ...]
    imports: tuple[str, ...] = ()
    existing: tuple[str, ...] = ()
    times: int = 1
    leaks: bool = False
    seconds: float | None = None

    def prepare(self):
        for name in self.imports:
            importlib.import_module(name)

    def run(self, sandbox):
        for item in sandbox.collect_existing(self.existing):
            yield see(item, sandbox.run(item))
        for source in self.sources:
            for item in sandbox.collect(source, {"GIVEN": 7}):
                for _ in range(self.times):
                    yield see(item, sandbox.run(item, seconds=self.seconds))
        if self.leaks:
            yield sandbox.leaks()


@dataclass(frozen=True)
class Broken:
    where: str

    def prepare(self):
        if self.where == "prepare":
            raise LookupError("a bug in prepare")
        if self.where == "worker":
            os.write(2, b"last words")
            os._exit(9)

    def run(self, sandbox):
        yield 1
        raise LookupError("a bug in run")

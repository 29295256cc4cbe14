"""The job that notes which plain values the project's functions are given while its own tests run."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple

from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.jobs import ProjectJob
from pytest_llmgen._python.worker.project import Project, load
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.protocol import Sandbox

# Calls are counted, those of libraries too, so that a heavy suite is sampled alike on every machine.
_CALLS = 300_000
_CALLS_PER_FUNCTION = 12
_SECONDS_PER_TEST = 2.0
_MAX_VIOLATIONS = 2
_LONGEST_VALUE = 60
_PLAIN = (bool, int, float, str, bytes, list, tuple, dict)


class Argument(NamedTuple):
    function: Place
    parameter: str
    code: str


@dataclass(frozen=True)
class WatchArguments(ProjectJob):
    """Yields the arguments of each test."""

    nodeids: tuple[str, ...]

    def run(self, sandbox: Sandbox) -> Iterator[list[Argument]]:
        watcher, violations = _Watcher(load(self.subject)), 0
        for item in sandbox.collect_existing(self.nodeids):
            watcher.seen = []
            violations += sandbox.run(item, around=watcher, seconds=_SECONDS_PER_TEST).violation is not None
            yield watcher.seen
            if watcher.calls > _CALLS or violations >= _MAX_VIOLATIONS:
                return


class _Watcher:
    def __init__(self, project: Project) -> None:
        self._project, self._volatile = project, Volatile(project.credentials)
        self._counts: dict[Place, int] = defaultdict(int)
        self.seen: list[Argument] = []
        self.calls = 0

    def __enter__(self) -> None:
        sys.settrace(self._enter)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def _enter(self, frame: FrameType, _event: str, _arg: object) -> None:
        self.calls += 1
        code = frame.f_code
        if self.calls > _CALLS:
            sys.settrace(None)
        elif (path := self._project.paths[code.co_filename]) and frame.f_lineno == code.co_firstlineno:
            place = Place(path, code.co_firstlineno)
            self._counts[place] += 1
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            for name in names if self._counts[place] <= _CALLS_PER_FUNCTION else ():
                if spelled := self._spelled(frame.f_locals.get(name)):
                    self.seen.append(Argument(place, name, spelled))

    def _spelled(self, value: object) -> str:
        """A literal, or the name of one of the project's classes. Empty for anything else."""
        is_our_class = issubclass(type(value), type) and self._project.owns(str(value.__module__))
        if not is_our_class and type(value) not in _PLAIN:
            return ""
        writer = Writer({}, self._volatile.may_record)
        with suppress(Unwritable):
            code = writer.write(value)
            if len(code) <= _LONGEST_VALUE and (is_our_class or not writer.imports):
                return code
        return ""

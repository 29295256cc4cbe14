"""The objects that an instrumented test reports to."""

import dataclasses
import inspect
import io
import itertools
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, TypeVar
from unittest import mock

import pytest

from pytest_llmgen._python.prove.observation import Fact, Seen
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.facts import Describer
from pytest_llmgen._python.worker.hints import arguments_clash, arguments_conform
from pytest_llmgen._python.worker.project import Project
from pytest_llmgen._python.worker.raised import describe_raised
from pytest_llmgen._python.worker.values import Writer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.outside import Outside

T = TypeVar("T")

_SHOWN_LENGTH = 120
# An iterator with more items than this is sampled, not listed.
_LISTABLE = 20
# Past this, a number may simply ask for a lot of work.
_SMALL_NUMBER = 12
# A model that writes down the result has worked it out by hand, so these are larger.
_MODEST_NUMBER, _MODEST_LENGTH = 900, 100


class Checker:
    """Notes which checks fail."""

    catchable = (Exception, SystemExit, pytest.fail.Exception)

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.failures: set[int] = set()
        self.was_false = False
        """A check failed by itself, and not through an error in the code."""

    def failed(self, step: int) -> None:
        self.was_false |= isinstance(_caught(), AssertionError | pytest.fail.Exception)
        self.failures.add(step)


class Probe:
    """Notes each step's value or exception, and what it called."""

    catchable = Checker.catchable

    def __init__(self, project: Project, volatile: Volatile) -> None:
        self._project, self._volatile = project, volatile
        self.reset()

    def reset(self, *, describe: bool = True) -> None:
        """With `describe` off, values are only drained and exceptions noted, which is much quicker."""
        self.steps: dict[int, Seen] = {}
        self.variables: dict[str, tuple[Fact, ...]] = {}
        self.errors: dict[int, BaseException] = {}
        self.hints_allow_input = self.input_is_small = self.input_is_modest = True
        self.hints_forbid_input = False
        self._describe = describe
        self._arguments: list[object] = []
        self._current: int | None = None

    def entered(self, frame: FrameType) -> None:
        """The tracer saw a call from the test into the project."""
        if self._current is None or not self._describe:
            return
        code = frame.f_code
        entries = (*self.steps[self._current].entries, Place(self._path(frame), code.co_firstlineno))
        self._update(self._current, entries=tuple(dict.fromkeys(entries)))
        if frame.f_lineno > code.co_firstlineno and code.co_flags & (
            inspect.CO_GENERATOR | inspect.CO_COROUTINE
        ):
            return  # resumed: its arguments were judged when it started
        arguments = dict(frame.f_locals)
        function = self._project.function_of(code)
        self._arguments = list(arguments.values())
        self.hints_allow_input &= function is not None and arguments_conform(function, arguments)
        self.hints_forbid_input |= function is not None and arguments_clash(function, arguments)
        numbers = (value for value in self._arguments if type(value) in (int, float))
        self.input_is_small &= all(abs(number) <= _SMALL_NUMBER for number in numbers)  # type: ignore[arg-type]
        self.input_is_modest &= not self.hints_forbid_input and all(map(_is_modest, self._arguments))

    def _path(self, frame: FrameType) -> str:
        return self._project.paths[frame.f_code.co_filename] or ""

    def _update(self, step: int, **changes: Any) -> None:
        self.steps[step] = dataclasses.replace(self.steps[step], **changes)

    def begin(self, step: int) -> None:
        self._current = step
        if self._describe:
            self.steps[step] = Seen()

    def see(self, step: int, final: bool, value: T) -> T:
        described: object = value
        lazy = None
        if final and inspect.iscoroutine(value):
            value.close()
            described, lazy = None, "coroutine"
        elif (
            final and isinstance(value, Iterator) and not isinstance(value, io.IOBase | mock.NonCallableMock)
        ):
            if self._describe:
                self._update(step, lazy="iterator")  # stands if draining it raises
            described = items = list(itertools.islice(value, _LISTABLE + 1))
            lazy = "endless" if len(items) > _LISTABLE else "iterator"
        if self._describe:
            self._current = None  # reading a property to describe the value is not the test's call
            with Outside.installed().refusing():
                facts, shown = self.describer(sys._getframe(1)).facts(described), self._shown(value)
            ours = self._project.owns(type(value).__module__)
            self._update(step, facts=facts, shown=shown, evaluated=True, lazy=lazy, is_ours=ours)
            self._current = step
        return value

    def failed(self, step: int) -> None:
        self.errors[step] = error = _caught()
        if self._describe:
            writer = Writer(_namespace(sys._getframe(1)), self._volatile.may_record)
            allowed = self._arguments if self.hints_allow_input else None
            self._update(step, raised=describe_raised(error, self._project, writer, self._volatile, allowed))

    def end(self) -> None:
        self._current = None
        if self._describe:
            frame = sys._getframe(1)
            describer = self.describer(frame)
            with Outside.installed().refusing():
                self.variables = {
                    name: describer.facts(value) for name, value in dict(frame.f_locals).items()
                }

    def describer(self, frame: FrameType) -> Describer:
        test_module = frame.f_globals["__name__"]
        return Describer(
            _namespace(frame),
            self._volatile.may_record,
            lambda cls: cls.__module__ == test_module or self._project.owns(cls.__module__),
        )

    def _shown(self, value: object) -> str:
        text = f"a {type(value).__name__}"
        if not self._project.owns(type(value).__module__) or dataclasses.is_dataclass(value):
            with suppress(Exception):
                text = spelled if self._volatile.may_record(spelled := repr(value)) else text
        return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."


def _is_modest(value: object) -> bool:
    if type(value) in (int, float):
        return abs(value) <= _MODEST_NUMBER  # type: ignore[arg-type]
    return not isinstance(value, str | bytes | list | tuple | set | dict) or len(value) <= _MODEST_LENGTH


def _caught() -> BaseException:
    error = sys.exception()
    assert error is not None
    if isinstance(error, MemoryError):  # that is for confinement to judge
        raise error
    return error


def _namespace(frame: FrameType) -> dict[str, object]:
    return {**frame.f_globals, **frame.f_locals}

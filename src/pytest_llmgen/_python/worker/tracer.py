"""A light tracer of arcs, which also stops endless loops after a fixed number of lines."""

import dis
import inspect
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from types import FrameType
from typing import Any

from pytest_llmgen._python.worker.project import Project

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Where a frame stands when it only pauses; which of the two depends on the Python version.
_PAUSES = {dis.opmap["YIELD_VALUE"], dis.opmap["RESUME"]}


class TooManySteps(BaseException):
    """Not an Exception, so that the code under test does not swallow it."""


class Tracer:
    def __init__(
        self,
        project: Project,
        *,
        step_limit: int = sys.maxsize,
        on_entry: Callable[[FrameType], None] | None = None,
        on_call: Callable[[FrameType], None] | None = None,
        also: str = "",
    ) -> None:
        """`on_entry` is told of each outermost call that is traced, and `on_call` of every one.

        `also` is a file to trace too.
        """
        self.arcs: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self.steps = 0
        self._paths = project.paths
        self._decorator_at, self._wrapper_names = project.decorator_at, project.wrapper_names
        self._bystanders = project.bystanders - {also} if also in project.bystanders else project.bystanders
        self._step_limit = step_limit
        self._on_entry, self._on_call = on_entry, on_call
        self._also = also
        self._depth = 0

    @property
    def exceeded(self) -> bool:
        return self.steps > self._step_limit

    def __enter__(self) -> None:
        threading.settrace(self._call)
        sys.settrace(self._call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)
        threading.settrace(None)

    def _call(self, frame: FrameType, _event: str, _arg: object) -> Any:
        # `f_code` and `id` raise audit events, which cost more than all the rest of this method.
        if frame.f_globals.get("__file__") in self._bystanders:
            return None
        code = frame.f_code
        if code.co_qualname in self._wrapper_names and (decorator := self._decorator_at.get(id(code))):
            # An arc from line 0 reaches a line, and is no branch.
            self.arcs[decorator.path].add((0, decorator.line))
        path = self._paths[code.co_filename] or (self._also if code.co_filename == self._also else None)
        if path is None:
            return None
        if self._depth == 0 and self._on_entry is not None:
            self._on_entry(frame)
        if self._on_call is not None:
            self._on_call(frame)
        self._depth += 1
        add = self.arcs[path].add
        resumable = code.co_flags & _RESUMABLE
        # A frame has no line while it runs code that the compiler has added.
        is_resumed = resumable and frame.f_lineno not in (None, code.co_firstlineno)
        last = frame.f_lineno if is_resumed else -code.co_firstlineno

        def local(frame: FrameType, event: str, _arg: object) -> Any:
            nonlocal last
            if event == "line" and (line := frame.f_lineno) is not None:
                add((last, line))
                last = line
                self.steps += 1
                if self.steps > self._step_limit:
                    raise TooManySteps
            elif event == "return":
                self._depth -= 1
                if not resumable or code.co_code[frame.f_lasti] not in _PAUSES:
                    add((last, -code.co_firstlineno))
            return local

        return local

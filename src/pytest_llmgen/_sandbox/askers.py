"""Reads the stack, to tell the project's questions from those of pytest and of Python itself."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from types import FrameType
from typing import Any

from pytest_llmgen._core.secrets.files import is_installed
from pytest_llmgen._sandbox.protocol import CANDIDATE_MODULE


class Role(Enum):
    CANDIDATE = auto()
    PROJECT = auto()
    CONFTEST = auto()
    LIBRARY = auto()
    PYTEST = auto()
    """It, its plugins and we."""
    PASSES_ON = auto()
    """Most of the standard library, such as `pathlib`: whoever called it is asking."""
    OWN_SETTINGS = auto()
    """It reads variables for its own sake, but opens files for its caller."""
    OWN_BUSINESS = auto()
    """What it asks, it asks for its own sake."""


_OWN_BUSINESS = frozenset(
    "importlib _frozen_importlib _frozen_importlib_external zipimport pkgutil linecache traceback inspect "  # noqa: SIM905
    "warnings _py_warnings zoneinfo mimetypes gettext ssl sysconfig tempfile ctypes".split()
)
_OWN_SETTINGS = frozenset(
    "argparse optparse asyncio concurrent multiprocessing subprocess logging email urllib http _strptime "  # noqa: SIM905
    "_colorize unittest".split()
)
# Our code that stands between the asker and the answer.
_WATCHERS = (
    *(f"pytest_llmgen._sandbox.{name}" for name in ("askers", "audit", "outside", "private", "spies")),
    "pytest_llmgen._sandbox.listings",
    *(f"pytest_llmgen._sandbox.watch_{name}" for name in ("files", "variables")),
    *(f"pytest_llmgen._python.worker.{name}" for name in ("anywhere", "stage")),
)
_PYTEST = ("_pytest", "pytest", "pluggy", "hypothesis", "time_machine")
_FIXTURE_RUNNERS = ("call_fixture_func", "_teardown_yield_fixture")


@dataclass(frozen=True)
class Asker:
    role: Role
    frame: FrameType
    importing: tuple[tuple[str, int], ...]
    """While a module of the project is imported: the modules and lines from there to the question."""


class Askers:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self._roots = (os.path.join(root, ""), os.path.join(os.path.realpath(root), ""))
        self._subject: Collection[str] = ()
        self._roles: dict[str, Role] = {}

    def adopt(self, files: Collection[str]) -> None:
        """These count as the project's too, as when an installed library is under test."""
        if files != self._subject:
            self._subject = files
            self._roles.clear()

    @contextmanager
    def testing(self, file: str) -> Iterator[None]:
        """The test on trial lies in this file."""
        self._roles[file] = Role.CANDIDATE
        try:
            yield
        finally:
            self._roles.pop(file, None)

    def is_project(self, file: str) -> bool:
        return file in self._subject or (file.startswith(self._roots) and not is_installed(file))

    def find(self, *, about_files: bool, for_anyone: bool = False) -> Asker | None:
        """None where neither a test nor a module of the project is behind the question.

        With `for_anyone`, no part of the standard library is taken to ask for its own sake.
        """
        first: tuple[Role, FrameType] | None = None
        lines: list[tuple[str, int]] = []
        for role, frame in self._stack():
            if for_anyone and role is Role.OWN_BUSINESS:
                continue
            if first is None:
                if role in (Role.PYTEST, Role.OWN_BUSINESS) or (
                    role is Role.OWN_SETTINGS and not about_files
                ):
                    return None
                if role in (Role.PASSES_ON, Role.OWN_SETTINGS):
                    continue
                first = role, frame
            if role is Role.CANDIDATE:
                return Asker(*first, ())
            if role in (Role.PROJECT, Role.CONFTEST):
                lines.append((frame.f_globals.get("__name__", ""), frame.f_lineno))
            name = frame.f_code.co_name
            if (
                name == "<module>"
                and "__spec__" in frame.f_globals
                and frame.f_globals["__name__"] != "__main__"
            ):
                return Asker(*first, tuple(lines)) if role is Role.PROJECT else None
            if name in _FIXTURE_RUNNERS:  # the project's fixtures do the same for the user's own tests
                return None
        # A task or a thread has no frame of the test below it.
        if first is None and threading.current_thread() is not threading.main_thread():
            first = Role.LIBRARY, sys._getframe()
        is_ours = lines or threading.current_thread() is not threading.main_thread()
        return Asker(*first, ()) if first and is_ours else None

    def is_test_code(self) -> bool:
        """And not the undoing of a patch, which puts back what the user's environment had."""
        for role, frame in self._stack():
            if frame.f_code.co_name in ("undo", "_unpatch_dict"):
                return False
            if role not in (Role.PASSES_ON, Role.OWN_SETTINGS):
                return role in (Role.CANDIDATE, Role.CONFTEST, Role.PYTEST)
        return False

    def is_conftest(self) -> bool:
        return next((role for role, _ in self._stack() if role is not Role.PASSES_ON), None) is Role.CONFTEST

    def is_in_a_conftests_fixture(self) -> bool:
        is_theirs = False
        for role, frame in self._stack():
            if role is Role.CANDIDATE or frame.f_code.co_name in _FIXTURE_RUNNERS:
                return is_theirs and role is not Role.CANDIDATE
            is_theirs = is_theirs or role is Role.CONFTEST
        return False

    def is_monkeypatch(self) -> bool:
        frame = next((frame for role, frame in self._stack() if role is not Role.PASSES_ON), None)
        return frame is not None and frame.f_globals.get("__name__") == "_pytest.monkeypatch"

    def is_spelled_out(self, text: str) -> bool:
        """Whether the project's code that called a library has this text in it, as in `config("DEBUG")`."""
        callers = (frame for role, frame in self._stack() if role in (Role.PROJECT, Role.CANDIDATE))
        return any(text in frame.f_code.co_consts for frame in callers)

    def was_handed(self, path: str) -> bool:
        """Whether the library that is asking got this path, or one of its folders, from the project."""
        entry = None
        for role, frame in self._stack():
            if role in (Role.PROJECT, Role.CANDIDATE):
                break
            entry = frame if role is Role.LIBRARY else entry
        if entry is None:
            return False
        code = entry.f_code
        values = map(entry.f_locals.get, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        paths: list[Any] = [each for each in values if type(each) is str or hasattr(type(each), "__fspath__")]
        given = (Path(os.fsdecode(each)) for each in paths)
        return any(each.is_absolute() and each.name and Path(path).is_relative_to(each) for each in given)

    def _stack(self) -> Iterator[tuple[Role, FrameType]]:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            file = frame.f_code.co_filename
            if (role := self._roles.get(file)) is None:
                role = self._role(file, str(frame.f_globals.get("__name__")))
                if not file.startswith("<") or file.startswith("<frozen "):
                    self._roles[file] = role
            yield role, frame
            frame = frame.f_back

    def _role(self, file: str, module: str) -> Role:
        package = module.partition(".")[0]
        if module in _WATCHERS:
            return Role.PASSES_ON
        if module.endswith(CANDIDATE_MODULE):
            return Role.CANDIDATE
        if package in _PYTEST or package == "pytest_llmgen":
            return Role.PYTEST
        if self.is_project(file):
            return Role.CONFTEST if module.endswith("conftest") else Role.PROJECT
        if package in sys.stdlib_module_names and not is_installed(file):
            if package in _OWN_BUSINESS:
                return Role.OWN_BUSINESS
            return Role.OWN_SETTINGS if package in _OWN_SETTINGS else Role.PASSES_ON
        return Role.PYTEST if package.startswith("pytest_") else Role.LIBRARY

"""Finds what a trial has changed in its process."""

import contextlib
import decimal
import logging
import os
import sys
import threading
from collections.abc import Iterator
from operator import is_
from os import getcwd
from pathlib import Path
from typing import Any

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox.protocol import CANDIDATE_MODULE
from pytest_llmgen._sandbox.scratch import Scratch
from pytest_llmgen._sandbox.snapshot import ADDED, Snapshot

# A thread that was told to stop may need a moment.
_THREAD_SECONDS = 0.2
STAYS_ELSEWHERE = "changes the working folder"
CHANGES_A_VARIABLE = "changes the environment variable"
_LITTER = "leaves a file in the temporary folder"


class LeakWatch:
    def __init__(self, root: Path, scratch: Scratch) -> None:
        self._root = root
        self._scratch = scratch

    def reset(self) -> None:
        """Take the present state as the clean one."""
        self._snapshot = Snapshot(self._root)
        self._modules = {
            name: module for name, module in sys.modules.items() if not name.endswith(CANDIDATE_MODULE)
        }
        self._environment = _environment()
        self._settings = _settings()
        self._threads = set(threading.enumerate())
        self._excused: set[str] = set()
        self.pristine = True
        """No test has run since."""

    def first_leak(self, *, strict: bool = True) -> Rejected | None:
        for thread in self._new_threads():
            with contextlib.suppress(RuntimeError, AssertionError):  # not started by `threading`
                thread.join(_THREAD_SECONDS)
        leaks = self._changes() - self._excused
        leak = min((each for each in leaks if strict or not each.endswith(ADDED)), default=None)
        return None if leak is None else Rejected(Rejection.LEAKS, leak.partition("\0")[0])

    @contextlib.contextmanager
    def excusing(self) -> Iterator[None]:
        before = set() if self.pristine else self._changes()
        try:
            yield
        finally:
            self._excused |= self._changes() - before
            self._snapshot.extend()

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """What modules do when they are first imported happens once, and is no test's doing."""
        known = set(sys.modules) if len(sys.modules) > len(self._modules) + 1 else self._modules.keys()
        count = len(sys.modules)
        try:
            yield
        finally:
            if len(sys.modules) > count and any(
                not name.endswith(CANDIDATE_MODULE) for name in sys.modules.keys() - known
            ):
                if self.pristine:
                    self._excused |= self._changes()
                self._snapshot.extend()

    def _new_threads(self) -> set[threading.Thread]:
        """Under gevent, a fork gives the main thread a new object."""
        new = (
            set(threading.enumerate()) - self._threads - {threading.current_thread(), threading.main_thread()}
        )
        return {thread for thread in new if not isinstance(thread, threading._DummyThread)}

    def _changes(self) -> set[str]:
        """Each is a sentence; what follows a NUL only tells it from its like."""
        changes = set(self._snapshot.changes())
        environment = _environment()
        if environment != self._environment:
            names = {os.fsdecode(name) for name, _ in environment.items() ^ self._environment.items()}
            changes |= {f"{CHANGES_A_VARIABLE} {name}" for name in names - {"PYTEST_CURRENT_TEST"}}
        changes |= {f"changes {name}" for name, value in _settings().items() if value != self._settings[name]}
        if not all(map(is_, map(sys.modules.get, self._modules), self._modules.values())):
            changes |= {
                f"replaces sys.modules[{name!r}]"
                for name, module in self._modules.items()
                if sys.modules.get(name) is not module
            }
        for name in sys.modules.keys() - self._modules.keys():
            if sys.modules[name] is None or type(sys.modules[name]).__module__ == "unittest.mock":
                changes.add(f"replaces sys.modules[{name!r}]")
        changes |= {f"leaves a thread running\0{thread.ident}" for thread in self._new_threads()}
        return changes | {f"{_LITTER}\0{name}" for name in self._scratch.litter()}


def _environment() -> dict[Any, Any]:
    # Decoding every variable would cost more than the rest of the check.
    return dict(getattr(os.environ, "_data", os.environ))


def _settings() -> dict[str, object]:
    try:
        folder = getcwd()
    except OSError:
        folder = None
    root, context = logging.getLogger(), decimal.getcontext()
    handlers = [handler for handler in root.handlers if type(handler).__module__ != "_pytest.logging"]
    return {
        "the working folder": folder,
        "sys.path": set(map(str, sys.path)),  # pytest puts an entry in front again and again
        "sys.argv": list(sys.argv),
        "the recursion limit": sys.getrecursionlimit(),
        "the root logger": (root.level, handlers, root.manager.disable),
        "the decimal context": (context.prec, context.rounding),
    }

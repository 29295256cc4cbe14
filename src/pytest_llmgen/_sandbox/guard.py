"""Stops a trial's forbidden acts and runaway runs, and remembers the first of them."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox import audit, descriptors, kernel
from pytest_llmgen._sandbox.policy import Judge, Policy
from pytest_llmgen._sandbox.protocol import Launch
from pytest_llmgen._sandbox.wire import Pulse

# How long a run may ignore the timer before it is killed.
_GRACE_SECONDS = 2.0
# A job's own work between two runs, or the teardown of the project's fixtures.
_REST_SECONDS = 60.0
_NEGLIGIBLE_SECONDS = 0.01
# Locks of `multiprocessing` live in /dev/shm.
_DEVICES = (Path("/dev/null"), Path("/dev/shm"))
_TOO_SLOW = Rejected(Rejection.TIMEOUT, "ran past the time limit")

if sys.platform != "win32":
    # Bound now, because tests patch them.
    # `signal.getsignal` would raise and catch an error each time, in trying to make the handler an enum.
    from _signal import getsignal  # type: ignore[import-not-found]
    from signal import setitimer
    from signal import signal as set_handler


class Stopped(BaseException):
    """Ends what a trial must not do. It is no `Exception`, so that retry loops let it pass."""


class Guard:
    def __init__(self, launch: Launch, scratch: Path, pulse: Pulse) -> None:
        self._launch = launch
        self._policy = Policy(launch, scratch)
        self._pulse = pulse
        self._confined = self._is_holding = False
        self._enforced: dict[str, Judge] = {}
        self._disarmed: list[Rejected] = []
        self._timed = False
        self._queueing: kernel.Queueing | None = None
        self._queued_before = 0.0
        self._on_alarm = self._alarm
        self.active = False
        self.violation: Rejected | None = None
        self.ever_violated = False
        for event in self._policy.judges:
            audit.listen(event, partial(self._judge, event))
        _audit_fork_exec()
        if not launch.allow.subprocess:
            _keep_locks_unnamed(self)

    def confine(self) -> None:
        """There is no way back, except that the audit hook rests while `active` is false."""
        self.active = True
        self.violation = None
        self.rest()
        kernel.limit_resources(self._launch.memory_mb)
        if self._confined:
            return
        self._confined = True
        self._disarmed = list(descriptors.disarm(self._policy, network=self._launch.allow.network))
        self._queueing = kernel.Queueing()
        sys.dont_write_bytecode = True
        # A file to be allowed may not exist yet.
        writable = [path if path.exists() else path.parent for path in self._policy.writable]
        kernel.restrict([*writable, *_DEVICES], network=self._launch.allow.network)
        self._enforced.update(self._policy.judges)

    @contextlib.contextmanager
    def only_without_connections(self) -> Iterator[None]:
        """For the warm worker, which is otherwise free."""

        def refuse(judge: Judge, arguments: tuple[Any, ...]) -> None:
            if rejected := judge(arguments):
                raise PermissionError(rejected.detail)  # pytest keeps an `Exception` for each later test

        for event, judge in self._policy.judges.items():
            if event.startswith(("socket.", "sqlite3.")):
                self._enforced[event] = partial(refuse, judge)
        self._is_holding = True
        try:
            yield
        finally:
            self._is_holding = False
            self._enforced.clear()

    def _judge(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (self.active or self._is_holding) and (judge := self._enforced.get(event)):
            if rejected := judge(arguments):
                self.stop(rejected)

    def forbids_writing(self, file: Any) -> bool:
        return self.active and self._policy.judges["open"]((file, None, os.O_WRONLY)) is not None

    def record(self, rejected: Rejected) -> None:
        self.violation = self.violation or rejected
        self.ever_violated = True

    def stop(self, rejected: Rejected) -> NoReturn:
        self.record(rejected)
        raise Stopped(rejected.detail)

    def verdict(self, error: BaseException | None) -> Rejected | None:
        """The first violation since `violation` was cleared."""
        if isinstance(error, MemoryError):
            self.record(Rejected(Rejection.MEMORY, f"needs more than {self._launch.memory_mb} MB"))
        elif error and self._disarmed and descriptors.may_come_of_disarming(error):
            self.record(self._disarmed[0])
        return self.violation

    def start_timer(self, seconds: float) -> float:
        """Returns what was left of the previous timer. Windows has only the hard limit."""
        self._pulse.promise(seconds + _GRACE_SECONDS)
        self._timed = True
        self._queued_before = self._queued()
        if sys.platform == "win32":
            return self._launch.seconds
        if getsignal(signal.SIGALRM) is not self._on_alarm:
            set_handler(signal.SIGALRM, self._on_alarm)
        return setitimer(signal.ITIMER_REAL, seconds)[0]

    def rest(self) -> None:
        self._timed = False
        self._pulse.promise(_REST_SECONDS)
        if sys.platform != "win32":
            setitimer(signal.ITIMER_REAL, 0)

    def _alarm(self, *_: object) -> None:
        if not self._timed:
            return
        # Time spent waiting for a core is given back, or a busy machine would keep other tests.
        if (lost := self._queued() - self._queued_before) > _NEGLIGIBLE_SECONDS:
            self.start_timer(lost)
        else:
            self._timed = False
            self.stop(_TOO_SLOW)

    def _queued(self) -> float:
        return self._queueing.seconds() if self._queueing else 0.0


def _audit_fork_exec() -> None:
    """`multiprocessing` starts processes through this function, which raises no event before 3.14."""
    if sys.platform == "win32" or sys.version_info >= (3, 14):
        return
    import _posixsubprocess

    fork_exec = _posixsubprocess.fork_exec

    def audited(*arguments: Any) -> int:
        sys.audit("_posixsubprocess.fork_exec")
        return fork_exec(*arguments)

    setattr(_posixsubprocess, "fork_exec", audited)  # noqa: B010


def _keep_locks_unnamed(guard: Guard) -> None:
    """A named lock, the default from 3.14 on, makes `multiprocessing` start a process to clean it up.

    The name only serves other processes, and a trial may start none.
    """
    if sys.platform == "win32":
        return
    import _multiprocessing  # type: ignore[import-not-found]

    class SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
        def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
            return super().__new__(cls, kind, value, maxvalue, name, unlink or guard.active)

    setattr(_multiprocessing, "SemLock", SemLock)  # noqa: B010

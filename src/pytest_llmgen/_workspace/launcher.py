"""Runs each job in a fresh process, so that nothing that it imports can go stale."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._workspace import child

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_COMMAND = (sys.executable, "-m", child.__name__)
# For pytest to tear down the project's fixtures, and for a generating run to write what it has proved.
_GRACE_SECONDS, _GRACE_SECONDS_AT_TERMINAL = 3.0, 120.0


class SuiteError(LlmgenError):
    """pytest did not get as far as an answer."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Cancelled(Exception):
    """The answer is no longer wanted."""


class Job(Protocol[T_co]):
    """It is pickled, and so is what it returns."""

    def run(self, scratch: Path) -> T_co: ...


class _Process(Protocol):
    pid: int

    def wait(self, timeout: float | None = None) -> int: ...


class Launcher:
    def __init__(
        self, folder: Path, options: Sequence[str], *, forks: bool, is_cancelled: Callable[[], bool]
    ) -> None:
        """With `forks`, a server is kept. It pays from the second job on."""
        self._folder, self._options, self._is_cancelled = folder, options, is_cancelled
        # System libraries on macOS do not survive a fork.
        self._forks = forks and sys.platform == "linux" and not os.environ.get("LLMGEN_NO_FORK")
        self._server: _Server | None = None

    def call(self, job: Job[T], *, at_terminal: bool = False) -> tuple[T, str]:
        """The job's answer, and what it has printed. `at_terminal` lends it our own streams instead."""
        # A file and no pipe takes the output, since a server that a test leaves running would hold one open.
        with (
            tempfile.TemporaryDirectory(prefix="llmgen-", ignore_cleanup_errors=True) as scratch,
            tempfile.TemporaryFile() as output,
            open(os.devnull, "rb") as nothing,
        ):
            Path(scratch, child.JOB).write_bytes(pickle.dumps(job))
            streams = (0, 1, 2) if at_terminal else (nothing.fileno(), output.fileno(), output.fileno())
            exit_code = self._await(self._start(scratch, streams), at_terminal=at_terminal)
            output.seek(0)
            printed = output.read().decode(errors="replace").strip()
            if not (file := Path(scratch, child.ANSWER)).exists():
                message = f"{printed}\nThe test run ended unexpectedly, with exit code {exit_code}."
                raise SuiteError(message.strip(), max(exit_code, 1))
            answer: T = pickle.loads(file.read_bytes())
        if isinstance(answer, LlmgenError):
            raise answer
        return answer, printed

    def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.close()

    def _start(self, scratch: str, streams: Sequence[int]) -> _Process:
        if self._forks:
            is_new = self._server is None
            self._server = self._server or _Server(self._folder, self._options)
            try:
                return self._server.fork(scratch, streams)
            except OSError:
                self.close()
                self._forks = not is_new  # a new one ends if it is not fit to fork
            except BaseException:
                self.close()
                raise
        stdin, stdout, stderr = streams
        return subprocess.Popen(
            [*_COMMAND, scratch],
            cwd=self._folder,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )

    def _await(self, process: _Process, *, at_terminal: bool) -> int:
        try:
            while at_terminal or not self._is_cancelled():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(2 * child.POLL_SECONDS)
            raise Cancelled
        except BaseException:
            _stop(process, _GRACE_SECONDS_AT_TERMINAL if at_terminal else _GRACE_SECONDS)
            raise


def _stop(process: _Process, seconds: float) -> None:
    """As Ctrl-C would, and then by force."""
    if sys.platform == "win32":
        os.kill(process.pid, signal.SIGTERM)
        return
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(seconds)
    finally:
        for kill in (os.killpg, os.kill):  # a fork that has only just begun leads no group yet
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(process.pid, signal.SIGKILL)
                break
        process.wait()


class _Server:
    def __init__(self, folder: Path, options: Sequence[str]) -> None:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [*_COMMAND, child.SERVE, str(theirs.fileno()), *options],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def fork(self, scratch: str, streams: Sequence[int]) -> "_Fork":
        """Raises OSError where the server has ended."""
        self._channel.settimeout(None)
        socket.send_fds(self._channel, [os.fsencode(scratch)], streams)
        if not (pid := self._channel.recv(32)):
            raise ConnectionError
        return _Fork(int(pid), self._channel)

    def close(self) -> None:
        self._channel.close()
        self._process.kill()
        self._process.wait()


class _Fork:
    def __init__(self, pid: int, channel: socket.socket) -> None:
        self.pid, self._channel = pid, channel
        self._exit_code: int | None = None

    def wait(self, timeout: float | None = None) -> int:
        if self._exit_code is None:
            self._channel.settimeout(timeout)
            try:
                # A fork dies with its server.
                self._exit_code = int(self._channel.recv(32) or -signal.SIGKILL)
            except TimeoutError:
                raise subprocess.TimeoutExpired("pytest", timeout or 0) from None
        return self._exit_code
